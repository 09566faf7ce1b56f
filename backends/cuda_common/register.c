/* What a CUDA backend registers. */
#include "device.h"

tft_error *cuda_register(tft_registry *registry)
{
    static const tft_option options[] = {
        {sizeof(tft_option),
         {"autotune", TFT_ATTR_BOOL,
          .doc = "Tune every GPU kernel, or none; by default those where the run gains by it"}},
        {sizeof(tft_option),
         {"cuda-graphs", TFT_ATTR_BOOL, .fallback = "true", .doc = "Replay each step as one CUDA graph"},
         .alias = "use-cuda-graphs"},
        {sizeof(tft_option),
         {"vram-fraction", TFT_ATTR_FLOAT, .fallback = "0.85", .limits = "0..1",
          .doc = "The share of the card's memory that a run may hold, its context included"}},
        {sizeof(tft_option),
         {"learn-tiles", TFT_ATTR_BOOL, .fallback = "true",
          .doc = "Keep the throughput of each tile and stream count, and start similar runs from the best"}},
        {sizeof(tft_option),
         {"cuda-generation", TFT_ATTR_INT, .limits = "35..999",
          .doc = "Use no instructions later than this compute capability, such as 52, 75 or 80"},
         "TFTRUN_CUDA_GENERATION"},
    };
    static const tft_examiner examiner = {sizeof examiner, cuda_examine};
    tft_backend backend = {sizeof backend,
                           TFT_BACKEND_OWN_KERNELS,
                           this_family.name,
                           TFT_DIALECT_CUDA,
                           .commit = modules_commit,
                           .best_tiling = history_best,
                           .learn_tiling = history_learn};
    device_fill_backend(&backend);
    memory_fill_backend(&backend);
    queues_fill_backend(&backend);
    program_fill_backend(&backend);
    TFT_TRY(tft_registry_add_backend(registry, &backend));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_EXAMINER, &examiner));
    for (int i = 0; i < TFT_COUNT(options); i++) TFT_TRY(tft_registry_add_option(registry, &options[i]));
    TFT_TRY(register_primitives(registry));
    TFT_TRY(register_matmul(registry));
    TFT_TRY(register_dense_blocks(registry));
    TFT_TRY(register_coded_grn(registry));
    return register_sequence_blocks(registry);
}

/* What lies between the extractor and the calculators, on the CPU and on a card. */
#ifndef FEATURES_ENGINES_H
#define FEATURES_ENGINES_H

#include <tftrun/dialects/cpu.h>

#include "extractor.h"

// clang-format off
#include "calculators/columns.h"
#include "calculators/setup.h"
// clang-format on

void feature_setup_fill(const feature_choice *choice, feature_setup *out_setup);

/* Computes one series, with scratch memory of SCRATCH_DOUBLES that starts on a cache line. */
typedef void calculate_function(const feature_setup *setup, const feature_series *given, double *scratch);
calculate_function calculate_with_portable, calculate_with_avx2, calculate_with_avx512;

/* The threads of a CPU backend. */
typedef struct cpu_engine {
    const tft_cpu_services *services;
    void *device;
    double *scratch;
    int64_t scratch_doubles;
} cpu_engine;

TFT_CHECKED tft_error *cpu_engine_run(cpu_engine *engine, const feature_setup *setup, const feature_series *series,
                                      int64_t count);
void cpu_engine_clear(cpu_engine *engine);

/* Streams series through a card. `setup` and `host`, whose threads copy them, are borrowed. */
typedef struct card_engine card_engine;

TFT_CHECKED tft_error *card_engine_create(tft_device *device, const cpu_engine *host, const feature_setup *setup,
                                          card_engine **out_engine);
TFT_CHECKED tft_error *card_engine_describe(card_engine *engine, tft_run *run, const tft_node *node);
TFT_CHECKED tft_error *card_engine_run(card_engine *engine, const feature_series *series, int64_t count);
void card_engine_destroy(card_engine *engine);

/* A card has this many teams of one warp on each multiprocessor. */
enum { TEAMS_IN_MULTIPROCESSOR = 16 };

/* Emits the features of the series that lie end to end in `values`, as the rows of `result`. `spans` is described in
 * calculators/setup.h. A card gets `scratch_doubles`, which must serve the longest series, to share among its teams. */
tft_value *emit_packed_features(tft_builder *builder, const feature_setup *setup, tft_value *values, tft_value *spans,
                                const tft_tensor *result, int64_t scratch_doubles);

#endif

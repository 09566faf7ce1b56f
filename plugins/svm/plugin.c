#include <tftrun/json.h>

#include "classifier.h"

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    const tft_op ops[] = {samples_op, fit_op, classify_op, save_op, load_op, example_op};
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    TFT_TRY(tft_registry_add_option(registry, &libsvm_option));
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_EXAMINER, &libsvm_examiner));
    return tft_registry_add_contract(registry, TFT_CONTRACT_SIMILARITY_FAMILY, &rbf_family);
}

TFT_PLUGIN("svm", load);

/* A model file of any kind, used by the shipped graph for that kind. */
#include "fuzz.h"

tft_error *fuzz_one(const char *input, size_t size_bytes)
{
    write_tensor_file("model.safetensors", input, size_bytes);
    if (strstr(input, "\"tftrun.kind\":\"svm\""))
        return run_shipped("quantum_predict.yaml", "model=model.safetensors data=fixtures/seeds_test.csv");
    if (strstr(input, "\"fitted.spectral\"")) return run_shipped("spectral_price.yaml", "model=model.safetensors");
    const char *graph = strstr(input, "\"fitted.rolling\"") ? "rolling_predict.yaml" : "predict.yaml";
    return run_shipped(graph, "model=model.safetensors data=fixtures/shops.csv");
}

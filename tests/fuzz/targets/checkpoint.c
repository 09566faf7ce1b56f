/* A checkpoint, from which a small training resumes. */
#include "fuzz.h"

tft_error *fuzz_one(const char *input, size_t size_bytes)
{
    write_tensor_file("in.safetensors", input, size_bytes);
    return run_shipped(
        "forecast.yaml",
        "resume=in.safetensors data=fixtures/shops.csv series=shop time=day target=units "
        "hidden=2 heads=1 horizon=1 lookback=2 calendar=none seasonal_lags=0 batch=2 validation=2 steps=3 "
        "ensemble=2 refit_final=true explain_origins=0");
}

/* A large product and a large copy, on random values: zeros would run faster than real data. */
#include <stdio.h>
#include <tftrun/emit.h>
#include <tftrun/plan.h>

#include "bench.h"

enum { WARM_RUNS = 3, CARD_SIDE = 4096, PROCESSOR_SIDE = 1024, COPY_ROWS = 8192 };

typedef struct probe {
    tft_builder *builder;
    tft_plan *plan;
    tft_value *marker; /* a small value, whose reading waits for the device */
} probe;

static tft_value *copy_as(tft_builder *builder, tft_value *x, tft_dtype dtype)
{
    return TFT_APPLY(builder, "copy", TFT_IN("x", x), TFT_STRING("type", tft_dtype_name(dtype)));
}

/* It depends on a constant alone, so the plan computes it once. */
static tft_value *random_matrix(tft_builder *builder, int64_t rows, int64_t columns, tft_dtype dtype)
{
    const int64_t shape[] = {rows, columns};
    const int64_t clock[TFT_CLOCK_SIZE] = {rows + columns};
    tft_value *still = tft_builder_constant(builder, TFT_TENSOR(TFT_I64, TFT_CLOCK_SIZE), clock);
    return copy_as(builder,
                   TFT_APPLY(builder, "philox", TFT_IN("clock", still), TFT_INTS("shape", shape, 2),
                             TFT_STRING("distribution", "uniform"), TFT_FLOAT("rate", 0), TFT_INT("stream", 0)),
                   dtype);
}

static tft_error *time_runs(const probe *p, int64_t count, double *out_seconds)
{
    int64_t clock[TFT_CLOCK_SIZE];
    double start = tft_seconds();
    for (int64_t i = 0; i < count; i++) TFT_TRY(tft_plan_run(p->plan));
    TFT_TRY(tft_plan_read(p->plan, p->marker, clock));
    *out_seconds = (tft_seconds() - start) / (double)count;
    return NULL;
}

static tft_error *time_plan(tft_runtime *runtime, const probe *p, double work, summary *out_rate)
{
    double seconds = 0;
    double rates[MOST_REPEATS];
    TFT_TRY(time_runs(p, WARM_RUNS, &seconds));
    TFT_TRY(time_runs(p, 1, &seconds));
    int64_t count = 1 + (int64_t)(0.1 * tft_runtime_number(runtime, "seconds", 1) / seconds);
    for (int i = 0; i < repeat_count(runtime); i++) {
        TFT_TRY(tft_runtime_poll(runtime));
        TFT_TRY(time_runs(p, count, &seconds));
        rates[i] = work / seconds;
    }
    *out_rate = summarise(rates, repeat_count(runtime));
    return NULL;
}

static int64_t product_side(const tft_device *device)
{
    return tft_device_get_info(device)->overlap_bytes ? CARD_SIDE : PROCESSOR_SIDE;
}

/* The result goes to memory of our own, which is what makes the plan compute it at each run. */
static tft_error *measure(tft_runtime *runtime, bool mixed, bool multiplies, summary *out_rate)
{
    tft_device *device = NULL;
    probe p = {0};
    void *buffer = NULL;
    TFT_TRY(tft_runtime_device(runtime, &device));
    TFT_TRY(tft_builder_create(device, &(tft_builder_options){sizeof(tft_builder_options), .mixed = mixed, .batch = 1},
                               &p.builder));
    int64_t side = product_side(device);
    tft_dtype dtype = multiplies ? tft_builder_compute_type(p.builder) : TFT_F32;
    tft_value *x = random_matrix(p.builder, multiplies ? side : COPY_ROWS, side * (multiplies ? 1 : 2), dtype);
    tft_value *result =
        multiplies ? tft_matmul(p.builder, x, copy_as(p.builder, x, dtype)) : copy_as(p.builder, x, dtype);
    tft_value *target = tft_builder_input(p.builder, *tft_value_tensor(result));
    int64_t bytes = tft_tensor_span_bytes(tft_value_tensor(result));
    tft_builder_store(p.builder, result, target);
    p.marker = tft_builder_keep(p.builder, tft_builder_clock(p.builder));
    tft_error *error = tft_builder_error(p.builder);
    if (!error) error = tft_device_allocate(device, bytes, &buffer);
    if (!error) tft_value_bind(target, buffer, 0);
    if (!error) error = tft_plan_create(p.builder, NULL, &p.plan);
    if (!error) error = time_plan(runtime, &p, 2.0 * (double)(multiplies ? side * side * side : bytes), out_rate);
    tft_plan_destroy(p.plan);
    tft_builder_destroy(p.builder);
    tft_device_release(device, buffer);
    return error;
}

tft_error *measure_limits(tft_runtime *runtime, bool mixed, device_limits *out_limits)
{
    TFT_TRY(measure(runtime, mixed, true, &out_limits->flops_per_second));
    return measure(runtime, mixed, false, &out_limits->bytes_per_second);
}

static tft_error *report_rate(const tft_benchmark_call *call, const tft_device *device, const char *title,
                              const char *unit, summary rate)
{
    return tft_benchmark_report(call, json_pack("{s:s, s:s, s:s, s:f, s:f}", "case", title, "backend",
                                                tft_device_backend_name(device), "device",
                                                tft_device_get_info(device)->description, unit, rate.median / 1e9,
                                                "spread", rate.spread));
}

static tft_error *report_product(const tft_benchmark_call *call, const tft_device *device, tft_dtype dtype)
{
    char title[64];
    summary rate = {0};
    snprintf(title, sizeof title, "product %lld^3 %s", (long long)product_side(device), tft_dtype_name(dtype));
    TFT_TRY(measure(call->runtime, dtype != TFT_F32, true, &rate));
    return report_rate(call, device, title, "gigaflops_per_second", rate);
}

static tft_error *run_limits(const tft_benchmark_call *call)
{
    tft_device *device = NULL;
    summary rate = {0};
    if (call->assignment_count) return tft_bad_input("it has no use for \"%s\"", call->assignments[0]);
    TFT_TRY(tft_runtime_device(call->runtime, &device));
    tft_dtype mixed_type = tft_device_get_info(device)->mixed_type;
    TFT_TRY(report_product(call, device, TFT_F32));
    if (mixed_type) TFT_TRY(report_product(call, device, mixed_type));
    TFT_TRY(measure(call->runtime, false, false, &rate));
    return report_rate(call, device, "copy", "gigabytes_per_second", rate);
}

const tft_benchmark limits_benchmark = {
    sizeof(tft_benchmark),
    "limits",
    "a large square product in each precision, and a large copy, counting bytes read and written",
    run_limits,
};

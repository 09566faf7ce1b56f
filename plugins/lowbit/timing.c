#include "timing.h"

#include <stdlib.h>
#include <tftrun/plan.h>

#include "lowbit.h"

enum { WARM_RUNS = 3, MOST_REPEATS = 99 };

typedef struct trial {
    tft_runtime *runtime;
    tft_device *device;
    tft_builder *builder;
    tft_plan *plan;
    tft_arena arena;
    tft_value *x, *y;
    tft_value *marker; /* a small value, whose reading waits for the device */
    float *host_x, *host_y;
} trial;

/* Zeros would run faster than real data. */
static void *random_bytes(trial *t, int64_t size_bytes)
{
    uint64_t *words = tft_arena_array(&t->arena, tft_divide_up(size_bytes, 8), 8);
    if (!words) tft_builder_fail(t->builder, tft_error_no_memory());
    uint64_t state = TFT_HASH_START;
    for (int64_t i = 0; words && i < tft_divide_up(size_bytes, 8); i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        words[i] = state;
    }
    return words;
}

static float *random_floats(trial *t, int64_t count)
{
    float *values = random_bytes(t, 4 * count);
    for (int64_t i = 0; values && i < count; i++) {
        int32_t whole = 0;
        memcpy(&whole, values + i, sizeof whole);
        values[i] = 0x1p-31F * (float)whole;
    }
    return values;
}

static tft_value *device_input(trial *t, tft_tensor shape)
{
    void *buffer = NULL;
    tft_value *value = tft_builder_input(t->builder, shape);
    if (value) tft_builder_fail(t->builder, tft_device_allocate(t->device, tft_tensor_span_bytes(&shape), &buffer));
    tft_value_bind(value, buffer, 0);
    return value;
}

/* It depends on a constant alone, so the plan computes it once. */
static tft_value *random_matrix(tft_builder *builder, int64_t rows, int64_t columns)
{
    const int64_t shape[] = {rows, columns};
    tft_value *still = tft_builder_constant(builder, TFT_TENSOR(TFT_I64, TFT_CLOCK_SIZE), (int64_t[TFT_CLOCK_SIZE]){1});
    return TFT_APPLY(builder, "philox", TFT_IN("clock", still), TFT_INTS("shape", shape, 2),
                     TFT_STRING("distribution", "uniform"), TFT_FLOAT("rate", 0), TFT_INT("stream", 0));
}

/* All copies write the same memory, which keeps a card from running them side by side. */
static int64_t emit_dense(trial *t, const layer_shape *shape, int64_t copies)
{
    tft_builder *builder = t->builder;
    tft_value *first = random_matrix(builder, shape->outputs, shape->inputs);
    for (int64_t i = 0; i < copies; i++) {
        tft_value *weight = i ? TFT_APPLY(builder, "copy", TFT_IN("x", first), TFT_STRING("type", "f32")) : first;
        tft_builder_store(builder,
                          TFT_APPLY(builder, "linear", TFT_IN("x", t->x), TFT_IN("weight", weight),
                                    TFT_INT("width", shape->outputs), TFT_INT("use_bias", 0), TFT_INT("narrow", 0)),
                          t->y);
    }
    return shape->outputs * shape->inputs * tft_dtype_bytes(tft_builder_product_type(builder));
}

static int64_t emit_packed(trial *t, const layer *timed, int64_t copies)
{
    tft_builder *builder = t->builder;
    packing form = {0};
    tft_tensor weight = TFT_TENSOR(TFT_F32, timed->shape.outputs, timed->shape.inputs);
    tft_builder_fail(builder, find_packing(tft_runtime_registry(t->runtime), timed->rule, 0, &weight, &form));
    if (tft_builder_failed(builder)) return 0;
    const void *bytes = random_bytes(t, tft_tensor_count(&form.packed));
    const float *scales = random_floats(t, tft_tensor_count(&form.scale));
    /* A tiled layer arranges its own copy of the weights, and a baseline one reads them where they lie. */
    bool arranges = strcmp(tft_runtime_string(t->runtime, "kernel"), "baseline") != 0;
    tft_value *packed = NULL;
    tft_value *scale = NULL;
    for (int64_t i = 0; i < copies; i++) {
        if (!i || !arranges) packed = tft_builder_constant(builder, form.packed, bytes);
        if (!i || !arranges) scale = tft_builder_constant(builder, form.scale, scales);
        tft_builder_store(builder,
                          TFT_APPLY(builder, "packed_linear", TFT_IN("x", t->x), TFT_IN("packed", packed),
                                    TFT_IN("scale", scale), TFT_STRING("rule", timed->rule),
                                    TFT_STRING("activations", timed->activations)),
                          t->y);
    }
    return tft_tensor_span_bytes(&form.packed) + tft_tensor_span_bytes(&form.scale);
}

static tft_error *time_runs(const trial *t, int64_t count, double *out_seconds)
{
    int64_t clock[TFT_CLOCK_SIZE];
    double start = tft_seconds();
    for (int64_t i = 0; i < count; i++) {
        if (t->host_y) TFT_TRY(tft_plan_write(t->plan, t->x, t->host_x));
        TFT_TRY(tft_plan_run(t->plan));
        if (t->host_y) TFT_TRY(tft_plan_read(t->plan, t->y, t->host_y));
    }
    TFT_TRY(tft_plan_read(t->plan, t->marker, clock));
    *out_seconds = (tft_seconds() - start) / (double)count;
    return tft_runtime_poll(t->runtime);
}

static tft_error *time_plan(trial *t, double *out_seconds)
{
    t->marker = tft_builder_keep(t->builder, tft_builder_clock(t->builder));
    TFT_TRY(
        tft_plan_create(t->builder, &(tft_plan_options){sizeof(tft_plan_options), .expected_runs = 1 << 30}, &t->plan));
    if (t->host_x) TFT_TRY(tft_plan_write(t->plan, t->x, t->host_x));
    /* A card tunes, and then tries a few recordings of three runs each. */
    double seconds[MOST_REPEATS];
    TFT_TRY(time_runs(t, tft_plan_is_tuned(t->plan) ? 1 : WARM_RUNS, seconds));
    TFT_TRY(time_runs(t, 1, seconds));
    int64_t count = 1 + (int64_t)(0.1 * tft_runtime_number(t->runtime, "seconds", 1) / seconds[0]);
    int repeats = (int)tft_min((int64_t)tft_runtime_number(t->runtime, "repeats", 3), MOST_REPEATS);
    if (count > 1) TFT_TRY(time_runs(t, 16, seconds));
    for (int i = 0; i < repeats; i++) TFT_TRY(time_runs(t, count, &seconds[i]));
    *out_seconds = tft_median(seconds, repeats);
    return NULL;
}

static tft_error *open_trial(trial *t, tft_runtime *runtime, bool mixed, int64_t batch)
{
    *t = (trial){runtime};
    TFT_TRY(tft_runtime_device(runtime, &t->device));
    return tft_builder_create(t->device, &(tft_builder_options){sizeof(tft_builder_options), false, mixed, batch},
                              &t->builder);
}

static void close_trial(trial *t)
{
    tft_plan_destroy(t->plan);
    tft_device_release(t->device, tft_value_tensor(t->x)->buffer);
    tft_device_release(t->device, tft_value_tensor(t->y)->buffer);
    tft_builder_destroy(t->builder);
    tft_arena_clear(&t->arena);
}

tft_error *time_layer(tft_runtime *runtime, const layer *timed, int64_t copies, bool through_host, timing *out_timing)
{
    const layer_shape *shape = &timed->shape;
    trial t;
    TFT_TRY(open_trial(&t, runtime, strcmp(timed->activations, "mixed") == 0, shape->batch));
    t.x = device_input(&t, TFT_TENSOR(TFT_F32, shape->batch, shape->inputs));
    t.y = device_input(&t, TFT_TENSOR(TFT_F32, shape->batch, shape->outputs));
    t.host_x = random_floats(&t, shape->batch * shape->inputs);
    if (through_host) t.host_y = random_floats(&t, shape->batch * shape->outputs);
    out_timing->weight_bytes = timed->rule ? emit_packed(&t, timed, copies) : emit_dense(&t, shape, copies);
    tft_error *error = time_plan(&t, &out_timing->seconds);
    if (!error) out_timing->seconds /= (double)copies;
    close_trial(&t);
    return error;
}

tft_error *time_copy(tft_runtime *runtime, int64_t size_bytes, double *out_rate)
{
    enum { WIDTH = 4096 };
    trial t;
    TFT_TRY(open_trial(&t, runtime, false, 1));
    int64_t rows = tft_divide_up(size_bytes / 4, WIDTH);
    t.y = device_input(&t, TFT_TENSOR(TFT_F32, rows, WIDTH));
    tft_value *copy =
        TFT_APPLY(t.builder, "copy", TFT_IN("x", random_matrix(t.builder, rows, WIDTH)), TFT_STRING("type", "f32"));
    tft_builder_store(t.builder, copy, t.y);
    double seconds = INFINITY;
    tft_error *error = time_plan(&t, &seconds);
    *out_rate = 2.0 * 4 * (double)rows * WIDTH / seconds;
    close_trial(&t);
    return error;
}

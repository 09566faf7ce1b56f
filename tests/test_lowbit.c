/* Low-bit layers: against BitTorch's values, and against the definitions of docs/low-bit.md in double precision. */
#include <jansson.h>
#include <tftrun/plan.h>

#include "support.h"

#define TOLERANCE 1e-5

/* A layer's tensors are all in host memory. Without `delta` no gradient is taken. */
typedef struct layer {
    const char *rule, *activations;
    double threshold;
    tft_tensor x, weight, bias, delta;
} layer;

typedef struct results {
    float *y, *scale, *levels, *x_gradient, *weight_gradient, *bias_gradient;
    uint8_t *packed;
} results;

static bool is_quick(void)
{
    return getenv("TFTRUN_TEST_PARTS");
}

static tft_value *given(tft_builder *builder, tft_tensor tensor)
{
    return tensor.buffer ? tft_builder_constant(builder, tft_tensor_like(&tensor, tensor.dtype), tensor.buffer) : NULL;
}

static tft_value *tracked(tft_builder *builder, tft_tensor tensor)
{
    tft_value *value = given(builder, tensor);
    if (value && tft_builder_get_options(builder)->training) tft_value_track(value);
    return value;
}

static tft_builder *new_builder(const char *kernel, bool training)
{
    tft_device *device = NULL;
    tft_builder *builder = NULL;
    MUST(tft_runtime_device(make_runtime(NULL, kernel), &device));
    MUST(tft_builder_create(device, &(tft_builder_options){sizeof(tft_builder_options), training, false, 1}, &builder));
    return builder;
}

/* Runs and destroys the builder. An absent value gives NULL. */
static void compute(tft_builder *builder, tft_value **values, int count, void **out_data)
{
    tft_plan *plan = NULL;
    for (int i = 0; i < count; i++) values[i] = values[i] ? tft_builder_keep(builder, values[i]) : NULL;
    MUST(tft_plan_create(builder, &(tft_plan_options){sizeof(tft_plan_options), .expected_runs = 1}, &plan));
    MUST(tft_plan_run(plan));
    for (int i = 0; i < count; i++) {
        out_data[i] =
            values[i] ? tft_arena_array(&scratch, tft_tensor_span_bytes(tft_value_tensor(values[i])), 1) : NULL;
        if (values[i]) MUST(tft_plan_read(plan, values[i], out_data[i]));
    }
    tft_plan_destroy(plan);
    tft_builder_destroy(builder);
}

static results run_layer(const layer *l, const char *kernel)
{
    tft_builder *builder = new_builder(kernel, l->delta.buffer);
    tft_value *x = tracked(builder, l->x);
    tft_value *weight = tracked(builder, l->weight);
    tft_value *bias = tracked(builder, l->bias);
    tft_value *y = TFT_APPLY(builder, "lowbit_linear", TFT_IN("x", x), TFT_IN("weight", weight), TFT_IN("bias", bias),
                             TFT_STRING("rule", l->rule), TFT_FLOAT("threshold", l->threshold),
                             TFT_STRING("activations", l->activations));
    tft_node *pack = TFT_EMIT(builder, "lowbit_pack", TFT_IN("weight", weight), TFT_STRING("rule", l->rule),
                              TFT_FLOAT("threshold", l->threshold));
    tft_value *packed = tft_node_output(pack, "packed");
    tft_value *levels = TFT_APPLY(builder, "lowbit_unpack", TFT_IN("packed", packed), TFT_STRING("rule", l->rule),
                                  TFT_INT("columns", tft_size(x, -1)));
    if (l->delta.buffer) tft_builder_differentiate(builder, y, given(builder, l->delta));
    tft_value *values[] = {y,
                           tft_node_output(pack, "scale"),
                           levels,
                           tft_gradient_of(x),
                           tft_gradient_of(weight),
                           bias ? tft_gradient_of(bias) : NULL,
                           packed};
    void *data[TFT_COUNT(values)];
    compute(builder, values, TFT_COUNT(values), data);
    return (results){data[0], data[1], data[2], data[3], data[4], data[5], data[6]};
}

/* Relative to the largest finite magnitude. NaN must be NaN. */
static void expect_close(const char *what, const float *found, tft_tensor expected)
{
    const float *wanted = expected.buffer;
    double largest = 0;
    for (int64_t i = 0; i < tft_tensor_count(&expected); i++) largest = fmax(largest, fabsf(wanted[i]));
    for (int64_t i = 0; i < tft_tensor_count(&expected); i++) {
        if (isnan(wanted[i]) ? isnan(found[i]) : fabsf(found[i] - wanted[i]) <= TOLERANCE * largest) continue;
        ck_abort_msg("%s, element %lld: %.9g is not %.9g", what, (long long)i, found[i], wanted[i]);
    }
}

/* With no buffer if the file lacks it. */
static tft_tensor stored(const char *file, const json_t *header, const char *name)
{
    const json_t *entry = json_object_get(header, name);
    const json_t *sizes = json_object_get(entry, "shape");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    int64_t shape[TFT_MAX_RANK] = {0};
    for (size_t axis = 0; axis < json_array_size(sizes); axis++)
        shape[axis] = json_integer_value(json_array_get(sizes, axis));
    tft_tensor tensor = tft_tensor_make(TFT_F32, (int)json_array_size(sizes), shape);
    int64_t start = json_integer_value(json_array_get(offsets, 0));
    const char *data = file + 8 + *(const uint64_t *)file + start;
    if (entry)
        tensor.buffer = tft_arena_copy(&scratch, data, json_integer_value(json_array_get(offsets, 1)) - start, 1);
    return tensor;
}

static void hold_to_bittorch(const char *name, const char *kernel)
{
    const char *file = read_file(fixture(tft_arena_format(&scratch, "ternary/%s.safetensors", name)));
    ck_assert_ptr_nonnull(file);
    json_t *header = json_loadb(file + 8, *(const uint64_t *)file, 0, NULL);
    const char *threshold =
        json_string_value(json_object_get(json_object_get(header, "__metadata__"), "threshold_factor"));
    layer l = {"rowmax",
               "exact",
               strtod(threshold, NULL),
               stored(file, header, "x"),
               stored(file, header, "weight"),
               stored(file, header, "bias"),
               stored(file, header, "grad_y")};
    results found = run_layer(&l, kernel);
    expect_close("y", found.y, stored(file, header, "y"));
    tft_tensor packed = stored(file, header, "packed");
    const int8_t *levels = stored(file, header, "ternary").buffer;
    ck_assert_mem_eq(found.packed, packed.buffer, (size_t)tft_tensor_count(&packed));
    ck_assert_mem_eq(found.scale, stored(file, header, "scale").buffer, (size_t)l.weight.shape[0] * sizeof(float));
    for (int64_t i = 0; i < tft_tensor_count(&l.weight); i++) {
        if (found.levels[i] != (float)levels[i]) ck_abort_msg("level %lld differs", (long long)i);
    }
    if (l.delta.buffer) {
        expect_close("grad_x", found.x_gradient, stored(file, header, "grad_x"));
        expect_close("grad_weight", found.weight_gradient, stored(file, header, "grad_weight"));
        expect_close("grad_bias", found.bias_gradient, stored(file, header, "grad_bias"));
    }
    json_decref(header);
}

static const char *const references[] = {"edge_rows", "gradients",    "odd",      "tiny",
                                         "one",       "gemv_no_bias", "batch_3d", "threshold_030"};

START_TEST(rowmax_is_bittorchs)
{
    hold_to_bittorch(references[_i], "tiled");
    if (!is_quick()) hold_to_bittorch(references[_i], "baseline");
}
END_TEST

static tft_tensor random_tensor(tft_tensor shape)
{
    float *values = shape.buffer = tft_arena_array(&scratch, tft_tensor_count(&shape), sizeof(float));
    for (int64_t i = 0; i < tft_tensor_count(&shape); i++) values[i] = next_random() * next_random();
    return shape;
}

static float largest_of(const float *values, int64_t count)
{
    float largest = 0;
    for (int64_t i = 0; i < count; i++) largest = fmaxf(largest, fabsf(values[i]));
    return largest;
}

static void round_span(const layer *l, float *values, int64_t count)
{
    double total = 0;
    for (int64_t i = 0; i < count; i++) total += fabsf(values[i]);
    bool is_int4 = strcmp(l->rule, "int4") == 0;
    float scale = is_int4 ? largest_of(values, count) / 7 : fmaxf((float)(total / (double)count), 1e-5F);
    for (int64_t i = 0; scale > 0 && i < count; i++) {
        float level = nearbyintf(values[i] / scale);
        values[i] = isnan(total) ? NAN : scale * (is_int4 ? level : fminf(fmaxf(level, -1), 1));
    }
}

static const float *rounded_weight(const layer *l)
{
    int64_t count = tft_tensor_count(&l->weight);
    int64_t columns = l->weight.shape[1];
    float *values = tft_arena_copy(&scratch, l->weight.buffer, count, sizeof(float));
    for (int64_t first = 0, size = 0; first < count; first += size) {
        size = strcmp(l->rule, "int4") == 0 ? tft_min(128, columns - first % columns) : count;
        round_span(l, values + first, size);
    }
    return values;
}

static const float *rounded_input(const layer *l)
{
    int64_t columns = l->x.shape[1];
    float *values = tft_arena_copy(&scratch, l->x.buffer, tft_tensor_count(&l->x), sizeof(float));
    for (float *row = values; row < values + tft_tensor_count(&l->x); row += columns) {
        float factor = 127 / fmaxf(largest_of(row, columns), 1e-5F);
        for (int64_t k = 0; k < columns; k++) {
            float step = ldexpf(1, (int)fmaxf(logbf(row[k]), -14) - 10);
            if (strcmp(l->activations, "fp16") == 0) row[k] = nearbyintf(row[k] / step) * step;
            if (strcmp(l->activations, "int8") == 0) row[k] = nearbyintf(row[k] * factor) / factor;
        }
    }
    return values;
}

typedef struct matrix {
    const float *values;
    int64_t row_step, inner_step;
} matrix;

/* result[i, j] = the sum over k of a[i, k] b[j, k], plus bias[j]. */
static tft_tensor product(tft_tensor shape, matrix a, matrix b, int64_t inner, const float *bias)
{
    float *values = shape.buffer = tft_arena_array(&scratch, tft_tensor_count(&shape), sizeof(float));
    for (int64_t at = 0; at < tft_tensor_count(&shape); at++) {
        int64_t i = at / shape.shape[1];
        int64_t j = at % shape.shape[1];
        double sum = bias ? bias[j] : 0;
        for (int64_t k = 0; k < inner; k++)
            sum += (double)a.values[i * a.row_step + k * a.inner_step] * b.values[j * b.row_step + k * b.inner_step];
        values[at] = (float)sum;
    }
    return shape;
}

typedef struct trial {
    const char *rule, *activations;
    int64_t batch, inputs, outputs;
    bool has_gradients;
} trial;

static void hold_to_definition(trial t, const char *kernel)
{
    tft_tensor y = TFT_TENSOR(TFT_F32, t.batch, t.outputs);
    layer l = {t.rule,
               t.activations,
               0,
               random_tensor(TFT_TENSOR(TFT_F32, t.batch, t.inputs)),
               random_tensor(TFT_TENSOR(TFT_F32, t.outputs, t.inputs)),
               random_tensor(TFT_TENSOR(TFT_F32, t.outputs)),
               t.has_gradients ? random_tensor(y) : y};
    if (t.outputs > 2) memset(l.weight.buffer, 0, (size_t)t.inputs * sizeof(float));
    if (t.batch > 2) memset(l.x.buffer, 0, (size_t)t.inputs * sizeof(float));
    results found = run_layer(&l, kernel);
    const float *x = rounded_input(&l);
    const float *weight = rounded_weight(&l);
    const char *what = tft_arena_format(&scratch, "%s %s %lld,%lld,%lld %s", t.rule, t.activations, (long long)t.batch,
                                        (long long)t.inputs, (long long)t.outputs, kernel);
    expect_close(what, found.y,
                 product(y, (matrix){x, t.inputs, 1}, (matrix){weight, t.inputs, 1}, t.inputs, l.bias.buffer));
    if (!l.delta.buffer) return;
    expect_close("the gradient of x", found.x_gradient,
                 product(l.x, (matrix){l.delta.buffer, t.outputs, 1}, (matrix){weight, 1, t.inputs}, t.outputs, NULL));
    expect_close("the gradient of the weight", found.weight_gradient,
                 product(l.weight, (matrix){l.delta.buffer, 1, t.outputs}, (matrix){x, 1, t.inputs}, t.batch, NULL));
}

/* On an emulated H100 of one multiprocessor, the first three take x in chunks, on warpgroups, and in int8 products. */
static const trial trials[] = {
    {"int4", "exact", 7, 8300, 19},         {"int4", "exact", 21, 700, 250},  {"absmean", "int8", 131, 300, 21},
    {"absmean", "exact", 1, 4099, 130},     {"int4", "fp16", 17, 1153, 257},  {"int4", "int8", 3, 127, 65, true},
    {"absmean", "fp16", 2, 129, 63, true},  {"int4", "exact", 1, 1, 1, true}, {"absmean", "int8", 1, 128, 16},
    {"absmean", "exact", 35, 17, 64, true}, {"int4", "exact", 1, 20001, 33},  {"absmean", "int8", 257, 1030, 143},
    {"absmean", "fp16", 150, 640, 260},
};

START_TEST(absmean_and_int4_follow_their_definitions)
{
    hold_to_definition(trials[_i], "tiled");
    if (!is_quick()) hold_to_definition(trials[_i], "baseline");
}
END_TEST

START_TEST(a_nan_weight_spoils_what_shares_its_scale)
{
    enum { BATCH = 4, INPUTS = 19, OUTPUTS = 8 };
    static const char *const rules[] = {"rowmax", "int4", "absmean"};
    layer l = {rules[_i],
               "exact",
               0.05,
               random_tensor(TFT_TENSOR(TFT_F32, BATCH, INPUTS)),
               random_tensor(TFT_TENSOR(TFT_F32, OUTPUTS, INPUTS)),
               random_tensor(TFT_TENSOR(TFT_F32, OUTPUTS))};
    ((float *)l.weight.buffer)[2 * INPUTS + 5] = NAN;
    const float *y = run_layer(&l, "tiled").y;
    for (int i = 0; i < BATCH * OUTPUTS; i++) ck_assert_int_eq(!!isnan(y[i]), _i == 2 || i % OUTPUTS == 2);
}
END_TEST

START_TEST(a_nan_input_spoils_its_own_row)
{
    enum { BATCH = 70, INPUTS = 19, OUTPUTS = 8 };
    static const char *const modes[] = {"exact", "fp16", "int8"};
    layer l = {"absmean", modes[_i], 0, random_tensor(TFT_TENSOR(TFT_F32, BATCH, INPUTS)),
               random_tensor(TFT_TENSOR(TFT_F32, OUTPUTS, INPUTS))};
    ((float *)l.x.buffer)[INPUTS + 5] = NAN;
    const float *y = run_layer(&l, "tiled").y;
    for (int i = 0; i < BATCH * OUTPUTS; i++) ck_assert_int_eq(!!isnan(y[i]), i / OUTPUTS == 1);
}
END_TEST

static tft_value *apply_packed(tft_builder *builder, const char *rule, tft_tensor x, tft_tensor packed,
                               tft_tensor scale)
{
    return TFT_APPLY(builder, "packed_linear", TFT_IN("x", given(builder, x)), TFT_IN("packed", given(builder, packed)),
                     TFT_IN("scale", given(builder, scale)), TFT_STRING("rule", rule));
}

static tft_tensor holding(tft_tensor shape, void *values)
{
    shape.buffer = values;
    return shape;
}

/* 0x49 is +1, -1, 0, +1. In 0x5D the code 11 reads as 0, and the padding does not count. */
START_TEST(packed_bytes_read_as_documented)
{
    tft_builder *builder = new_builder(_i ? "baseline" : "tiled", false);
    tft_tensor x = holding(TFT_TENSOR(TFT_F32, 1, 6), (float[]){1, 10, 100, 1000, 1e4F, 1e5F});
    tft_tensor scale = holding(TFT_TENSOR(TFT_F32, 1), (float[]){2});
    tft_value *y[] = {
        apply_packed(builder, "rowmax", x, holding(TFT_TENSOR(TFT_U8, 1, 2), (uint8_t[]){0x49, 0x5D}), scale),
        apply_packed(builder, "int4", x, holding(TFT_TENSOR(TFT_U8, 1, 3), (uint8_t[]){0xF0, 0x88, 0x89}),
                     holding(TFT_TENSOR(TFT_F32, 1, 1), scale.buffer))};
    void *found[2];
    compute(builder, y, 2, found);
    ck_assert_float_eq(*(float *)found[0], 2 * (1 - 10 + 1000 + 10000));
    ck_assert_float_eq(*(float *)found[1], 2 * (-8 + 70 + 10000));
}
END_TEST

static void refuse_packed(tft_tensor packed, tft_tensor scale, const char *expected)
{
    tft_builder *builder = new_builder(NULL, false);
    apply_packed(builder, "rowmax", random_tensor(TFT_TENSOR(TFT_F32, 2, 9)), random_tensor(packed),
                 random_tensor(scale));
    must_refuse(tft_builder_error(builder), expected);
    tft_builder_destroy(builder);
}

static void refuse_layer(tft_tensor x, tft_tensor weight, tft_tensor bias, const char *expected)
{
    tft_builder *builder = new_builder(NULL, false);
    TFT_EMIT(builder, "lowbit_linear", TFT_IN("x", tft_builder_input(builder, x)),
             TFT_IN("weight", tft_builder_input(builder, weight)), TFT_IN("bias", tft_builder_input(builder, bias)));
    must_refuse(tft_builder_error(builder), expected);
    tft_builder_destroy(builder);
}

START_TEST(wrong_shapes_and_types_are_named)
{
    const tft_tensor x = TFT_TENSOR(TFT_F32, 2, 9);
    const tft_tensor weight = TFT_TENSOR(TFT_F32, 4, 9);
    const tft_tensor four = TFT_TENSOR(TFT_F32, 4);
    refuse_layer(x, TFT_TENSOR(TFT_F32, 4, 10), four, "x is f32[2,9] and the weight is f32[4,10]");
    refuse_layer(x, TFT_TENSOR(TFT_F32, 9), four, "x is f32[2,9] and the weight is f32[9]");
    refuse_layer(TFT_TENSOR(TFT_I32, 2, 9), weight, four, "x is i32[2,9] and the weight is f32[4,9]");
    refuse_layer(x, TFT_TENSOR(TFT_I8, 4, 9), four, "x is f32[2,9] and the weight is i8[4,9]");
    refuse_layer(x, weight, TFT_TENSOR(TFT_F32, 5),
                 "the weight is f32[4,9], so the bias must be f32[4], but is f32[5]");
    refuse_packed(TFT_TENSOR(TFT_U8, 4, 2), four, "\"packed\" must be u8[4,3], but is u8[4,2]");
    refuse_packed(TFT_TENSOR(TFT_I8, 4, 3), four, "\"packed\" must be u8[4,3], but is i8[4,3]");
    refuse_packed(TFT_TENSOR(TFT_U8, 4, 3), TFT_TENSOR(TFT_F32, 3), "\"scale\" must be f32[4], but is f32[3]");
}
END_TEST

/* The matrix is large enough for `linear` to keep it packed when it does not train. */
START_TEST(the_attribute_gives_the_same_layer)
{
    enum { SIDE = 256 };
    static const char *const rules[] = {"rowmax", "int4", "absmean"};
    tft_tensor y = TFT_TENSOR(TFT_F32, 3, SIDE);
    layer l = {rules[_i / 2],
               "exact",
               0.05,
               random_tensor(y),
               random_tensor(TFT_TENSOR(TFT_F32, SIDE, SIDE)),
               random_tensor(TFT_TENSOR(TFT_F32, SIDE)),
               _i % 2 ? random_tensor(y) : y};
    results wanted = run_layer(&l, "baseline");
    tft_builder *builder = new_builder(NULL, _i % 2);
    tft_value *weight = tracked(builder, l.weight);
    tft_value *values[2] = {TFT_APPLY(builder, "linear", TFT_IN("x", given(builder, l.x)), TFT_IN("weight", weight),
                                      TFT_IN("bias", given(builder, l.bias)), TFT_INT("width", SIDE),
                                      TFT_STRING("quantize", l.rule))};
    if (_i % 2) tft_builder_differentiate(builder, values[0], given(builder, l.delta));
    values[1] = tft_gradient_of(weight);
    void *found[2];
    compute(builder, values, 2, found);
    expect_close("y", found[0], holding(y, wanted.y));
    if (_i % 2) expect_close("the gradient", found[1], holding(l.weight, wanted.weight_gradient));
}
END_TEST

/* The emulator compiles each shape's kernels with the host's compiler, so it takes only the first of each list. */
void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, rowmax_is_bittorchs, 0, is_quick() ? 2 : TFT_COUNT(references));
    tcase_add_loop_test(tests, absmean_and_int4_follow_their_definitions, 0, is_quick() ? 3 : TFT_COUNT(trials));
    tcase_add_loop_test(tests, a_nan_weight_spoils_what_shares_its_scale, 0, is_quick() ? 1 : 3);
    if (is_quick()) return;
    tcase_add_loop_test(tests, a_nan_input_spoils_its_own_row, 0, 3);
    tcase_add_loop_test(tests, packed_bytes_read_as_documented, 0, 2);
    tcase_add_test(tests, wrong_shapes_and_types_are_named);
    tcase_add_loop_test(tests, the_attribute_gives_the_same_layer, 0, 6);
}

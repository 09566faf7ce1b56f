/* The complex layers and the FFT against their formulas in double precision. The conformance cases hold the gradients.
 */
#include <complex.h>
#include <tftrun/contracts/model.h>

#include "support.h"

enum { ROWS = 7, WIDTH = 3, OUTPUTS = 5 };

static tft_builder *builder;

/* A complex tensor on the host, as [rows, 2, width]. */
typedef struct values {
    float *parts;
    int64_t rows, width;
} values;

static values random_values(int64_t rows, int64_t width)
{
    values made = {tft_arena_array(&scratch, 2 * rows * width, sizeof(float)), rows, width};
    for (int64_t i = 0; i < 2 * rows * width; i++) made.parts[i] = next_random();
    return made;
}

static double complex joined(double real, double imaginary)
{
    return real + imaginary * I;
}

static double complex at(values from, int64_t row, int64_t column)
{
    const float *real = from.parts + 2 * row * from.width + column;
    return joined(real[0], real[from.width]);
}

static void begin(bool training)
{
    tft_device *device = NULL;
    MUST(tft_runtime_device(make_runtime(NULL, NULL), &device));
    MUST(tft_builder_create(device, &(tft_builder_options){sizeof(tft_builder_options), training, .batch = ROWS},
                            &builder));
}

static tft_value *batch_of(values given)
{
    return tft_builder_constant(builder, TFT_TENSOR(TFT_F32, given.rows, 2, given.width), given.parts);
}

/* The first row, with both parts or only the real one. */
static tft_value *row_of(values given, int64_t parts)
{
    return tft_builder_constant(builder, TFT_TENSOR(TFT_F32, parts, given.width), given.parts);
}

/* Ends what `begin` started. */
static values result_of(tft_value *y)
{
    y = tft_builder_keep(builder, y);
    MUST(tft_builder_error(builder));
    values read = random_values(tft_size(y, 0), tft_size(y, -1));
    tft_plan *plan = NULL;
    MUST(tft_plan_create(builder, NULL, &plan));
    MUST(tft_plan_run(plan));
    MUST(tft_plan_read(plan, y, read.parts));
    tft_plan_destroy(plan);
    tft_builder_destroy(builder);
    return read;
}

static void expect(values given, int64_t row, int64_t column, double complex wanted, double tolerance)
{
    double complex found = at(given, row, column);
    if (cabs(found - wanted) <= tolerance) return;
    ck_abort_msg("at %lld, %lld stands %g%+gi, not %g%+gi", (long long)row, (long long)column, creal(found),
                 cimag(found), creal(wanted), cimag(wanted));
}

START_TEST(a_linear_layer_multiplies_complex_numbers)
{
    values x = random_values(ROWS, WIDTH);
    values weight = random_values(1, (int64_t)OUTPUTS * WIDTH);
    values bias = random_values(1, OUTPUTS);
    begin(false);
    values y = result_of(TFT_APPLY(builder, "complex_linear", TFT_IN("x", batch_of(x)),
                                   TFT_IN("weight", TFT_RESHAPE(builder, row_of(weight, 2), 2, OUTPUTS, WIDTH)),
                                   TFT_IN("bias", row_of(bias, 2)), TFT_INT("width", OUTPUTS)));
    for (int i = 0; i < ROWS * OUTPUTS; i++) {
        double complex sum = at(bias, 0, i % OUTPUTS);
        for (int k = 0; k < WIDTH; k++) sum += at(weight, 0, i % OUTPUTS * WIDTH + k) * at(x, i / OUTPUTS, k);
        expect(y, i / OUTPUTS, i % OUTPUTS, sum, 1e-6);
    }
}
END_TEST

/* The first element is 0, and the second lies on an axis. */
static values values_with_edges(void)
{
    values x = random_values(ROWS, WIDTH);
    x.parts[0] = x.parts[WIDTH] = x.parts[1] = 0;
    x.parts[WIDTH + 1] = 0.9F;
    return x;
}

START_TEST(mod_relu_shifts_the_modulus)
{
    static const float shifts[WIDTH] = {0.3F, -0.8F, 0};
    values x = values_with_edges();
    begin(false);
    values y = result_of(TFT_APPLY(builder, "mod_relu", TFT_IN("x", batch_of(x)),
                                   TFT_IN("bias", tft_builder_constant(builder, TFT_TENSOR(TFT_F32, WIDTH), shifts))));
    for (int i = 0; i < ROWS * WIDTH; i++) {
        double complex z = at(x, i / WIDTH, i % WIDTH);
        double modulus = sqrt(cabs(z) * cabs(z) + 1e-9);
        expect(y, i / WIDTH, i % WIDTH, z * fmax(modulus + shifts[i % WIDTH], 0) / modulus, 1e-6);
    }
}
END_TEST

START_TEST(z_relu_keeps_the_first_quadrant)
{
    values x = values_with_edges();
    begin(false);
    values y = result_of(tft_unary(builder, "z_relu", batch_of(x)));
    for (int i = 0; i < ROWS * WIDTH; i++) {
        double complex z = at(x, i / WIDTH, i % WIDTH);
        expect(y, i / WIDTH, i % WIDTH, creal(z) >= 0 && cimag(z) >= 0 ? z : 0, 0);
    }
}
END_TEST

typedef struct moments {
    double complex mean;
    double real, imaginary, cross;
} moments;

static moments moments_of(values x, int column)
{
    moments found = {0};
    for (int row = 0; row < ROWS; row++) found.mean += at(x, row, column) / ROWS;
    for (int row = 0; row < ROWS; row++) {
        double complex z = at(x, row, column) - found.mean;
        found.real += creal(z) * creal(z) / ROWS;
        found.imaginary += cimag(z) * cimag(z) / ROWS;
        found.cross += creal(z) * cimag(z) / ROWS;
    }
    return found;
}

/* Turns to the principal axes, scales along each, and turns back. */
static double complex whitened(double complex z, moments by)
{
    double complex axis = by.cross == 0 ? 1 : cexp(I * atan2(2 * by.cross, by.real - by.imaginary) / 2);
    double half_gap = (creal(axis * axis) * (by.real - by.imaginary) + cimag(axis * axis) * 2 * by.cross) / 2;
    double middle = (by.real + by.imaginary) / 2 + 1e-5;
    z = (z - by.mean) / axis;
    return axis * joined(creal(z) / sqrt(middle + half_gap), cimag(z) / sqrt(middle - half_gap));
}

START_TEST(a_batch_norm_follows_its_statistics)
{
    bool whitens = _i % 2;
    bool training = _i / 2;
    values x = random_values(ROWS, WIDTH);
    values gain = random_values(1, WIDTH);
    values cross_gain = random_values(1, WIDTH);
    values bias = random_values(1, WIDTH);
    values mean = random_values(1, WIDTH);
    values variance = {(float[]){2, 3, 1.5F, 1, 1.25F, 4}, 1, WIDTH};
    values covariance = random_values(1, WIDTH);
    begin(training);
    values y = result_of(TFT_APPLY(builder, "complex_batch_norm", TFT_IN("x", batch_of(x)),
                                   TFT_IN("gain", row_of(gain, 2)), TFT_IN("bias", row_of(bias, 2)),
                                   TFT_IN("mean", row_of(mean, 2)), TFT_IN("variance", row_of(variance, 2)),
                                   TFT_IN("cross_gain", whitens ? row_of(cross_gain, 1) : NULL),
                                   TFT_IN("covariance", whitens ? row_of(covariance, 1) : NULL),
                                   TFT_STRING("norm", whitens ? "whiten" : "parts")));
    for (int i = 0; i < ROWS * WIDTH; i++) {
        int k = i % WIDTH;
        moments running = {at(mean, 0, k), variance.parts[k], variance.parts[WIDTH + k], covariance.parts[k]};
        moments used = training ? moments_of(x, k) : running;
        if (!whitens) used.cross = 0;
        double complex z = whitened(at(x, i / WIDTH, k), used);
        double complex scaled = joined(gain.parts[k] * creal(z), gain.parts[WIDTH + k] * cimag(z));
        if (whitens) scaled += cross_gain.parts[k] * joined(cimag(z), creal(z));
        expect(y, i / WIDTH, k, scaled + at(bias, 0, k), 1e-5);
    }
}
END_TEST

static values fixed_batch;

static int emit_fixed(tft_source *source TFT_UNUSED, tft_builder *into, tft_device *device TFT_UNUSED,
                      tft_split split TFT_UNUSED, tft_binding *out_values)
{
    builder = into;
    out_values[0] = (tft_binding){"x", batch_of(fixed_batch)};
    return 1;
}

static tft_error *run_fixed(tft_node *node, tft_run *run TFT_UNUSED)
{
    static tft_source source = {sizeof source, .emit = emit_fixed};
    return tft_node_set_object(node, NULL, &source, NULL);
}

static values weight_of(const tft_model *model, const char *name)
{
    return (values){model->weight(model, 0, name)->buffer, 1, WIDTH};
}

/* The weight decay moves the gain, and must leave the statistics alone. */
START_TEST(training_keeps_running_statistics)
{
    const tft_op op = {sizeof op,       0, "fixed", "One batch", NULL, TFT_PORTS({"source", .kind = TFT_KIND_SOURCE}),
                       .run = run_fixed};
    int accumulate = _i + 1;
    fixed_batch = random_values(ROWS, WIDTH);
    MUST(tft_registry_add_op(registry, &op));
    write_file("net.yaml", "{version: 1, inputs: [x], outputs: {loss: loss}, nodes: {"
                           "norm: {op: complex_batch_norm, in: x, norm: whiten}, loss: {op: total, in: norm}}}");
    write_file("train.yaml",
               "{version: 1, import: net.yaml, params: {accumulate: {type: int}}, outputs: {model: fitted}, "
               "nodes: {fitted: {op: train, in: {op: fixed}, model: {use: net}, batch: 7, steps: 4, "
               "accumulate: $accumulate, precision: fp32, learning_rate: 0.1, weight_decay: 1}}}");
    tft_run *run = NULL;
    MUST(run_pipeline("train.yaml", tft_arena_format(&scratch, "accumulate=%d", accumulate), &run));
    const tft_model *model = tft_run_output(run, "model", TFT_KIND_MODEL);
    double kept = pow(0.9, 4 * accumulate);
    double unbiased = (1 - kept) * ROWS / (ROWS - 1);
    for (int k = 0; k < WIDTH; k++) {
        moments batch = moments_of(fixed_batch, k);
        expect(weight_of(model, "norm.mean"), 0, k, (1 - kept) * batch.mean, 1e-6);
        expect(weight_of(model, "norm.variance"), 0, k,
               joined(kept + unbiased * batch.real, kept + unbiased * batch.imaginary), 1e-6);
        ck_assert_double_eq_tol(weight_of(model, "norm.covariance").parts[k], unbiased * batch.cross, 1e-6);
        ck_assert_double_lt(weight_of(model, "norm.bias").parts[k], -0.05);
    }
}
END_TEST

/* One stage, two, three, and primes above the largest radix. */
static const int lengths[] = {16, 74, 1, 2, 31, 37, 256, 37 * 41, 2048};

START_TEST(the_fft_is_the_sum_that_defines_it)
{
    int length = lengths[_i / 2];
    bool inverse = _i % 2;
    values x = random_values(2, length);
    begin(false);
    values y = result_of(TFT_APPLY(builder, "fft", TFT_IN("x", batch_of(x)), TFT_INT("inverse", inverse)));
    double complex *roots = tft_arena_array(&scratch, length, sizeof *roots);
    for (int n = 0; n < length; n++) roots[n] = cexp((inverse ? 2 : -2) * M_PI * I * n / length);
    double scale = inverse ? 1.0 / length : 1;
    for (int i = 0; i < 2 * length; i++) {
        double complex sum = 0;
        for (int n = 0; n < length; n++) sum += at(x, i % 2, n) * roots[i / 2 * n % length];
        expect(y, i % 2, i / 2, scale * sum, 2e-6 * scale * sqrt(length));
    }
}
END_TEST

static void refuse_layer(const char *op, tft_tensor shape, const char *expected)
{
    begin(true);
    TFT_EMIT(builder, op, TFT_IN("x", tft_builder_input(builder, shape)),
             strstr(op, "norm") ? TFT_STRING("norm", "parts") : (tft_arg){0});
    must_refuse(tft_builder_error(builder), expected);
    tft_builder_destroy(builder);
}

START_TEST(wrong_shapes_are_refused)
{
    refuse_layer("mod_relu", TFT_TENSOR(TFT_F32, ROWS, WIDTH), "must be complex");
    refuse_layer("fft", TFT_TENSOR(TFT_F32, 2, 2062), "has the prime factor 1031");
    refuse_layer("complex_batch_norm", TFT_TENSOR(TFT_F32, 1, 2, WIDTH), "a batch of one");
}
END_TEST

void add_tests(TCase *tests)
{
    bool is_quick = getenv("TFTRUN_TEST_PARTS");
    tcase_add_loop_test(tests, training_keeps_running_statistics, 0, is_quick ? 1 : 2);
    if (is_quick) return;
    tcase_add_test(tests, a_linear_layer_multiplies_complex_numbers);
    tcase_add_test(tests, mod_relu_shifts_the_modulus);
    tcase_add_test(tests, z_relu_keeps_the_first_quadrant);
    tcase_add_loop_test(tests, a_batch_norm_follows_its_statistics, 0, 4);
    tcase_add_loop_test(tests, the_fft_is_the_sum_that_defines_it, 0, 2 * TFT_COUNT(lengths));
    tcase_add_test(tests, wrong_shapes_are_refused);
}

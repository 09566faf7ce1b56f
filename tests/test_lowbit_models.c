/* Low-bit weights in the shipped graphs and in model files. */
#include <jansson.h>
#include <tftrun/contracts/model.h>
#include <zlib.h>

#include "support.h"

#define SMALL \
    "series=shop time=day target=units known=promo static=shop lookback=7 horizon=3 hidden=16 heads=2 batch=8 "

static tft_error *on_shops(const char *graph, const char *settings, tft_run **out_run)
{
    return run_pipeline(graph, tft_arena_format(&scratch, "data=%s %s", fixture("shops.csv"), settings), out_run);
}

static void train(const char *settings)
{
    MUST(on_shops("forecast.yaml", tft_arena_format(&scratch, SMALL "explain_origins=0 %s", settings), NULL));
}

static const tft_model *open_model(const char *path)
{
    write_file("open.yaml", "version: 1\nparams: {path: {type: path}}\nnodes: {saved: {op: load_model, path: "
                            "$path}}\noutputs: {model: saved}\n");
    tft_run *run = NULL;
    MUST(run_pipeline("open.yaml", tft_arena_format(&scratch, "path=%s", path), &run));
    return tft_run_output(run, "model", TFT_KIND_MODEL);
}

static const char *shape_in(const tft_model *model, const char *name)
{
    const tft_tensor *weight = model->weight(model, model->member_count - 1, name);
    return weight ? tft_arena_format(&scratch, "%s", tft_tensor_text(weight).text) : "none";
}

static double number_in(const char *path, const char *key, const char *inner_key)
{
    json_t *metrics = json_load_file(path, 0, NULL);
    const json_t *found = json_object_get(metrics, key);
    if (inner_key) found = json_object_get(found, inner_key);
    ck_assert_msg(json_is_number(found), "%s has no %s", path, key);
    double value = json_number_value(found);
    json_decref(metrics);
    return value;
}

/* The largest difference in the last column of two forecasts, relative to its values. */
static double gap_between(const char *first_path, const char *second_path)
{
    const char *texts[] = {read_file(first_path), read_file(second_path)};
    double gap = 0;
    for (int line = 0; *texts[0]; line++) {
        double values[2];
        for (int i = 0; i < 2; i++) {
            const char *end = strchr(texts[i], '\n');
            values[i] = strtod((const char *)memrchr(texts[i], ',', (size_t)(end - texts[i])) + 1, NULL);
            texts[i] = end + 1;
        }
        if (line) ck_assert(isfinite(values[0] - values[1]));
        if (line) gap = fmax(gap, fabs(values[0] / values[1] - 1));
    }
    return gap;
}

static bool has_notice(const tft_run *run, const char *words)
{
    for (int i = 0; tft_run_get_notice(run, i); i++) {
        if (strstr(tft_run_get_notice(run, i), words)) return true;
    }
    return false;
}

/* The checkpoint has the weights before their rounding, which its plan then does. */
START_TEST(a_packed_ensemble_repeats_its_forecast)
{
    train(_i ? "steps=6 ensemble=2 quantize=ternary" : "steps=6 ensemble=2 quantize=int4");
    const tft_model *model = open_model("result/model.safetensors");
    ck_assert_str_eq(shape_in(model, "encoder.recurrent_weight"), "none");
    ck_assert_str_eq(shape_in(model, "encoder.recurrent_weight.packed"), _i ? "u8[64,4]" : "u8[64,8]");
    ck_assert_str_eq(shape_in(model, "encoder.recurrent_weight.scale"), _i ? "f32[1]" : "f32[64,1]");
    ck_assert_str_eq(shape_in(model, "head.weight"), "f32[3,16]");
    ck_assert_int_eq(model->parameter_count, open_model("result/checkpoint.safetensors")->parameter_count);
    MUST(on_shops("predict.yaml", "model=result/model.safetensors", NULL));
    ck_assert_double_lt(gap_between("prediction/forecast.csv", "result/forecast.csv"), 1e-6);
    MUST(on_shops("predict.yaml", "model=result/checkpoint.safetensors", NULL));
    ck_assert_double_lt(gap_between("prediction/forecast.csv", "result/forecast.csv"), 1e-6);
}
END_TEST

START_TEST(format_2_still_opens)
{
    MUST(on_shops("predict.yaml", tft_arena_format(&scratch, "model=%s", fixture("model_format_2.safetensors")), NULL));
    ck_assert_double_lt(gap_between("prediction/forecast.csv", fixture("model_format_2_forecast.csv")), 1e-5);
}
END_TEST

START_TEST(training_goes_on_from_packed_weights)
{
    train("steps=6 quantize=ternary out=first");
    train("steps=1 learning_rate=0 init_model=first/model.safetensors");
    ck_assert_double_lt(gap_between("first/forecast.csv", "result/forecast.csv"), 1e-5);
}
END_TEST

START_TEST(rounding_a_dense_model_is_reported)
{
    static const struct {
        const char *rule;
        double error;
        bool harms, destroys;
    } rules[] = {{"int4", 0.07}, {"ternary", 0.42, true}, {"rowmax", 0.88, false, true}};
    train("steps=6");
    tft_run *run = NULL;
    MUST(on_shops("predict.yaml",
                  tft_arena_format(&scratch, "model=result/model.safetensors quantize=%s", rules[_i].rule), &run));
    ck_assert_double_eq_tol(number_in("prediction/metrics.json", "quantization", "relative_error"), rules[_i].error,
                            0.15 * rules[_i].error);
    ck_assert(has_notice(run, "expect poor results") == rules[_i].harms);
    ck_assert(has_notice(run, "destroys the weights") == rules[_i].destroys);
    ck_assert_double_gt(gap_between("prediction/forecast.csv", "result/forecast.csv"), 1e-5);

    train(tft_arena_format(&scratch,
                           "steps=1 learning_rate=0 init_model=result/model.safetensors out=packed quantize=%s",
                           rules[_i].rule));
    ck_assert_double_lt(gap_between("prediction/forecast.csv", "packed/forecast.csv"), 1e-5);
    ck_assert_str_eq(shape_in(open_model("packed/model.safetensors"), "encoder.input_weight"), "none");
}
END_TEST

/* Both texts have one length, and the checksum is made right again. */
static void edit_model(const char *path, const char *old, const char *replacement)
{
    enum { DIGITS_START = 44, DIGITS_END = 52 };
    tft_text file = {0};
    MUST(tft_text_read_file(&file, path, 1 << 24));
    char *found = memmem(file.data, file.size, old, strlen(old));
    ck_assert_ptr_nonnull(found);
    for (size_t i = 0; old[i]; i++) found[i] = replacement[i];
    uLong crc =
        crc32_z(crc32_z(0, (Bytef *)file.data, DIGITS_START), (Bytef *)file.data + DIGITS_END, file.size - DIGITS_END);
    memcpy(file.data + DIGITS_START, tft_arena_format(&scratch, "%08lx", crc), DIGITS_END - DIGITS_START);
    MUST(tft_replace_file(path, &file));
    tft_text_clear(&file);
}

START_TEST(wrong_rules_and_sizes_are_refused)
{
    must_refuse(on_shops("forecast.yaml", SMALL "quantize=int5", NULL), "the nearest is \"int4\"");
    train("steps=2 quantize=ternary");
    must_refuse(on_shops("predict.yaml", "model=result/model.safetensors quantize=int4", NULL),
                "was trained as ternary");
    edit_model("result/model.safetensors", "\\\"ternary\\\"", "\\\"int4\\\"   ");
    must_refuse(on_shops("predict.yaml", "model=result/model.safetensors", NULL), ".packed as u8[");
}
END_TEST

static void copy_graph(const char *name, const char *old, const char *replacement)
{
    const char *text = read_file(tft_arena_format(&scratch, "%s/%s", tft_registry_graph_directory(registry), name));
    write_file(tft_arena_format(&scratch, "mine/%s", name), replaced(text, old, replacement));
}

/* Of two embeddings that share their weights, only one is rounded, so the floats must be kept. */
START_TEST(one_matrix_can_be_low_bit)
{
    copy_graph("forecast.yaml", "", "");
    copy_graph("models/tft.yaml", "mask: valid}}",
               "mask: valid}, weights: {recurrent_weight: {op: quantize, rule: int4}}}");
    write_file("mine/models/tft.yaml",
               replaced(read_file("mine/models/tft.yaml"), "e_past, quantize: none", "e_past, quantize: int4"));
    MUST(on_shops("mine/forecast.yaml", SMALL "steps=2", NULL));
    const tft_model *model = open_model("result/model.safetensors");
    ck_assert_str_eq(shape_in(model, "encoder.recurrent_weight.packed"), "u8[64,8]");
    ck_assert_str_eq(shape_in(model, "encoder.input_weight"), "f32[64,16]");
    ck_assert_str_eq(shape_in(model, "e_past.weight.packed"), "none");
}
END_TEST

/* The class is the quadrant, and the inputs are far from 0 and of very different sizes. */
static void write_quadrants(void)
{
    tft_text text = {0};
    tft_text_format(&text, "a,label,b,constant\n");
    for (int i = 0; i < 1000; i++) {
        float a = next_random();
        float b = next_random();
        tft_text_format(&text, "%.1f,%d,%.5f,7\n", 5000 + 1000 * a, 2 * (a * b > 0) + (a > 0), b / 100);
    }
    write_file("rows.csv", text.data);
    tft_text_clear(&text);
}

START_TEST(the_ternary_classifier_learns)
{
    write_quadrants();
    MUST(run_pipeline("ternary_mlp.yaml", "data=rows.csv classes=4 hidden=32 steps=400 learning_rate=0.01", NULL));
    ck_assert_double_gt(number_in("mlp/metrics.json", "accuracy", NULL), 0.93);
    ck_assert_double_eq(number_in("mlp/metrics.json", "test_rows", NULL), 200);
    ck_assert_ptr_nonnull(strstr(read_file("mlp/predictions.csv"), "row,label,predicted\n5,"));
    ck_assert_str_eq(shape_in(open_model("mlp/model.safetensors"), "second.weight.packed"), "u8[32,8]");

    /* So few rows on so large a matrix are multiplied by its stored bytes. */
    MUST(run_pipeline("ternary_mlp.yaml", "data=rows.csv classes=4 hidden=256 steps=40 holdout=0.03", NULL));
    ck_assert_double_gt(number_in("mlp/metrics.json", "accuracy", NULL), 0.85);
    must_refuse(run_pipeline("ternary_mlp.yaml", "data=rows.csv classes=3", NULL),
                "the label is 3, but with classes=3");
    must_refuse(run_pipeline("ternary_mlp.yaml", "data=rows.csv holdout=1", NULL), "leaves no row");

    tft_run *run = NULL;
    MUST(run_pipeline("ternary_mlp.yaml", "data=rows.csv hidden=8 steps=1 holdout=0.0001", &run));
    ck_assert(has_notice(run, "the model is not scored"));
}
END_TEST

static void write_npy(const char *path, const char *type, const char *shape, const void *values, size_t size_bytes)
{
    tft_text file = {0};
    tft_text_append(&file, "\x93NUMPY\1\0\x76\0", 10);
    tft_text_format(
        &file, "%-117s\n",
        tft_arena_format(&scratch, "{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", type, shape));
    tft_text_append(&file, values, size_bytes);
    MUST(tft_replace_file(path, &file));
    tft_text_clear(&file);
}

static const void *npy_values(const char *path)
{
    const char *file = read_file(path);
    return file + 10 + *(const uint16_t *)(file + 8);
}

START_TEST(ternary_linear_runs_on_files)
{
    const double x[] = {1, 10, 100, 1000};
    const float weight[] = {4, -0.5F, 0.125F, 0.5F};
    write_npy("x.npy", "f8", "1, 4", x, sizeof x);
    write_npy("w.npy", "f4", "1, 4", weight, sizeof weight);
    write_npy("b.npy", "f4", "1,", weight, sizeof *weight);
    tft_run *run = NULL;
    MUST(run_pipeline("ternary_linear.yaml", "x=x.npy weight=w.npy bias=b.npy packed=p.npy scale=s.npy metrics=m.json",
                      &run));
    ck_assert_float_eq(*(const float *)npy_values("y.npy"), 4 * (1 - 10 + 1000) + 4);
    ck_assert_uint_eq(*(const uint8_t *)npy_values("p.npy"), 0x49);
    ck_assert_float_eq(*(const float *)npy_values("s.npy"), 4);
    ck_assert_double_eq_tol(number_in("m.json", "quantization", "relative_error"), sqrt(24.515625 / 16.515625), 1e-5);
    ck_assert(has_notice(run, "destroys the weights of w.npy"));
    MUST(run_pipeline("ternary_linear.yaml", "x=x.npy weight=w.npy rule=int4", &run));
    ck_assert_ptr_null(tft_run_get_notice(run, 0));

    write_npy("whole.npy", "i4", "1, 4", weight, sizeof weight);
    must_refuse(run_pipeline("ternary_linear.yaml", "x=x.npy weight=whole.npy", NULL),
                "x is f32[1,4] and the weight is i32[1,4]");
    must_refuse(run_pipeline("ternary_linear.yaml", "x=b.npy weight=w.npy", NULL),
                "x is f32[1] and the weight is f32[1,4]");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_packed_ensemble_repeats_its_forecast, 0, 2);
    tcase_add_test(tests, format_2_still_opens);
    tcase_add_test(tests, training_goes_on_from_packed_weights);
    tcase_add_loop_test(tests, rounding_a_dense_model_is_reported, 0, 3);
    tcase_add_test(tests, wrong_rules_and_sizes_are_refused);
    tcase_add_test(tests, one_matrix_can_be_low_bit);
    tcase_add_test(tests, the_ternary_classifier_learns);
    tcase_add_test(tests, ternary_linear_runs_on_files);
}

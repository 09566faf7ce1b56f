/* Training control, on a small network: accumulation, schedules, checkpoints, ensembles, the search and the log. */
#include <glob.h>
#include <jansson.h>
#include <tftrun/contracts/model.h>
#include <unistd.h>
#include <zlib.h>

#include "support.h"

typedef struct samples {
    tft_source public;
    double drift;
} samples;

/* y is tanh(x0) + x1, and is missing where x1 < -1. Outside the training split it is `drift` higher. */
static int emit_samples(tft_source *public, tft_builder *builder, tft_device *device TFT_UNUSED, tft_split split,
                        tft_binding *out_values)
{
    const int64_t shape[] = {tft_builder_get_options(builder)->batch, 2};
    tft_value *x = TFT_APPLY(builder, "random", TFT_INTS("shape", shape, 2), TFT_STRING("distribution", "normal"),
                             TFT_INT("stream", split == TFT_SPLIT_VALIDATION));
    tft_value *second = tft_slice(builder, x, 1, 1, 1);
    tft_value *y = tft_add(builder, tft_unary(builder, "tanh", tft_slice(builder, x, 1, 0, 1)), second);
    y = tft_add(builder, y, tft_scalar(builder, split == TFT_SPLIT_TRAINING ? 0 : ((samples *)public)->drift));
    tft_value *present = tft_binary(builder, "greater", second, tft_scalar(builder, -1));
    out_values[0] = (tft_binding){"x", x};
    out_values[1] = (tft_binding){"y", tft_ternary(builder, "select", present, y, tft_scalar(builder, NAN))};
    return 2;
}

static tft_error *run_samples(tft_node *node, tft_run *run TFT_UNUSED)
{
    samples *source = tft_node_alloc(node, 1, sizeof *source);
    double drift = tft_node_float(node, "drift");
    *source = (samples){{sizeof source->public, tft_node_int(node, "validation"), "samples",
                         tft_arena_format(&scratch, "{\"drift\": %.1f}", drift), emit_samples, .offers_final = true},
                        drift};
    return tft_node_set_object(node, NULL, source, NULL);
}

static const tft_op samples_op = {sizeof samples_op,
                                  0,
                                  "samples",
                                  "Made-up pairs",
                                  NULL,
                                  TFT_PORTS({"source", .kind = TFT_KIND_SOURCE}),
                                  TFT_ATTRS({"validation", TFT_ATTR_INT}, {"drift", TFT_ATTR_FLOAT}),
                                  .run = run_samples};

static void add_samples(void)
{
    MUST(tft_registry_add_op(registry, &samples_op));
}

static const tft_model *train(const char *assignments)
{
    tft_run *run = NULL;
    MUST(run_pipeline(fixture("training.yaml"), assignments, &run));
    return tft_run_output(run, "model", TFT_KIND_MODEL);
}

static tft_error *try_training(const char *assignments)
{
    return run_pipeline(fixture("training.yaml"), assignments, NULL);
}

static int polls_left;

static bool should_stop(void *self TFT_UNUSED)
{
    return polls_left-- <= 0;
}

/* Asks the run to stop at one of its polls. `level` is that of the log. */
static tft_error *train_until(int polls, const char *assignments, const char *level)
{
    const char *words[32];
    int count = 0;
    char *rest = tft_arena_format(&scratch, "%s", assignments);
    while (rest) words[count++] = strsep(&rest, " ");
    tft_runtime *runtime = NULL;
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    polls_left = polls;
    MUST(tft_runtime_create(registry, &(tft_listener){sizeof(tft_listener), .should_stop = should_stop}, &runtime));
    MUST(tft_runtime_set_option(runtime, "log", level));
    MUST(tft_runtime_set_option(runtime, "threads", "1"));
    MUST(tft_graph_load(registry, fixture("training.yaml"),
                        &(tft_graph_options){sizeof(tft_graph_options), count, words}, &graph));
    MUST(tft_run_create(runtime, TFT_RUN_EXECUTE, &run));
    tft_error *error = tft_run_graph(run, graph);
    tft_run_destroy(run);
    tft_graph_destroy(graph);
    tft_runtime_destroy(runtime);
    return error;
}

static bool was_interrupted(tft_error *error)
{
    if (!error || tft_error_get_kind(error) != TFT_ERROR_INTERRUPTED) {
        MUST(error);
        return false;
    }
    tft_error_destroy(error);
    return true;
}

static double difference(const tft_model *first, int first_member, const tft_model *second, int second_member)
{
    static const char *const names[] = {"first.weight", "first.bias", "second.weight", "second.bias"};
    double most = 0;
    for (int i = 0; i < TFT_COUNT(names); i++) {
        const tft_tensor *a = first->weight(first, first_member, names[i]);
        const tft_tensor *b = second->weight(second, second_member, names[i]);
        ck_assert(a && b && tft_tensor_same_shape(a, b));
        for (int64_t k = 0; k < tft_tensor_count(a); k++)
            most = fmax(most, fabsf(((const float *)a->buffer)[k] - ((const float *)b->buffer)[k]));
    }
    return most;
}

static tft_text read_bytes(const char *path)
{
    tft_text read = {0};
    MUST(tft_text_read_file(&read, path, 1 << 24));
    tft_text kept = {tft_arena_copy(&scratch, read.data, (int64_t)read.size, 1), read.size};
    tft_text_clear(&read);
    return kept;
}

static bool have_same_bytes(const char *first, const char *second)
{
    tft_text a = read_bytes(first);
    tft_text b = read_bytes(second);
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static json_t *opened;

static void free_opened(void)
{
    json_decref(opened);
    opened = NULL;
}

/* Lives until the test ends. */
static json_t *kept(json_t *json)
{
    if (!opened) opened = json_array();
    ck_assert(!json_array_append_new(opened, json));
    return json;
}

static json_t *read_metrics(const char *out)
{
    return kept(json_load_file(tft_arena_format(&scratch, "%s/metrics.json", out), 0, NULL));
}

/* Without what depends on the clock. */
static json_t *read_log(const char *out)
{
    json_t *records = kept(json_array());
    for (char *rest = read_file(tft_arena_format(&scratch, "%s/log.jsonl", out)); *rest;) {
        json_t *record = json_loads(strsep(&rest, "\n"), 0, NULL);
        ck_assert(!json_object_del(record, "time"));
        json_object_del(record, "samples_per_second");
        json_array_append_new(records, record);
    }
    return records;
}

static double number(const json_t *object, const char *key)
{
    ck_assert_msg(json_is_number(json_object_get(object, key)), "%s is no number", key);
    return json_number_value(json_object_get(object, key));
}

/* Batches hold unequal numbers of targets, and dropout is on. */
START_TEST(accumulation_equals_the_larger_batch)
{
    const tft_model *whole = train("batch=12 out=whole");
    ck_assert_double_lt(difference(whole, 0, train("batch=4 accumulate=3"), 0), 2e-5);
    ck_assert_double_eq(json_number_value(json_array_get(json_object_get(read_metrics("out"), "samples_by_rank"), 0)),
                        480);
    ck_assert_double_eq_tol(number(read_metrics("out"), "training_loss"),
                            number(read_metrics("whole"), "training_loss"), 1e-5);
    ck_assert_double_gt(difference(whole, 0, train("batch=4"), 0), 1e-2);
}
END_TEST

static const struct {
    const char *assignments;
    double rates[5]; /* of the steps 1, 4, 7, 11 and 20, as shares of the highest */
} schedules[] = {
    {"schedule=constant warmup=0", {1, 1, 1, 1, 1}},
    {"schedule=constant warmup=0.25", {0.2, 0.8, 1, 1, 1}},
    {"schedule=cosine warmup=0", {1, 0.9455033, 0.7938926, 0.5, 0.0061558}},
    {"schedule=one_cycle", {0.04, 0.52, 1, 0.8117457, 0.0125400}},
};

START_TEST(the_rate_follows_its_schedule)
{
    const size_t steps[] = {1, 4, 7, 11, 20};
    train(tft_arena_format(&scratch, "steps=20 log_every=1 learning_rate=0.01 %s", schedules[_i].assignments));
    const json_t *log = read_log("out");
    ck_assert_uint_eq(json_array_size(log), 20);
    for (int i = 0; i < TFT_COUNT(steps); i++)
        ck_assert_double_eq_tol(number(json_array_get(log, steps[i] - 1), "learning_rate") / 0.01,
                                schedules[_i].rates[i], 1e-6);
}
END_TEST

static const char *const courses[] = {
    "precision=auto",
    "steps=200 patience=2 drift=0.5 ensemble=2 refit_final=true accumulate=2",
    "steps=20 search_seconds=1000 search=learning_rate=0.005,width=4 ensemble=2",
};

/* Stopping at every few polls reaches every kind of place: steps, validations, trials and the gaps between jobs. */
START_TEST(a_resumed_run_equals_an_unbroken_one)
{
    train(tft_arena_format(&scratch, "%s out=unbroken", courses[_i]));
    int stops = 0;
    const char *resuming = tft_arena_format(&scratch, "%s resume=true", courses[_i]);
    while (was_interrupted(train_until(_i == 2 ? 14 + stops : 4 + stops % 6, resuming, "info"))) {
        ck_assert_int_lt(++stops, 300);
        ck_assert_ptr_null(read_file("out/model.safetensors"));
    }
    ck_assert_int_ge(stops, 3);
    ck_assert(have_same_bytes("out/model.safetensors", "unbroken/model.safetensors"));
    ck_assert(json_equal(read_log("out"), read_log("unbroken")));
    const char *const keys[] = {"steps", "kept_step", "training_loss", "validation_loss", "by_member"};
    for (int i = 0; i < TFT_COUNT(keys); i++)
        ck_assert(json_equal(json_object_get(read_metrics("out"), keys[i]),
                             json_object_get(read_metrics("unbroken"), keys[i])));
}
END_TEST

START_TEST(a_finished_run_resumes_with_more_steps)
{
    const tft_model *unbroken = train("schedule=constant warmup=0 out=unbroken");
    train("schedule=constant warmup=0 steps=17 out=first");
    ck_assert_double_eq(difference(unbroken, 0, train("schedule=constant warmup=0 resume=first"), 0), 0);
    ck_assert_double_eq(
        difference(unbroken, 0, train("schedule=constant warmup=0 resume=out/checkpoint.safetensors"), 0), 0);
}
END_TEST

static const char *const wrong_resumes[][2] = {
    {"learning_rate=0.5", "cannot resume from out/checkpoint.safetensors: learning_rate was 0.02 and is now 0.5"},
    {"seed=1", "seed was 0 and is now 1"},
    {"batch=4", "batch_times_accumulate was 8 and is now 4"},
    {"width=9", "the model has changed: nodes.first.width was 8 and is now 9"},
    {"drift=1", "the data or the way it is cut has changed: drift was 0.0 and is now 1.0"},
    {"steps=39", "it is at step 40, and steps is only 39"},
    {"ensemble=2", "ensemble was 1 and is now 2"},
};

START_TEST(resuming_something_else_is_refused)
{
    train("seed=0");
    tft_text before = read_bytes("out/checkpoint.safetensors");
    for (int i = 0; i < TFT_COUNT(wrong_resumes); i++)
        must_refuse(try_training(tft_arena_format(&scratch, "resume=true %s", wrong_resumes[i][0])),
                    wrong_resumes[i][1]);
    must_refuse(try_training("resume=out/model.safetensors out=other"), "give it as init_model");
    must_refuse(try_training("resume=lost"), "lost: No such file");
    ck_assert_mem_eq(before.data, read_bytes("out/checkpoint.safetensors").data, before.size);
}
END_TEST

static void write_bytes(const char *path, const char *data, size_t size_bytes)
{
    FILE *file = fopen(path, "wb");
    ck_assert_uint_eq(fwrite(data, 1, size_bytes, file), size_bytes);
    fclose(file);
}

START_TEST(a_damaged_checkpoint_is_refused)
{
    tft_text file = read_bytes(fixture("checkpoint_format_1.safetensors"));
    for (size_t at = 3; at < file.size; at += file.size / 9) {
        file.data[at] ^= 4;
        write_bytes("flipped", file.data, file.size);
        file.data[at] ^= 4;
        write_bytes("short", file.data, at);
        must_refuse(try_training("resume=flipped"), "flipped: the file is damaged");
        must_refuse(try_training("resume=short"), "short: th");
    }
    enum { DIGITS_START = 44, DIGITS_END = 52 };
    static const char format[] = "\"tftrun.format\":\"";
    strstr(file.data + DIGITS_END, format)[strlen(format)] = '9';
    uLong crc = crc32_z(0, (const Bytef *)file.data, DIGITS_START);
    crc = crc32_z(crc, (const Bytef *)file.data + DIGITS_END, file.size - DIGITS_END);
    memcpy(file.data + DIGITS_START, tft_arena_format(&scratch, "%08lx", crc), DIGITS_END - DIGITS_START);
    write_bytes("later", file.data, file.size);
    must_refuse(try_training("resume=later"), "has format 9, and this tftrun reads up to 1: use a newer tftrun");
}
END_TEST

#define STORED "steps=60 patience=3 drift=0.5 ensemble=2 refit_final=true search_seconds=1000 search=width=4"

/* The file was saved in the second refit, so it holds every part of the format. Never write it anew. */
START_TEST(format_1_checkpoints_resume)
{
    const tft_model *unbroken = train(STORED " out=unbroken");
    const tft_model *resumed =
        train(tft_arena_format(&scratch, STORED " resume=%s", fixture("checkpoint_format_1.safetensors")));
    for (int member = 0; member < 2; member++) ck_assert_double_lt(difference(unbroken, member, resumed, member), 1e-4);
    ck_assert_uint_eq(json_array_size(read_log("out")), json_array_size(read_log("unbroken")));
}
END_TEST

START_TEST(a_checkpoint_is_the_best_model_so_far)
{
    const tft_model *best = train("steps=200 patience=2 drift=0.5 out=first");
    ck_assert_double_lt(number(read_metrics("first"), "kept_step"), number(read_metrics("first"), "steps"));
    ck_assert_double_eq(difference(best, 0, train("init_model=first/checkpoint.safetensors learning_rate=0"), 0), 0);
}
END_TEST

START_TEST(the_seed_decides_each_member)
{
    const tft_model *three = train("ensemble=3 out=three");
    ck_assert_int_eq(three->member_count, 3);
    ck_assert_double_eq(number(read_metrics("three"), "steps"), 120);
    ck_assert_double_eq(difference(three, 0, train("seed=0"), 0), 0);
    ck_assert_double_eq(difference(three, 1, train("ensemble=2"), 1), 0);
    ck_assert_double_gt(difference(three, 1, three, 2), 0.1);
    ck_assert_double_gt(difference(three, 1, train("seed=1"), 0), 0.1);
}
END_TEST

/* With no drift the final split is the training split, so a refit is a training of the kept steps. */
START_TEST(the_refit_trains_anew_on_the_final_split)
{
    const tft_model *refitted = train("refit_final=true patience=1 steps=400 learning_rate=0.1 out=refit");
    int steps = (int)number(read_metrics("refit"), "kept_step");
    ck_assert_int_lt(steps, 400);
    ck_assert_double_eq(
        difference(refitted, 0, train(tft_arena_format(&scratch, "steps=%d learning_rate=0.1", steps)), 0), 0);
    ck_assert_double_eq(difference(refitted->before_refit, 0, train("patience=1 steps=400 learning_rate=0.1"), 0), 0);

    const tft_model *drifted = train("refit_final=true drift=5 steps=100 learning_rate=0.1");
    const float *biases[] = {drifted->weight(drifted, 0, "second.bias")->buffer,
                             drifted->weight(drifted->before_refit, 0, "second.bias")->buffer};
    ck_assert_float_gt(*biases[0], *biases[1] + 1);
}
END_TEST

START_TEST(a_saved_model_trains_further)
{
    const tft_model *first = train("width=5 ensemble=2 out=first");
    const tft_model *same = train("init_model=first/model.safetensors learning_rate=0");
    ck_assert_int_eq(same->member_count, 2);
    ck_assert_int_eq(same->steps, 80);
    for (int member = 0; member < 2; member++) ck_assert_double_eq(difference(first, member, same, member), 0);
    train("init_model=first/model.safetensors seed=1");
    ck_assert_double_lt(number(json_array_get(read_log("out"), 0), "loss"),
                        number(json_array_get(read_log("first"), 0), "loss") / 3);
}
END_TEST

/* A width of 0 makes no model, and a rate of 1e30 diverges. */
START_TEST(the_search_trains_the_best_of_its_grid)
{
    const tft_model *found = train("learning_rate=0.0001 search_seconds=1000 search=learning_rate=0.03|1e30,width=0|3");
    const json_t *search = json_object_get(read_metrics("out"), "search");
    const json_t *trials = json_object_get(search, "trials");
    const json_t *chosen = json_object_get(search, "chosen");
    ck_assert_uint_eq(json_array_size(trials), 9);
    ck_assert_double_eq(number(json_object_get(json_array_get(trials, 0), "settings"), "learning_rate"), 0.0001);
    double least = INFINITY;
    int failures = 0;
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i);
        failures += json_object_get(trial, "error") != NULL;
        if (!json_object_get(trial, "error")) least = fmin(least, number(trial, "validation_loss"));
    }
    ck_assert_int_eq(failures, 5);
    ck_assert_double_eq_tol(number(read_metrics("out"), "validation_loss"), least, 1e-9);
    ck_assert_double_eq(number(chosen, "learning_rate"), 0.03);
    const char *alone = tft_arena_format(&scratch, "learning_rate=0.03 width=%.0f", number(chosen, "width"));
    ck_assert_double_eq(difference(found, 0, train(alone), 0), 0);
}
END_TEST

START_TEST(a_search_with_no_time_keeps_the_given_settings)
{
    const tft_model *given = train("search_seconds=1e-9");
    ck_assert_ptr_nonnull(strstr(read_file("out/metrics.json"), "give it more search_seconds"));
    ck_assert_double_eq(difference(given, 0, train("seed=0"), 0), 0);
    must_refuse(try_training("search_seconds=9 validation=0"), "needs validation data");
    must_refuse(try_training("search_seconds=9 search=width=4|x"), "but one is \"width=4|x\"");
    must_refuse(try_training("search_seconds=9 search=depth=4"), "\"depth\" is neither learning_rate nor");
}
END_TEST

/* Missing targets are NaN at every step, and must not take the blame. */
START_TEST(a_bad_loss_names_its_step_and_node)
{
    const char *settings =
        _i ? "root_of=2.5 batch=4 accumulate=2 schedule=constant warmup=0" : "root_of=2.5 schedule=constant warmup=0";
    tft_error *error = try_training(tft_arena_format(&scratch, "%s steps=900 checkpoint_seconds=0", settings));
    ck_assert_int_eq(tft_error_get_kind(error), TFT_ERROR_FAILURE);
    const char *message = tft_error_message(error);
    ck_assert_msg(strstr(message, "first in node \"root\" (sqrt)"), "%s", message);
    long step = strtol(strstr(message, "at step ") + 8, NULL, 10);
    ck_assert_ptr_nonnull(strstr(read_file("out/log.jsonl"), "is not finite at step"));
    ck_assert_ptr_null(read_file("out/model.safetensors"));
    tft_error_destroy(error);

    const char *before = tft_arena_format(&scratch, "%s steps=%ld", settings, step - 1);
    const tft_model *sound = train(tft_arena_format(&scratch, "%s out=sound", before));
    ck_assert_double_eq(difference(sound, 0, train(tft_arena_format(&scratch, "%s resume=true", before)), 0), 0);
    error = try_training(tft_arena_format(&scratch, "%s steps=%ld", settings, step));
    ck_assert_ptr_nonnull(error);
    tft_error_destroy(error);
}
END_TEST

START_TEST(debugging_logs_each_layers_gradient_norm)
{
    MUST(train_until(INT32_MAX, "steps=8 accumulate=2", "debug"));
    const json_t *record = json_array_get(read_log("out"), 1);
    const json_t *norms = json_object_get(record, "layer_gradient_norms");
    ck_assert_uint_eq(json_object_size(norms), 2);
    ck_assert_double_gt(fmin(number(norms, "first"), number(norms, "second")), 0);
    ck_assert_double_eq_tol(hypot(number(norms, "first"), number(norms, "second")), number(record, "gradient_norm"),
                            1e-6);
}
END_TEST

START_TEST(a_new_run_replaces_only_our_events)
{
    train("steps=8");
    write_file("out/tensorboard/events.out.tfevents.1.theirs", "");
    usleep(2000);
    train("steps=4");
    glob_t found;
    ck_assert(!glob("out/tensorboard/*", 0, NULL, &found));
    ck_assert_uint_eq(found.gl_pathc, 2);
    ck_assert_str_eq(found.gl_pathv[0], "out/tensorboard/events.out.tfevents.1.theirs");
    globfree(&found);
    ck_assert_uint_eq(json_array_size(read_log("out")), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, add_samples, free_opened);
    tcase_add_test(tests, accumulation_equals_the_larger_batch);
    tcase_add_loop_test(tests, a_resumed_run_equals_an_unbroken_one, 0,
                        getenv("TFTRUN_TEST_PARTS") ? 1 : TFT_COUNT(courses));
    tcase_add_loop_test(tests, a_bad_loss_names_its_step_and_node, 0, 2);
    tcase_add_loop_test(tests, the_rate_follows_its_schedule, 0, TFT_COUNT(schedules));
    if (getenv("TFTRUN_TEST_PARTS")) return;
    tcase_add_test(tests, a_finished_run_resumes_with_more_steps);
    tcase_add_test(tests, resuming_something_else_is_refused);
    tcase_add_test(tests, a_damaged_checkpoint_is_refused);
    tcase_add_test(tests, format_1_checkpoints_resume);
    tcase_add_test(tests, a_checkpoint_is_the_best_model_so_far);
    tcase_add_test(tests, the_seed_decides_each_member);
    tcase_add_test(tests, the_refit_trains_anew_on_the_final_split);
    tcase_add_test(tests, a_saved_model_trains_further);
    tcase_add_test(tests, the_search_trains_the_best_of_its_grid);
    tcase_add_test(tests, a_search_with_no_time_keeps_the_given_settings);
    tcase_add_test(tests, debugging_logs_each_layers_gradient_norm);
    tcase_add_test(tests, a_new_run_replaces_only_our_events);
}

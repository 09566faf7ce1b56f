/* tftrun bench lowbit. */
#include <jansson.h>
#include <stdlib.h>
#include <tftrun/contracts/benchmark.h>

#include "lowbit.h"
#include "timing.h"

enum { MOST_SHAPES = 32, MOST_COPIES = 512, MOST_SIZE = 1 << 20 };

#define USUAL_SHAPES "1,4096,4096,64,1024,4096"
#define ALL_SHAPES "1,4096,4096,1,8192,28672,16,8192,28672,64,1024,4096,2048,4096,4096"

/* The lists are words between commas. */
typedef struct settings {
    const char *rules, *activations, *kernels, *as, *cold_megabytes;
} settings;

typedef struct bench {
    const tft_benchmark_call *call;
    tft_device *device;
    tft_arena arena;
    tft_list rules, activations, kernels, as;
    double cold_bytes;
    double bytes_per_second;
    layer_shape shapes[MOST_SHAPES];
    int shape_count;
} bench;

static tft_error *assign(settings *given, const char *assignment)
{
    const struct {
        const char *start;
        const char **value;
    } known[] = {{"rules=", &given->rules},
                 {"activations=", &given->activations},
                 {"kernels=", &given->kernels},
                 {"as=", &given->as},
                 {"cold_megabytes=", &given->cold_megabytes}};
    for (int i = 0; i < TFT_COUNT(known); i++) {
        if (strncmp(assignment, known[i].start, strlen(known[i].start)) != 0) continue;
        *known[i].value = assignment + strlen(known[i].start);
        return NULL;
    }
    return tft_bad_input("it has no use for \"%s\"", assignment);
}

/* `choices` has a bar before and after each word; NULL allows any. */
static tft_error *read_words(bench *b, const char *text, const char *choices, tft_list *words)
{
    char *rest = tft_arena_format(&b->arena, "%s", text);
    if (!rest) return tft_error_no_memory();
    for (char *word = NULL; (word = strsep(&rest, ","));) {
        const char *barred = tft_arena_format(&b->arena, "|%s|", word);
        if (!barred || !tft_list_push(&b->arena, words, word)) return tft_error_no_memory();
        if (choices && !strstr(choices, barred))
            return tft_bad_input("\"%s\" is none of %.*s", word, (int)strlen(choices) - 2, choices + 1);
    }
    return NULL;
}

static tft_error *read_shapes(bench *b)
{
    const char *given = tft_runtime_string(b->call->runtime, "shapes");
    const char *at = !given ? USUAL_SHAPES : strcmp(given, "all") == 0 ? ALL_SHAPES : given;
    int64_t sizes[3];
    for (int count = 0; count < 3 * MOST_SHAPES; count++) {
        char *end = NULL;
        sizes[count % 3] = strtoll(at, &end, 10);
        if (sizes[count % 3] < 1 || sizes[count % 3] > MOST_SIZE) break;
        if (count % 3 == 2) b->shapes[b->shape_count++] = (layer_shape){sizes[0], sizes[1], sizes[2]};
        if (count % 3 == 2 && !*end) return NULL;
        if (*end != ',') break;
        at = end + 1;
    }
    return tft_bad_input(
        "--shapes must be all, or up to %d of batch,inputs,outputs with sizes from 1 to %d, not \"%s\"", MOST_SHAPES,
        MOST_SIZE, given);
}

static bool is_card(const bench *b)
{
    return !tft_device_is_host(b->device);
}

static tft_error *read_settings(bench *b)
{
    settings given = {"absmean,int4", is_card(b) ? "exact,fp16,int8" : "exact", "dense,baseline,tiled", "layer,kernel",
                      "200"};
    for (int i = 0; i < b->call->assignment_count; i++) TFT_TRY(assign(&given, b->call->assignments[i]));
    TFT_TRY(read_words(b, given.rules, NULL, &b->rules));
    TFT_TRY(read_words(b, given.activations, "|exact|fp16|int8|", &b->activations));
    TFT_TRY(read_words(b, given.kernels, "|dense|baseline|tiled|", &b->kernels));
    TFT_TRY(read_words(b, given.as, "|layer|kernel|", &b->as));
    char *end = NULL;
    b->cold_bytes = 1e6 * strtod(given.cold_megabytes, &end);
    if (*end || !(b->cold_bytes >= 1 && b->cold_bytes <= 1e11))
        return tft_bad_input("cold_megabytes must be above 0 and at most 100000, not \"%s\"", given.cold_megabytes);
    return read_shapes(b);
}

static bool has_word(const tft_list *words, const char *word)
{
    for (int i = 0; i < words->count; i++) {
        if (strcmp(words->items[i], word) == 0) return true;
    }
    return false;
}

/* A slow kernel takes fewer copies: it is far from the speed of any memory. */
static tft_error *measure(bench *b, const layer *timed, json_t *result)
{
    const double longest_run_seconds = 0.25;
    timing alone = {0};
    bool as_layer = has_word(&b->as, "layer");
    TFT_TRY(time_layer(b->call->runtime, timed, 1, as_layer, &alone));
    bool failed = as_layer && json_object_set_new(result, "layer_microseconds", json_real(1e6 * alone.seconds));
    if (failed || !has_word(&b->as, "kernel")) return failed ? tft_error_no_memory() : NULL;
    double wanted = ceil(b->cold_bytes / (double)alone.weight_bytes);
    int64_t copies = (int64_t)fmin(fmin(wanted, MOST_COPIES), ceil(longest_run_seconds / alone.seconds));
    timing cold = {0};
    TFT_TRY(time_layer(b->call->runtime, timed, copies, false, &cold));
    double rate = (double)cold.weight_bytes / cold.seconds;
    failed = json_object_update_new(result, json_pack("{s:f, s:I, s:f, s:f}", "kernel_microseconds", 1e6 * cold.seconds,
                                                      "copies", (json_int_t)copies, "weight_gigabytes_per_second",
                                                      rate / 1e9, "share_of_byte_floor", rate / b->bytes_per_second));
    return failed ? tft_error_no_memory() : NULL;
}

static tft_error *run_layer(bench *b, const layer *timed, const char *kernel)
{
    const layer_shape *shape = &timed->shape;
    json_t *title =
        json_sprintf("%lld,%lld,%lld %s %s %s", (long long)shape->batch, (long long)shape->inputs,
                     (long long)shape->outputs, timed->rule ? timed->rule : "dense", kernel, timed->activations);
    TFT_TRY(tft_runtime_set_option(b->call->runtime, "kernel", kernel));
    json_t *result = json_pack("{s:o}", "case", title);
    tft_error *error = result ? measure(b, timed, result) : tft_error_no_memory();
    if (!error) return tft_benchmark_report(b->call, result);
    json_decref(result);
    return error;
}

/* A baseline kernel takes each row of x on its own, and a large batch would take it minutes. */
static layer_shape shape_for_baseline(const bench *b, layer_shape shape)
{
    int64_t most_products = INT64_C(1) << (is_card(b) ? 35 : 26);
    shape.batch = tft_min(shape.batch, tft_max(most_products / (shape.inputs * shape.outputs), 1));
    return shape;
}

static tft_error *run_shape(bench *b, layer_shape shape)
{
    if (has_word(&b->kernels, "dense")) {
        TFT_TRY(run_layer(b, &(layer){shape, NULL, "exact"}, "tiled"));
        if (tft_device_get_info(b->device)->mixed_type) TFT_TRY(run_layer(b, &(layer){shape, NULL, "mixed"}, "tiled"));
    }
    for (int i = 0; i < b->rules.count; i++) {
        if (has_word(&b->kernels, "baseline"))
            TFT_TRY(run_layer(b, &(layer){shape_for_baseline(b, shape), b->rules.items[i], "exact"}, "baseline"));
        for (int j = 0; has_word(&b->kernels, "tiled") && j < b->activations.count; j++)
            TFT_TRY(run_layer(b, &(layer){shape, b->rules.items[i], b->activations.items[j]}, "tiled"));
    }
    return NULL;
}

static tft_error *run_all(bench *b)
{
    TFT_TRY(tft_runtime_device(b->call->runtime, &b->device));
    TFT_TRY(read_settings(b));
    TFT_TRY(time_copy(b->call->runtime, (int64_t)(2 * b->cold_bytes), &b->bytes_per_second));
    TFT_TRY(tft_benchmark_report(b->call, json_pack("{s:s, s:s, s:s, s:f}", "case", "copy", "backend",
                                                    tft_device_backend_name(b->device), "device",
                                                    tft_device_get_info(b->device)->description, "gigabytes_per_second",
                                                    b->bytes_per_second / 1e9)));
    for (int i = 0; i < b->shape_count; i++) TFT_TRY(run_shape(b, b->shapes[i]));
    return NULL;
}

static tft_error *run(const tft_benchmark_call *call)
{
    bench b = {call};
    bool was_baseline = strcmp(tft_runtime_string(call->runtime, "kernel"), "baseline") == 0;
    tft_error *error = run_all(&b);
    tft_arena_clear(&b.arena);
    return error ? error : tft_runtime_set_option(call->runtime, "kernel", was_baseline ? "baseline" : "tiled");
}

tft_error *register_bench(tft_registry *registry)
{
    static const tft_benchmark benchmark = {
        sizeof benchmark, "lowbit",
        "dense, ternary and int4 layers, and their share of the byte floor\n"
        "  --shapes             batch,inputs,outputs, any number of times, or all\n"
        "  rules=, activations= lists; by default absmean,int4, and on a card exact,fp16,int8\n"
        "  kernels=             of dense,baseline,tiled; the baseline takes only the first rows of a large batch\n"
        "  as=                  of layer (a call with x and y on the host) and kernel (the device alone, weights "
        "cold)\n"
        "  cold_megabytes=      how many bytes of weights a kernel goes through in turn; 200 by default",
        run};
    return tft_registry_add_contract(registry, TFT_CONTRACT_BENCHMARK, &benchmark);
}

/* For suites that read what a run wrote. */
#ifndef TEST_RESULT_FILES_H
#define TEST_RESULT_FILES_H

#include <jansson.h>
#include <tftrun/contracts/model.h>

#include "support.h"

/* `path` is keys separated by slashes. A truth is 1 or 0, and null is NaN. */
static inline double metric_in(const char *directory, const char *path)
{
    json_t *metrics = json_load_file(tft_arena_format(&scratch, "%s/metrics.json", directory), 0, NULL);
    const json_t *found = metrics;
    char *rest = tft_arena_format(&scratch, "%s", path);
    for (char *key = strtok_r(rest, "/", &rest); key; key = strtok_r(NULL, "/", &rest))
        found = json_object_get(found, key);
    ck_assert_msg(found, "there is no metric %s", path);
    double value = json_is_boolean(found) ? json_is_true(found) : json_is_null(found) ? NAN : json_number_value(found);
    json_decref(metrics);
    return value;
}

/* A CSV file with no quoted cells. */
typedef struct sheet {
    tft_list cells; /* the header first */
    int columns, rows;
} sheet;

static inline sheet read_sheet(const char *path)
{
    char *text = read_file(path);
    ck_assert_msg(text, "there is no %s", path);
    sheet read = {.columns = 1};
    for (const char *at = text; *at != '\n'; at++) read.columns += *at == ',';
    bool whole = true;
    while (*text) whole = tft_list_push(&scratch, &read.cells, strsep(&text, ",\n")) && whole;
    ck_assert(whole && read.cells.count % read.columns == 0);
    read.rows = read.cells.count / read.columns - 1;
    return read;
}

static inline const char *text_at(sheet from, int row, const char *column)
{
    for (int i = 0; row < from.rows && i < from.columns; i++) {
        if (strcmp(from.cells.items[i], column) == 0) return from.cells.items[(row + 1) * from.columns + i];
    }
    ck_abort_msg("there is no cell in row %d of the column %s", row, column);
    return "";
}

static inline double number_at(sheet from, int row, const char *column)
{
    return *text_at(from, row, column) ? strtod(text_at(from, row, column), NULL) : NAN;
}

/* Numbers may differ by `tolerance`, and texts not at all. */
static inline void must_be_alike(const char *path, const char *other_path, double tolerance)
{
    sheet one = read_sheet(path);
    sheet other = read_sheet(other_path);
    ck_assert_int_gt(one.rows, 0);
    ck_assert_int_eq(one.cells.count, other.cells.count);
    for (int i = 0; i < one.cells.count; i++) {
        char *end = NULL;
        double difference = strtod(one.cells.items[i], &end) - strtod(other.cells.items[i], NULL);
        if (strcmp(one.cells.items[i], other.cells.items[i]) == 0 || (!*end && fabs(difference) <= tolerance)) continue;
        ck_abort_msg("%s has %s where %s has %s", path, (char *)one.cells.items[i], other_path,
                     (char *)other.cells.items[i]);
    }
}

static inline char *kept_text(tft_text *text)
{
    char *copy = tft_arena_format(&scratch, "%s", text->data);
    tft_text_clear(text);
    return copy;
}

static inline bool has_notice(const tft_run *run, const char *part)
{
    for (int i = 0; tft_run_get_notice(run, i); i++) {
        if (strstr(tft_run_get_notice(run, i), part)) return true;
    }
    return false;
}

/* The operator `pair` makes an ensemble of two models, so that a test knows each member's own results. */
typedef struct model_pair {
    tft_model public;
    const tft_model *members[2];
} model_pair;

static inline const tft_tensor *pair_weight(const tft_model *public, int member, const char *name)
{
    const tft_model *own = ((const model_pair *)public)->members[member];
    return own->weight(own, 0, name);
}

static inline const char *pair_fitted(const tft_model *public, const char *name)
{
    const tft_model *own = ((const model_pair *)public)->members[0];
    return own->fitted(own, name);
}

static inline tft_error *pair_bind(const tft_model *public, int member, tft_builder *builder, tft_device *device,
                                   void **out_buffer)
{
    const tft_model *own = ((const model_pair *)public)->members[member];
    return own->bind(own, 0, builder, device, out_buffer);
}

static inline tft_error *run_pair(tft_node *node, tft_run *run TFT_UNUSED)
{
    const tft_model *first = tft_node_object(node, "first");
    model_pair pair = {{sizeof pair.public, "the pair", first->graph, 2, first->parameter_count, first->steps,
                        pair_weight, pair_fitted, pair_bind},
                       {first, tft_node_object(node, "second")}};
    return tft_node_set_object(node, NULL, tft_arena_copy(&scratch, &pair, 1, sizeof pair), NULL);
}

/* Writes the installed graph `name` as `pair.yaml`, with the models in the directories a and b for its own. */
static inline void write_pair_graph(const char *name)
{
    static const tft_port inputs[] = {{"first", .kind = TFT_KIND_MODEL}, {"second", .kind = TFT_KIND_MODEL}, {0}};
    static const tft_port outputs[] = {{"model", .kind = TFT_KIND_MODEL}, {0}};
    static const tft_op op = {sizeof op, 0, "pair", "Two models as one", inputs, outputs, .run = run_pair};
    MUST(tft_registry_add_op(registry, &op));
    const char *graph = read_file(tft_arena_format(&scratch, "%s/%s", tft_registry_graph_directory(registry), name));
    write_file("pair.yaml", replaced(graph, "{op: load_model, path: $model}",
                                     "{op: pair, in: [{op: load_model, path: a/model.safetensors}, "
                                     "{op: load_model, path: b/model.safetensors}]}"));
}

#endif

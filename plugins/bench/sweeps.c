/* The operator gram_sweeps: its rows as a table and as a report. */
#include "sweeps.h"

#include <stdlib.h>
#include <string.h>
#include <tftrun/contracts/report.h>
#include <tftrun/memory_table.h>

static const char *lasting_text(tft_node *node, const char *text)
{
    char *copy = tft_node_alloc(node, 1, strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static bool add_column(const sweeps *s, tft_memory_table *table, const char *name, bool is_text)
{
    void *cells = tft_memory_table_add(s->node, table, lasting_text(s->node, name),
                                       is_text ? TFT_COLUMN_TEXT : TFT_COLUMN_NUMBER);
    for (size_t i = 0; cells && i < json_array_size(s->rows); i++) {
        const json_t *row = json_array_get(s->rows, i);
        const json_t *cell = json_object_get(row, name);
        if (!is_text) ((double *)cells)[i] = json_is_boolean(cell) ? json_is_true(cell) : tft_json_number_at(row, name);
        if (!is_text || !cell) continue;
        ((const char **)cells)[i] = lasting_text(s->node, json_string_value(cell));
        if (!((const char **)cells)[i]) return false;
    }
    return cells != NULL;
}

/* The table has a column for each name that any row has. */
static tft_error *fill_table(const sweeps *s, json_t *columns)
{
    for (size_t i = 0; i < json_array_size(s->rows); i++) {
        if (json_object_update_missing(columns, json_array_get(s->rows, i)) != 0) return tft_error_no_memory();
    }
    tft_memory_table *table = NULL;
    TFT_TRY(tft_memory_table_create(s->node, "the benchmark", (int)json_object_size(columns),
                                    (int64_t)json_array_size(s->rows), &table));
    const char *name = NULL;
    json_t *example = NULL;
    json_object_foreach(columns, name, example)
    {
        if (!add_column(s, table, name, json_is_string(example))) return tft_error_no_memory();
    }
    return tft_node_set_object(s->node, "table", table, NULL);
}

static tft_error *set_outputs(const sweeps *s, const tft_device *device)
{
    json_t *columns = json_object();
    tft_error *error = fill_table(s, columns);
    json_decref(columns);
    TFT_TRY(error);
    return tft_node_set_report(s->node, "report",
                               json_pack("{s:s, s:s, s:s, s:I, s:O}", "backend", tft_device_backend_name(device),
                                         "device", tft_device_get_info(device)->description, "precision",
                                         s->similarity->dtype == TFT_F32 ? "fp32" : "fp64", "repeats",
                                         (json_int_t)tft_node_int(s->node, "repeats"), "sweeps", s->rows));
}

/* The run's own device stays open, and with it the card's context, which each point would otherwise make anew. */
static tft_error *run_sweeps(tft_node *node, tft_run *run)
{
    sweeps s = {node, tft_run_runtime(run), tft_node_object(node, "similarity")};
    tft_device *device = NULL;
    if (tft_run_is_dry(run)) return NULL;
    TFT_TRY(tft_runtime_device(s.runtime, &device));
    s.is_on_card = !tft_device_is_host(device);
    s.rows = json_array();
    tft_error *error = run_studies(&s);
    if (!error) error = set_outputs(&s, device);
    json_decref(s.rows);
    free(s.base_matrix);
    return error;
}

const tft_op gram_sweeps_op = {
    sizeof(tft_op),
    0,
    "gram_sweeps",
    "Times K(X, X) on made-up samples, over sizes and the settings of the GPU switches\n"
    "A point is a row of the table, with its times and counters. A list that is left out lies around the base.",
    TFT_PORTS({"similarity", .kind = TFT_KIND_SIMILARITY}),
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}, {"report", .kind = TFT_KIND_REPORT}),
    TFT_ATTRS(
        {"studies", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .limits = STUDY_NAMES,
         .doc = "By default all that the backend has the switches for"},
        {"qubits", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..1000", .doc = "Of the base"},
        {"samples", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..1000000", .doc = "Of the base"},
        {"qubit_counts", TFT_ATTR_INTS, TFT_ATTR_OPTIONAL, .limits = "1..1000", .doc = "For the study qubits"},
        {"sample_counts", TFT_ATTR_INTS, TFT_ATTR_OPTIONAL, .limits = "1..1000000", .doc = "For the study samples"},
        {"tiles", TFT_ATTR_INTS, TFT_ATTR_OPTIONAL, .limits = "1..1000000", .doc = "For tile and heatmap"},
        {"streams", TFT_ATTR_INTS, TFT_ATTR_OPTIONAL, .limits = "1..32", .doc = "For streams and heatmap"},
        {"fractions", TFT_ATTR_FLOATS, TFT_ATTR_OPTIONAL, .limits = "0..1", .doc = "For the study vram"},
        {"repeats", TFT_ATTR_INT, .fallback = "3", .limits = "1..99", .doc = "The runs behind each median"}),
    .run = run_sweeps,
};

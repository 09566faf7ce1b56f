/* write_table and write_metrics. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/contracts/report.h>
#include <tftrun/contracts/time.h>

#include "csv.h"

/* The same few times recur in every series. A prime, so that evenly spaced times take different slots. */
enum { KNOWN_TIMES = 509 };

typedef struct known_time {
    int64_t time;
    tft_time_kind kind;
    tft_time_text text;
} known_time;

typedef struct writer {
    FILE *file;
    int column_count;
    const tft_zone *zone; /* NULL to write UTC as such */
    known_time times[KNOWN_TIMES];
} writer;

/* A spreadsheet would run text that starts as a formula does, so such text gets the apostrophe that marks text. */
static void write_text(FILE *file, const char *text)
{
    bool is_formula = needs_formula_guard(text);
    /* Where the spreadsheet's separator is another, a formula could start in the middle of the text. */
    bool quoted = is_formula || strpbrk(text, ",;|\t\"\r\n");
    fputs_unlocked(is_formula ? "\"'" : quoted ? "\"" : "", file);
    for (; *text; text++) {
        if (*text == '"') fputc_unlocked('"', file);
        fputc_unlocked(*text, file);
    }
    if (quoted) fputc_unlocked('"', file);
}

static const char *time_text(writer *out, int64_t time, tft_time_kind kind)
{
    known_time *slot = &out->times[(uint64_t)time % KNOWN_TIMES];
    if (slot->time != time || slot->kind != kind) {
        bool in_zone = out->zone && kind == TFT_TIME_UTC;
        *slot = (known_time){time, kind, in_zone ? tft_zone_format(out->zone, time) : tft_time_format(time, kind)};
    }
    return slot->text.text;
}

static void write_cell(writer *out, const tft_column *column, int64_t row)
{
    if (column->type == TFT_COLUMN_TEXT) {
        const char *text = ((const char *const *)column->cells)[row];
        if (text) write_text(out->file, text);
    } else if (column->type == TFT_COLUMN_TIME) {
        int64_t time = ((const int64_t *)column->cells)[row];
        if (time != TFT_TIME_MISSING) fputs_unlocked(time_text(out, time, column->time_kind), out->file);
    } else {
        char text[NUMBER_TEXT_BYTES];
        size_t length = format_number(((const double *)column->cells)[row], column->type == TFT_COLUMN_FLOAT, text);
        fwrite_unlocked(text, 1, length, out->file);
    }
}

static tft_error *write_batch(void *self, const tft_batch *batch)
{
    writer *out = self;
    for (int64_t row = 0; row < batch->row_count; row++) {
        for (int i = 0; i < out->column_count; i++) {
            write_cell(out, &batch->columns[i], row);
            fputc_unlocked(i + 1 < out->column_count ? ',' : '\n', out->file);
        }
    }
    return NULL;
}

static tft_error *run_write_table(tft_node *node, tft_run *run)
{
    const tft_table *table = tft_node_object(node, "table");
    const tft_table_format *format = format_of(run, tft_node_string(node, "path"));
    if (format) return format_write(format, run, table, tft_node_string(node, "path"));
    writer out = {.column_count = table->column_count};
    tft_column *columns = tft_node_alloc(node, table->column_count, sizeof *columns);
    if (!columns) return tft_error_no_memory();
    TFT_TRY(tft_run_stage(run, tft_node_string(node, "path"), &out.file));
    for (int i = 0; i < table->column_count; i++) {
        columns[i] = (tft_column){i, table->column_types[i]};
        write_text(out.file, table->column_names[i]);
        fputc_unlocked(i + 1 < table->column_count ? ',' : '\n', out.file);
    }
    tft_arena arena = {0};
    tft_error *error = tft_table_zone(table) ? tft_zone_load(&arena, tft_table_zone(table), &out.zone) : NULL;
    if (!error) error = table->scan(table, columns, table->column_count, write_batch, &out);
    tft_arena_clear(&arena);
    return error;
}

/* A notice may quote a file name that is not UTF-8. */
static bool add_notices(json_t *metrics, const tft_run *run)
{
    json_t *notices = json_array();
    bool whole = json_object_set_new(metrics, "notices", notices) == 0;
    for (int i = 0; whole && tft_run_get_notice(run, i); i++)
        whole = json_array_append_new(notices, json_text(tft_run_get_notice(run, i))) == 0;
    return whole;
}

static tft_error *run_write_metrics(tft_node *node, tft_run *run)
{
    int count = 0;
    tft_value *const *reports = tft_node_inputs(node, "reports", &count);
    json_t *metrics = json_object();
    bool whole = metrics != NULL;
    for (int i = 0; whole && i < count; i++) {
        json_t *facts = json_loads(((const tft_report *)tft_value_object(reports[i]))->json, 0, NULL);
        whole = json_object_update_missing(metrics, facts) == 0;
        json_decref(facts);
    }
    char *text =
        whole && add_notices(metrics, run) ? json_dumps(metrics, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) : NULL;
    json_decref(metrics);
    FILE *file = NULL;
    tft_error *error = text ? tft_run_stage(run, tft_node_string(node, "path"), &file) : tft_error_no_memory();
    if (!error) fprintf(file, "%s\n", text);
    free(text);
    return error;
}

const tft_op write_table_op = {
    sizeof(tft_op),
    TFT_OP_EFFECT,
    "write_table",
    "Writes a table as CSV, or in a format that the file's name shows, such as Parquet",
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
    NULL,
    TFT_ATTRS({"path", TFT_ATTR_PATH, TFT_ATTR_RESULT, .doc = "The file to write"}),
    .run = run_write_table,
};

const tft_op write_metrics_op = {
    sizeof(tft_op),
    TFT_OP_EFFECT,
    "write_metrics",
    "Writes reports and the run's notices so far as one JSON object\nOf two facts with one name, the first is kept.",
    TFT_PORTS({"reports", TFT_PORT_LIST, .kind = TFT_KIND_REPORT}),
    NULL,
    TFT_ATTRS({"path", TFT_ATTR_PATH, TFT_ATTR_RESULT, .doc = "The file to write"}),
    .run = run_write_metrics,
};

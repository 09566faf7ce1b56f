/* write_table and write_metrics. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/contracts/report.h>
#include <tftrun/contracts/switches.h>
#include <tftrun/contracts/time.h>

#include "csv.h"

static tft_error *check_write_table(const tft_node *node, tft_run *run)
{
    return format_check(run, tft_node_string(node, "path"), true);
}

static tft_error *run_write_table(tft_node *node, tft_run *run)
{
    const tft_table *table = tft_node_object(node, "table");
    const tft_table_format *format = format_of(run, tft_node_string(node, "path"));
    if (format) return format_write(format, run, table, tft_node_string(node, "path"));
    return write_csv(node, run, table);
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

static bool add_switches(json_t *metrics, tft_runtime *runtime)
{
    return json_object_set_new(metrics, "switches", tft_switches_json(runtime)) == 0 &&
           json_object_set_new(metrics, "counters", tft_counters_json(runtime)) == 0;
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
    whole = whole && add_switches(metrics, tft_run_runtime(run)) && add_notices(metrics, run);
    char *text = whole ? json_dumps(metrics, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) : NULL;
    json_decref(metrics);
    FILE *file = NULL;
    tft_error *error = text ? tft_run_stage(run, tft_node_string(node, "path"), &file) : tft_error_no_memory();
    if (!error) error = tft_run_write(run, file, text, strlen(text));
    if (!error) error = tft_run_write(run, file, "\n", 1);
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
    TFT_ATTRS({"path", TFT_ATTR_PATH, TFT_ATTR_RESULT, .doc = "The file to write"},
              {"nan", TFT_ATTR_BOOL, .fallback = "false",
               .doc = "In CSV, write a missing number as NaN, not as an empty cell"}),
    .run = run_write_table,
    .check = check_write_table,
};

const tft_op write_metrics_op = {
    sizeof(tft_op),
    TFT_OP_EFFECT,
    "write_metrics",
    "Writes reports as one JSON object, with the run's switches and its counters and notices so far\n"
    "Of two facts with one name, the first is kept.",
    TFT_PORTS({"reports", TFT_PORT_LIST, .kind = TFT_KIND_REPORT}),
    NULL,
    TFT_ATTRS({"path", TFT_ATTR_PATH, TFT_ATTR_RESULT | TFT_ATTR_SEAL, .doc = "The file to write"}),
    .run = run_write_metrics,
};

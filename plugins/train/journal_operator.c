/* The operator journal, through which other plugins keep a log like a training's. */
#include <tftrun/contracts/journal.h>
#include <tftrun/contracts/switches.h>
#include <tftrun/ranks.h>

#include "journal.h"

typedef struct offered_journal {
    tft_journal public;
    journal log;
    tft_runtime *runtime;
} offered_journal;

static bool add_runtime_facts(json_t *record, tft_runtime *runtime)
{
    const char *stage = json_string_value(json_object_get(record, "stage"));
    if (stage && strcmp(stage, "settings") == 0)
        return json_object_set_new(record, "switches", tft_switches_json(runtime)) == 0;
    if (stage && strcmp(stage, "counters") == 0) return json_object_update_new(record, tft_counters_json(runtime)) == 0;
    return true;
}

static tft_error *add_record(tft_journal *public, const char *json)
{
    offered_journal *offered = (offered_journal *)public;
    json_t *record = json_loads(json, 0, NULL);
    bool is_object = json_is_object(record);
    if (is_object && add_runtime_facts(record, offered->runtime)) return journal_add(&offered->log, record);
    json_decref(record);
    return is_object ? tft_error_no_memory() : tft_failure("a line of the log is no JSON object");
}

static void close_journal(void *object)
{
    journal_clear(&((offered_journal *)object)->log);
}

static tft_error *run_journal(tft_node *node, tft_run *run)
{
    if (tft_run_is_dry(run)) return NULL;
    offered_journal *made = tft_node_alloc(node, 1, sizeof *made);
    if (!made) return tft_error_no_memory();
    made->public = (tft_journal){sizeof made->public, add_record};
    made->runtime = tft_run_runtime(run);
    made->log = (journal){json_array()};
    if (tft_runtime_rank(made->runtime) == 0) {
        made->log.log_path = tft_node_string(node, "log");
        made->log.event_directory = tft_node_string(node, "tensorboard");
    }
    return tft_node_set_object(node, NULL, made, close_journal);
}

static const tft_op op = {
    sizeof op,
    0,
    "journal",
    "A log for other nodes to write to as they go\nIts first line replaces an earlier run's files.",
    NULL,
    TFT_PORTS({"journal", .kind = TFT_KIND_JOURNAL}),
    TFT_ATTRS({"log", TFT_ATTR_PATH, TFT_ATTR_OPTIONAL | TFT_ATTR_WRITTEN, .doc = "A file of JSON lines"},
              {"tensorboard", TFT_ATTR_PATH, TFT_ATTR_OPTIONAL | TFT_ATTR_WRITTEN,
               .doc = "A directory for the same as TensorBoard events"}),
    .run = run_journal,
};

tft_error *register_journal(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

/* What other plugins may use of this one: its files of tensors, and its log. */
#include <stdlib.h>
#include <tftrun/contracts/journal.h>
#include <tftrun/contracts/switches.h>
#include <tftrun/contracts/tensor_file.h>
#include <tftrun/ranks.h>

#include "journal.h"

static tft_error *write_file(tft_run *run, const char *path, const tft_tensor_file *given)
{
    tensor_file file = {0};
    FILE *staged = NULL;
    tensor_file_start(&file, given->kind, given->format);
    tensor_file_set(&file, given->kind, json_string(given->settings));
    for (int i = 0; i < given->tensor_count; i++)
        tensor_file_add_typed(&file, given->tensors[i].name, &given->tensors[i].tensor);
    tft_error *error = tensor_file_serialise(&file);
    if (!error) error = tft_run_stage(run, path, &staged);
    if (!error) fwrite(file.bytes.data, 1, file.bytes.size, staged);
    tensor_file_clear(&file);
    return error;
}

typedef struct opened_file {
    tft_tensor_file public;
    tensor_file file;
} opened_file;

static void close_file(void *object)
{
    tensor_file_clear(&((opened_file *)object)->file);
    free(object);
}

static tft_error *align_tensors(opened_file *opened)
{
    tensor_file *file = &opened->file;
    tft_stored_tensor *tensors = tft_arena_array(&file->arena, file->tensors.count, sizeof *tensors);
    if (!tensors) return tft_error_no_memory();
    for (int i = 0; i < file->tensors.count; i++) {
        const named_tensor *stored = file->tensors.items[i];
        tensors[i] = (tft_stored_tensor){stored->name, stored->tensor};
        tensors[i].tensor.buffer =
            tft_arena_copy(&file->arena, stored->tensor.buffer, tft_tensor_span_bytes(&stored->tensor), 1);
        if (!tensors[i].tensor.buffer) return tft_error_no_memory();
    }
    tft_text_clear(&file->bytes);
    opened->public.tensor_count = file->tensors.count;
    opened->public.tensors = tensors;
    return NULL;
}

static tft_error *read_file(tft_run *run, const char *path, const char *kind, int newest_format,
                            const tft_tensor_file **out_file)
{
    opened_file *opened = calloc(1, sizeof *opened);
    if (!opened) return tft_error_no_memory();
    TFT_TRY(tft_run_keep(run, opened, close_file));
    TFT_TRY(tensor_file_read_kind(&opened->file, path, kind, newest_format));
    int64_t format = 0;
    TFT_TRY(tensor_file_count(&opened->file, "tftrun.format", 1, newest_format, &format));
    opened->public = (tft_tensor_file){sizeof opened->public, tensor_file_text(&opened->file, "tftrun.kind"),
                                       (int32_t)format, tensor_file_text(&opened->file, kind)};
    if (!opened->public.settings) return tft_bad_input("%s: the file's \"%s\" is missing", path, kind);
    *out_file = &opened->public;
    return align_tensors(opened);
}

static const tft_tensor_files files = {sizeof files, write_file, read_file};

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

tft_error *register_offers(tft_registry *registry)
{
    TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_TENSOR_FILES, &files));
    return tft_registry_add_op(registry, &op);
}

/* era_features: from a table of sensors and one of eras to a table of features, all in PostgreSQL. */
#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/contracts/report.h>

#include "eras.h"

static tft_error *find_batch_size(const tft_node *node, int64_t *out_size)
{
    enum { DEFAULT_BATCH_SIZE = 1000 };
    const char *text = getenv("GPU_BATCH_SIZE");
    *out_size = tft_node_has(node, "batch_size") ? tft_node_int(node, "batch_size") : DEFAULT_BATCH_SIZE;
    if (tft_node_has(node, "batch_size") || !text || !*text) return NULL;
    char *end = NULL;
    *out_size = strtoll(text, &end, 10);
    if (!*end && *out_size >= 1) return NULL;
    return tft_bad_input("GPU_BATCH_SIZE is \"%.40s\", but must be a whole number of at least 1", text);
}

static tft_error *find_tables(era_job *job, tft_run *run)
{
    const tft_node *node = job->node;
    TFT_TRY(find_batch_size(node, &job->batch_size));
    TFT_TRY(db_connect(run, &job->db));
    int level = (unsigned char)*tft_node_string(node, "era_level");
    const char *era_table = tft_node_string(node, "era_table");
    if (!era_table) era_table = tft_arena_format(&job->db->arena, "era_labels_level_%c", tolower(level));
    job->level = tft_arena_format(&job->db->arena, "%c", toupper(level));
    if (!era_table || !job->level) return tft_error_no_memory();
    job->signal = tft_node_string(node, "signal_name");
    job->stage = tft_node_string(node, "stage");
    TFT_TRY(table_find(job->db, tft_node_string(node, "sensor_table"), &job->sensor_table));
    TFT_TRY(table_find(job->db, era_table, &job->era_table));
    return table_find(job->db, tft_node_string(node, "features_table"), &job->features_table);
}

tft_error *era_broadcast(const era_job *job, tft_text *bytes)
{
    const tft_runtime *runtime = tft_run_runtime(job->db->run);
    if (tft_runtime_rank_count(runtime) == 1) return NULL;
    bool is_first = is_first_rank(job->db->run);
    tft_arena arena = {0};
    tft_gathered all;
    if (!is_first) bytes->size = 0;
    tft_error *error = tft_ranks_gather(runtime, &arena, bytes->size ? bytes->data : "", (int64_t)bytes->size, &all);
    if (!error && !is_first) tft_text_append(bytes, all.data, (size_t)all.starts[1]);
    tft_arena_clear(&arena);
    return !error && bytes->failed ? tft_error_no_memory() : error;
}

static tft_error *open_job(era_job *job, tft_run *run)
{
    TFT_TRY(find_tables(job, run));
    TFT_TRY(sensors_open(job));
    uint64_t checksum = tft_ranks_checksum(0, job->feature_set, strlen(job->feature_set));
    TFT_TRY(tft_ranks_agree(tft_run_runtime(run), checksum, "the sensors"));
    if (is_first_rank(run)) {
        TFT_TRY(eras_choose(job));
        TFT_TRY(store_open(job));
        TFT_TRY(eras_list(job));
        TFT_TRY(db_execute(job->db, "COMMIT"));
    } else {
        db_disconnect(job->db);
    }
    TFT_TRY(era_broadcast(job, &job->eras));
    job->era_count = (int64_t)(job->eras.size / sizeof(tft_era));
    return NULL;
}

static tft_error *with_state(const era_job *job, tft_error *error)
{
    if (!error || !job->committed_count) return error;
    tft_error *longer =
        tft_error_new(tft_error_get_kind(error), "%s; %lld of %lld eras are stored, and resume=true goes on from there",
                      tft_error_message(error), (long long)job->committed_count, (long long)job->era_count);
    tft_error_destroy(error);
    return longer;
}

typedef struct timing {
    double preparing, reading, computing, writing, total;
} timing;

static void summarise(const era_job *job, timing took, tft_text *text)
{
    tft_text_format(text, "%s: %lld eras with %d features each, for level %s, signal_name=%s stage=%s",
                    job->features_table.shown, (long long)job->era_count, job->extractor->feature_count, job->level,
                    job->signal, job->stage);
    if (job->skipped_count) tft_text_format(text, "; %lld were finished already", (long long)job->skipped_count);
    if (job->left_count) tft_text_format(text, "; max_eras left out %lld", (long long)job->left_count);
    tft_text_format(text, "\n");
    if (!tft_node_int(job->node, "benchmark")) return;
    tft_text_format(text, "  %lld rows of %d sensors, %lld batches\n", (long long)job->row_count,
                    job->extractor->sensor_count, (long long)job->batch_count);
    tft_text_format(text, "  preparing %8.3f s\n  reading   %8.3f s\n  computing %8.3f s\n  writing   %8.3f s\n",
                    took.preparing, took.reading, took.computing, took.writing);
    tft_text_format(text, "  in all    %8.3f s: %.0f eras/s, %.0f rows/s\n", took.total,
                    (double)job->era_count / took.total, (double)job->row_count / took.total);
}

static json_t *facts(const era_job *job, timing took)
{
    return json_pack("{ss ss ss sI sI sI sI sI sI si si s{sf sf sf sf sf}}", "era_level", job->level, "signal_name",
                     job->signal, "stage", job->stage, "eras", (json_int_t)job->era_count, "eras_skipped",
                     (json_int_t)job->skipped_count, "eras_left", (json_int_t)job->left_count, "batch_size",
                     (json_int_t)job->batch_size, "batches", (json_int_t)job->batch_count, "rows",
                     (json_int_t)job->row_count, "sensors", job->extractor->sensor_count, "features",
                     job->extractor->feature_count, "seconds", "preparing", took.preparing, "reading", took.reading,
                     "computing", took.computing, "writing", took.writing, "total", took.total);
}

static tft_error *do_job(era_job *job, tft_run *run)
{
    double start = tft_seconds();
    TFT_TRY(open_job(job, run));
    timing took = {.preparing = tft_seconds() - start};
    if (job->era_count) TFT_TRY(with_state(job, sensors_extract(job)));
    db_disconnect(job->db);
    if (!is_first_rank(run)) return tft_node_set_report(job->node, "report", json_object());
    took.total = tft_seconds() - start;
    took.reading = took.total - took.preparing - job->extractor_seconds;
    took.computing = job->extractor_seconds - job->store_seconds;
    took.writing = job->store_seconds;
    summarise(job, took, tft_run_text(run));
    return tft_node_set_report(job->node, "report", facts(job, took));
}

static tft_error *run_job(tft_node *node, tft_run *run)
{
    era_job job = {node};
    tft_error *error = do_job(&job, run);
    tft_text_clear(&job.ids);
    tft_text_clear(&job.eras);
    tft_text_clear(&job.copy.rows);
    return error;
}

const tft_op era_features_op = {
    sizeof(tft_op),
    TFT_OP_EFFECT | TFT_OP_KNOWS_RANKS,
    "era_features",
    "Computes the features of eras in the PostgreSQL database of DATABASE_URL, and stores each era's as a JSONB row\n"
    "Each batch is committed as it is ready, so a failed run leaves the batches before it.",
    TFT_PORTS({"features", .kind = TFT_KIND_FEATURE_SET}),
    TFT_PORTS({"report", .kind = TFT_KIND_REPORT}),
    TFT_ATTRS(
        {"era_level", TFT_ATTR_STRING, .fallback = "A", .limits = "A|B|C|a|b|c", .doc = "The level of the eras"},
        {"signal_name", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "Whose eras to take; needed if there are several"},
        {"stage", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "Their stage; needed if there are several"},
        {"sensor_table", TFT_ATTR_STRING, .fallback = "sensor_data_merged", .doc = "The table or view of readings"},
        {"time", TFT_ATTR_STRING, .fallback = "time", .doc = "Its column of times"},
        {"era_table", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
         .doc = "The table or view of eras; by default era_labels_level_a, _b or _c"},
        {"era_columns", TFT_ATTR_STRINGS, .fallback = "era_id,signal_name,level,stage,start_time,end_time",
         .doc = "Its names for these six columns"},
        {"features_table", TFT_ATTR_STRING, .fallback = "feature_data",
         .doc = "The table to write; created if it is missing"},
        {"feature_columns", TFT_ATTR_STRINGS, .fallback = "era_id,era_level,features,computed_at",
         .doc = "Its names for these four columns"},
        {"batch_size", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..",
         .doc = "Eras in a transaction; by default GPU_BATCH_SIZE, else 1000"},
        {"max_eras", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "0..",
         .doc = "The most eras to compute, from the earliest"},
        {"resume", TFT_ATTR_BOOL, .fallback = "false", .doc = "Skip the eras that are finished"},
        {"benchmark", TFT_ATTR_BOOL, .fallback = "false", .doc = "Print where the time went"}),
    .run = run_job,
};

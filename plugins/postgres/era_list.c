/* Which eras a job computes. */
#include <string.h>

#include "eras.h"

/* Where the sensors' times have no zone, the bounds are read as such times too, and then held as if they were UTC. */
static tft_error *define_eras(era_job *job)
{
    static const char *const words[] = {"era_id", "signal_name", "level", "stage", "start_time", "end_time"};
    TFT_TRY(table_require(job->db, &job->era_table, "SELECT"));
    TFT_TRY(era_define_name(job, "era_table", job->era_table.sql));
    TFT_TRY(era_define_columns(job, &job->era_table, "era_columns", words, TFT_COUNT(words)));
    TFT_TRY(era_define(job, "level_eras",
                       "(SELECT {era_id}::int8 AS id, coalesce({signal_name}::text, '') AS signal_name, "
                       "coalesce({stage}::text, '') AS stage, {start_time}{as_instant} AS start_time, "
                       "{end_time}{as_instant} AS end_time FROM {era_table} WHERE upper({level}::text) = $3)"));
    return era_define(job, "eras", "(SELECT * FROM {level_eras} l WHERE signal_name = $1 AND stage = $2)");
}

static tft_error *list_choices(era_job *job, bool has_several)
{
    TFT_TRY(era_query(job, "SELECT string_agg(format('signal_name=%s stage=%s', signal_name, stage), ', '), count(*) "
                           "FROM (SELECT DISTINCT signal_name, stage FROM {level_eras} l ORDER BY 1, 2 LIMIT 20) c"));
    const char *choices = db_text(job->db, 0, 0);
    const char *more = db_integer(job->db, 0, 1) == 20 ? " and maybe more" : "";
    if (!choices) return tft_bad_input("there are no eras of level %s", job->level);
    if (has_several) return tft_bad_input("a run takes one signal and stage; choose from %s%s", choices, more);
    return tft_bad_input("no era has%s%s%s%s; there are %s%s", job->signal ? " signal_name=" : "",
                         job->signal ? job->signal : "", job->stage ? " stage=" : "", job->stage ? job->stage : "",
                         choices, more);
}

static tft_error *settle_signal(era_job *job)
{
    TFT_TRY(era_query(job, "SELECT DISTINCT signal_name, stage FROM {level_eras} l "
                           "WHERE signal_name = coalesce($1, signal_name) AND stage = coalesce($2, stage) LIMIT 2"));
    int count = job->db->pq.ntuples(job->db->result);
    if (count != 1) return list_choices(job, count > 1);
    job->signal = tft_arena_format(&job->db->arena, "%s", db_text(job->db, 0, 0));
    job->stage = tft_arena_format(&job->db->arena, "%s", db_text(job->db, 0, 1));
    return job->signal && job->stage ? NULL : tft_error_no_memory();
}

static tft_error *check_keys(era_job *job)
{
    TFT_TRY(era_query(
        job, "SELECT id, count(*) FROM {eras} e GROUP BY id HAVING count(*) > 1 OR id IS NULL ORDER BY id LIMIT 1"));
    if (!job->db->pq.ntuples(job->db->result)) return NULL;
    if (!db_text(job->db, 0, 0)) return tft_bad_input("an era has no id");
    return tft_bad_input("%lld eras have the id %lld, with signal_name=%s stage=%s",
                         (long long)db_integer(job->db, 0, 1), (long long)db_integer(job->db, 0, 0), job->signal,
                         job->stage);
}

tft_error *eras_choose(era_job *job)
{
    TFT_TRY(define_eras(job));
    TFT_TRY(tft_error_context(settle_signal(job), "%s", job->era_table.shown));
    return tft_error_context(check_keys(job), "%s", job->era_table.shown);
}

static tft_error *take_era(era_job *job, int row)
{
    const database *db = job->db;
    int64_t id = db_integer(db, row, 0);
    tft_era era = {time_from_server(db_integer(db, row, 1)), TFT_ERA_OPEN};
    if (db_text(db, row, 2)) era.end = time_from_server(db_integer(db, row, 2));
    if (era.start == TFT_TIME_MISSING || era.start == TFT_ERA_OPEN)
        return tft_bad_input("era %lld has no start", (long long)id);
    if (era.end < era.start) return tft_bad_input("era %lld ends before it starts", (long long)id);
    if (tft_node_int(job->node, "resume") && db_truth(db, row, 3)) {
        job->skipped_count++;
    } else if (tft_node_has(job->node, "max_eras") && job->era_count == tft_node_int(job->node, "max_eras")) {
        job->left_count++;
    } else {
        tft_text_append(&job->ids, &id, sizeof id);
        tft_text_append(&job->eras, &era, sizeof era);
        job->era_count++;
    }
    return NULL;
}

/* An era is finished unless it is open, its bounds or the features have changed, or the sensors' rows had not reached
 * its end and have moved on since. */
static tft_error *fetch_eras(era_job *job)
{
    TFT_TRY(era_query(
        job,
        "DECLARE eras NO SCROLL CURSOR FOR SELECT e.id, e.start_time, e.end_time, "
        "(s.signal_name, s.stage, s.start_time, s.end_time, s.feature_set) = ($1, $2, e.start_time, e.end_time, $4) "
        "AND (s.data_until >= e.end_time OR s.data_until IS NOT DISTINCT FROM $5::timestamptz) "
        "FROM {eras} e LEFT JOIN {stored} s ON true ORDER BY e.start_time, e.id"));
    do {
        TFT_TRY(db_execute(job->db, "FETCH 10000 FROM eras"));
        for (int row = 0; row < job->db->pq.ntuples(job->db->result); row++) TFT_TRY(take_era(job, row));
    } while (job->db->pq.ntuples(job->db->result));
    return job->ids.failed || job->eras.failed ? tft_error_no_memory() : db_execute(job->db, "CLOSE eras");
}

tft_error *eras_list(era_job *job)
{
    return tft_error_context(fetch_eras(job), "%s", job->era_table.shown);
}

/* The operator era_features: its settings (era_features.c), its SQL (era_sql.c), which eras to compute (era_list.c),
 * their rows (era_rows.c) and where their features go (era_store.c).
 *
 * Of several ranks, the first does all of that, and hands the eras and the rows to the others, which only help to
 * compute. So all see the same rows, however the tables change meanwhile. */
#ifndef ERAS_H
#define ERAS_H

#include <tftrun/contracts/features.h>

#include "database.h"

typedef struct era_job {
    tft_node *node;
    database *db; /* for all but the sensors' rows, which stream in through a second connection */
    const char *level, *signal, *stage;
    table_name sensor_table, era_table, features_table, sources_table;
    tft_dictionary words; /* see era_define */
    tft_list meanings;

    relation sensors;
    int time_index;
    tft_time_kind time_kind; /* local or UTC */
    const char *data_until;  /* the sensors' last time, or NULL */
    tft_extractor *extractor;
    const char *feature_set; /* what decides the values, beside the rows */

    /* The eras to compute, by their start, as arrays of int64_t and of tft_era. */
    tft_text ids, eras;
    int64_t era_count, skipped_count, left_count;

    int64_t batch_size;
    copy_in copy;
    json_row json;
    int64_t written_count, committed_count, batch_count;

    int64_t row_count;
    double extractor_seconds, store_seconds; /* the first includes the second */
} era_job;

/* Makes {word} stand for `sql` in the statements that follow. `sql` may itself hold earlier words. */
tft_error *era_define(era_job *job, const char *word, const char *sql);
/* The same for a column or a table, whose braces are only braces. */
tft_error *era_define_name(era_job *job, const char *word, const char *quoted);
/* Makes each of `words` stand for the column of `table` that the list `attr` names at its place. */
tft_error *era_define_columns(era_job *job, const table_name *table, const char *attr, const char *const *words,
                              int count);
/* Runs a statement in which $1 is the signal, $2 the stage, $3 the level, $4 the feature set and $5 `data_until`. */
tft_error *era_query(era_job *job, const char *sql);

/* Gives the other ranks what the first has in `bytes`. */
tft_error *era_broadcast(const era_job *job, tft_text *bytes);

/* Settles the signal and the stage, and defines {level_eras} and {eras}. */
tft_error *eras_choose(era_job *job);
tft_error *eras_list(era_job *job);

tft_error *sensors_open(era_job *job);
/* Passes the eras' rows through the extractor, and their features to store_features. */
tft_error *sensors_extract(era_job *job);

/* Makes the tables that are missing, in a transaction that the caller commits. It fails if they cannot take a batch, or
 * if a row of the job's is another signal's. It defines {stored}. */
tft_error *store_open(era_job *job);
tft_feature_reader store_features;

#endif

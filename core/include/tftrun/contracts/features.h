/* Features of eras, for a plugin that fetches the eras and their rows by itself. All of it belongs to one thread. */
#ifndef TFTRUN_CONTRACTS_FEATURES_H
#define TFTRUN_CONTRACTS_FEATURES_H

#include <tftrun/contracts/table.h>

/* The kind of a port that passes a tft_feature_set. */
#define TFT_KIND_FEATURE_SET "feature_set"

/* The end of an era that runs to the end of the data. */
#define TFT_ERA_OPEN INT64_MAX

/* The rows from `start` up to, but not including, `end`. This struct never grows. */
typedef struct tft_era {
    int64_t start;
    int64_t end;
} tft_era;

/* Receives the features of `count` eras from number `first` on, one row for each. They are valid during the call. */
typedef tft_error *tft_feature_reader(void *reader, int64_t first, int64_t count, const double *features);

/* A feature set applied to the columns of one table. It serves any number of rounds of `begin`, `add_rows` and
 * `finish`, and holds only the rows that unfinished eras need. */
typedef struct tft_extractor {
    uint32_t struct_size;
    int32_t sensor_count;
    const int32_t *sensors; /* the table's columns that it reads */
    int32_t feature_count;
    const char *const *feature_names;
    /* One short line that differs whenever the names or a setting that decides a value do. */
    const char *fingerprint;

    /* `eras` rise by their start, may overlap, and are borrowed until `finish`. `read` gets each once, in order, from
     * within the next two functions. Integer times count as seconds. */
    tft_error *(*begin)(struct tft_extractor *extractor, const tft_era *eras, int64_t era_count, tft_time_kind kind,
                        tft_feature_reader *read, void *reader);
    /* The batch has the time and then the sensors, as numbers. Times never fall or are missing. Rows that lie in no
     * era are passed over. */
    tft_error *(*add_rows)(struct tft_extractor *extractor, const tft_batch *batch);
    tft_error *(*finish)(struct tft_extractor *extractor);
} tft_extractor;

/* What the operator feature_set makes: a choice of features, and of the columns to compute them for. */
typedef struct tft_feature_set {
    uint32_t struct_size;
    /* Looks at the table's names and types, and never scans it. `reserved` are the columns that are no sensors, such as
     * the time. The run owns the extractor. In a run that is dry, `finish` describes the plans and computes nothing. */
    tft_error *(*open)(const struct tft_feature_set *set, const tft_table *table, const int32_t *reserved,
                       int reserved_count, tft_extractor **out_extractor);
} tft_feature_set;

#endif

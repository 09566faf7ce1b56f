/* A table as time series: sorted, on a regular grid of times, and in the data's own units. */
#ifndef SERIES_H
#define SERIES_H

#include <math.h>
#include <string.h>
#include <tftrun/run.h>

#include "time_step.h"

#define KIND_SERIES "series"

/* Joins the cells of the series columns into one key. */
#define KEY_SEPARATOR '\x1f'

typedef enum role { ROLE_TARGET, ROLE_OBSERVED, ROLE_KNOWN, ROLE_STATIC, ROLE_COUNT } role;
extern const char *const role_names[ROLE_COUNT];

typedef struct variable {
    const char *name;
    bool categorical;
    tft_dictionary levels;
} variable;

/* What becomes of several rows in one step of a series. */
typedef enum duplicates {
    DUPLICATES_ERROR,
    DUPLICATES_FIRST,
    DUPLICATES_LAST,
    DUPLICATES_MEAN,
    DUPLICATES_SUM,
    DUPLICATES_MIN,
    DUPLICATES_MAX,
    DUPLICATES_COUNT
} duplicates;
extern const char *const duplicates_names[DUPLICATES_COUNT];

/* Which columns play which part, and all else that it takes to read another table alike. Variables are in the
 * order of their roles. */
typedef struct schema {
    const char *time_name;
    const char **key_names;
    int key_count;
    variable *variables;
    int starts[ROLE_COUNT + 1];
    time_step step;
    const char *clock_name; /* a second column with the time of day, or NULL */
    const char *reading;    /* what the table learned of its text, or NULL */
    duplicates on_duplicates;
    bool zero_gaps; /* a time with no row has targets of 0 */
    /* In a wide table each of these columns is a series. Its key ends in the column's name, the only target stands for
     * all of them, and the last static variable tells them apart. The patterns find columns that come later. */
    tft_dictionary wide_names;
    tft_dictionary wide_patterns;
} schema;

static inline bool is_wide(const schema *columns)
{
    return columns->wide_names.texts.count > 0;
}

static inline int role_size(const schema *columns, role which)
{
    return columns->starts[which + 1] - columns->starts[which];
}

static inline int temporal_count(const schema *columns)
{
    return columns->starts[ROLE_STATIC];
}

/* A series starts at its first target. */
typedef struct series {
    const char *key;
    int64_t first_time;
    int64_t first_row;
    int64_t length;       /* rows, those after the last target included */
    int64_t history;      /* rows up to and including the last target */
    const int64_t *times; /* of each row, when the step is a row */
    const char *column;   /* in a wide table */
} series;

/* One variable at every row of the set. In a large table it is narrowed to its distance from each series' base. */
typedef struct value_column {
    double *exact;
    float *narrow;
    double *bases;
} value_column;

/* A missing value is NaN, and a category is its number among the variable's levels. */
typedef struct series_set {
    tft_arena arena;
    const char *name;
    schema columns;
    series *series;
    int count;
    int64_t row_count;
    value_column *values; /* the temporal variables, and then the weights if there are any */
    int value_count;
    double *statics; /* [count, static variables] */
    int64_t as_of;   /* TFT_TIME_MISSING when it is not given */
    bool is_for_model;
    int64_t trained_until; /* of that model */
} series_set;

static inline double series_value(const series_set *set, const series *one, int64_t row, int column)
{
    const value_column *values = &set->values[column];
    if (values->exact) return values->exact[one->first_row + row];
    return values->bases[one - set->series] + values->narrow[one->first_row + row];
}

static inline bool has_weights(const series_set *set)
{
    return set->value_count > temporal_count(&set->columns);
}

/* Such as `series "north, 12"`, or "the series" when the table has only the one. */
typedef struct series_label {
    char text[192];
} series_label;
series_label label_of(const char *key);

/* Counts the series that one notice is about. */
typedef struct series_tally {
    const series *first;
    int count;
} series_tally;

static inline void tally_series(series_tally *tally, const series *one)
{
    if (!tally->count++) tally->first = one;
}

/* Such as `series "north" and 3 more`. */
series_label tally_label(series_tally tally);

/* -1 when it is not there, or NULL. */
int name_index(const char *const *names, int count, const char *name);

/* tft_dictionary_find for keys and levels, where 1 and 1.0 are one name: pandas writes the second when a column has a
 * gap.
 */
int find_name(const tft_dictionary *known, const char *name);

/* The name of the time column in results: its own, or "time" if it has only a position. */
const char *time_header(const schema *columns);

/* The time of any row, past the end too. */
int64_t series_time(const series_set *set, const series *one, int64_t row);

static inline tft_time_text row_time_text(const series_set *set, const series *one, int64_t row)
{
    return time_text(&set->columns.step, series_time(set, one, row));
}

/* The column that a target came from. In a wide table that depends on the series. */
static inline const char *target_name(const series_set *set, const series *one, int target)
{
    return one->column ? one->column : set->columns.variables[target].name;
}

/* Whether a row has a value of any target. */
bool has_target(const series_set *set, const series *one, int64_t row);
/* How many of a series' rows, up to its last target, lie before `time`. */
int64_t rows_before(const series_set *set, const series *one, int64_t time);
/* The time of the latest target in any series. */
int64_t latest_target(const series_set *set);
/* Reads a setting as a time of the set's kind: ISO 8601, an integer, now, today or yesterday. */
tft_error *parse_time_setting(const series_set *set, const char *name, const char *text, int64_t *out_time);

#endif

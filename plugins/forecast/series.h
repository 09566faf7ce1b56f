/* A table as time series: sorted, on a regular grid of times, and in the data's own units. */
#ifndef SERIES_H
#define SERIES_H

#include <math.h>
#include <string.h>
#include <tftrun/contracts/time.h>
#include <tftrun/run.h>

#include "dictionary.h"

#define KIND_SERIES "series"

/* Joins the cells of the series columns into one key. */
#define KEY_SEPARATOR '\x1f'

typedef enum role { ROLE_TARGET, ROLE_OBSERVED, ROLE_KNOWN, ROLE_STATIC, ROLE_COUNT } role;
extern const char *const role_names[ROLE_COUNT];

typedef struct variable {
    const char *name;
    bool categorical;
    dictionary levels;
} variable;

typedef enum step_unit { STEP_FIXED, STEP_WEEKDAYS, STEP_MONTHS, STEP_MONTH_ENDS, STEP_UNIT_COUNT } step_unit;

typedef struct time_step {
    tft_time_kind kind;
    step_unit unit;
    int64_t size; /* in the time's own unit for STEP_FIXED */
} time_step;

/* Which columns play which part. Variables are in the order of their roles. */
typedef struct schema {
    const char *time_name;
    const char **key_names;
    int key_count;
    variable *variables;
    int starts[ROLE_COUNT + 1];
    time_step step;
} schema;

static inline int role_size(const schema *columns, role which)
{
    return columns->starts[which + 1] - columns->starts[which];
}

static inline int temporal_count(const schema *columns)
{
    return columns->starts[ROLE_STATIC];
}

typedef struct series {
    const char *key;
    int64_t first_time;
    int64_t first_row;
    int64_t length;  /* rows, those after the last target included */
    int64_t history; /* rows up to and including the last target */
} series;

/* A missing value is NaN, and a category is its number among the variable's levels. */
typedef struct series_set {
    tft_arena arena;
    const char *name;
    schema columns;
    series *series;
    int count;
    int64_t row_count;
    double *values;  /* [row_count, temporal variables] */
    double *statics; /* [count, static variables] */
} series_set;

static inline double series_value(const series_set *set, const series *one, int64_t row, int column)
{
    return set->values[(one->first_row + row) * temporal_count(&set->columns) + column];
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

/* roles.c */
/* Reads the roles from a node's attributes, with each name and pattern resolved in the table. */
tft_error *schema_from_node(tft_arena *arena, const tft_node *node, const tft_table *table, schema *out_schema);
tft_error *find_column(const tft_table *table, const char *name, int *out_index);
void notice_unused_columns(tft_run *run, const tft_table *table, const schema *columns);

/* rows.c. The rows of the tables, in the order of series and time. */
typedef struct table_row {
    int32_t series;
    int32_t table;
    int64_t time;
    int64_t line;
    double values[];
} table_row;

typedef struct table_rows {
    tft_text storage;
    size_t row_bytes;
    int64_t count;
    dictionary keys;
    const tft_table *tables[2]; /* the data, and the future if there is one */
} table_rows;

tft_error *rows_read(table_rows *rows, series_set *set, tft_run *run);
tft_error *error_in_row(const table_rows *rows, const table_row *row, tft_error *error);

static inline table_row *row_at(const table_rows *rows, int64_t index)
{
    return (table_row *)(rows->storage.data + (size_t)index * rows->row_bytes);
}

/* time_step.c */
tft_error *infer_step(const table_rows *rows, time_step *step);
/* The time `count` steps after `first`. */
int64_t step_time(const time_step *step, int64_t first, int64_t count);
/* The number of whole steps from `first` to `time`. */
int64_t steps_between(const time_step *step, int64_t first, int64_t time);
/* Its mean length, in the time's own unit. */
double step_length(const time_step *step);
/* The steps in the shortest usual cycle: a day of hours, a week of days, a year of months. Else 1. */
int64_t usual_season(const time_step *step);
tft_time_text step_text(const time_step *step);

/* The time of any row from 0 on, past the end too. */
static inline int64_t series_time(const series_set *set, const series *one, int64_t row)
{
    return step_time(&set->columns.step, one->first_time, row);
}

static inline tft_time_text row_time_text(const series_set *set, const series *one, int64_t row)
{
    return tft_time_format(series_time(set, one, row), set->columns.step.kind);
}

/* The column that a target came from. In a wide table that depends on the series. */
static inline const char *target_name(const series_set *set, const series *one TFT_UNUSED, int target)
{
    return set->columns.variables[target].name;
}

/* How many of a series' rows, up to its last target, lie before `time`. */
int64_t rows_before(const series_set *set, const series *one, int64_t time);
/* Reads a setting as a time of the set's kind: ISO 8601, an integer, `now` or `today`. */
tft_error *parse_time_setting(const series_set *set, const char *name, const char *text, int64_t *out_time);

#endif

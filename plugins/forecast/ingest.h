/* From tables to a series_set, in two scans. The first keeps only the times, from which the step and each series' rows
 * follow. The second puts each value straight in its place. So no row is stored twice, and none has to be sorted. */
#ifndef INGEST_H
#define INGEST_H

#include "series.h"

/* Where a table has the columns of a schema. */
typedef struct column_map {
    const tft_table *table;
    int clock;           /* -1 for none */
    tft_column *columns; /* the time, the keys, and then the cells */
    int cell_count;
    /* For each cell, its variable, or WEIGHT_CELL. The cells of a wide table's series come last. */
    int *variables;
    int wide_count;
    tft_time_kind kind; /* as the table gives them; 0 before the first scan */
} column_map;

enum { WEIGHT_CELL = -1, DATA_TABLE = 0, FUTURE_TABLE = 1, TABLE_COUNT = 2 };

/* The rows that have one key. They are one series, or one for each column of a wide table. */
typedef struct timeline {
    int64_t *times; /* rising, once all are read. Freed before the second scan */
    int64_t count, capacity;
    int64_t first_time, first_row, length; /* its grid; rows count through all timelines */
    const int64_t *row_times;              /* when the step is a row */
    int64_t previous;                      /* in a scan: its latest row's time, and whether that was a step back */
    bool falling;
    int64_t data_count;      /* how many of the times are the data's, and not the future table's */
    int64_t before_future;   /* what `previous` starts as in a scan of the future table */
    int64_t latest_position; /* in the second scan */
} timeline;

typedef struct ingest {
    series_set *set;
    const tft_node *node;
    tft_run *run;
    tft_arena arena;
    column_map maps[TABLE_COUNT];
    const char *remembered; /* how a model's table was read, or NULL */
    tft_dictionary keys;
    tft_text timelines;
    bool keys_are_known;
    int64_t table_rows, data_rows, grid_rows; /* of both tables, of the first alone, and of all timelines */
    int64_t spacing;                          /* the usual distance between the table's rows, which bins may join */
    bool shares_rows;                         /* some step has several rows */
    uint8_t *filled;                          /* a bit for each row of the grid that a table has */
} ingest;

static inline int timeline_count(const ingest *in)
{
    return (int)(in->timelines.size / sizeof(timeline));
}

static inline timeline *timeline_at(const ingest *in, int index)
{
    return (timeline *)in->timelines.data + index;
}

static inline int series_per_timeline(const ingest *in)
{
    return (int)tft_max(in->maps[DATA_TABLE].wide_count, 1);
}

static inline bool bit_at(const uint8_t *bits, int64_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

/* roles.c. Reads the roles from a node's attributes, with each name and pattern resolved in the table. */
tft_error *schema_from_node(tft_arena *arena, const tft_node *node, const tft_table *table, schema *out_schema);
/* Fails if the node names roles that are not those of `columns`. */
tft_error *check_roles(tft_arena *arena, const tft_node *node, const tft_table *table, const schema *columns);

/* column_map.c. Finds the columns in the data and the future table, and tells of those that are left over. */
tft_error *map_columns(ingest *in);

/* rows.c */
typedef struct table_row {
    int table;
    int timeline;
    int64_t time;
    int64_t line;
    const tft_column *cells;
    int64_t index; /* in the cells */
} table_row;

typedef tft_error *row_visitor(void *self, const table_row *row);

/* A visitor's error gains the row's place. */
tft_error *scan_rows(ingest *in, int table, bool with_cells, row_visitor *visit, void *self);
/* The first scan: fills the keys and the timelines, in sorted order. */
tft_error *read_timelines(ingest *in);
void sort_times(int64_t *times, int64_t count);
/* For messages. Scans again for the place of a timeline's first row at this time. */
tft_place_text place_of_time(ingest *in, int index, int64_t time);
/* `other`, as "on line 2" if it is in the same file as `here`. */
tft_place_text place_beside(tft_place_text here, tft_place_text other);

/* step_inference.c. Completes set->columns.step from the times, the setting `step`, or the model. */
tft_error *settle_step(ingest *in);
/* sessions.c. Makes a fixed step one of working days or sessions, if the rows keep to those. */
tft_error *find_sessions(ingest *in, time_step *step);
/* anchor.c. The time of the step that a timeline's first row belongs to. */
int64_t anchor_of(const time_step *step, const timeline *line);

/* Between two neighbouring times of a timeline. */
typedef struct gap {
    int timeline;
    int64_t from, to;
    int64_t steps;
    bool early_side_is_odd;
} gap;

/* typos.c */
tft_error *check_for_typos(ingest *in);
/* The message is placed at the side of the gap that has fewer rows. */
tft_error *refuse_gap(ingest *in, gap jump, const char *reason);

/* grid.c. Gives each timeline its rows, and frees its times. */
tft_error *measure_grid(ingest *in);
/* Whether a time, whose nearest step is `position`, lies outside the sessions. Such a row is left out. */
bool is_closed_time(const time_step *step, const timeline *line, int64_t position, int64_t time);
/* Whether the clocks of many countries change about then. */
bool may_be_clock_change(const time_step *step, int64_t time);

/* placing.c. The second scan: makes the series and fills in their values. */
tft_error *place_rows(ingest *in);

/* tidy.c. Settles where each series starts and ends, and narrows the values of a large table. */
tft_error *tidy_series(ingest *in);

#endif

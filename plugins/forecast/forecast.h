/* The forecast plugin: from series to the windows that a model reads, and from its outputs to forecasts. */
#ifndef FORECAST_H
#define FORECAST_H

#include <tftrun/contracts/model.h>
#include <tftrun/contracts/source.h>

#include "series.h"
#include "window.h"
#include <tftrun/memory_table.h>

#define FITTED_NAME "windows"

enum { MAX_WINDOW_STEPS = 100000, MAX_CYCLES = 8 };

typedef enum scaling { SCALING_WINDOW, SCALING_SERIES, SCALING_GLOBAL, SCALING_COUNT } scaling;
extern const char *const scaling_names[SCALING_COUNT];

/* What stands in for a missing input. With FILL_SKIP training avoids them, and a forecast takes the one before. */
typedef enum filling { FILL_PREVIOUS, FILL_MEAN, FILL_SKIP, FILL_CONSTANT } filling;
extern const char *const filling_names[FILL_CONSTANT];

/* In the order in which a model reads them. The user's own cycles come just before the position. */
typedef enum calendar_input {
    CALENDAR_HOUR,
    CALENDAR_WEEKDAY,
    CALENDAR_YEAR,
    CALENDAR_SEASON,
    CALENDAR_DAY,
    CALENDAR_MONTH,
    CALENDAR_POSITION,
    CALENDAR_COUNT
} calendar_input;
extern const char *const calendar_names[CALENDAR_COUNT];

typedef struct scaler {
    double centre;
    double scale;
} scaler;

/* What a model must remember of its training data. The levels in `columns` are those that training saw; a
 * model numbers them from 1, and keeps 0 for any other. */
typedef struct fitting {
    schema columns;
    int64_t lookback, horizon, season;
    scaling method;
    bool robust;
    bool local_scale; /* under SCALING_WINDOW a series is scaled by its usual window, and not by its whole range */
    bool scale_input;
    double *log_shifts;   /* for each target, added before the logarithm; NULL for no logarithm */
    double *lower_bounds; /* for each target; NULL for none */
    filling fill;
    double fill_value;
    bool calendar[CALENDAR_COUNT];
    int cycle_count;
    int64_t cycles[MAX_CYCLES];
    int64_t trained_until;
    scaler *overall; /* for each variable */
    tft_dictionary keys;
    scaler *by_series; /* [keys, temporal variables] */
} fitting;

/* scaling.c. `ends[i]` is how many rows of series i training may see. */
tft_error *fit_logarithms(tft_arena *arena, const series_set *set, const int64_t *ends, fitting *fit);
tft_error *fit_variables(tft_arena *arena, const series_set *set, const int64_t *ends, fitting *fit);
/* Gives scalers to the series that have none yet, and changes no other. */
tft_error *fit_new_series(tft_arena *arena, const series_set *set, const int64_t *ends, fitting *fit);
/* A new series is scaled from its own first `rows` rows. */
tft_error *series_scalers(const series_set *set, const fitting *fit, const series *one, int64_t rows,
                          scaler *out_scalers);

/* A value as scalers see it. Under the logarithm, a target below 0 counts as 0. */
static inline double transformed(const fitting *fit, int column, double value)
{
    if (!fit->log_shifts || column >= role_size(&fit->columns, ROLE_TARGET)) return value;
    return log((value < 0 ? 0 : value) + fit->log_shifts[column]);
}

/* fitting_write.c and fitting_read.c */
enum { FITTING_VERSION = 2 };
extern const char *const kind_names[TFT_TIME_UTC + 1];
extern const char *const unit_names[STEP_UNIT_COUNT];
tft_error *fitting_to_json(tft_arena *arena, const fitting *fit, const char **out_json);
tft_error *fitting_of_model(tft_arena *arena, const tft_model *model, fitting *out_fit);

/* settings.c. Reads a windows node's attributes into a fitting. */
tft_error *read_window_settings(tft_arena *arena, const tft_node *node, const series_set *set, fitting *fit);
/* The same for a model's fitting, in which only what the weights do not depend on may change. */
tft_error *adjust_window_settings(tft_arena *arena, const tft_node *node, tft_run *run, fitting *fit);

/* calendar.c */
typedef struct calendar_column {
    char name[56];
    int64_t levels; /* 0 for a real */
} calendar_column;

enum { MAX_CALENDAR_COLUMNS = 2 * (CALENDAR_COUNT + MAX_CYCLES) };

/* `ends[i]` is how many rows of series i training and validation may see. */
tft_error *choose_calendar(const tft_node *node, const series_set *set, const int64_t *ends, fitting *fit);
/* Returns how many there are. */
int calendar_columns(const fitting *fit, calendar_column out_columns[MAX_CALENDAR_COLUMNS]);
/* Writes all of them but the position, which depends on the window. */
void calendar_values(const fitting *fit, const series_set *set, const series *one, int64_t row, float *out_values);
/* The steps after which they all repeat, or 0. */
int64_t calendar_period(const fitting *fit, const time_step *step);

/* Where a series lies on the device. Both starts are where its row 0 would be. */
typedef struct series_place {
    int64_t first_row, end;
    int64_t calendar_start, calendar_shift;
} series_place;

/* encode.c. Series as a model reads them: scaled and filled, with one table of calendar inputs for all. */
typedef struct encoded_series {
    tft_arena arena;
    const series_set *set;
    const fitting *fit;
    int observed, known, statics; /* the model's inputs, the targets among the observed */
    int target_count;
    int64_t *levels;     /* of the observed, known and static inputs in turn; 0 for a real */
    int32_t *treatments; /* the same: see window.h */
    const char **names;  /* the same */
    scaler *scalers;     /* [series, temporal variables] */
    series_place *places;
    int64_t calendar_period; /* 0 unless the table is read round and round */
    tft_tensor values, calendar, static_values,
        weights; /* their buffers are on `device`, or NULL when they are empty */
    tft_device *device;
} encoded_series;

/* upload.c. Fills a tensor on the device row by row, with no second copy of it on the host. */
typedef struct uploader {
    tft_device *device;
    tft_tensor *tensor;
    float *rows;
    int64_t capacity, held, sent;
    tft_error *error;
} uploader;

tft_error *upload_begin(uploader *out, tft_device *device, tft_tensor *tensor);
/* The next row, to be written before the next call. */
float *upload_row(uploader *to);
/* Call it after upload_begin has succeeded. It returns the first error. */
tft_error *upload_end(uploader *to);

/* calendar_table.c. Series that share their times share their rows of the table. */
tft_error *encode_calendar(encoded_series *data, const int64_t *first_origins);

/* Fails unless the set has the variables and the step of a fitting. */
tft_error *check_columns(const series_set *set, const schema *fitted);
/* For training: all rows and their weights, and no notices of what is new. */
tft_error *encode_for_training(encoded_series *out, const series_set *set, const fitting *fit, const int64_t *ends,
                               tft_run *run);
/* No window of series i may have its origin before row `first_origins[i]`: a new series is scaled from the rows
 * before that, and rows over a lookback earlier may be left out. NULL means each series' history. Call encoded_clear
 * whether or not this fails. */
tft_error *encode_series_from(encoded_series *out, const series_set *set, const fitting *fit,
                              const int64_t *first_origins, tft_run *run);
/* A model's output in the data's units, and within the lower bound. It never falls as `scaled` rises. */
double unscale_target(const encoded_series *data, int index, int target, window_scale by_window, double scaled);
/* The user's name for an input, numbered as in `levels`. */
const char *input_name(const encoded_series *data, int index);
void encoded_clear(encoded_series *data);

/* Some windows of each of some series. */
typedef struct window_list {
    tft_text spans; /* of window_span */
    int64_t count;
    int64_t stride;
    int64_t skipped; /* for their missing values */
    bool padded;     /* some window has less history than the lookback */
} window_list;

static inline int span_count(const window_list *list)
{
    return (int)(list->spans.size / sizeof(window_span));
}

static inline const window_span *span_at(const window_list *list, int index)
{
    return (const window_span *)list->spans.data + index;
}

static inline int64_t span_windows(const window_list *list, int index)
{
    int64_t end = index + 1 < span_count(list) ? span_at(list, index + 1)->windows_before : list->count;
    return end - span_at(list, index)->windows_before;
}

/* Adds `count` windows whose first future rows are `origin`, `origin + stride`, ... Targets from row `limit` on are
 * hidden. */
void add_windows(window_list *list, const encoded_series *data, int index, int64_t origin, int64_t count,
                 int64_t limit);

/* window_lists.c. `ends[i]` is how many rows of series i a list's targets may lie in. */
/* A series too short for `least_lookback` and a horizon gives shorter windows, and is counted in *out_short. */
void list_training_windows(window_list *list, const encoded_series *data, const int64_t *ends, int64_t least_lookback,
                           series_tally *out_short);
void list_validation_windows(window_list *list, const encoded_series *data, const int64_t *starts, const int64_t *ends);

/* windows.c. The first three give NULL or 0 for a source that `windows` did not make. */
const encoded_series *source_data(const tft_source *source);
const window_list *source_validation(const tft_source *source);
int64_t source_holdout(const tft_source *source);
/* What the node that made `like` would give with another holdout, and the same lookback and calendar. It gives no
 * notices. Call windows_destroy whether or not this fails. */
tft_error *windows_with_holdout(const tft_source *like, tft_run *run, int64_t holdout, tft_source **out_source);
void windows_destroy(tft_source *source);

/* cut.c. Emits one batch, of random windows or of the next ones in order, and names the model's inputs. */
int emit_windows(const encoded_series *data, const window_list *list, bool random, tft_builder *builder,
                 tft_binding *out_values, tft_value **out_scale);
tft_error *register_cut(tft_registry *registry);

/* predict.c. Fails unless the graph's output "forecast" is what `predict` needs. */
tft_error *check_forecast_graph(const tft_graph *graph, const encoded_series *data, const window_list *list);

#define STALE_ATTR                                                                                               \
    {                                                                                                            \
        "stale", TFT_ATTR_STRING, .fallback = "warn", .limits = "warn|skip|error",                               \
                                  .doc = "What to do with a series that ends before the others, or before as_of" \
    }

/* future.c. Says which series can be forecast past their end, by the node's attribute `stale`, with a notice
 * for any that cannot. *out_chosen lives as long as the node, and is NULL when known inputs have no future rows at all.
 */
tft_error *choose_future(const tft_node *node, tft_run *run, const series_set *set, int64_t horizon, bool **out_chosen);
/* Says so when a saved model is given a table that ends long ago. */
void tell_of_the_past(tft_run *run, const series_set *set, int64_t horizon);
/* Tells of inputs that are mostly missing from what the forecasts start from. */
tft_error *check_recent_values(tft_run *run, const series_set *set, int64_t lookback, const bool *chosen);

extern const tft_op time_series_op;
extern const tft_op windows_op;
extern const tft_op example_op;

#endif

/* The forecast plugin: from series to the windows that a model reads, and from its outputs to forecasts. */
#ifndef FORECAST_H
#define FORECAST_H

#include <tftrun/contracts/model.h>
#include <tftrun/contracts/source.h>

#include "memory_table.h"
#include "series.h"
#include "window.h"

#define FITTED_NAME "windows"

enum { MAX_WINDOW_STEPS = 100000 };

typedef enum scaling { SCALING_WINDOW, SCALING_SERIES, SCALING_GLOBAL, SCALING_COUNT } scaling;
extern const char *const scaling_names[SCALING_COUNT];

typedef enum calendar_input {
    CALENDAR_HOUR,
    CALENDAR_WEEKDAY,
    CALENDAR_YEAR,
    CALENDAR_SEASON,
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
    bool calendar[CALENDAR_COUNT];
    int64_t trained_until;
    scaler *overall; /* for each variable */
    dictionary keys;
    scaler *by_series; /* [keys, temporal variables] */
} fitting;

/* scaling.c. `ends[i]` is how many rows of series i training may see. */
tft_error *fit_variables(tft_arena *arena, const series_set *set, const int64_t *ends, fitting *fit);
/* A new series is scaled from its own first `rows` rows. */
void series_scalers(const series_set *set, const fitting *fit, const series *one, int64_t rows, scaler *out_scalers);

/* fitting.c */
tft_error *fitting_to_json(tft_arena *arena, const fitting *fit, const char **out_json);
tft_error *fitting_of_model(tft_arena *arena, const tft_model *model, fitting *out_fit);

/* calendar.c */
tft_error *choose_calendar(const tft_node *node, const series_set *set, fitting *fit);
/* Writes the levels of each calendar variable, and returns how many there are. `out_levels` may be NULL. */
int calendar_levels(const fitting *fit, int64_t *out_levels);
void calendar_values(const fitting *fit, int64_t time, float *out_values);

/* encode.c. Series as a model reads them: scaled, filled, with calendar inputs, and `horizon` rows longer. */
typedef struct encoded_series {
    tft_arena arena;
    const series_set *set;
    const fitting *fit;
    int observed, known, statics; /* variables, the targets among the observed */
    int target_count;
    int64_t *levels;                           /* of the observed, known and static variables in turn; 0 for a real */
    int32_t *treatments;                       /* the same: see window.h */
    scaler *scalers;                           /* [series, temporal variables] */
    tft_tensor values, targets, static_values; /* their buffers are on `device` */
    tft_device *device;
} encoded_series;

/* No window of series i may have its origin before row `first_origins[i]`: a new series is scaled from the rows
 * before that, and rows over a lookback earlier may be left out. NULL means each series' history. Call encoded_clear
 * whether or not this fails. */
tft_error *encode_series_from(encoded_series *out, const series_set *set, const fitting *fit,
                              const int64_t *first_origins, tft_run *run);
/* The same, with each first origin `unseen_rows` before the end of the history. */
tft_error *encode_series(encoded_series *out, const series_set *set, const fitting *fit, int64_t unseen_rows,
                         tft_run *run);
/* A model's output in the data's units, and within the lower bound. It never falls as `scaled` rises. */
double unscale_target(const encoded_series *data, int index, int target, window_scale by_window, double scaled);
/* The user's name for an input, numbered as in `levels`. The sine and the cosine of a cycle have the same. */
const char *input_name(const encoded_series *data, int index);
void encoded_clear(encoded_series *data);

/* Some windows of each of some series. */
typedef struct window_list {
    tft_text spans; /* of window_span */
    int64_t count;
    int64_t stride;
    bool padded; /* some window has less history than the lookback */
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

#define STALE_ATTR                                                                              \
    {                                                                                           \
        "stale", TFT_ATTR_STRING, .fallback = "warn", .limits = "warn|skip|error",              \
                                  .doc = "What to do with a series that ends before the others" \
    }

/* future.c. Says which series can be forecast past their end, by the node's attribute `stale`, with a notice
 * for any that cannot. *out_chosen lives as long as the node, and is NULL when known inputs have no future rows at all.
 */
tft_error *choose_future(const tft_node *node, tft_run *run, const series_set *set, int64_t horizon, bool **out_chosen);
/* Tells of inputs that are mostly missing from what the forecasts start from. */
tft_error *check_recent_values(tft_run *run, const series_set *set, int64_t lookback, const bool *chosen);

extern const tft_op time_series_op;
extern const tft_op windows_op;
extern const tft_op example_op;

#endif

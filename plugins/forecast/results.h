/* What is made with a trained model: forecasts, backtests, calibration and explanations. */
#ifndef RESULTS_H
#define RESULTS_H

#include "forecast.h"

/* One value of every window, on its way to the host. */
typedef struct delivery {
    tft_tensor held; /* on the device: some batches' worth */
    tft_value *kept; /* in its place, when there is only one batch */
    float *values;
} delivery;

typedef struct pass_cost {
    int64_t windows; /* that were timed */
    double seconds;
    int64_t memory_bytes;
    double flops, moved_bytes; /* of one batch */
    int64_t batch;
} pass_cost;

/* pass.c. A model run over a list of windows, batch by batch and once for each member of an ensemble. */
typedef struct model_pass {
    const tft_model *model;
    const encoded_series *data;
    const window_list *list;
    int64_t batch;
    int64_t burst;      /* batches between two waits for the device */
    int64_t first, end; /* the windows that this rank runs, from the start of a batch; by default all */
    tft_builder *builder;
    tft_value *scale, *valid, *target; /* of the batch; the model does not see the target */
    delivery deliveries[3];
    int delivery_count;
    tft_plan *plan;
    void *weights;
    int64_t runs;
    pass_cost cost;
} model_pass;

/* Takes the node's attribute `batch`. Call pass_clear whatever happens afterwards. */
model_pass pass_of(const tft_node *node, const tft_run *run, const tft_model *model, const encoded_series *data,
                   const window_list *list);
/* Emits the windows and the named outputs of the graph. The caller may then emit more. */
tft_error *pass_emit(model_pass *pass, const tft_graph *graph, bool mixed, tft_binding *outputs, int output_count);
/* Has each member's run leave every window's `value` in `out_values`. */
tft_error *pass_deliver(model_pass *pass, tft_value *value, float *out_values);
/* Calls `member_done`, if given, after each member. In a dry run, describes the plan instead. */
tft_error *pass_run(model_pass *pass, const tft_node *node, tft_run *run, void (*member_done)(void *self), void *self);
void pass_clear(model_pass *pass);

/* gather.c. Keeps the columns of `x` from `first` on in `store`, as gather.h describes. */
void emit_gather(const model_pass *pass, tft_value *x, tft_value *mask, int64_t first, int members, tft_tensor store);
void emit_advance(tft_builder *builder);
tft_error *register_gather(tft_registry *registry);
tft_error *register_statistics(tft_registry *registry);

static inline bool wants_mixed(const tft_node *node)
{
    return strcmp(tft_node_string(node, "precision"), "mixed") == 0;
}

#define PASS_ATTRS                                                                                               \
    {"precision", TFT_ATTR_STRING, .fallback = "fp32", .limits = "fp32|mixed",                                   \
     .doc = "With fp32, all backends agree to rounding"},                                                        \
    {                                                                                                            \
        "batch", TFT_ATTR_INT, TFT_ATTR_OPTIONAL,                                                                \
            .limits = "1..65536", .doc = "The most windows to run at once; it changes no result beyond rounding" \
    }

/* predict.c. A model's outputs for a list of windows, still scaled: the mean of its members' sorted quantiles. */
typedef struct prediction {
    int quantile_count;
    double *quantiles;
    double *values;       /* [window, horizon, target, quantile]; NULL in a dry run */
    window_scale *scales; /* [window, target] */
    float *targets;       /* [window, horizon, target], when asked for */
    const char *backend;
    tft_dtype compute_type;
    pass_cost cost;
} prediction;

/* Clears `pass`. What `out` points to is in `arena`. */
tft_error *predict(tft_arena *arena, const tft_node *node, tft_run *run, model_pass pass, bool with_targets,
                   prediction *out);
void sort_quantiles(double *values, int count);

/* calibration.c. Replaces *model, which `source` trained, by one that keeps a calibration. */
tft_error *calibrate_model(tft_node *node, tft_run *run, const tft_source *source, tft_model **model);
bool is_calibrated(const tft_model *model);
tft_error *apply_calibration(const tft_model *model, const encoded_series *data, int64_t windows, prediction *scaled);

/* origins.c. Evenly spaced origins in each of some series. An origin is the row of the first step to forecast. */
typedef struct origin_span {
    int series;
    int64_t first, count;
    int64_t before; /* the origins of all earlier spans */
} origin_span;

typedef struct origin_list {
    origin_span *spans;
    int span_count;
    int64_t count, stride;
} origin_list;

tft_error *origins_create(tft_arena *arena, const series_set *set, int64_t stride, origin_list *out);
/* At most once for each series, in their order. */
void add_origins(origin_list *origins, int index, int64_t first, int64_t count);
/* Encodes the series, and lists the windows at `origins`. Both start zeroed, and need clearing even after a failure. */
tft_error *encode_origins(const origin_list *origins, const series_set *set, const fitting *fit, tft_run *run,
                          encoded_series *out_data, window_list *out_list);

/* Names the series whose first origin has less history than the lookback. */
void notice_padding(tft_run *run, const origin_list *origins, const series_set *set, int64_t lookback,
                    const char *what);
/* The first time of the period to evaluate: the node's attribute `from`, or else the first after the training. */
tft_error *period_start(const tft_node *node, const series_set *set, const fitting *fit, int64_t *out_time);

/* forecasts.c. Forecasts in the data's units, with quantiles that never cross. */
#define KIND_FORECASTS "forecasts"

/* NaN where there is nothing to score. */
typedef struct series_errors {
    double mae, naive_mae;
    double excess; /* the model's MASE less the seasonal naive's */
} series_errors;

typedef struct forecasts {
    tft_arena arena;
    const series_set *set;
    fitting fit;
    bool is_backtest;
    origin_list origins;
    int quantile_count;
    double *quantiles;
    double *values;    /* [origin, horizon, target, quantile]; NULL in a dry run */
    bool needs_double; /* to be written without loss */
    const char *backend;
    tft_dtype compute_type;
    pass_cost cost;
    series_errors *errors; /* of a backtest: [span, target] */
} forecasts;

/* Reads the node's ports `model` and `series`. The run owns the result. */
tft_error *forecasts_create(tft_node *node, tft_run *run, forecasts **out);
/* Fills in `count` origins of each span, from its origin number `first` on. */
tft_error *forecasts_fill(forecasts *made, const tft_node *node, tft_run *run, const tft_model *model, int64_t first,
                          int64_t count);

static inline int target_count(const series_set *set)
{
    return role_size(&set->columns, ROLE_TARGET);
}

static inline const double *forecast_at(const forecasts *made, int64_t number, int64_t step, int target)
{
    return made->values +
           ((number * made->fit.horizon + step) * target_count(made->set) + target) * made->quantile_count;
}

/* A backtest stops at the series' last target. */
static inline int64_t forecast_steps(const forecasts *made, const series *one, int64_t origin)
{
    return made->is_backtest ? tft_min(made->fit.horizon, one->history - origin) : made->fit.horizon;
}

/* Between the two quantiles around 0.5 if that is not among them, and else the nearest. */
double median_of(const forecasts *made, const double *values);

/* result_table.c. A table that is written cell by cell and row by row. Errors wait for result_table_finish. */
typedef struct result_table {
    tft_node *node;
    const series_set *set; /* NULL when it has no column of the user's */
    tft_memory_table *table;
    int64_t next;          /* counts cells */
    const char *split_key; /* the series whose parts `key_parts` holds */
    const char *key_parts;
    bool failed;
} result_table;

/* With `set`, the table starts with the series' key columns. */
tft_error *result_table_create(tft_node *node, const series_set *set, int other_columns, int64_t most_rows,
                               result_table *out);
/* A name that one of the user's columns has gains an underscore. */
void add_column(result_table *table, tft_column_type type, const char *format, ...) TFT_PRINTF(3);
void add_time_column(result_table *table);
void put_key(result_table *table, const series *one);
void put_text(result_table *table, const char *text);
void put_number(result_table *table, double value);
void put_time(result_table *table, const series *one, int64_t row);
tft_error *result_table_finish(result_table *table, const char *port);
/* Sets the ports `table` and `forecasts`. */
tft_error *publish_forecasts(tft_node *node, forecasts *made);

#define MODEL_AND_SERIES               \
    {"model", .kind = TFT_KIND_MODEL}, \
    {                                  \
        "series", .kind = KIND_SERIES  \
    }
#define FORECAST_OUTPUTS                                                    \
    {"table", .kind = TFT_KIND_TABLE}, {"report", .kind = TFT_KIND_REPORT}, \
    {                                                                       \
        "forecasts", .kind = KIND_FORECASTS                                 \
    }

extern const tft_op forecast_op;
extern const tft_op backtest_op;
extern const tft_op calibrate_op;
extern const tft_op explain_op;
extern const tft_op charts_op;

#endif

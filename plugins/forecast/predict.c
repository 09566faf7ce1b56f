/* Runs a model over a list of windows, and brings its outputs back to the data's units. */
#include <stdlib.h>

#include "results.h"

enum { MOST_BATCH = 64 };

typedef struct predictor {
    const tft_model *model;
    const encoded_series *data;
    const window_list *list;
    int64_t batch;
    tft_builder *builder;
    tft_plan *plan;
    void *weights;
    tft_value *forecast, *scale, *clock;
} predictor;

static tft_error *emit_forecast(predictor *p, const tft_graph *graph, bool mixed)
{
    tft_builder_options options = {sizeof options, .mixed = mixed, .batch = p->batch};
    TFT_TRY(tft_builder_create(p->data->device, &options, &p->builder));
    tft_binding inputs[TFT_SOURCE_MAX_VALUES];
    tft_binding output = {"forecast"};
    tft_builder_label(p->builder, "source");
    int count = emit_windows(p->data, p->list, false, p->builder, inputs, &p->scale);
    /* The last input is the target, which a forecast must not see. */
    tft_graph_emit(graph, p->builder, inputs, count - 1, &output, 1);
    TFT_TRY(tft_builder_error(p->builder));
    p->forecast = output.value;
    int quantile_count = 0;
    tft_value_tag(p->forecast, "quantile_billionths", &quantile_count);
    tft_tensor expected =
        TFT_TENSOR(TFT_F32, p->batch, p->data->fit->horizon, p->data->targets.shape[1], quantile_count);
    const tft_tensor *given = tft_value_tensor(p->forecast);
    if (given->dtype == TFT_F32 && tft_tensor_same_shape(given, &expected)) return NULL;
    return tft_bad_input("the model's output \"forecast\" must come from a quantile_head over %lld steps, but is %s",
                         (long long)p->data->fit->horizon, p->forecast ? tft_tensor_text(given).text : "absent");
}

tft_error *check_forecast_graph(const tft_graph *graph, const encoded_series *data, const window_list *list)
{
    predictor p = {.data = data, .list = list, .batch = 1};
    tft_error *error = emit_forecast(&p, graph, false);
    tft_builder_destroy(p.builder);
    return error;
}

static tft_error *emit_model(const tft_node *node, predictor *p, prediction *out)
{
    bool mixed = strcmp(tft_node_string(node, "precision"), "mixed") == 0;
    TFT_TRY(tft_error_context(emit_forecast(p, p->model->graph, mixed), "%s", p->model->name));
    const int64_t *billionths = tft_value_tag(p->forecast, "quantile_billionths", &out->quantile_count);
    out->quantiles = tft_node_alloc(node, out->quantile_count, sizeof(double));
    if (!out->quantiles) return tft_error_no_memory();
    for (int i = 0; i < out->quantile_count; i++) out->quantiles[i] = (double)billionths[i] / 1e9;
    p->forecast = tft_builder_keep(p->builder, p->forecast);
    p->scale = tft_builder_keep(p->builder, p->scale);
    p->clock = tft_builder_clock(p->builder);
    out->backend = tft_device_backend_name(p->data->device);
    out->compute_type = tft_builder_compute_type(p->builder);
    return NULL;
}

static int rising(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sorting keeps quantiles from crossing, and cannot raise their summed loss. */
static tft_error *unscale_window(const predictor *p, int64_t number, const float *scaled, const window_scale *scales,
                                 prediction *out)
{
    const encoded_series *data = p->data;
    int64_t index =
        find_window(span_at(p->list, 0), span_count(p->list), p->list->count, p->list->stride, number).series;
    int64_t targets = data->targets.shape[1];
    for (int64_t cell = 0; cell < data->fit->horizon * targets; cell++) {
        scaler by_series = data->scalers[index * temporal_count(&data->fit->columns) + cell % targets];
        window_scale by_window = scales[cell % targets];
        double *values = out->values + (number * data->fit->horizon * targets + cell) * out->quantile_count;
        for (int q = 0; q < out->quantile_count; q++) {
            values[q] = ((double)*scaled++ / by_window.factor + by_window.centre) * by_series.scale + by_series.centre;
            if (!isfinite(values[q]))
                return tft_failure("the forecast of %s is not finite", label_of(data->set->series[index].key).text);
        }
        qsort(values, (size_t)out->quantile_count, sizeof *values, rising);
    }
    return NULL;
}

static tft_error *run_batches(const tft_node *node, tft_run *run, predictor *p, prediction *out)
{
    int64_t targets = p->data->targets.shape[1];
    int64_t window_floats = p->data->fit->horizon * targets * out->quantile_count;
    float *scaled = tft_node_alloc(node, p->batch * window_floats, sizeof *scaled);
    window_scale *scales = tft_node_alloc(node, p->batch * targets, sizeof *scales);
    out->values = tft_node_alloc(node, p->list->count * window_floats, sizeof(double));
    if (!scaled || !scales || !out->values) return tft_error_no_memory();
    for (int64_t first = 0; first < p->list->count; first += p->batch) {
        const int64_t clock[TFT_CLOCK_SIZE] = {
            [TFT_CLOCK_STEP] = first / p->batch, [TFT_CLOCK_GLOBAL_BATCH] = p->batch};
        TFT_TRY(tft_runtime_poll(tft_run_runtime(run)));
        TFT_TRY(tft_plan_write(p->plan, p->clock, clock));
        TFT_TRY(tft_plan_run(p->plan));
        TFT_TRY(tft_plan_read(p->plan, p->forecast, scaled));
        TFT_TRY(tft_plan_read(p->plan, p->scale, scales));
        int64_t count = tft_min(p->batch, p->list->count - first);
        for (int64_t i = 0; i < count; i++)
            TFT_TRY(unscale_window(p, first + i, scaled + i * window_floats, scales + i * targets, out));
        if (p->list->count > 100 * p->batch)
            tft_progress(tft_run_runtime(run), "forecast", first + count, p->list->count, "");
    }
    return NULL;
}

tft_error *predict(const tft_node *node, tft_run *run, const encoded_series *data, const window_list *list,
                   prediction *out)
{
    predictor p = {tft_node_object(node, "model"), data, list, tft_min(list->count, MOST_BATCH)};
    tft_plan_options options = {sizeof options, tft_run_is_dry(run), tft_divide_up(list->count, p.batch)};
    tft_error *error = p.model->member_count == 1
                           ? emit_model(node, &p, out)
                           : tft_bad_input("%s: an ensemble needs a newer tftrun", p.model->name);
    if (!error) error = p.model->bind(p.model, 0, p.builder, data->device, &p.weights);
    if (!error) error = tft_plan_create(p.builder, &options, &p.plan);
    if (!error && options.describe_only) tft_run_describe(run, node, p.plan);
    if (!error && !options.describe_only) error = run_batches(node, run, &p, out);
    tft_plan_destroy(p.plan);
    tft_builder_destroy(p.builder);
    tft_device_release(data->device, p.weights);
    return error;
}

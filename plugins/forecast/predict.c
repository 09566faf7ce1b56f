/* A model's quantiles for a list of windows, in the units in which it sees them. */
#include "results.h"

typedef struct predictor {
    model_pass pass;
    prediction *out;
    tft_value *forecast;
    int64_t value_count;
    float *member_values;
    double *sorted;
} predictor;

static tft_error *emit_forecast(predictor *p, const tft_graph *graph, bool mixed)
{
    const encoded_series *data = p->pass.data;
    tft_binding output = {"forecast"};
    TFT_TRY(pass_emit(&p->pass, graph, mixed, &output, 1));
    p->forecast = output.value;
    int quantile_count = 0;
    tft_value_tag(p->forecast, "quantile_billionths", &quantile_count);
    tft_tensor expected =
        TFT_TENSOR(TFT_F32, p->pass.batch, data->fit->horizon, target_count(data->set), quantile_count);
    const tft_tensor *given = tft_value_tensor(p->forecast);
    if (given->dtype == TFT_F32 && tft_tensor_same_shape(given, &expected)) return NULL;
    return tft_bad_input("the model's output \"forecast\" must come from a quantile_head over %lld steps, but is %s",
                         (long long)data->fit->horizon, p->forecast ? tft_tensor_text(given).text : "absent");
}

tft_error *check_forecast_graph(const tft_graph *graph, const encoded_series *data, const window_list *list)
{
    predictor p = {{.data = data, .list = list, .batch = 1}};
    tft_error *error = emit_forecast(&p, graph, false);
    pass_clear(&p.pass);
    return error;
}

/* Sorting keeps quantiles from crossing, and cannot raise their summed loss. They are few, and nearly in order. */
void sort_quantiles(double *values, int count)
{
    for (int i = 1; i < count; i++) {
        double value = values[i];
        int at = i;
        for (; at > 0 && values[at - 1] > value; at--) values[at] = values[at - 1];
        values[at] = value;
    }
}

static void add_member(void *self)
{
    const predictor *p = self;
    int quantiles = p->out->quantile_count;
    for (int64_t at = 0; at < p->value_count; at += quantiles) {
        for (int q = 0; q < quantiles; q++) p->sorted[q] = p->member_values[at + q];
        sort_quantiles(p->sorted, quantiles);
        for (int q = 0; q < quantiles; q++) p->out->values[at + q] += p->sorted[q] / p->pass.model->member_count;
    }
}

static tft_error *ask_for_values(tft_arena *arena, predictor *p, bool with_targets)
{
    model_pass *pass = &p->pass;
    prediction *out = p->out;
    int64_t cells = pass->list->count * pass->data->fit->horizon * pass->data->target_count;
    p->value_count = cells * out->quantile_count;
    p->member_values = tft_builder_alloc(pass->builder, p->value_count, sizeof(float));
    p->sorted = tft_builder_alloc(pass->builder, out->quantile_count, sizeof(double));
    out->values = tft_arena_array(arena, p->value_count, sizeof(double));
    out->scales = tft_arena_array(arena, pass->list->count * pass->data->target_count, sizeof(window_scale));
    out->targets = with_targets ? tft_arena_array(arena, cells, sizeof(float)) : NULL;
    if (!out->values || !out->scales || (with_targets && !out->targets)) return tft_error_no_memory();
    TFT_TRY(pass_deliver(pass, p->forecast, p->member_values));
    TFT_TRY(pass_deliver(pass, pass->scale, (float *)out->scales));
    return with_targets ? pass_deliver(pass, pass->target, out->targets) : NULL;
}

static tft_error *run_predictor(tft_arena *arena, const tft_node *node, tft_run *run, predictor *p, bool with_targets)
{
    model_pass *pass = &p->pass;
    prediction *out = p->out;
    TFT_TRY(tft_error_context(emit_forecast(p, pass->model->graph, wants_mixed(node)), "%s", pass->model->name));
    const int64_t *billionths = tft_value_tag(p->forecast, "quantile_billionths", &out->quantile_count);
    out->quantiles = tft_arena_array(arena, out->quantile_count, sizeof(double));
    if (!out->quantiles) return tft_error_no_memory();
    for (int i = 0; i < out->quantile_count; i++) out->quantiles[i] = (double)billionths[i] / 1e9;
    out->backend = tft_device_backend_name(pass->data->device);
    out->compute_type = tft_builder_product_type(pass->builder);
    TFT_TRY(ask_for_values(arena, p, with_targets));
    TFT_TRY(pass_run(pass, node, run, add_member, p));
    out->cost = pass->cost;
    if (tft_run_is_dry(run)) out->values = NULL;
    return NULL;
}

tft_error *predict(tft_arena *arena, const tft_node *node, tft_run *run, model_pass pass, bool with_targets,
                   prediction *out)
{
    *out = (prediction){0};
    predictor p = {pass, out};
    tft_error *error = run_predictor(arena, node, run, &p, with_targets);
    pass_clear(&p.pass);
    return error;
}

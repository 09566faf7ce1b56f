/* A model's quantiles for a list of windows, in the units in which it sees them. */
#include <tftrun/ranks.h>

#include "results.h"

typedef struct predictor {
    model_pass pass;
    prediction *out;
    tft_value *forecast;
    int64_t window_values;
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
    for (int64_t at = p->pass.first * p->window_values; at < p->pass.end * p->window_values; at += quantiles) {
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
    p->window_values = pass->data->fit->horizon * pass->data->target_count * out->quantile_count;
    p->member_values = tft_builder_alloc(pass->builder, cells * out->quantile_count, sizeof(float));
    p->sorted = tft_builder_alloc(pass->builder, out->quantile_count, sizeof(double));
    out->values = tft_arena_array(arena, cells * out->quantile_count, sizeof(double));
    out->scales = tft_arena_array(arena, pass->list->count * pass->data->target_count, sizeof(window_scale));
    out->targets = with_targets ? tft_arena_array(arena, cells, sizeof(float)) : NULL;
    if (!out->values || !out->scales || (with_targets && !out->targets)) return tft_error_no_memory();
    TFT_TRY(pass_deliver(pass, p->forecast, p->member_values));
    TFT_TRY(pass_deliver(pass, pass->scale, (float *)out->scales));
    return with_targets ? pass_deliver(pass, pass->target, out->targets) : NULL;
}

/* A batch depends on a card's free memory, so the ranks take the smallest of theirs. */
static tft_error *agree_on_batch(tft_arena *arena, const tft_runtime *runtime, model_pass *pass)
{
    int ranks = tft_runtime_rank_count(runtime);
    int64_t *batches = tft_arena_array(arena, ranks, sizeof *batches);
    if (!batches) return tft_error_no_memory();
    batches[tft_runtime_rank(runtime)] = pass->batch;
    TFT_TRY(tft_ranks_merge(runtime, batches, sizeof *batches, NULL, ranks));
    for (int rank = 0; rank < ranks; rank++) pass->batch = tft_min(pass->batch, batches[rank]);
    return NULL;
}

/* Ranks take whole batches, so each window is computed as a single process would. NULL when out of memory. */
static int64_t *share_windows(tft_arena *arena, const tft_runtime *runtime, model_pass *pass)
{
    int ranks = tft_runtime_rank_count(runtime);
    int64_t batches = tft_divide_up(pass->list->count, pass->batch);
    int64_t *starts = tft_arena_array(arena, ranks + 1, sizeof *starts);
    if (!starts) return NULL;
    for (int rank = 0; rank <= ranks; rank++)
        starts[rank] = tft_min(tft_ranks_share(runtime, rank, batches) * pass->batch, pass->list->count);
    pass->first = starts[tft_runtime_rank(runtime)];
    pass->end = starts[tft_runtime_rank(runtime) + 1];
    return starts;
}

static tft_error *merge_windows(const predictor *p, const tft_runtime *runtime, const int64_t *starts)
{
    prediction *out = p->out;
    size_t targets = (size_t)p->pass.data->target_count;
    size_t cells = targets * (size_t)p->pass.data->fit->horizon;
    if (tft_runtime_rank_count(runtime) == 1) return NULL;
    /* The others went through their windows in the same time. */
    out->cost.windows = out->cost.windows * p->pass.list->count / starts[1];
    TFT_TRY(tft_ranks_merge(runtime, out->values, (size_t)p->window_values * sizeof *out->values, starts, 0));
    TFT_TRY(tft_ranks_merge(runtime, out->scales, targets * sizeof *out->scales, starts, 0));
    return out->targets ? tft_ranks_merge(runtime, out->targets, cells * sizeof *out->targets, starts, 0) : NULL;
}

static tft_error *run_predictor(tft_arena *arena, const tft_node *node, tft_run *run, predictor *p, bool with_targets)
{
    model_pass *pass = &p->pass;
    prediction *out = p->out;
    TFT_TRY(agree_on_batch(arena, tft_run_runtime(run), pass));
    TFT_TRY(tft_error_context(emit_forecast(p, pass->model->graph, wants_mixed(node)), "%s", pass->model->name));
    const int64_t *billionths = tft_value_tag(p->forecast, "quantile_billionths", &out->quantile_count);
    out->quantiles = tft_arena_array(arena, out->quantile_count, sizeof(double));
    if (!out->quantiles) return tft_error_no_memory();
    for (int i = 0; i < out->quantile_count; i++) out->quantiles[i] = (double)billionths[i] / 1e9;
    out->backend = tft_device_backend_name(pass->data->device);
    out->compute_type = tft_builder_product_type(pass->builder);
    TFT_TRY(ask_for_values(arena, p, with_targets));
    const int64_t *starts = share_windows(arena, tft_run_runtime(run), pass);
    if (!starts) return tft_error_no_memory();
    TFT_TRY(pass_run(pass, node, run, add_member, p));
    out->cost = pass->cost;
    if (tft_run_is_dry(run)) out->values = NULL;
    return out->values ? merge_windows(p, tft_run_runtime(run), starts) : NULL;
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

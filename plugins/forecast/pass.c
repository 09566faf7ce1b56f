/* Runs a model over a list of windows. An ensemble's members take turns in one plan. */
#include "results.h"

/* Bounds the attention of one batch, whose size is the horizon times the length of a window. */
#define MOST_BATCH_CELLS (INT64_C(1) << 23)

/* A device that runs steps side by side takes no longer over a full batch, and one size lets forecasts, backtests
 * and explanations share their compiled kernels. */
model_pass pass_of(const tft_node *node, const tft_model *model, const encoded_series *data, const window_list *list)
{
    int64_t cells = data->fit->horizon * (data->fit->lookback + data->fit->horizon);
    int64_t batch = tft_min(tft_node_int(node, "batch"), tft_max(MOST_BATCH_CELLS / cells, 1));
    if (!tft_device_get_info(data->device)->overlap_bytes) batch = tft_min(batch, list->count);
    return (model_pass){model, data, list, batch};
}

tft_error *pass_emit(model_pass *pass, const tft_graph *graph, bool mixed, tft_binding *outputs, int output_count)
{
    tft_builder_options options = {sizeof options, .mixed = mixed, .batch = pass->batch};
    TFT_TRY(tft_builder_create(pass->data->device, &options, &pass->builder));
    tft_binding inputs[TFT_SOURCE_MAX_VALUES];
    tft_builder_label(pass->builder, "source");
    int count = emit_windows(pass->data, pass->list, false, pass->builder, inputs, &pass->scale);
    int seen = 0;
    for (int i = 0; i < count; i++) {
        if (strcmp(inputs[i].name, "valid") == 0) pass->valid = inputs[i].value;
        if (strcmp(inputs[i].name, "target") == 0) {
            pass->target = inputs[i].value;
        } else {
            inputs[seen++] = inputs[i];
        }
    }
    tft_graph_emit(graph, pass->builder, inputs, seen, outputs, output_count);
    return tft_builder_error(pass->builder);
}

static tft_error *load_member(const model_pass *pass, int member)
{
    for (int i = 0; i < tft_builder_weight_count(pass->builder); i++) {
        const tft_value *weight = tft_builder_weight(pass->builder, i);
        const tft_tensor *saved = pass->model->weight(pass->model, member, tft_weight_name(weight));
        if (!saved || saved->dtype != TFT_F32 || !tft_tensor_same_shape(saved, tft_value_tensor(weight))) {
            return tft_bad_input("%s: member %d of the ensemble lacks the weight %s as %s", pass->model->name, member,
                                 tft_weight_name(weight), tft_tensor_text(tft_value_tensor(weight)).text);
        }
        TFT_TRY(tft_plan_write(pass->plan, weight, tft_tensor_data(saved)));
    }
    return NULL;
}

static tft_error *run_member(const model_pass *pass, const tft_node *node, tft_runtime *runtime, int member,
                             batch_reader *read, void *reader)
{
    int64_t total = pass->model->member_count * pass->list->count;
    if (member) TFT_TRY(load_member(pass, member));
    for (int64_t first = 0; first < pass->list->count; first += pass->batch) {
        const int64_t clock[TFT_CLOCK_SIZE] = {
            [TFT_CLOCK_STEP] = first / pass->batch, [TFT_CLOCK_GLOBAL_BATCH] = pass->batch};
        int64_t count = tft_min(pass->batch, pass->list->count - first);
        TFT_TRY(tft_runtime_poll(runtime));
        TFT_TRY(tft_plan_write(pass->plan, tft_builder_clock(pass->builder), clock));
        TFT_TRY(tft_plan_run(pass->plan));
        if (read) TFT_TRY(read(reader, first, count));
        if (total > 100 * pass->batch)
            tft_progress(runtime, tft_node_op(node)->name, member * pass->list->count + first + count, total, "");
    }
    return NULL;
}

tft_error *pass_run(model_pass *pass, const tft_node *node, tft_run *run, batch_reader *read, void *reader)
{
    const tft_model *model = pass->model;
    tft_plan_options options = {sizeof options, tft_run_is_dry(run),
                                model->member_count * tft_divide_up(pass->list->count, pass->batch)};
    TFT_TRY(model->bind(model, 0, pass->builder, pass->data->device, &pass->weights));
    TFT_TRY(tft_plan_create(pass->builder, &options, &pass->plan));
    if (options.describe_only) tft_run_describe(run, node, pass->plan);
    for (int member = 0; !options.describe_only && member < model->member_count; member++)
        TFT_TRY(run_member(pass, node, tft_run_runtime(run), member, read, reader));
    return NULL;
}

void pass_clear(model_pass *pass)
{
    tft_plan_destroy(pass->plan);
    tft_builder_destroy(pass->builder);
    tft_device_release(pass->data->device, pass->weights);
}

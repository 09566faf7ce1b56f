/* Runs a model over a list of windows. An ensemble's members take turns in one plan. */
#include <math.h>
#include <tftrun/emit.h>

#include "results.h"

/* Bound the attention of one batch, which has the horizon times a window's length for each window, and the forecasts
 * that wait on the device. */
#define MOST_BATCH_CELLS (INT64_C(1) << 23)
#define MOST_BURST_CELLS (INT64_C(1) << 19)
/* A batch grows past the usual one only while its plan needs no more than this, which any card has. */
#define MOST_LARGE_BATCH_BYTES (INT64_C(512) << 20)

/* A backend may time, tune and record its first runs, so they do not count towards the speed. */
enum { USUAL_BATCH = 64, LARGE_BATCH = 1024, MANY_WINDOWS = 32768, MOST_BURST = 64, WARM_RUNS = 3 };

/* The memory of a plan that forecasts a usual batch, or 0 if there is none. The pass itself then says what is wrong. */
static int64_t usual_plan_bytes(const tft_model *model, const encoded_series *data, const window_list *list)
{
    model_pass trial = {model, data, list, USUAL_BATCH};
    tft_binding output = {"forecast"};
    tft_error *error = pass_emit(&trial, model->graph, false, &output, 1);
    if (!error && output.value) tft_builder_keep(trial.builder, output.value);
    if (!error)
        error = tft_plan_create(trial.builder, &(tft_plan_options){sizeof(tft_plan_options), true, 1}, &trial.plan);
    int64_t bytes = error ? 0 : tft_plan_bytes(trial.plan);
    tft_error_destroy(error);
    pass_clear(&trial);
    return bytes;
}

/* Half of the memory that is left is for the weights, the results and the kernels. */
static int64_t batch_that_fits(const tft_runtime *runtime, const tft_model *model, const encoded_series *data,
                               const window_list *list, bool may_grow)
{
    double tile = fmin(tft_runtime_number(runtime, "state-tile", -1), (double)list->count);
    int64_t batch = tile > 0 ? (int64_t)tile : may_grow ? LARGE_BATCH : USUAL_BATCH;
    int64_t room_bytes = tft_device_memory_left(data->device) / 2;
    if (tile > 0 && tft_runtime_number(runtime, "dynamic-batch", 1) == 0) return batch;
    if (batch <= USUAL_BATCH && room_bytes >= MOST_LARGE_BATCH_BYTES) return batch;
    int64_t window_bytes = usual_plan_bytes(model, data, list) / USUAL_BATCH;
    while (tile <= 0 && batch > USUAL_BATCH && batch * window_bytes > MOST_LARGE_BATCH_BYTES) batch /= 2;
    while (batch > 1 && batch * window_bytes > room_bytes) batch /= 2;
    return batch;
}

/* A device that runs steps side by side takes little longer over a full batch, and one size lets forecasts,
 * backtests and explanations share their compiled kernels. */
model_pass pass_of(const tft_node *node, const tft_run *run, const tft_model *model, const encoded_series *data,
                   const window_list *list)
{
    const fitting *fit = data->fit;
    bool is_wide = tft_device_get_info(data->device)->overlap_bytes > 0;
    int64_t batch = batch_that_fits(tft_run_runtime(run), model, data, list, is_wide && list->count >= MANY_WINDOWS);
    batch = tft_min(batch, tft_max(MOST_BATCH_CELLS / (fit->horizon * (fit->lookback + fit->horizon)), 1));
    if (tft_node_has(node, "batch")) batch = tft_node_int(node, "batch");
    if (!is_wide || tft_node_has(node, "batch")) batch = tft_min(batch, list->count);
    int64_t burst = tft_divide_up(MOST_BURST_CELLS, batch * fit->horizon * data->target_count);
    return (model_pass){model,
                        data,
                        list,
                        batch,
                        tft_min(burst, tft_min(MOST_BURST, tft_divide_up(list->count, batch))),
                        .end = list->count};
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

tft_error *pass_deliver(model_pass *pass, tft_value *value, float *out_values)
{
    int64_t floats = tft_tensor_count(tft_value_tensor(value)) / pass->batch;
    if (!out_values) return tft_error_no_memory();
    delivery *parcel = &pass->deliveries[pass->delivery_count++];
    *parcel = (delivery){TFT_TENSOR(TFT_F32, 1, pass->burst * pass->batch, floats), .values = out_values};
    if (pass->list->count <= pass->batch) {
        parcel->kept = tft_builder_keep(pass->builder, value);
        return NULL;
    }
    TFT_TRY(tft_device_allocate_named(pass->data->device, "results", tft_tensor_span_bytes(&parcel->held),
                                      &parcel->held.buffer));
    tft_builder_label(pass->builder, "results");
    emit_gather(pass, TFT_RESHAPE(pass->builder, value, pass->batch, floats, 1), NULL, 0, 1, parcel->held);
    return NULL;
}

static tft_error *load_member(const model_pass *pass, int member)
{
    if (pass->model->struct_size > offsetof(tft_model, load) && pass->model->load)
        return pass->model->load(pass->model, member, pass->builder, pass->plan);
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

static tft_error *wait_for_device(const model_pass *pass)
{
    int64_t clock[TFT_CLOCK_SIZE];
    return tft_plan_read(pass->plan, tft_builder_clock(pass->builder), clock);
}

static tft_error *read_deliveries(const model_pass *pass, int64_t first, int64_t count)
{
    /* Fresh pages fault here, while the device still works, and not during the copy. */
    for (int i = 0; i < pass->delivery_count; i++) {
        int64_t floats = pass->deliveries[i].held.shape[2];
        memset(pass->deliveries[i].values + first * floats, 0, (size_t)(count * floats) * sizeof(float));
    }
    for (const delivery *parcel = pass->deliveries; parcel < pass->deliveries + pass->delivery_count; parcel++) {
        const tft_tensor *held = parcel->kept ? tft_value_tensor(parcel->kept) : &parcel->held;
        tft_tensor filled = TFT_TENSOR(TFT_F32, count, parcel->held.shape[2]);
        filled.buffer = held->buffer;
        filled.offset_bytes =
            held->offset_bytes + first % parcel->held.shape[1] * filled.shape[1] * (int64_t)sizeof(float);
        TFT_TRY(tft_device_download(pass->data->device, &filled, parcel->values + first * filled.shape[1]));
    }
    return pass->delivery_count ? NULL : wait_for_device(pass);
}

static tft_error *run_burst(model_pass *pass, tft_runtime *runtime, int64_t first, int64_t count)
{
    double start = tft_seconds();
    for (int64_t done = 0; done < count; done += pass->batch) {
        if (pass->runs++ == WARM_RUNS) {
            TFT_TRY(wait_for_device(pass));
            start = tft_seconds();
            pass->cost.windows = 0;
            pass->cost.seconds = 0;
        }
        TFT_TRY(tft_runtime_poll(runtime));
        TFT_TRY(tft_plan_run(pass->plan));
        pass->cost.windows += tft_min(pass->batch, count - done);
    }
    TFT_TRY(read_deliveries(pass, first, count));
    pass->cost.seconds += tft_seconds() - start;
    return NULL;
}

static tft_error *run_member(model_pass *pass, const tft_node *node, tft_runtime *runtime, int member)
{
    const int64_t clock[TFT_CLOCK_SIZE] = {[TFT_CLOCK_SEED] = member,
                                           [TFT_CLOCK_STEP] = pass->first / pass->batch,
                                           [TFT_CLOCK_GLOBAL_BATCH] = pass->batch};
    int64_t windows = pass->end - pass->first;
    int64_t capacity = pass->burst * pass->batch;
    int64_t total = pass->model->member_count * windows;
    if (member) TFT_TRY(load_member(pass, member));
    TFT_TRY(tft_plan_write(pass->plan, tft_builder_clock(pass->builder), clock));
    for (int64_t first = pass->first, end = 0; first < pass->end; first = end) {
        end = tft_min(tft_round_up(first + 1, capacity), pass->end);
        TFT_TRY(run_burst(pass, runtime, first, end - first));
        if (total > 100 * pass->batch)
            tft_progress(runtime, tft_node_op(node)->name, member * windows + end - pass->first, total, "windows");
    }
    return NULL;
}

static int64_t device_bytes(const model_pass *pass)
{
    int64_t bytes = tft_plan_bytes(pass->plan) + pass->model->parameter_count * (int64_t)sizeof(float);
    for (int i = 0; i < pass->delivery_count; i++)
        bytes += pass->deliveries[i].kept ? 0 : tft_tensor_span_bytes(&pass->deliveries[i].held);
    return bytes;
}

tft_error *pass_run(model_pass *pass, const tft_node *node, tft_run *run, void (*member_done)(void *self), void *self)
{
    const tft_model *model = pass->model;
    int64_t batches = tft_divide_up(pass->list->count, pass->batch);
    tft_plan_options options = {sizeof options, tft_run_is_dry(run), model->member_count * batches};
    if (wants_mixed(node) && tft_builder_product_type(pass->builder) == TFT_F32) {
        tft_run_notice(run, "%s has no mixed precision here, so forecasts are made in fp32",
                       tft_device_backend_name(pass->data->device));
    }
    if (batches > 1) emit_advance(pass->builder);
    TFT_TRY(model->bind(model, 0, pass->builder, pass->data->device, &pass->weights));
    TFT_TRY(tft_plan_create(pass->builder, &options, &pass->plan));
    if (options.describe_only) tft_run_describe(run, node, pass->plan);
    for (int member = 0; !options.describe_only && member < model->member_count; member++) {
        TFT_TRY(run_member(pass, node, tft_run_runtime(run), member));
        if (member_done) member_done(self);
    }
    /* A window has been through an ensemble once it has been through every member. */
    pass->cost.seconds *= model->member_count;
    pass->cost.memory_bytes = device_bytes(pass);
    pass->cost.batch = pass->batch;
    tft_plan_cost(pass->plan, &pass->cost.flops, &pass->cost.moved_bytes);
    return options.describe_only ? NULL : tft_plan_profile(pass->plan, tft_run_text(run));
}

void pass_clear(model_pass *pass)
{
    tft_plan_destroy(pass->plan);
    tft_builder_destroy(pass->builder);
    tft_device_release(pass->data->device, pass->weights);
    for (int i = 0; i < pass->delivery_count; i++)
        tft_device_release(pass->data->device, pass->deliveries[i].held.buffer);
}

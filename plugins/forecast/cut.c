/* The operator that cuts a batch of windows from series on the device, and its kernels. */
#include <tftrun/dialects/cpu.h>
#include <tftrun/dialects/cuda.h>
#include <tftrun/emit.h>

#include "forecast.h"

extern const char cut_source[];

static tft_value *with_levels(tft_value *value, const int64_t *levels)
{
    tft_value_set_tag(value, "levels", levels, (int)tft_tensor_size(tft_value_tensor(value), -1));
    return value;
}

/* The tag lets operators leave out a mask that hides nothing. */
static tft_value *all_valid(tft_builder *builder, int64_t lookback)
{
    tft_value *ones = tft_broadcast(builder, tft_scalar(builder, 1),
                                    TFT_TENSOR(TFT_F32, tft_builder_get_options(builder)->batch, lookback));
    tft_value_set_tag(ones, "all_ones", &(int64_t){1}, 1);
    return ones;
}

static tft_value *stored(tft_builder *builder, const tft_tensor *tensor)
{
    return tensor->buffer ? tft_builder_input(builder, *tensor) : NULL;
}

int emit_windows(const encoded_series *data, const window_list *list, bool random, tft_builder *builder,
                 tft_binding *out_values, tft_value **out_scale)
{
    if (list->spans.failed) tft_builder_fail(builder, tft_error_no_memory());
    int temporal = data->observed + data->known;
    tft_tensor spans = TFT_TENSOR(TFT_I64, span_count(list), SPAN_FIELDS);
    tft_node *cut = TFT_EMIT(
        builder, "cut_windows", TFT_IN("clock", tft_builder_clock(builder)),
        TFT_IN("spans", tft_builder_constant(builder, spans, list->spans.data)),
        TFT_IN("treatments",
               tft_builder_constant(builder, TFT_TENSOR(TFT_I32, temporal + data->statics), data->treatments)),
        TFT_IN("values", tft_builder_input(builder, data->values)),
        TFT_IN("calendar", stored(builder, &data->calendar)), TFT_IN("weights", stored(builder, &data->weights)),
        TFT_IN("statics", stored(builder, &data->static_values)), TFT_INT("lookback", data->fit->lookback),
        TFT_INT("horizon", data->fit->horizon), TFT_INT("observed", data->observed), TFT_INT("windows", list->count),
        TFT_INT("stride", list->stride), TFT_INT("random", random), TFT_INT("known", data->known),
        TFT_INT("targets", data->target_count), TFT_INT("period", data->calendar_period));
    int64_t targets = data->target_count;
    tft_value_set_tag(tft_node_output(cut, "observed"), "targets", &targets, 1);
    tft_value_set_tag(tft_node_output(cut, "observed"), "season", &data->fit->season, 1);
    const tft_binding values[] = {
        {"observed", with_levels(tft_node_output(cut, "observed"), data->levels)},
        {"known_past", with_levels(tft_node_output(cut, "known_past"), data->levels + data->observed)},
        {"known_future", with_levels(tft_node_output(cut, "known_future"), data->levels + data->observed)},
        {"static", with_levels(tft_node_output(cut, "constant"), data->levels + temporal)},
        {"valid", list->padded ? tft_node_output(cut, "valid") : all_valid(builder, data->fit->lookback)},
        {"weight", tft_node_output(cut, "weight")},
        {"target", tft_node_output(cut, "target")},
    };
    memcpy(out_values, values, sizeof values);
    *out_scale = tft_node_output(cut, "scale");
    return TFT_COUNT(values);
}

static tft_tensor over_time(int64_t batch, int64_t steps, int64_t variables)
{
    tft_tensor tensor = TFT_TENSOR(TFT_F32, batch, steps, variables);
    tensor.axes[0] = "batch";
    tensor.axes[1] = "time";
    tensor.axes[2] = "variable";
    return tensor;
}

static tft_error *infer(tft_node *node)
{
    int64_t batch = tft_builder_get_options(tft_node_builder(node))->batch;
    int64_t lookback = tft_node_int(node, "lookback");
    int64_t horizon = tft_node_int(node, "horizon");
    int64_t observed = tft_node_int(node, "observed");
    int64_t known = tft_node_int(node, "known");
    int64_t targets = tft_node_int(node, "targets");
    const tft_tensor *statics = tft_input_tensor(node, "statics");
    TFT_TRY(tft_node_set_output(node, "observed", over_time(batch, lookback, observed)));
    if (known) TFT_TRY(tft_node_set_output(node, "known_past", over_time(batch, lookback, known)));
    if (known) TFT_TRY(tft_node_set_output(node, "known_future", over_time(batch, horizon, known)));
    if (statics) TFT_TRY(tft_node_set_output(node, "constant", TFT_TENSOR(TFT_F32, batch, statics->shape[1])));
    TFT_TRY(tft_node_set_output(node, "valid", TFT_TENSOR(TFT_F32, batch, lookback)));
    TFT_TRY(tft_node_set_output(node, "target", over_time(batch, horizon, targets)));
    if (tft_node_input(node, "weights"))
        TFT_TRY(tft_node_set_output(node, "weight", over_time(batch, horizon, targets)));
    return tft_node_set_output(node, "scale", TFT_TENSOR(TFT_F32, batch, targets, 2));
}

typedef struct cutter {
    const int64_t *clock;
    const window_span *spans;
    const int32_t *treatments;
    const float *values, *calendar, *weights, *statics;
    float *observed, *known_past, *known_future, *constant, *valid, *target, *weight;
    window_scale *scale, *scratch;
    int64_t batch, span_count, windows, stride, lookback, horizon, period, known, targets;
    int64_t observed_count, columns, calendar_columns, variables;
    bool random;
} cutter;

static window_scale scale_over_past(const cutter *c, const window_span *window, int64_t column)
{
    int64_t first = tft_max(window->origin - c->lookback, window->first_row);
    double count = (double)(window->origin - first);
    double sum = 0;
    double squares = 0;
    for (int64_t row = first; row < window->origin; row++) sum += c->values[row * c->columns + column];
    for (int64_t row = first; row < window->origin; row++) {
        double deviation = c->values[row * c->columns + column] - sum / count;
        squares += deviation * deviation;
    }
    return (window_scale){(float)(sum / count), (float)(1 / sqrt(squares / count + WINDOW_VARIANCE_FLOOR))};
}

/* One column of a window's inputs, for `steps` steps from `first_step` on. Steps count from the first row of the past.
 */
static void copy_column(const cutter *c, const window_span *window, window_scale scale, int64_t column,
                        int64_t first_step, int64_t steps, int64_t out_stride, float *out)
{
    if (column < c->columns) {
        int treatment = c->treatments[column];
        int64_t first_row = window->origin - c->lookback + first_step;
        for (int64_t i = 0; i < steps; i++) {
            float value = c->values[tft_min(first_row + i, window->end - 1) * c->columns + column];
            out[i * out_stride] = window_value(value, scale, treatment);
        }
    } else if (column < c->columns + c->calendar_columns) {
        const float *values = c->calendar + (calendar_row(window, c->period) + first_step) * c->calendar_columns;
        for (int64_t i = 0; i < steps; i++) out[i * out_stride] = values[i * c->calendar_columns + column - c->columns];
    } else {
        for (int64_t i = 0; i < steps; i++)
            out[i * out_stride] = (float)(first_step + i - c->lookback) / (float)c->lookback;
    }
}

/* Fills one sample's [steps, width] of an output, with zeros before the series' first row. */
static void copy_rows(const cutter *c, const window_scale *scales, const window_span *window, int64_t first_step,
                      int64_t steps, int64_t first_column, int64_t width, float *out)
{
    int64_t padding = tft_max(window->first_row - (window->origin - c->lookback + first_step), 0);
    memset(out, 0, (size_t)(padding * width) * sizeof *out);
    for (int64_t i = 0; i < width; i++) {
        copy_column(c, window, scales[first_column + i], first_column + i, first_step + padding, steps - padding, width,
                    out + padding * width + i);
    }
}

static void cut_inputs(const cutter *c, const window_scale *scales, const window_span *window, int64_t sample)
{
    int64_t observed = c->observed_count;
    int64_t past = sample * c->lookback;
    if (c->observed) copy_rows(c, scales, window, 0, c->lookback, 0, observed, c->observed + past * observed);
    if (c->known_past)
        copy_rows(c, scales, window, 0, c->lookback, observed, c->known, c->known_past + past * c->known);
    if (c->known_future) {
        copy_rows(c, scales, window, c->lookback, c->horizon, observed, c->known,
                  c->known_future + sample * c->horizon * c->known);
    }
    for (int64_t step = 0; c->valid && step < c->lookback; step++)
        c->valid[past + step] = window->origin - c->lookback + step < window->first_row ? 0.0F : 1.0F;
}

static void cut_targets(const cutter *c, const window_scale *scales, const window_span *window, int64_t sample)
{
    for (int64_t row = window->origin, at = sample * c->horizon; row < window->origin + c->horizon; row++, at++) {
        for (int64_t i = 0; i < c->targets; i++) {
            bool is_there = row < window->limit && !is_filled_in(c->values[row * c->columns + i]);
            float value = is_there ? c->values[row * c->columns + i] : NAN;
            if (c->target) c->target[at * c->targets + i] = window_value(value, scales[i], TREAT_PLAIN);
            if (c->weight) c->weight[at * c->targets + i] = is_there ? c->weights[row] : 0;
        }
    }
}

static void cut_sample(const void *argument, int64_t sample, int worker)
{
    const cutter *c = argument;
    window_scale *scales = c->scratch + worker * c->variables;
    int64_t number = window_number(c->clock, (int)sample, c->random, c->windows);
    window_span window = find_window(c->spans, (int)c->span_count, c->windows, c->stride, number);
    for (int i = 0; i < c->variables; i++) {
        scales[i] = c->treatments[i] == TREAT_RESCALE
                        ? scale_over_past(c, &window, i)
                        : unscaled_or_hidden(c->clock, (int)sample, c->random, i, c->treatments[i]);
    }
    cut_inputs(c, scales, &window, sample);
    cut_targets(c, scales, &window, sample);
    int64_t temporal = c->observed_count + c->known;
    int statics = (int)(c->variables - temporal);
    for (int i = 0; c->constant && i < statics; i++) {
        c->constant[sample * statics + i] =
            static_value(c->statics[window.series * statics + i], scales[temporal + i], c->treatments[temporal + i],
                         scales[described_target(i, statics, (int)c->targets)]);
    }
    if (c->scale) memcpy(c->scale + sample * c->targets, scales, (size_t)c->targets * sizeof *scales);
}

static int64_t calendar_width(const tft_node *node)
{
    const tft_tensor *calendar = tft_input_tensor(node, "calendar");
    return calendar ? calendar->shape[1] : 0;
}

static int64_t scales_bytes(const tft_call *call)
{
    return tft_input_tensor(call->node, "treatments")->shape[0] * (int64_t)sizeof(window_scale);
}

static int64_t cpu_workspace(const tft_call *call)
{
    return scales_bytes(call) * tft_cpu_threads(call);
}

static tft_error *cpu_prepare(tft_call *call)
{
    const tft_node *node = call->node;
    cutter *c = tft_node_alloc(node, 1, sizeof *c);
    if (!c) return tft_error_no_memory();
    call->state = c;
#define INPUT(name) .name = tft_tensor_data(tft_input_tensor(node, #name))
#define OUTPUT(name) .name = tft_tensor_data(tft_output_tensor(node, #name))
#define SETTING(name) .name = tft_node_int(node, #name)
    *c = (cutter){INPUT(clock),      INPUT(spans),     INPUT(treatments),  INPUT(values),        INPUT(calendar),
                  INPUT(weights),    OUTPUT(weight),   SETTING(period),    SETTING(known),       SETTING(targets),
                  INPUT(statics),    OUTPUT(observed), OUTPUT(known_past), OUTPUT(known_future), OUTPUT(constant),
                  OUTPUT(valid),     OUTPUT(target),   OUTPUT(scale),      SETTING(windows),     SETTING(stride),
                  SETTING(lookback), SETTING(horizon), SETTING(random)};
    c->scratch = tft_tensor_data(&call->workspace);
    c->batch = tft_builder_get_options(tft_node_builder(node))->batch;
    c->span_count = tft_input_tensor(node, "spans")->shape[0];
    c->observed_count = tft_node_int(node, "observed");
    c->columns = tft_input_tensor(node, "values")->shape[1];
    c->calendar_columns = calendar_width(node);
    c->variables = tft_input_tensor(node, "treatments")->shape[0];
    return NULL;
}

static tft_error *cpu_launch(const tft_call *call)
{
    tft_cpu_parallel(call, ((const cutter *)call->state)->batch, cut_sample, call->state);
    return NULL;
}

static bool cuda_describe(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const tft_node *node = call->node;
    tft_cuda(call)->begin(recipe, "cut_windows", cut_source);
    tft_cuda_ports(call, recipe);
    tft_cuda_int(call, recipe, "LOOKBACK", tft_node_int(node, "lookback"));
    tft_cuda_int(call, recipe, "HORIZON", tft_node_int(node, "horizon"));
    tft_cuda_int(call, recipe, "OBSERVED", tft_node_int(node, "observed"));
    tft_cuda_int(call, recipe, "KNOWN", tft_node_int(node, "known"));
    tft_cuda_int(call, recipe, "COLUMNS", tft_input_tensor(node, "values")->shape[1]);
    tft_cuda_int(call, recipe, "CALENDAR", calendar_width(node));
    tft_cuda_int(call, recipe, "TARGETS", tft_node_int(node, "targets"));
    tft_cuda_int(call, recipe, "PERIOD", tft_node_int(node, "period"));
    tft_cuda_int(call, recipe, "WINDOWS", tft_node_int(node, "windows"));
    tft_cuda_int(call, recipe, "STRIDE", tft_node_int(node, "stride"));
    tft_cuda_int(call, recipe, "RANDOM", tft_node_int(node, "random"));
    tft_cuda(call)->shape(recipe, tft_builder_get_options(tft_node_builder(node))->batch, 256, scales_bytes(call), 1);
    return true;
}

#define OPTIONAL(name)            \
    {                             \
        (name), TFT_PORT_OPTIONAL \
    }

tft_error *register_cut(tft_registry *registry)
{
    static const tft_port inputs[] = {
        {"clock"},           {"spans"}, {"treatments"}, {"values"}, OPTIONAL("calendar"), OPTIONAL("weights"),
        OPTIONAL("statics"), {0}};
    static const tft_port outputs[] = {OPTIONAL("observed"), OPTIONAL("known_past"), OPTIONAL("known_future"),
                                       OPTIONAL("constant"), OPTIONAL("valid"),      OPTIONAL("target"),
                                       OPTIONAL("weight"),   OPTIONAL("scale"),      {0}};
    static const tft_attr attrs[] = {{"lookback", TFT_ATTR_INT}, {"horizon", TFT_ATTR_INT},
                                     {"observed", TFT_ATTR_INT}, {"known", TFT_ATTR_INT},
                                     {"targets", TFT_ATTR_INT},  {"period", TFT_ATTR_INT},
                                     {"windows", TFT_ATTR_INT},  {"stride", TFT_ATTR_INT},
                                     {"random", TFT_ATTR_BOOL},  {0}};
    static const tft_op op = {
        sizeof op, TFT_OP_INTERNAL, "cut_windows", "A batch of windows; `constant` holds the static inputs",
        inputs,    outputs,         attrs,         .infer = infer};
    static const tft_kernel cpu = {sizeof cpu,
                                   0,
                                   "portable",
                                   "cut_windows",
                                   TFT_DIALECT_CPU,
                                   .workspace_bytes = cpu_workspace,
                                   .prepare = cpu_prepare,
                                   .launch = cpu_launch};
    static const tft_cuda_kernel cuda = {cuda_describe, 1};
    TFT_TRY(tft_registry_add_op(registry, &op));
    TFT_TRY(tft_registry_add_kernel(registry, &cpu));
    return tft_cuda_add_kernel(registry, op.name, "block_per_window", 0, &cuda);
}

#include "trial.h"

#include <math.h>
#include <tftrun/emit.h>
#include <tftrun/random.h>

/* NULL once the builder has failed. `list` may be NULL. For a plan that is only described, nothing is filled in. */
static trial_array *add_array(trial *t, tft_list *list, const char *name, const tft_value *value)
{
    if (tft_builder_failed(t->builder)) return NULL;
    trial_array made = {name, value, tft_tensor_count(tft_value_tensor(value))};
    made.data = tft_arena_array(&t->arena, made.count, sizeof(float));
    if (t->options.describe_only) made.count = 0;
    trial_array *kept = made.data ? tft_arena_copy(&t->arena, &made, 1, sizeof made) : NULL;
    if (kept && (!list || tft_list_push(&t->arena, list, kept))) return kept;
    tft_builder_fail(t->builder, tft_error_no_memory());
    return NULL;
}

float trial_noise(const char *name, int64_t index)
{
    tft_random_words counter = {{(uint32_t)index}};
    return 2 * tft_random_unit(tft_philox(counter, tft_hash(TFT_HASH_START, name, strlen(name)), 10).word[0]) - 1;
}

static float input_value(const tft_case_input *input, int64_t index, int64_t width)
{
    float random = trial_noise(input->name, index);
    int64_t row = index / width;
    if (input->values == TFT_CASE_POSITIVE) return 1 + random / 2;
    if (input->values == TFT_CASE_LEVELS || (input->values == TFT_CASE_CODED && index % width % 2 == 0))
        return floorf(2.5F * (random + 1));
    if (input->values == TFT_CASE_MASK) return row > 0 && index % width >= (row - 1) * 3 % width ? 1.0F : 0.0F;
    return input->values == TFT_CASE_GAPPY && index % 5 == 3 ? NAN : random;
}

static tft_error *put_on_device(trial *t, tft_value *value, const float *data)
{
    void *buffer = NULL;
    if (t->options.describe_only) return NULL;
    TFT_TRY(tft_device_allocate(t->device, tft_tensor_span_bytes(tft_value_tensor(value)), &buffer));
    if (!tft_list_push(&t->arena, &t->buffers, buffer)) {
        tft_device_release(t->device, buffer);
        return tft_error_no_memory();
    }
    tft_value_bind(value, buffer, 0);
    return tft_device_upload(t->device, tft_value_tensor(value), data);
}

static tft_value *make_input(trial *t, const tft_case_input *input)
{
    int rank = 0;
    while (rank < TFT_MAX_RANK && input->shape[rank]) rank++;
    tft_value *value = tft_builder_input(t->builder, tft_tensor_make(TFT_F32, rank, input->shape));
    bool tracked = t->options.training && (input->values == TFT_CASE_SIGNED || input->values == TFT_CASE_POSITIVE);
    trial_array *filled = add_array(t, tracked ? &t->variables : NULL, input->name, value);
    if (!filled) return NULL;
    for (int64_t i = 0; i < filled->count; i++) filled->data[i] = input_value(input, i, tft_size(value, -1));
    if (tracked) tft_value_track(value);
    tft_builder_fail(t->builder, put_on_device(t, value, filled->data));
    return value;
}

typedef struct bindings {
    tft_binding inputs[TFT_CASE_MOST_INPUTS];
    tft_binding outputs[TFT_CASE_MOST_OUTPUTS];
    const char *references[TFT_CASE_MOST_OUTPUTS]; /* how the case names each output */
    int input_count, output_count;
} bindings;

static tft_error *read_names(trial *t, const tft_case *tested, bindings *named)
{
    for (; named->input_count < TFT_CASE_MOST_INPUTS && tested->inputs[named->input_count].name; named->input_count++)
        named->inputs[named->input_count].name = tested->inputs[named->input_count].name;
    char *rest = tft_arena_format(&t->arena, "%s", tested->outputs);
    if (!rest) return tft_error_no_memory();
    for (char *word = strtok_r(rest, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        int index = named->output_count++;
        if (index == TFT_CASE_MOST_OUTPUTS) return tft_bad_input("a case has at most %d outputs", index);
        named->references[index] = word;
        named->outputs[index].name = tft_arena_format(&t->arena, "output%d", index);
        if (!named->outputs[index].name) return tft_error_no_memory();
    }
    return named->output_count ? NULL : tft_bad_input("the case has no outputs");
}

static tft_error *load_graph(trial *t, const tft_registry *registry, const tft_case *tested, const bindings *named)
{
    const char *nodes = t->options.is_reference && tested->same_as ? tested->same_as : tested->nodes;
    tft_text text = {0};
    tft_text_format(&text, "{version: 1, nodes: {%s}, inputs: [", nodes);
    for (int i = 0; i < named->input_count; i++) tft_text_format(&text, "%s, ", named->inputs[i].name);
    tft_text_format(&text, "], outputs: {");
    for (int i = 0; i < named->output_count; i++)
        tft_text_format(&text, "%s: %s, ", named->outputs[i].name, named->references[i]);
    tft_text_format(&text, "}}");
    tft_error *error =
        text.failed ? tft_error_no_memory() : tft_graph_load_model(registry, tested->name, text.data, &t->graph);
    tft_text_clear(&text);
    return error;
}

static tft_value *keep_as_f32(trial *t, tft_value *value)
{
    if (tft_value_tensor(value)->dtype != TFT_F32)
        value = TFT_APPLY(t->builder, "copy", TFT_IN("x", value), TFT_STRING("type", "f32"));
    return tft_builder_keep(t->builder, value);
}

/* Gains that are 1 and biases that are 0 would hide mistakes. */
static void fill_weights(trial *t)
{
    for (int i = 0; i < tft_builder_weight_count(t->builder); i++) {
        tft_value *weight = tft_builder_weight(t->builder, i);
        trial_array *filled = add_array(t, t->options.training ? &t->variables : NULL, tft_weight_name(weight), weight);
        if (!filled || !filled->count) continue;
        tft_weight_fill(weight, 7, filled->data);
        bool is_flat = filled->data[0] == filled->data[filled->count - 1];
        for (int64_t j = 0; is_flat && j < filled->count; j++) filled->data[j] += 0.3F * trial_noise(filled->name, j);
        tft_builder_fail(t->builder, put_on_device(t, weight, filled->data));
    }
}

static void emit_gradients(trial *t, const bindings *named)
{
    tft_value *objective = NULL;
    for (int i = 0; i < named->output_count; i++) {
        tft_value *output = named->outputs[i].value;
        trial_array *factor = add_array(t, &t->factors, named->outputs[i].name, output);
        if (!factor) return;
        for (int64_t j = 0; j < factor->count; j++) factor->data[j] = trial_noise(factor->name, j);
        tft_value *constant =
            tft_builder_constant(t->builder, tft_tensor_like(tft_value_tensor(output), TFT_F32), factor->data);
        tft_value *term = tft_total(t->builder, tft_multiply(t->builder, output, constant));
        objective = objective ? tft_add(t->builder, objective, term) : term;
    }
    tft_builder_differentiate(t->builder, objective, tft_scalar(t->builder, 1));
    for (int i = 0; i < t->variables.count; i++) {
        const trial_array *variable = t->variables.items[i];
        tft_value *gradient = tft_gradient_of(variable->value);
        if (!gradient) gradient = tft_zeros(t->builder, *tft_value_tensor(variable->value));
        add_array(t, &t->gradients, variable->name, keep_as_f32(t, gradient));
    }
}

static tft_error *emit(trial *t, const tft_case *tested, bindings *named)
{
    for (int i = 0; i < named->input_count; i++) named->inputs[i].value = make_input(t, &tested->inputs[i]);
    tft_graph_emit(t->graph, t->builder, named->inputs, named->input_count, named->outputs, named->output_count);
    TFT_TRY(tft_builder_error(t->builder));
    fill_weights(t);
    for (int i = 0; i < named->output_count; i++) {
        if (!named->outputs[i].value) return tft_bad_input("the output %s is absent", named->references[i]);
        add_array(t, &t->outputs, named->references[i], keep_as_f32(t, named->outputs[i].value));
    }
    if (t->variables.count) emit_gradients(t, named);
    return NULL;
}

tft_error *trial_open(trial *t, const tft_case *tested, tft_runtime *runtime, trial_options options)
{
    *t = (trial){options};
    if (!tested->nodes || !tested->outputs) return tft_bad_input("a case needs nodes and outputs");
    bindings named = {0};
    TFT_TRY(read_names(t, tested, &named));
    TFT_TRY(load_graph(t, tft_runtime_registry(runtime), tested, &named));
    tft_builder_options building = {sizeof building, options.training, options.mixed,
                                    tft_max(tested->inputs[0].shape[0], 1)};
    TFT_TRY(tft_runtime_device(runtime, &t->device));
    TFT_TRY(tft_builder_create(t->device, &building, &t->builder));
    tft_value *clock = tft_builder_clock(t->builder);
    TFT_TRY(emit(t, tested, &named));
    TFT_TRY(
        tft_plan_create(t->builder, &(tft_plan_options){sizeof(tft_plan_options), options.describe_only}, &t->plan));
    return options.describe_only ? NULL : tft_plan_write(t->plan, clock, (int64_t[TFT_CLOCK_SIZE]){11, 22, 33, 44});
}

static tft_error *read_arrays(const trial *t, const tft_list *arrays)
{
    for (int i = 0; i < arrays->count; i++) {
        const trial_array *result = arrays->items[i];
        TFT_TRY(tft_plan_read(t->plan, result->value, result->data));
    }
    return NULL;
}

tft_error *trial_run(trial *t)
{
    TFT_TRY(tft_plan_run(t->plan));
    TFT_TRY(read_arrays(t, &t->outputs));
    return read_arrays(t, &t->gradients);
}

void trial_close(trial *t)
{
    tft_plan_destroy(t->plan);
    tft_builder_destroy(t->builder);
    tft_graph_destroy(t->graph);
    for (int i = 0; i < t->buffers.count; i++) tft_device_release(t->device, t->buffers.items[i]);
    tft_arena_clear(&t->arena);
    *t = (trial){0};
}

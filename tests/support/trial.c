#include <tftrun/random.h>

#include "cases.h"

static array *add_array(tft_list *list, const char *name, const tft_value *value)
{
    array made = {name, value, tft_tensor_count(tft_value_tensor(value))};
    made.data = tft_arena_array(&scratch, made.count, sizeof(float));
    array *kept = tft_arena_copy(&scratch, &made, 1, sizeof made);
    ck_assert(made.data && tft_list_push(&scratch, list, kept));
    return kept;
}

static float noise(const char *name, int64_t index)
{
    tft_random_words counter = {{(uint32_t)index}};
    return 2 * tft_random_unit(tft_philox(counter, tft_hash(TFT_HASH_START, name, strlen(name)), 10).word[0]) - 1;
}

static float input_value(const case_input *input, int64_t index, int64_t width)
{
    float random = noise(input->name, index);
    int64_t row = index / width;
    if (input->kind == POSITIVE) return 1 + random / 2;
    if (input->kind == LEVELS || (input->kind == CODED && index % width % 2 == 0)) return floorf(2.5F * (random + 1));
    if (input->kind == MASK) return row > 0 && index % width >= (row - 1) * 3 % width ? 1.0F : 0.0F;
    return input->kind == GAPPY && index % 5 == 3 ? NAN : random;
}

static void put_on_device(trial *t, tft_value *value, const float *data)
{
    void *buffer = NULL;
    MUST(tft_device_allocate(t->device, tft_tensor_span_bytes(tft_value_tensor(value)), &buffer));
    ck_assert(tft_list_push(&scratch, &t->buffers, buffer));
    tft_value_bind(value, buffer, 0);
    MUST(tft_device_upload(t->device, tft_value_tensor(value), data));
}

static tft_binding make_input(trial *t, const case_input *input, bool training)
{
    int rank = 0;
    while (input->shape[rank]) rank++;
    tft_value *value = tft_builder_input(t->builder, tft_tensor_make(TFT_F32, rank, input->shape));
    tft_list untracked = {0};
    bool tracked = training && (input->kind == SIGNED || input->kind == POSITIVE);
    array *filled = add_array(tracked ? &t->variables : &untracked, input->name, value);
    for (int64_t i = 0; i < filled->count; i++) filled->data[i] = input_value(input, i, input->shape[rank - 1]);
    if (tracked) tft_value_track(value);
    put_on_device(t, value, filled->data);
    return (tft_binding){input->name, value};
}

static int load_graph(trial *t, const test_case *tested, tft_binding *outputs)
{
    tft_text text = {0};
    tft_text_format(&text, "{version: 1, nodes: {%s}, inputs: [", tested->nodes);
    for (const case_input *input = tested->inputs; input->name; input++) tft_text_format(&text, "%s, ", input->name);
    tft_text_format(&text, "], outputs: {");
    int count = 0;
    char *rest = tft_arena_format(&scratch, "%s", tested->outputs);
    for (char *word = strtok_r(rest, " ", &rest); word; word = strtok_r(NULL, " ", &rest), count++) {
        outputs[count].name = tft_arena_format(&scratch, "output%d", count);
        tft_text_format(&text, "%s: %s, ", outputs[count].name, word);
    }
    tft_text_format(&text, "}}");
    MUST(tft_graph_load_model(registry, "case", text.data, &t->graph));
    tft_text_clear(&text);
    return count;
}

static tft_value *keep_as_f32(trial *t, tft_value *value)
{
    if (tft_value_tensor(value)->dtype != TFT_F32)
        value = TFT_APPLY(t->builder, "copy", TFT_IN("x", value), TFT_STRING("type", "f32"));
    return tft_builder_keep(t->builder, value);
}

/* Gains that are 1 and biases that are 0 would hide mistakes. */
static void fill_weights(trial *t, bool training)
{
    tft_list untracked = {0};
    for (int i = 0; i < tft_builder_weight_count(t->builder); i++) {
        tft_value *weight = tft_builder_weight(t->builder, i);
        array *filled = add_array(training ? &t->variables : &untracked, tft_weight_name(weight), weight);
        tft_weight_fill(weight, 7, filled->data);
        bool is_flat = filled->data[0] == filled->data[filled->count - 1];
        for (int64_t j = 0; is_flat && j < filled->count; j++) filled->data[j] += 0.3F * noise(filled->name, j);
        put_on_device(t, weight, filled->data);
    }
}

static void emit_gradients(trial *t, const tft_binding *outputs, int count)
{
    tft_value *objective = NULL;
    for (int i = 0; i < count; i++) {
        array *factor = add_array(&t->factors, outputs[i].name, outputs[i].value);
        for (int64_t j = 0; j < factor->count; j++) factor->data[j] = noise(factor->name, j);
        tft_value *constant = tft_builder_constant(
            t->builder, tft_tensor_like(tft_value_tensor(outputs[i].value), TFT_F32), factor->data);
        tft_value *term = tft_total(t->builder, tft_multiply(t->builder, outputs[i].value, constant));
        objective = objective ? tft_add(t->builder, objective, term) : term;
    }
    tft_builder_differentiate(t->builder, objective, tft_scalar(t->builder, 1));
    for (int i = 0; i < t->variables.count; i++) {
        const array *variable = t->variables.items[i];
        tft_value *gradient = tft_gradient_of(variable->value);
        add_array(&t->gradients, variable->name,
                  keep_as_f32(t, gradient ? gradient : tft_zeros(t->builder, *tft_value_tensor(variable->value))));
    }
}

void trial_open(trial *t, const test_case *tested, tft_runtime *runtime, bool training, bool mixed)
{
    *t = (trial){0};
    tft_binding inputs[MOST_CASE_INPUTS];
    tft_binding outputs[8];
    int output_count = load_graph(t, tested, outputs);
    tft_builder_options options = {sizeof options, training, mixed, tft_max(tested->inputs[0].shape[0], 1)};
    MUST(tft_runtime_device(runtime, &t->device));
    MUST(tft_builder_create(t->device, &options, &t->builder));
    int input_count = 0;
    for (; tested->inputs[input_count].name; input_count++)
        inputs[input_count] = make_input(t, &tested->inputs[input_count], training);
    tft_value *clock = tft_builder_clock(t->builder);
    tft_graph_emit(t->graph, t->builder, inputs, input_count, outputs, output_count);
    MUST(tft_builder_error(t->builder));
    fill_weights(t, training);
    for (int i = 0; i < output_count; i++) add_array(&t->outputs, outputs[i].name, keep_as_f32(t, outputs[i].value));
    if (training) emit_gradients(t, outputs, output_count);
    MUST(tft_plan_create(t->builder, NULL, &t->plan));
    MUST(tft_plan_write(t->plan, clock, (int64_t[TFT_CLOCK_SIZE]){11, 22, 33, 44}));
}

void trial_run(trial *t)
{
    MUST(tft_plan_run(t->plan));
    for (int i = 0; i < t->outputs.count + t->gradients.count; i++) {
        array *result = i < t->outputs.count ? t->outputs.items[i] : t->gradients.items[i - t->outputs.count];
        MUST(tft_plan_read(t->plan, result->value, result->data));
    }
}

void trial_close(trial *t)
{
    tft_plan_destroy(t->plan);
    tft_builder_destroy(t->builder);
    tft_graph_destroy(t->graph);
    for (int i = 0; i < t->buffers.count; i++) tft_device_release(t->device, t->buffers.items[i]);
}

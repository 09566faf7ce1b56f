/* Measures an explanation on the device. Every window's weights are gathered there first and reduced afterwards, so
 * that percentiles are exact and no sum depends on the batches. What does not fit at once takes several rounds. */
#include <tftrun/emit.h>

#include "explain.h"

const char *const aspect_names[ASPECT_COUNT] = {"static", "past", "future", "attention"};

/* Some slots of one aspect, as [slot, window, row]. */
typedef struct portion {
    int64_t first, count;
    tft_tensor store;
    tft_value *summaries;
} portion;

typedef struct round_of_work {
    explanation *made;
    model_pass pass;
    tft_binding outputs[ASPECT_COUNT];
    portion portions[ASPECT_COUNT];
    tft_builder *reducer;
    tft_plan *plan;
    tft_value *distances;
} round_of_work;

static tft_tensor expected_shape(const model_pass *pass, aspect_kind kind)
{
    const encoded_series *data = pass->data;
    if (kind == ASPECT_STATIC) return TFT_TENSOR(TFT_F32, pass->batch, data->statics);
    if (kind == ASPECT_PAST) return TFT_TENSOR(TFT_F32, pass->batch, data->fit->lookback, data->observed + data->known);
    return TFT_TENSOR(TFT_F32, pass->batch, data->fit->horizon,
                      kind == ASPECT_FUTURE ? data->known : window_length(data->fit));
}

static tft_error *describe_aspect(explanation *made, const encoded_series *data, aspect_kind kind, tft_tensor shape)
{
    aspect *own = &made->aspects[kind];
    *own = (aspect){kind == ASPECT_STATIC ? 1 : shape.shape[1], tft_tensor_size(&shape, -1), 1};
    if (kind == ASPECT_ATTENTION) *own = (aspect){1, own->rows * own->slots, own->slots};
    own->summaries = tft_arena_array(&made->arena, own->slots * SUMMARY_SIZE, sizeof *own->summaries);
    if (!own->summaries) return tft_error_no_memory();
    if (kind == ASPECT_ATTENTION) return NULL;
    int first = kind == ASPECT_PAST ? 0 : data->observed + (kind == ASPECT_STATIC ? data->known : 0);
    own->names = tft_arena_array(&made->arena, own->slots, sizeof(const char *));
    bool whole = own->names != NULL;
    for (int slot = 0; whole && slot < own->slots; slot++) {
        own->names[slot] = tft_arena_format(&made->arena, "%s", input_name(data, first + slot));
        whole = own->names[slot] != NULL;
    }
    return whole ? NULL : tft_error_no_memory();
}

static tft_error *describe_aspects(const round_of_work *r, tft_run *run)
{
    explanation *made = r->made;
    for (aspect_kind kind = 0; kind < ASPECT_COUNT; kind++) {
        if (!r->outputs[kind].value) continue;
        const tft_tensor *given = tft_value_tensor(r->outputs[kind].value);
        tft_tensor expected = expected_shape(&r->pass, kind);
        if (given->dtype != TFT_F32 || !tft_tensor_same_shape(given, &expected)) {
            tft_run_notice(run, "the model's output \"%s\" is %s and not %s, so it is not explained",
                           aspect_names[kind], tft_tensor_text(given).text, tft_tensor_text(&expected).text);
            continue;
        }
        TFT_TRY(describe_aspect(made, r->pass.data, kind, expected));
    }
    if (!made->aspects[ASPECT_ATTENTION].slots || made->origins.count == made->origins.span_count) return NULL;
    made->distances = tft_arena_array(&made->arena, made->origins.count, sizeof *made->distances);
    return made->distances ? NULL : tft_error_no_memory();
}

/* Takes as many of the slots after `done` as fit, and one unit at least. False when none is left. */
static bool choose_portions(round_of_work *r, int64_t *done, int64_t room_floats)
{
    bool any = false;
    for (int kind = 0; kind < ASPECT_COUNT; kind++) {
        const aspect *own = &r->made->aspects[kind];
        if (done[kind] == own->slots) continue;
        int64_t unit_floats = own->unit * r->pass.list->count * own->rows;
        int64_t units = tft_min(tft_max(room_floats / unit_floats, !any), (own->slots - done[kind]) / own->unit);
        r->portions[kind] = (portion){done[kind], units * own->unit,
                                      TFT_TENSOR(TFT_F32, units * own->unit, r->pass.list->count, own->rows)};
        done[kind] += units * own->unit;
        room_floats -= units * unit_floats;
        any |= units > 0;
    }
    return any;
}

static tft_error *emit_gathering(round_of_work *r)
{
    model_pass *pass = &r->pass;
    tft_builder_label(pass->builder, "explanation");
    for (int kind = 0; kind < ASPECT_COUNT; kind++) {
        const aspect *own = &r->made->aspects[kind];
        portion *part = &r->portions[kind];
        if (!part->count) continue;
        TFT_TRY(tft_device_allocate_named(pass->data->device, "results", tft_tensor_span_bytes(&part->store),
                                          &part->store.buffer));
        emit_gather(pass, TFT_RESHAPE(pass->builder, r->outputs[kind].value, pass->batch, own->rows, own->slots),
                    kind == ASPECT_PAST && pass->list->padded ? pass->valid : NULL, part->first,
                    pass->model->member_count, part->store);
    }
    return NULL;
}

static tft_value *emit_distances(const round_of_work *r, tft_value *store)
{
    const origin_list *origins = &r->made->origins;
    tft_builder *builder = r->reducer;
    int32_t *starts = tft_builder_alloc(builder, origins->span_count + 1, sizeof *starts);
    int32_t *spans = tft_builder_alloc(builder, origins->count, sizeof *spans);
    if (!starts || !spans) return NULL;
    for (int i = 0; i < origins->span_count; i++) {
        starts[i + 1] = starts[i] + (int32_t)origins->spans[i].count;
        for (int window = starts[i]; window < starts[i + 1]; window++) spans[window] = i;
    }
    tft_value *by_step =
        TFT_APPLY(builder, "attention_distances",
                  TFT_IN("attention", TFT_RESHAPE(builder, store, -1, window_length(&r->made->fit), origins->count)),
                  TFT_IN("starts", tft_builder_constant(builder, TFT_TENSOR(TFT_I32, origins->span_count + 1), starts)),
                  TFT_IN("spans", tft_builder_constant(builder, TFT_TENSOR(TFT_I32, origins->count), spans)));
    return tft_builder_keep(builder, tft_sum(builder, by_step, 0));
}

static tft_error *plan_reduction(round_of_work *r, bool describe_only)
{
    tft_builder_options options = {sizeof options, .batch = 1};
    TFT_TRY(tft_builder_create(r->pass.data->device, &options, &r->reducer));
    tft_builder_label(r->reducer, "explanation");
    for (int kind = 0; kind < ASPECT_COUNT; kind++) {
        portion *part = &r->portions[kind];
        if (!part->count) continue;
        tft_value *store = tft_builder_input(r->reducer, part->store);
        tft_value *rows = TFT_RESHAPE(r->reducer, store, part->count, -1);
        part->summaries = tft_builder_keep(r->reducer, TFT_APPLY(r->reducer, "summarise_rows", TFT_IN("x", rows)));
        if (kind == ASPECT_ATTENTION && r->made->distances) r->distances = emit_distances(r, store);
    }
    return tft_plan_create(r->reducer, &(tft_plan_options){sizeof(tft_plan_options), describe_only, 1}, &r->plan);
}

static tft_error *reduce(round_of_work *r)
{
    explanation *made = r->made;
    TFT_TRY(tft_plan_run(r->plan));
    for (int kind = 0; kind < ASPECT_COUNT; kind++) {
        const portion *part = &r->portions[kind];
        if (part->count)
            TFT_TRY(
                tft_plan_read(r->plan, part->summaries, made->aspects[kind].summaries + part->first * SUMMARY_SIZE));
    }
    if (!r->distances) return NULL;
    float *sums = tft_builder_alloc(r->reducer, made->origins.count, sizeof *sums);
    if (!sums) return tft_error_no_memory();
    TFT_TRY(tft_plan_read(r->plan, r->distances, sums));
    for (int64_t i = 0; i < made->origins.count; i++) made->distances[i] += (double)sums[i] / (double)made->fit.horizon;
    return NULL;
}

static tft_error *run_round(round_of_work *r, const tft_node *node, tft_run *run, bool is_first, int64_t *done)
{
    const tft_model *model = r->pass.model;
    for (int kind = 0; kind < ASPECT_COUNT; kind++) r->outputs[kind].name = aspect_names[kind];
    TFT_TRY(tft_error_context(pass_emit(&r->pass, model->graph, wants_mixed(node), r->outputs, ASPECT_COUNT), "%s",
                              model->name));
    if (is_first) TFT_TRY(describe_aspects(r, run));
    if (!choose_portions(r, done, (int64_t)(tft_node_float(node, "memory") * (1 << 20)) / (int64_t)sizeof(float)))
        return NULL;
    TFT_TRY(emit_gathering(r));
    TFT_TRY(pass_run(&r->pass, node, run, NULL, NULL));
    TFT_TRY(plan_reduction(r, tft_run_is_dry(run)));
    if (!tft_run_is_dry(run)) return reduce(r);
    tft_run_describe(run, node, r->plan);
    return NULL;
}

tft_error *measure_explanation(explanation *made, const tft_node *node, tft_run *run, const encoded_series *data,
                               const window_list *list)
{
    int64_t done[ASPECT_COUNT] = {0};
    for (bool is_first = true, unfinished = true; unfinished; is_first = false) {
        round_of_work r = {made, pass_of(node, run, tft_node_object(node, "model"), data, list)};
        tft_error *error = run_round(&r, node, run, is_first, done);
        tft_plan_destroy(r.plan);
        tft_builder_destroy(r.reducer);
        pass_clear(&r.pass);
        unfinished = false;
        for (int kind = 0; kind < ASPECT_COUNT; kind++) {
            tft_device_release(data->device, r.portions[kind].store.buffer);
            unfinished |= done[kind] < made->aspects[kind].slots && !tft_run_is_dry(run);
        }
        TFT_TRY(error);
    }
    return NULL;
}

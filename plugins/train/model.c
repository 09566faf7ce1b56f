/* A model in memory. */
#include <stdlib.h>
#include <string.h>

#include "train.h"

enum { WEIGHT_ALIGNMENT_FLOATS = 16 };

int64_t weight_floats(const tft_value *weight)
{
    return tft_round_up(tft_tensor_count(tft_value_tensor(weight)), WEIGHT_ALIGNMENT_FLOATS);
}

int64_t total_weight_floats(const tft_builder *builder)
{
    int64_t total = 0;
    for (int i = 0; i < tft_builder_weight_count(builder); i++) total += weight_floats(tft_builder_weight(builder, i));
    return total;
}

void bind_weights(const tft_builder *builder, void *buffer)
{
    int64_t offset = 0;
    for (int i = 0; i < tft_builder_weight_count(builder); i++) {
        tft_value_bind(tft_builder_weight(builder, i), buffer, offset * (int64_t)sizeof(float));
        offset += weight_floats(tft_builder_weight(builder, i));
    }
}

static const tft_tensor *find_weight(const tft_model *public, int member, const char *name)
{
    const tft_list *weights = &((const model *)public)->weights;
    for (int i = 0; i < weights->count; i++) {
        const model_weight *weight = weights->items[i];
        if (weight->member == member && strcmp(weight->name, name) == 0) return &weight->tensor;
    }
    return NULL;
}

static const char *find_fitted(const tft_model *public, const char *name)
{
    const tft_list *fitted = &((const model *)public)->fitted;
    for (int i = 0; i < fitted->count; i++) {
        const model_fitted *entry = fitted->items[i];
        if (strcmp(entry->name, name) == 0) return entry->json;
    }
    return NULL;
}

static tft_error *copy_content(model *copy, const model *original, const char *left_out)
{
    copy->public.graph = original->public.graph;
    copy->public.member_count = original->public.member_count;
    copy->public.steps = original->public.steps;
    copy->public.retrain = original->public.retrain;
    copy->public.before_refit = original->public.before_refit;
    copy->recipe = original->recipe;
    for (int i = 0; i < original->weights.count; i++) {
        const model_weight *weight = original->weights.items[i];
        TFT_TRY(model_add_weight(copy, weight->member, weight->name, &weight->tensor, weight->tensor.buffer));
    }
    for (int i = 0; i < original->fitted.count; i++) {
        const model_fitted *entry = original->fitted.items[i];
        if (strcmp(entry->name, left_out) != 0) TFT_TRY(model_add_fitted(copy, entry->name, entry->json));
    }
    copy->public.parameter_count = original->public.parameter_count;
    copy->is_encoded = original->is_encoded;
    return NULL;
}

static tft_error *with_fitted(const tft_model *public, tft_run *run, const char *name, const char *json,
                              tft_model **out_model)
{
    model *copy = NULL;
    TFT_TRY(model_create(run, public->name, &copy));
    *out_model = &copy->public;
    TFT_TRY(copy_content(copy, (const model *)public, name));
    return json ? model_add_fitted(copy, name, json) : NULL;
}

static tft_error *with_graph(const tft_model *public, tft_run *run, const tft_graph *graph, tft_model **out_model)
{
    TFT_TRY(with_fitted(public, run, "", NULL, out_model));
    (*out_model)->graph = graph;
    (*out_model)->retrain = NULL;
    (*out_model)->before_refit = NULL;
    return NULL;
}

const model *model_from_public(const tft_model *public)
{
    return public->weight == find_weight ? (const model *)public : NULL;
}

static void destroy(void *object)
{
    model *owner = object;
    tft_graph_destroy(owner->own_graph);
    tft_arena_clear(&owner->arena);
    free(owner);
}

tft_error *model_create(tft_run *run, const char *name, model **out_model)
{
    model *made = calloc(1, sizeof *made);
    if (!made) return tft_error_no_memory();
    TFT_TRY(tft_run_keep(run, made, destroy));
    *out_model = made;
    made->public = (tft_model){sizeof made->public,        tft_arena_format(&made->arena, "%s", name),
                               .member_count = 1,          .weight = find_weight,
                               .fitted = find_fitted,      .bind = model_bind,
                               .with_fitted = with_fitted, .with_graph = with_graph,
                               .load = model_load};
    return made->public.name ? NULL : tft_error_no_memory();
}

tft_error *model_add_weight(model *owner, int member, const char *name, const tft_tensor *shape, const void *values)
{
    model_weight weight = {member, tft_arena_format(&owner->arena, "%s", name),
                           tft_tensor_make(shape->dtype, shape->rank, shape->shape)};
    weight.tensor.buffer = tft_arena_copy(&owner->arena, values, tft_tensor_span_bytes(&weight.tensor), 1);
    if (!weight.name || !weight.tensor.buffer) return tft_error_no_memory();
    if (member == 0) owner->public.parameter_count += tft_tensor_count(shape);
    bool kept = tft_list_push(&owner->arena, &owner->weights, tft_arena_copy(&owner->arena, &weight, 1, sizeof weight));
    return kept ? NULL : tft_error_no_memory();
}

tft_error *model_add_fitted(model *owner, const char *name, const char *json)
{
    model_fitted entry = {tft_arena_format(&owner->arena, "%s", name), tft_arena_format(&owner->arena, "%s", json)};
    if (!entry.name || !entry.json) return tft_error_no_memory();
    bool kept = tft_list_push(&owner->arena, &owner->fitted, tft_arena_copy(&owner->arena, &entry, 1, sizeof entry));
    return kept ? NULL : tft_error_no_memory();
}

/* The train plugin: optimisation, and models in memory and on disk. */
#ifndef TRAIN_H
#define TRAIN_H

#include <tftrun/contracts/model.h>
#include <tftrun/run.h>

tft_error *register_train(tft_registry *registry);
tft_error *register_adamw(tft_registry *registry);
tft_error *register_model_files(tft_registry *registry);
tft_error *register_graph_source(tft_registry *registry);

/* Gives each of a builder's weights an aligned place in one buffer of floats. */
int64_t weight_floats(const tft_value *weight);
int64_t total_weight_floats(const tft_builder *builder);
void bind_weights(const tft_builder *builder, void *buffer);

typedef struct model_weight {
    int member;
    const char *name;
    tft_tensor tensor;
} model_weight;

typedef struct model_fitted {
    const char *name;
    const char *json;
} model_fitted;

/* The tft_model that this plugin makes. Its arena holds all that it points to, but for the graph. */
typedef struct model {
    tft_model public;
    tft_arena arena;
    tft_list weights;
    tft_list fitted;
    tft_graph *own_graph;
    const struct recipe *recipe; /* what trained it; NULL for a model from a file */
} model;

tft_error *model_create(const char *name, model **out_model);
/* The run owns this one. */
tft_error *model_create_in(tft_run *run, const char *name, model **out_model);
void model_destroy(void *object);
/* These copy what they are given. `values` need not be aligned. */
tft_error *model_add_weight(model *owner, int member, const char *name, const tft_tensor *shape, const void *values);
tft_error *model_add_fitted(model *owner, const char *name, const char *json);
/* Fails unless the member has each of the builder's weights. */
tft_error *check_model_weights(const tft_model *public, int member, const tft_builder *builder);
/* NULL for a model that another plugin made. */
const model *model_from_public(const tft_model *public);

#endif

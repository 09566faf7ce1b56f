/* The train plugin: optimisation, and models in memory and on disk. */
#ifndef TRAIN_H
#define TRAIN_H

#include <math.h>
#include <tftrun/contracts/model.h>
#include <tftrun/json.h>
#include <tftrun/run.h>

#include "tensor_file.h"

#define FITTED_PREFIX "fitted."
enum { MAX_MEMBERS = 1024 };

tft_error *register_train(tft_registry *registry);
tft_error *register_adamw(tft_registry *registry);
tft_error *register_model_files(tft_registry *registry);
tft_error *register_tensor_files(tft_registry *registry);
tft_error *register_journal(tft_registry *registry);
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
    bool is_encoded; /* some of its weights are parts that a codec made */
    tft_graph *own_graph;
    const struct recipe *recipe; /* what trained it; NULL for a model from a file */
} model;

/* The run owns the model. */
tft_error *model_create(tft_run *run, const char *name, model **out_model);
/* These copy what they are given. `values` need not be aligned. */
tft_error *model_add_weight(model *owner, int member, const char *name, const tft_tensor *shape, const void *values);
tft_error *model_add_fitted(model *owner, const char *name, const char *json);
/* NULL for a model that another plugin made. */
const model *model_from_public(const tft_model *public);

/* stored.c. The first two are a tft_model's `bind` and `load`. */
tft_error *model_bind(const tft_model *from, int member, tft_builder *builder, tft_device *device, void **out_buffer);
tft_error *model_load(const tft_model *from, int member, const tft_builder *builder, tft_plan *plan);
/* A builder's weight as floats, however the model stores it. */
tft_error *model_read_weight(const tft_model *from, int member, tft_value *weight, float *out_values);
/* Replaces each weight that only a codec's operator reads in `builder` by that operator's outputs. */
tft_error *model_encode(model *owner, const tft_builder *builder);

/* model_file.c. A member's weights are the tensors `group/NAME`, where the group is such as "members/0". */
void model_write_group(const model *saved, int member, const char *group, tensor_file *file);
tft_error *model_read_group(model *loaded, int member, const char *group, const tensor_file *file);
/* The same for the groups `prefix/0` to `prefix/count - 1`. */
void model_write_members(const model *saved, int count, const char *prefix, tensor_file *file);
tft_error *model_read_members(model *loaded, int count, const char *prefix, const tensor_file *file);
/* Writes the graph, what was fitted, and these two counts. */
tft_error *model_write_metadata(const model *saved, int members, int64_t steps, tensor_file *file);

#endif

/* A model: a graph, its weights, and whatever was fitted to the data. It never changes. */
#ifndef TFTRUN_CONTRACTS_MODEL_H
#define TFTRUN_CONTRACTS_MODEL_H

#include <tftrun/contracts/source.h>
#include <tftrun/plan.h>

/* The kind of a port that passes a tft_model. */
#define TFT_KIND_MODEL "model"

typedef struct tft_model {
    uint32_t struct_size;
    const char *name; /* for messages: its file, or the node that trained it */
    const tft_graph *graph;
    int32_t member_count;    /* sets of weights: more than one in an ensemble */
    int64_t parameter_count; /* of one member */
    int64_t steps;           /* optimiser steps that trained it */

    /* A weight in host memory, or NULL. One that a codec has encoded is there as its parts: see weight_codec.h. */
    const tft_tensor *(*weight)(const struct tft_model *model, int member, const char *name);
    /* The JSON that a source gave under this name, or NULL. */
    const char *(*fitted)(const struct tft_model *model, const char *name);
    /* Copies one member's weights to the device and binds the builder's weights to them. The caller
     * releases *out_buffer, even after a failure. A weight that is missing or of another shape is bad input. */
    tft_error *(*bind)(const struct tft_model *model, int member, tft_builder *builder, tft_device *device,
                       void **out_buffer);

    /* The rest may be NULL. `run` owns each *out_model, which borrows from `model`. */

    /* A copy that also keeps `json` under `name`, in place of any such entry, or that lacks it if `json` is NULL. */
    tft_error *(*with_fitted)(const struct tft_model *model, tft_run *run, const char *name, const char *json,
                              struct tft_model **out_model);
    /* Trains anew on another source, with the settings that trained this model in this run. It searches nothing
     * and writes no file. NULL for a model that was read from a file. */
    tft_error *(*retrain)(const struct tft_model *model, tft_run *run, tft_source *source,
                          struct tft_model **out_model);
    /* After a final refit in this run, the model as it was before it saw the validation data. */
    const struct tft_model *before_refit;
    /* Since 1.2. A copy with another graph, which must outlive it. */
    tft_error *(*with_graph)(const struct tft_model *model, tft_run *run, const tft_graph *graph,
                             struct tft_model **out_model);
    /* Since 1.2. Puts another member's weights into a plan whose builder this model has bound. */
    tft_error *(*load)(const struct tft_model *model, int member, const tft_builder *builder, tft_plan *plan);
} tft_model;

#endif

/* The builder collects the nodes of one plan. Graphs, decompositions, rewrites and gradient rules all emit
 * through it.
 *
 * A node is lowered as it is emitted: to a rewrite, else a kernel, else its decomposition, else a kernel on
 * the host. Errors are sticky: after the first, every call does nothing and returns NULL, so a rule reads
 * as plain arithmetic. A builder belongs to one thread, and owns its nodes and values. */
#ifndef TFTRUN_BUILDER_H
#define TFTRUN_BUILDER_H

#include <tftrun/op.h>

typedef struct tft_device tft_device;

/* The clock is an i64 tensor on the device, so that a recorded step sees it advance. */
enum {
    TFT_CLOCK_SEED,
    TFT_CLOCK_STEP,
    TFT_CLOCK_FIRST_SAMPLE, /* where this plan's first sample stands in the global batch */
    TFT_CLOCK_GLOBAL_BATCH,
    TFT_CLOCK_SIZE,
};

typedef struct tft_builder_options {
    uint32_t struct_size;
    bool training; /* dropout is on, and gradients can be taken */
    bool mixed;    /* use the device's 16-bit type, if it has one */
    int64_t batch; /* samples in one run of the plan */
} tft_builder_options;

/* `device` must outlive the builder. */
TFT_API TFT_CHECKED tft_error *tft_builder_create(tft_device *device, const tft_builder_options *options,
                                                  tft_builder **out_builder);
TFT_API void tft_builder_destroy(tft_builder *builder);
TFT_API const tft_builder_options *tft_builder_get_options(const tft_builder *builder);
TFT_API tft_dtype tft_builder_compute_type(const tft_builder *builder);
/* The type of the operands of products: the compute type, unless the device's mixed precision keeps f32 tensors. */
TFT_API tft_dtype tft_builder_product_type(const tft_builder *builder);

/* Takes `error` and keeps it if it is the first. NULL changes nothing. */
TFT_API void tft_builder_fail(tft_builder *builder, tft_error *error);
TFT_API bool tft_builder_failed(const tft_builder *builder);
/* A copy of the first error, or NULL. */
TFT_API TFT_CHECKED tft_error *tft_builder_error(const tft_builder *builder);
/* Zeroed memory that lives as long as the builder. When there is none, fails the builder. */
TFT_API void *tft_builder_alloc(tft_builder *builder, int64_t count, size_t item_bytes);

/* Names the nodes that are emitted from here on, outside any graph. */
TFT_API void tft_builder_label(tft_builder *builder, const char *name);

/* A value in device memory that the caller owns. Its buffer may be given later, by tft_value_bind. */
TFT_API tft_value *tft_builder_input(tft_builder *builder, tft_tensor tensor);
/* A value that holds a copy of the row-major host memory `data`. */
TFT_API tft_value *tft_builder_constant(tft_builder *builder, tft_tensor tensor, const void *data);
/* The clock, which the plan owns and starts at zero. */
TFT_API tft_value *tft_builder_clock(tft_builder *builder);
/* Gives an input or a weight its memory. It must outlive the plan. */
TFT_API void tft_value_bind(tft_value *value, void *buffer, int64_t offset_bytes);
/* Since 1.2. Takes a computed value from memory that already holds it, and that changes only as weights do. Supply
 * all the outputs of a node: it is then dropped, and what only it reads needs no memory. */
TFT_API void tft_value_supply(tft_value *value, void *buffer, int64_t offset_bytes);

/* Makes the plan compute `value` and keep it for tft_plan_read. Returns the row-major value to read. */
TFT_API tft_value *tft_builder_keep(tft_builder *builder, tft_value *value);
/* Makes the plan write `value` to the memory of the row-major input `target`. The node that computes
 * `value` may write there directly, so no later node may rely on the old content. */
TFT_API void tft_builder_store(tft_builder *builder, tft_value *value, tft_value *target);

/* The weights that nodes have asked for so far. The caller binds each one before planning. */
TFT_API int tft_builder_weight_count(const tft_builder *builder);
TFT_API tft_value *tft_builder_weight(const tft_builder *builder, int index);
TFT_API const char *tft_weight_name(const tft_value *weight);
/* Writes a weight's starting values, which follow from `seed` and its name alone. */
TFT_API void tft_weight_fill(const tft_value *weight, uint64_t seed, float *out_values);
/* Since 1.2. For rules. Makes a weight a statistic, such as a running mean: no gradient trains it, and whoever trains
 * gives it the value `next` after each batch. */
TFT_API void tft_weight_set_next(tft_value *weight, tft_value *next);
/* NULL for a weight that is no statistic. */
TFT_API tft_value *tft_weight_next(const tft_value *weight);

/* One input or attribute of an emitted node. What it points to is copied. This struct never grows. */
typedef struct tft_arg {
    const char *name;
    tft_attr_type type; /* 0 for an input, whose absent values are dropped */
    int count;
    const void *items;
} tft_arg;

#define TFT_IN(name, value) ((tft_arg){(name), 0, 1, (tft_value *[]){(value)}})
#define TFT_INS(name, values, count) ((tft_arg){(name), 0, (count), (values)})
#define TFT_INT(name, value) ((tft_arg){(name), TFT_ATTR_INT, 1, (int64_t[]){(value)}})
#define TFT_INTS(name, values, count) ((tft_arg){(name), TFT_ATTR_INTS, (count), (values)})
#define TFT_FLOAT(name, value) ((tft_arg){(name), TFT_ATTR_FLOAT, 1, (double[]){(value)}})
#define TFT_FLOATS(name, values, count) ((tft_arg){(name), TFT_ATTR_FLOATS, (count), (values)})
#define TFT_STRING(name, value) ((tft_arg){(name), TFT_ATTR_STRING, 1, (const char *[]){(value)}})
#define TFT_STRINGS(name, values, count) ((tft_arg){(name), TFT_ATTR_STRINGS, (count), (values)})

/* Emits one node. Entries of `args` with no name are skipped. */
TFT_API tft_node *tft_emit(tft_builder *builder, const char *op, const tft_arg *args, int arg_count);
#define TFT_EMIT(builder, op, ...) \
    tft_emit((builder), (op), (tft_arg[]){__VA_ARGS__}, (int)(sizeof((tft_arg[]){__VA_ARGS__}) / sizeof(tft_arg)))
/* Emits one node and gives its first output. */
#define TFT_APPLY(builder, op, ...) tft_node_output(TFT_EMIT((builder), (op), __VA_ARGS__), NULL)

/* Makes an input take part in tft_builder_differentiate, as weights do. Call it before the input is used. */
TFT_API void tft_value_track(tft_value *value);
/* Emits the gradient of `result`, whose own gradient is `seed`, for each tracked value. Once a builder. */
TFT_API void tft_builder_differentiate(tft_builder *builder, tft_value *result, tft_value *seed);
/* Since 1.2. The same, and calls `finished` with the index of each weight, from the last to the first, as soon as its
 * gradient is whole. What `finished` emits runs at that point of the backward pass. */
TFT_API void tft_builder_differentiate_in_turn(tft_builder *builder, tft_value *result, tft_value *seed,
                                               void (*finished)(void *self, int weight), void *self);
/* NULL where the result does not depend on the value. */
TFT_API tft_value *tft_gradient_of(const tft_value *value);
/* Whether a gradient for this value would be used. A rule need not ask: unused nodes are dropped. */
TFT_API bool tft_gradient_wanted(const tft_value *value);
/* For gradient rules. Adds to the gradient of `value`; either may be NULL. */
TFT_API void tft_gradient_add(tft_builder *builder, tft_value *value, tft_value *gradient);

#endif

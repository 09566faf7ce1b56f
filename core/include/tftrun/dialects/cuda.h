/* The "cuda" dialect: buffers are device addresses, and tft_call.services is a tft_cuda_services.
 *
 * A kernel gives a recipe: CUDA text, the constants to compile it with, its tensors and its launch shape.
 * The backend compiles recipes on all cores, caches them, tunes among their variants and records them into
 * a CUDA graph. The text follows the backend's header of tile helpers; docs/architecture.md describes it. */
#ifndef TFTRUN_DIALECTS_CUDA_H
#define TFTRUN_DIALECTS_CUDA_H

#include <tftrun/plugin.h>

#define TFT_DIALECT_CUDA "cuda"

/* Feature bits. */
enum {
    TFT_CUDA_TENSOR_CORES = 1 << 0, /* compute 7.5: fp16 products, ldmatrix */
    TFT_CUDA_BF16 = 1 << 1,         /* compute 8.0: bf16 products, asynchronous copies */
    TFT_CUDA_CLUSTERS = 1 << 2,     /* compute 9.0 */
    TFT_CUDA_RECIPES = 1 << 3,      /* every device; a kernel that asks for it is a recipe */
    TFT_CUDA_WARPGROUPS = 1 << 4,   /* compute 9.0 and no later: wgmma */
};

typedef struct tft_cuda_recipe tft_cuda_recipe;

/* Describes one variant of a call by adding launches to `recipe`. Variant 0 should be a good guess, and
 * the first that fits is the default. Returns false for a variant that does not apply. With more than one
 * variant, launching must be repeatable: no output may share memory with an input. */
typedef bool tft_cuda_describe(const tft_call *call, int variant, tft_cuda_recipe *recipe);

/* What tft_kernel.data points to, for kernels that are registered by tft_cuda_add_kernel. */
typedef struct tft_cuda_kernel {
    tft_cuda_describe *describe;
    int32_t variant_count;
    const void *data;
} tft_cuda_kernel;

typedef struct tft_cuda_services {
    uint32_t struct_size;
    int32_t compute; /* the target, such as 90 for 9.0 */
    uint64_t features;
    int32_t multiprocessors;
    int32_t shared_limit_bytes; /* for one block */

    /* The functions of a tft_kernel, for one that is given as a recipe. */
    bool (*supports)(const tft_call *call);
    int64_t (*workspace_bytes)(const tft_call *call);
    tft_error *(*prepare)(tft_call *call);
    tft_error *(*launch)(const tft_call *call);
    void (*release)(tft_call *call);

    /* Starts the next launch of a recipe. `source` defines `DEVICE void run(const Args &args)`. Only our own
     * text may reach `source` and `define`: never text from a user or a model file. */
    void (*begin)(tft_cuda_recipe *recipe, const char *name, const char *source);
    /* Adds `#define name value`. */
    void (*define)(tft_cuda_recipe *recipe, const char *name, const char *format, ...) TFT_PRINTF(3);
    /* Adds the member `name` to Args, of type `name_type`, which knows the element type and the strides.
     * `tensor` may be NULL, which the type then tells. */
    void (*tensor)(tft_cuda_recipe *recipe, const char *name, const tft_tensor *tensor);
    /* Gives `tensor` a place in the call's workspace. It holds nothing between runs. */
    void (*scratch)(tft_cuda_recipe *recipe, tft_tensor *tensor);
    /* Ends the launch. Defines THREADS and BLOCKS. `cluster` is 1, or the blocks in each cluster. */
    void (*shape)(tft_cuda_recipe *recipe, int64_t blocks, int threads, int64_t shared_bytes, int cluster);

    /* The CUstream on which launches go, and a driver function by its exported name. These are for
     * kernels that launch through another library. */
    void *(*stream)(void *device);
    void *(*driver_symbol)(void *device, const char *name);

    /* Since 1.2. Puts the helpers for wgmma and bulk copies before this launch's text. Needs TFT_CUDA_WARPGROUPS. */
    void (*use_warpgroups)(tft_cuda_recipe *recipe);
} tft_cuda_services;

static inline const tft_cuda_services *tft_cuda(const tft_call *call)
{
    return call->services;
}

static inline void tft_cuda_int(const tft_call *call, tft_cuda_recipe *recipe, const char *name, int64_t value)
{
    tft_cuda(call)->define(recipe, name, "%lld", (long long)value);
}

static inline void tft_cuda_float(const tft_call *call, tft_cuda_recipe *recipe, const char *name, double value)
{
    tft_cuda(call)->define(recipe, name, "%.17e", value);
}

/* Adds the node's inputs and outputs to Args under their port names, except lists and unread inputs. */
static inline void tft_cuda_ports(const tft_call *call, tft_cuda_recipe *recipe)
{
    const tft_op *op = tft_node_op(call->node);
    for (const tft_port *port = op->inputs; port->name; port++) {
        if (port->flags & (TFT_PORT_LIST | TFT_PORT_UNREAD)) continue;
        tft_cuda(call)->tensor(recipe, port->name, tft_input_tensor(call->node, port->name));
    }
    for (const tft_port *port = op->outputs; port->name; port++) {
        if (port->flags & TFT_PORT_LIST) continue;
        tft_cuda(call)->tensor(recipe, port->name, tft_output_tensor(call->node, port->name));
    }
}

static inline bool tft_cuda_supports(const tft_call *call)
{
    return tft_cuda(call)->supports(call);
}
static inline int64_t tft_cuda_workspace_bytes(const tft_call *call)
{
    return tft_cuda(call)->workspace_bytes(call);
}
static inline tft_error *tft_cuda_prepare(tft_call *call)
{
    return tft_cuda(call)->prepare(call);
}
static inline tft_error *tft_cuda_launch(const tft_call *call)
{
    return tft_cuda(call)->launch(call);
}
static inline void tft_cuda_release(tft_call *call)
{
    tft_cuda(call)->release(call);
}

/* Registers a recipe for `op`. `recipe` must live as long as the plugin is loaded. */
static inline tft_error *tft_cuda_add_kernel(tft_registry *registry, const char *op, const char *name, uint32_t flags,
                                             const tft_cuda_kernel *recipe)
{
    tft_kernel kernel = {
        .struct_size = sizeof kernel,
        .flags = flags,
        .name = name,
        .op = op,
        .dialect = TFT_DIALECT_CUDA,
        .features = TFT_CUDA_RECIPES,
        .priority = flags & TFT_KERNEL_TUNED ? 1 : 0,
        .data = recipe,
        .supports = tft_cuda_supports,
        .workspace_bytes = tft_cuda_workspace_bytes,
        .prepare = tft_cuda_prepare,
        .launch = tft_cuda_launch,
        .release = tft_cuda_release,
    };
    return tft_registry_add_kernel(registry, &kernel);
}

#endif

/* The recipes of the primitives, except matmul. */
#include <tftrun/random.h>

#include "recipes.h"

extern const char elementwise_source[], concat_source[], index_source[], reduce_source[], philox_source[];

/* Small tensors are better served by more threads than by wider loads. */
static int64_t run_length(const tft_call *call, int64_t count)
{
    return power_of_two_up_to(count / PLAIN_THREADS / tft_cuda(call)->multiprocessors, 8);
}

static bool describe_elementwise(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    static const char *const names[] = {"result", "x", "y", "z"};
    tft_tensor tensors[TFT_COUNT(names)] = {*tft_output_tensor(call->node, NULL)};
    int count = 1;
    for (; count < TFT_COUNT(names) && port_tensor(call, names[count]); count++) {
        if (!is_real_valued(port_tensor(call, names[count]))) return false;
        tft_tensor_broadcast(port_tensor(call, names[count]), &tensors[0], &tensors[count]);
    }
    tft_tensor_merge_axes(tensors, count);
    int64_t run = run_length(call, tft_tensor_count(tensors));
    while (tft_tensor_size(tensors, -1) % run) run /= 2;
    BEGIN("elementwise", elementwise_source);
    for (int i = 0; i < TFT_COUNT(names); i++) TENSOR(names[i], i < count ? &tensors[i] : NULL);
    tft_cuda(call)->define(recipe, "FORMULA", "%s", (const char *)((const tft_cuda_kernel *)call->kernel->data)->data);
    DEFINE("RUN", run);
    THREAD_FOR_EACH(tft_tensor_count(tensors) / run);
    return is_plain_float(tensors);
}

static bool describe_concat(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    static const char *const names[][2] = {{"from0", "to0"}, {"from1", "to1"}, {"from2", "to2"}, {"from3", "to3"}};
    int count = 0;
    tft_value *const *parts = tft_node_inputs(call->node, "x", &count);
    tft_tensor view = *tft_output_tensor(call->node, NULL);
    int axis = tft_checked_axis(call->node, &view);
    int64_t run = run_length(call, tft_tensor_count(&view));
    for (int first = 0; first < count; first += TFT_COUNT(names)) {
        int64_t threads = 0;
        BEGIN("concat", concat_source);
        for (int i = 0; i < TFT_COUNT(names); i++) {
            bool present = first + i < count;
            tft_tensor pair[2] = {*tft_value_tensor(parts[present ? first + i : 0]), view};
            int64_t size = pair[0].shape[axis];
            pair[1].shape[axis] = size;
            tft_tensor_merge_axes(pair, 2);
            for (int side = 0; side < 2; side++) TENSOR(names[i][side], present ? &pair[side] : NULL);
            if (!present) continue;
            threads += tft_tensor_rows(pair) * tft_divide_up(tft_tensor_size(pair, -1), run);
            view.offset_bytes += size * view.strides[axis] * tft_dtype_bytes(view.dtype);
        }
        DEFINE("RUN", run);
        THREAD_FOR_EACH(threads);
    }
    return is_plain_float(&view);
}

static bool describe_indexed(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const tft_tensor *result = tft_output_tensor(call->node, NULL);
    tft_tensor index = *tft_input_tensor(call->node, "index");
    index.shape[0] = tft_tensor_count(&index);
    index.strides[0] = 1;
    index.rank = 1;
    BEGIN(call->kernel->op, index_source);
    TENSOR("source", tft_input_tensor(call->node, NULL));
    TENSOR("index", &index);
    TENSOR("result", result);
    DEFINE("SCATTER", tft_node_has(call->node, "rows"));
    THREAD_FOR_EACH(tft_tensor_rows(result) * tft_round_up(tft_tensor_size(result, -1), 32));
    return is_plain_float(tft_input_tensor(call->node, NULL)) && is_real_valued(&index);
}

static int64_t slice_count(const tft_tensor *x, int64_t length)
{
    bool along = x->strides[x->rank - 1] == 1 || tft_tensor_rows(x) == 1;
    return power_of_two_up_to(along ? length / 2 : length / 8, along ? PLAIN_THREADS : PLAIN_THREADS / 32);
}

static void add_reduction(const tft_call *call, tft_cuda_recipe *recipe, const tft_tensor *x, const tft_tensor *result)
{
    int64_t parts = tft_tensor_size(result, -1);
    int64_t slices = slice_count(x, tft_tensor_size(x, -1) / parts);
    BEGIN("reduce", reduce_source);
    TENSOR("x", x);
    TENSOR("result", result);
    DEFINE("IS_MAX", strcmp(call->kernel->op, "max") == 0);
    DEFINE("ALONG", x->strides[x->rank - 1] == 1);
    DEFINE("SLICES", slices);
    SHAPE(tft_divide_up(tft_tensor_rows(x), PLAIN_THREADS / slices) * parts, PLAIN_THREADS,
          PLAIN_THREADS * (int64_t)sizeof(float));
}

/* A reduction that would leave each thread a long way to go alone takes two launches. */
static bool describe_reduction(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    enum { LONGEST_WALK = 128, SHORT_WALK = 32 };
    tft_tensor x = *tft_input_tensor(call->node, "x");
    for (int axis = tft_checked_axis(call->node, &x); axis + 1 < x.rank; axis++) x = swap_axes(&x, axis, axis + 1);
    tft_tensor result = TFT_TENSOR(TFT_F32, tft_tensor_rows(&x), 1);
    result.buffer = tft_output_tensor(call->node, NULL)->buffer;
    result.offset_bytes = tft_output_tensor(call->node, NULL)->offset_bytes;
    int64_t walk = tft_tensor_size(&x, -1) / slice_count(&x, tft_tensor_size(&x, -1));
    tft_tensor partials = TFT_TENSOR(TFT_F32, tft_tensor_rows(&x), tft_min(walk / SHORT_WALK, 1024));
    if (walk > LONGEST_WALK) {
        tft_cuda(call)->scratch(recipe, &partials);
        add_reduction(call, recipe, &x, &partials);
    }
    add_reduction(call, recipe, walk > LONGEST_WALK ? &partials : &x, &result);
    return is_plain_float(&x);
}

static bool describe_philox(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const tft_tensor *result = tft_output_tensor(call->node, NULL);
    const char *name = tft_node_string(call->node, "distribution");
    bool keeps = strcmp(name, "keep") == 0;
    BEGIN("philox", philox_source);
    tft_cuda_ports(call, recipe);
    tft_cuda(call)->define(recipe, "DISTRIBUTION", "%s",
                           keeps                         ? "KEEP"
                           : strcmp(name, "normal") == 0 ? "NORMAL"
                                                         : "UNIFORM");
    DEFINE("THRESHOLD", tft_dropout_threshold(tft_node_float(call->node, "rate")));
    DEFINE("STREAM", tft_node_int(call->node, "stream"));
    DEFINE("SAMPLES", result->shape[0]);
    THREAD_FOR_EACH(tft_tensor_rows(result) * tft_divide_up(tft_tensor_size(result, -1), keeps ? 8 : 4));
    return true;
}

#define FORMULA(op, formula)                   \
    {                                          \
        (op),                                  \
        {                                      \
            describe_elementwise, 1, (formula) \
        }                                      \
    }

static const struct {
    const char *op;
    tft_cuda_kernel recipe;
} formulas[] = {
    FORMULA("copy", "x"),
    FORMULA("exp", "expf(x)"),
    FORMULA("log", "logf(x)"),
    FORMULA("sqrt", "sqrtf(x)"),
    FORMULA("tanh", "tanhf(x)"),
    FORMULA("sigmoid", "1 / (1 + expf(-x))"),
    FORMULA("elu", "x > 0 ? x : expf(x) - 1"),
    FORMULA("relu", "x < 0 ? 0 : x"),
    FORMULA("is_finite", "is_finite(x)"),
    FORMULA("add", "x + y"),
    FORMULA("subtract", "x - y"),
    FORMULA("multiply", "x * y"),
    FORMULA("divide", "x / y"),
    FORMULA("maximum", "y > x ? y : x"),
    FORMULA("greater", "x > y"),
    FORMULA("select", "x != 0 ? y : z"),
    FORMULA("multiply_add", "x * y + z"),
    FORMULA("encode", "y >= 0 ? x == y : y == -1 ? x : y == -2"),
    FORMULA("pinball", "is_finite(y) ? (x - y) * pinball_slope(x, y, z) : 0"),
    FORMULA("pinball_slope", "pinball_slope(x, y, z)"),
};

tft_error *register_primitives(tft_registry *registry)
{
    static const tft_cuda_kernel concat = {describe_concat, 1};
    static const tft_cuda_kernel indexed = {describe_indexed, 1};
    static const tft_cuda_kernel reduction = {describe_reduction, 1};
    static const tft_cuda_kernel philox = {describe_philox, 1};
    for (int i = 0; i < TFT_COUNT(formulas); i++) {
        TFT_TRY(
            tft_cuda_add_kernel(registry, formulas[i].op, "elementwise", TFT_KERNEL_ANY_STRIDES, &formulas[i].recipe));
    }
    TFT_TRY(tft_cuda_add_kernel(registry, "concat", "copy", TFT_KERNEL_ANY_STRIDES, &concat));
    TFT_TRY(tft_cuda_add_kernel(registry, "gather", "warp_per_strip", 0, &indexed));
    TFT_TRY(tft_cuda_add_kernel(registry, "scatter_add", "warp_per_strip", 0, &indexed));
    TFT_TRY(tft_cuda_add_kernel(registry, "sum", "tree", TFT_KERNEL_ANY_STRIDES, &reduction));
    TFT_TRY(tft_cuda_add_kernel(registry, "max", "tree", TFT_KERNEL_ANY_STRIDES, &reduction));
    return tft_cuda_add_kernel(registry, "philox", "thread_per_block", 0, &philox);
}

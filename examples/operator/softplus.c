/* An operator with its gradient, a kernel for the CPU, one for CUDA, and a conformance case.
 *
 *   my_softplus(x) = log(1 + exp(beta x)) / beta,   whose slope is sigmoid(beta x). */
#include <math.h>
#include <tftrun/contracts/conformance.h>
#include <tftrun/dialects/cpu.h>
#include <tftrun/dialects/cuda.h>
#include <tftrun/emit.h>

static tft_error *infer(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    if (!tft_dtype_is_float(x->dtype)) return tft_bad_input("x must hold floats, but is %s", tft_tensor_text(x).text);
    return tft_node_set_output(node, "y", *x);
}

/* The rule emits operators that every backend has, so it needs no kernel of its own. */
static void gradient(tft_node *node, tft_builder *builder)
{
    tft_value *scaled = tft_scale(builder, tft_node_input(node, "x"), tft_node_float(node, "beta"));
    tft_value *slope = tft_unary(builder, "sigmoid", scaled);
    tft_input_gradient(node, "x", tft_multiply(builder, tft_output_gradient(node, "y"), slope));
}

static const tft_op softplus = {
    .struct_size = sizeof softplus,
    .flags = TFT_OP_PURE,
    .name = "my_softplus",
    .doc = "A smooth relu: log(1 + exp(beta x)) / beta",
    .inputs = TFT_PORTS({"x"}),
    .outputs = TFT_PORTS({"y"}),
    .attrs = TFT_ATTRS({"beta", TFT_ATTR_FLOAT, .fallback = "1", .limits = "0.01..", .doc = "How sharp the bend is"}),
    .infer = infer,
    .gradient = gradient,
};

enum { ITEM_ELEMENTS = 1 << 14 };

typedef struct cpu_state {
    const float *x;
    float *y;
    int64_t count;
    float beta;
} cpu_state;

static bool cpu_supports(const tft_call *call)
{
    return tft_input_tensor(call->node, "x")->dtype == TFT_F32;
}

/* Whatever is looked up by name is looked up here, once. */
static tft_error *cpu_prepare(tft_call *call)
{
    cpu_state *state = tft_node_alloc(call->node, 1, sizeof *state);
    if (!state) return tft_error_no_memory();
    state->x = tft_tensor_data(tft_input_tensor(call->node, "x"));
    state->y = tft_tensor_data(tft_output_tensor(call->node, "y"));
    state->count = tft_tensor_count(tft_output_tensor(call->node, "y"));
    state->beta = (float)tft_node_float(call->node, "beta");
    call->state = state;
    return NULL;
}

/* This form cannot overflow. */
static void cpu_item(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const cpu_state *state = argument;
    for (int64_t i = item * ITEM_ELEMENTS; i < tft_min((item + 1) * ITEM_ELEMENTS, state->count); i++) {
        float x = state->x[i];
        state->y[i] = fmaxf(x, 0) + log1pf(expf(-fabsf(state->beta * x))) / state->beta;
    }
}

static tft_error *cpu_launch(const tft_call *call)
{
    const cpu_state *state = call->state;
    tft_cpu_parallel(call, tft_divide_up(state->count, ITEM_ELEMENTS), cpu_item, state);
    return NULL;
}

static const tft_kernel cpu_kernel = {
    .struct_size = sizeof cpu_kernel,
    .name = "plain",
    .op = "my_softplus",
    .dialect = TFT_DIALECT_CPU,
    .supports = cpu_supports,
    .prepare = cpu_prepare,
    .launch = cpu_launch,
};

/* `read_one` and `write_one` follow a tensor's strides and element type, so this text serves mixed precision too. */
static const char cuda_source[] = "DEVICE void run(const Args &args)\n"
                                  "{\n"
                                  "    index_t row = global_thread() / y_type::width;\n"
                                  "    index_t column = global_thread() % y_type::width;\n"
                                  "    if (row >= y_type::rows) return;\n"
                                  "    float x = read_one(args.x, row, column);\n"
                                  "    float beta = BETA;\n"
                                  "    float bend = logf(1 + expf(beta * (x > 0 ? -x : x))) / beta;\n"
                                  "    write_one(args.y, row, column, fmaxf(x, 0) + bend);\n"
                                  "}\n";

/* The tuner chooses between the two variants, which differ in the size of a block. */
static bool cuda_describe(const tft_call *call, int variant, tft_cuda_recipe *recipe)
{
    const tft_tensor *y = tft_output_tensor(call->node, "y");
    int threads = variant == 0 ? 256 : 64;
    tft_cuda(call)->begin(recipe, "my_softplus", cuda_source);
    tft_cuda_ports(call, recipe);
    tft_cuda_float(call, recipe, "BETA", tft_node_float(call->node, "beta"));
    tft_cuda(call)->shape(recipe, tft_divide_up(tft_tensor_count(y), threads), threads, 0, 1);
    return y->dtype == TFT_F32 || y->dtype == TFT_F16 || y->dtype == TFT_BF16;
}

static const tft_cuda_kernel cuda_kernel = {cuda_describe, .variant_count = 2};

static const tft_case cases[] = {
    {.name = "my_softplus",
     .nodes = "y: {op: my_softplus, in: x, beta: 2}",
     .outputs = "y",
     .inputs = {{"x", {3, 257}}},
     .same_as = "e: {op: exp, in: {op: add, in: [x, x]}}, "
                "l: {op: log, in: {op: add, in: [e, {op: constant, values: 1}]}}, "
                "y: {op: divide, in: [l, {op: constant, values: 2}]}"},
};

static tft_error *load(tft_registry *registry)
{
    TFT_TRY(tft_registry_add_op(registry, &softplus));
    TFT_TRY(tft_registry_add_kernel(registry, &cpu_kernel));
    TFT_TRY(tft_cuda_add_kernel(registry, softplus.name, "thread_per_element", TFT_KERNEL_ANY_STRIDES, &cuda_kernel));
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}

TFT_PLUGIN("my_softplus", load);

/* A plugin with one fault, which a macro chooses. Its operator doubles a tensor. */
#include <signal.h>
#include <tftrun/contracts/conformance.h>
#include <tftrun/dialects/cpu.h>
#include <tftrun/emit.h>

tft_error *tft_function_of_the_future(void);

static tft_error *infer(tft_node *node)
{
    return tft_node_set_output(node, NULL, *tft_input_tensor(node, NULL));
}

static void gradient(tft_node *node, tft_builder *builder)
{
#ifdef WRONG_GRADIENT
    const double slope = 2.1;
#else
    const double slope = 2;
#endif
    tft_input_gradient(node, "x", tft_scale(builder, tft_output_gradient(node, NULL), slope));
}

static tft_error *launch(const tft_call *call)
{
    const float *x = tft_tensor_data(tft_input_tensor(call->node, NULL));
    float *y = tft_tensor_data(tft_output_tensor(call->node, NULL));
    int64_t count = tft_tensor_count(tft_input_tensor(call->node, NULL));
    for (int64_t i = 0; i < count; i++) y[i] = 2 * x[i];
#ifdef WRONG_KERNEL
    y[count - 1] += 0.001F;
#endif
    return NULL;
}

static const tft_op op = {sizeof op,        TFT_OP_PURE,      "faulty_double", "2 x",
                          TFT_PORTS({"x"}), TFT_PORTS({"y"}), .infer = infer,  .gradient = gradient};
static const tft_kernel kernel = {sizeof kernel, 0, "plain", "faulty_double", TFT_DIALECT_CPU, .launch = launch};
static const tft_case cases[] = {
    {"faulty_double", "y: {op: faulty_double, in: x}", "y", {{"x", {3, 11}}}, .same_as = "y: {op: add, in: [x, x]}"}};

TFT_UNUSED static tft_error *load(tft_registry *registry)
{
    TFT_TRY(tft_registry_add_op(registry, &op));
    TFT_TRY(tft_registry_add_kernel(registry, &kernel));
    TFT_TRY(TFT_REGISTRY_ADD_CASES(registry, cases));
#if defined(CRASHING)
    raise(SIGSEGV);
#elif defined(FAILING)
    return tft_failure("it misses its licence");
#elif defined(MISSING_SYMBOL)
    return tft_function_of_the_future();
#endif
    return NULL;
}

#ifdef CRASHING_AT_EXIT
__attribute__((destructor)) static void crash(void)
{
    raise(SIGSEGV);
}
#endif

#if defined(NEWER_MINOR)
TFT_API const tft_plugin tft_plugin_entry = {TFT_ABI_MAJOR, 99, sizeof(tft_plugin), "faulty", load};
#elif !defined(NO_ENTRY)
TFT_PLUGIN("faulty", load);
#endif

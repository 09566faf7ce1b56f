/* Copies whose results are right, but whose kernels each have a fault that a checker must find. */
#include <string.h>
#include <tftrun/contracts/conformance.h>
#include <tftrun/dialects/cuda.h>

static tft_error *infer(tft_node *node)
{
    return tft_node_set_output(node, "y", *tft_input_tensor(node, "x"));
}

static const tft_op planted_copy = {
    .struct_size = sizeof planted_copy,
    .flags = TFT_OP_PURE,
    .name = "planted_copy",
    .doc = "A copy of one short row",
    .inputs = TFT_PORTS({"x"}),
    .outputs = TFT_PORTS({"y"}),
    .attrs = TFT_ATTRS({"fault", TFT_ATTR_STRING, .fallback = "overrun", .limits = "overrun|race", .doc = "Its kind"}),
    .infer = infer,
};

static const char overrun[] = "DEVICE void run(const Args &args)\n"
                              "{\n"
                              "    index_t i = threadIdx.x;\n"
                              "    if (i <= y_type::width) args.y.data[i] = read_one(args.x, 0, i);\n"
                              "}\n";

static const char race[] = "DEVICE void run(const Args &args)\n"
                           "{\n"
                           "    index_t i = threadIdx.x;\n"
                           "    volatile float *shared = (float *)shared_memory();\n"
                           "    shared[i] = i;\n"
                           "    float unused = shared[THREADS - 1 - i];\n"
                           "    if (i < y_type::width) write_one(args.y, 0, i, read_one(args.x, 0, i));\n"
                           "}\n";

static bool describe(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    enum { THREADS = 64 };
    bool is_race = strcmp(tft_node_string(call->node, "fault"), "race") == 0;
    tft_cuda(call)->begin(recipe, "planted_copy", is_race ? race : overrun);
    tft_cuda_ports(call, recipe);
    tft_cuda(call)->shape(recipe, 1, THREADS, THREADS * sizeof(float), 1);
    return true;
}

static const tft_cuda_kernel kernel = {describe, .variant_count = 1};

static const tft_case cases[] = {
    {.name = "planted_overrun",
     .nodes = "y: {op: planted_copy, in: x, fault: overrun}",
     .outputs = "y",
     .inputs = {{"x", {1, 5}, TFT_CASE_LEVELS}},
     .same_as = "y: {op: copy, in: x}"},
    {.name = "planted_race",
     .nodes = "y: {op: planted_copy, in: x, fault: race}",
     .outputs = "y",
     .inputs = {{"x", {1, 5}, TFT_CASE_LEVELS}},
     .same_as = "y: {op: copy, in: x}"},
};

static tft_error *load(tft_registry *registry)
{
    TFT_TRY(tft_registry_add_op(registry, &planted_copy));
    TFT_TRY(tft_cuda_add_kernel(registry, planted_copy.name, "planted", 0, &kernel));
    return TFT_REGISTRY_ADD_CASES(registry, cases);
}

TFT_PLUGIN("planted", load);

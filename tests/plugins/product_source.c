/* A source that makes its samples on the device, x and y = x0 x1, and a loss for learning them. */
#include <tftrun/contracts/source.h>
#include <tftrun/emit.h>
#include <tftrun/run.h>

static int emit(tft_source *source TFT_UNUSED, tft_builder *builder, tft_device *device TFT_UNUSED, tft_split split,
                tft_binding *out_values)
{
    const int64_t shape[] = {tft_builder_get_options(builder)->batch, 2};
    tft_value *x = TFT_APPLY(builder, "random", TFT_INTS("shape", shape, 2), TFT_STRING("distribution", "normal"),
                             TFT_INT("stream", split));
    out_values[0] = (tft_binding){"x", x};
    out_values[1] =
        (tft_binding){"y", tft_multiply(builder, tft_slice(builder, x, 1, 0, 1), tft_slice(builder, x, 1, 1, 1))};
    return 2;
}

static tft_error *run_source(tft_node *node, tft_run *run TFT_UNUSED)
{
    tft_source *source = tft_node_alloc(node, 1, sizeof *source);
    if (!source) return tft_error_no_memory();
    *source = (tft_source){sizeof *source, tft_node_int(node, "validation"), .emit = emit};
    return tft_node_set_object(node, NULL, source, NULL);
}

static tft_error *infer_loss(tft_node *node)
{
    return tft_node_set_output(node, NULL, tft_tensor_make(TFT_F32, 0, NULL));
}

static void decompose_loss(tft_node *node, tft_builder *builder)
{
    tft_value *error = tft_binary(builder, "subtract", tft_node_input(node, "x"), tft_node_input(node, "y"));
    tft_node_define(node, NULL, tft_total(builder, tft_multiply(builder, error, error)));
}

static const tft_op ops[] = {
    {sizeof(tft_op), 0, "products", "Pairs of numbers and their products", NULL,
     TFT_PORTS({"source", .kind = TFT_KIND_SOURCE}),
     TFT_ATTRS({"validation", TFT_ATTR_INT, .fallback = "0", .doc = "Validation samples, a multiple of the batch"}),
     .run = run_source},
    {sizeof(tft_op), TFT_OP_PURE, "squared_error", "The sum of (x - y)^2", TFT_PORTS({"x"}, {"y"}), TFT_PORTS({"sum"}),
     .infer = infer_loss, .decompose = decompose_loss},
};

static tft_error *load(tft_registry *registry)
{
    return TFT_REGISTRY_ADD_OPS(registry, ops);
}

TFT_PLUGIN("test_product_source", load);

/* Each variable becomes a vector: x w + b for a real, a table row for a category.
 *
 * x is [..., V], and its tag "levels" gives each variable's number of levels, 0 for a real. `weight` and
 * `bias` have a row for each real, and `table` has the categories' rows one variable after another. */
#include "nn.h"

const int64_t *embed_levels(const tft_node *node)
{
    int count = 0;
    const int64_t *levels = tft_node_ints(node, "levels", &count);
    return levels ? levels : tft_value_tag(tft_node_input(node, "x"), "levels", &count);
}

static tft_error *check_levels(const tft_node *node, const tft_tensor *x)
{
    int count = 0;
    if (!tft_node_ints(node, "levels", &count) && !tft_value_tag(tft_node_input(node, "x"), "levels", &count))
        return NULL;
    if (count == tft_tensor_size(x, -1)) return NULL;
    return tft_bad_input("levels has %d entries for the %lld variables of %s", count, (long long)tft_tensor_size(x, -1),
                         tft_tensor_text(x).text);
}

static tft_error *infer(tft_node *node)
{
    tft_tensor y = *tft_input_tensor(node, "x");
    if (y.rank < 2 || y.rank >= TFT_MAX_RANK)
        return tft_bad_input("the input must be [batch, ..., variable], not %s", tft_tensor_text(&y).text);
    TFT_TRY(check_levels(node, &y));
    const int64_t *levels = embed_levels(node);
    int64_t width = tft_node_int(node, "width");
    int64_t reals = tft_tensor_size(&y, -1);
    int64_t rows = 0;
    for (int64_t i = 0; levels && i < tft_tensor_size(&y, -1); i++) {
        reals -= levels[i] != 0;
        rows += levels[i];
    }
    /* Row numbers travel as floats. */
    if (rows > 1 << 24)
        return tft_bad_input("the categories have %lld levels in all, and the limit is 2^24", (long long)rows);
    const tft_weight_start start = {0, 1};
    if (reals) TFT_TRY(tft_node_need_weight(node, "weight", TFT_TENSOR(TFT_F32, reals, width), start));
    if (reals) TFT_TRY(tft_node_need_weight(node, "bias", TFT_TENSOR(TFT_F32, reals, width), start));
    if (rows) TFT_TRY(tft_node_need_weight(node, "table", TFT_TENSOR(TFT_F32, rows, width), start));
    TFT_TRY(quantize_matrix(node, "weight"));
    TFT_TRY(quantize_matrix(node, "table"));
    y.axes[y.rank] = "width";
    y.shape[y.rank++] = width;
    y.dtype = TFT_F32;
    return tft_node_set_output(node, NULL, y);
}

static tft_value *embed_reals(const tft_node *node, tft_value *x, int64_t first)
{
    tft_builder *builder = tft_node_builder(node);
    int64_t count = tft_size(x, -1);
    tft_tensor column = *tft_value_tensor(x);
    column.axes[column.rank] = NULL;
    column.shape[column.rank++] = 1;
    return tft_ternary(builder, "multiply_add", tft_reshape(builder, x, column),
                       tft_slice(builder, tft_node_input(node, "weight"), 0, first, count),
                       tft_slice(builder, tft_node_input(node, "bias"), 0, first, count));
}

static tft_value *embed_category(const tft_node *node, tft_value *x, int64_t first_row, int64_t levels)
{
    tft_builder *builder = tft_node_builder(node);
    tft_value *rows = tft_slice(builder, tft_node_input(node, "table"), 0, first_row, levels);
    return TFT_APPLY(builder, "gather", TFT_IN("table", rows), TFT_IN("index", x));
}

static void decompose(tft_node *node, tft_builder *builder)
{
    tft_value *x = tft_node_input(node, "x");
    const int64_t *levels = embed_levels(node);
    int64_t variables = tft_size(x, -1);
    tft_value **parts = tft_builder_alloc(builder, variables, sizeof(tft_value *));
    if (!parts) return;
    int count = 0;
    int64_t reals = 0;
    int64_t rows = 0;
    for (int64_t first = 0, end = 0; first < variables; first = end) {
        while (end < variables && !(levels && levels[end])) end++;
        if (end > first) {
            parts[count++] = embed_reals(node, tft_slice(builder, x, -1, first, end - first), reals);
            reals += end - first;
        } else if (levels) {
            parts[count++] = embed_category(node, tft_slice(builder, x, -1, end++, 1), rows, levels[first]);
            rows += levels[first];
        }
    }
    tft_node_define(node, NULL, tft_concat(builder, parts, count, -2));
}

static const tft_op op = {
    sizeof op,
    TFT_OP_PURE,
    "embed",
    "A vector for each variable: x w + b for a real, a table row for a category",
    TFT_PORTS({"x", .doc = "[batch, ..., variable]; a category is its level's number"}, WEIGHT("weight"),
              WEIGHT("bias"), WEIGHT("table")),
    TFT_PORTS({"y", .doc = "[batch, ..., variable, width]"}),
    TFT_ATTRS(WIDTH_ATTR("The length of each vector"),
              {"levels", TFT_ATTR_INTS, TFT_ATTR_OPTIONAL, .limits = "0..16777216",
               .doc = "For each variable its number of levels, or 0 for a real; by default what the source says"},
              QUANTIZE_ATTR),
    .infer = infer,
    .decompose = decompose,
};

tft_error *register_embed(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

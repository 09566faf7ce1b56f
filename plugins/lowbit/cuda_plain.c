/* The recipes of the plain CUDA kernels. */
#include "recipes.h"

extern const char pack_source[], unpack_source[], round_source[], plain_source[], arrange_source[];

enum { THREADS = 256 };

void begin_launch(const tft_call *call, tft_cuda_recipe *recipe, const char *name, const char *source)
{
    tft_cuda(call)->begin(recipe, name, source);
    tft_cuda_ports(call, recipe);
    if (tft_node_has(call->node, "activations")) DEFINE("ROUNDING", rounding_of(call->node));
    if (!tft_node_has(call->node, "rule")) return;
    packing form = packing_of(call->node);
    DEFINE("BITS", form.bits);
    DEFINE("GROUPS", form.groups);
    DEFINE("SCALE_ROWS", form.scale_rows);
    DEFINE("SCALE_COLUMNS", form.scale_columns);
}

static bool end_launch(const tft_call *call, tft_cuda_recipe *recipe, int64_t threads)
{
    tft_cuda(call)->shape(recipe, tft_divide_up(threads, THREADS), THREADS, 0, 1);
    return true;
}

static void begin_pack(const tft_call *call, tft_cuda_recipe *recipe, const packing *form, const tft_tensor *parts,
                       bool measures)
{
    begin_launch(call, recipe, measures ? "lowbit_measure" : "lowbit_pack", pack_source);
    tft_cuda(call)->tensor(recipe, "parts", parts);
    tft_cuda(call)->define(recipe, "SCALE_FORMULA", "%s", form->rule->cuda_scale);
    tft_cuda(call)->define(recipe, "LEVEL_FORMULA", "%s", form->rule->cuda_level);
    tft_cuda_float(call, recipe, "THRESHOLD", form->threshold);
    DEFINE("PARTS", parts ? parts->shape[1] : 1);
    DEFINE("MEASURES", measures);
}

static bool describe_pack(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    enum { PART_WEIGHTS = 512, MOST_PARTS = 1024 };
    packing form = packing_of(call->node);
    if (!form.rule->cuda_scale || !form.rule->cuda_level) return false;
    int64_t part_count = tft_min(tft_divide_up(form.scale_rows * form.columns, PART_WEIGHTS), MOST_PARTS);
    tft_tensor parts = TFT_TENSOR(TFT_F64, form.rows / form.scale_rows, part_count, 2);
    if (form.scale_rows > 1) {
        tft_cuda(call)->scratch(recipe, &parts);
        begin_pack(call, recipe, &form, &parts, true);
        end_launch(call, recipe, 32 * tft_tensor_rows(&parts));
    }
    begin_pack(call, recipe, &form, form.scale_rows > 1 ? &parts : NULL, false);
    return end_launch(call, recipe, 32 * form.rows * form.groups);
}

static bool describe_unpack(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    begin_launch(call, recipe, "lowbit_unpack", unpack_source);
    return end_launch(call, recipe, tft_tensor_count(tft_output_tensor(call->node, NULL)));
}

static bool describe_round(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    begin_launch(call, recipe, "lowbit_round", round_source);
    return end_launch(call, recipe, 32 * tft_tensor_rows(tft_input_tensor(call->node, "x")));
}

static bool describe_product(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    if (rounding_of(call->node) != ROUND_NONE) return false;
    begin_launch(call, recipe, "lowbit_plain", plain_source);
    return end_launch(call, recipe, 32 * tft_tensor_count(tft_output_tensor(call->node, NULL)));
}

static bool describe_arrange(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    if (!is_arranged_as(call->node, "records")) return false;
    begin_launch(call, recipe, "lowbit_arrange", arrange_source);
    DEFINE("COLUMNS", tft_node_int(call->node, "columns"));
    return end_launch(call, recipe, tft_tensor_count(tft_output_tensor(call->node, NULL)));
}

tft_error *register_cuda_plain(tft_registry *registry)
{
    static const struct {
        const char *op;
        tft_cuda_kernel recipe;
    } kernels[] = {
        {"lowbit_pack", {describe_pack, 1}},      {"lowbit_unpack", {describe_unpack, 1}},
        {"lowbit_round", {describe_round, 1}},    {"lowbit_arrange", {describe_arrange, 1}},
        {"packed_linear", {describe_product, 1}},
    };
    for (int i = 0; i < TFT_COUNT(kernels); i++)
        TFT_TRY(tft_cuda_add_kernel(registry, kernels[i].op, "plain", 0, &kernels[i].recipe));
    return NULL;
}

/* The built-in rules, and the shapes that follow from a rule. */
#include "lowbit.h"

/* BitTorch 0.2.0. The product of the threshold and the scale is in FP32, which decides ties. */
TFT_DEFINE_FORMULAS(rowmax, fmaxf(largest, 1e-8F), fabsf(weight) > threshold * scale ? copysignf(1, weight) : 0);
/* BitNet b1.58. */
TFT_DEFINE_FORMULAS(absmean, fmaxf(mean, 1e-5F), weight / scale);
/* A group of zeros has the scale 0, and levels that are NaN and so 0. */
TFT_DEFINE_FORMULAS(int4, largest / 7, weight / scale);

static const tft_quantiser rules[] = {
    {sizeof(tft_quantiser), .name = "rowmax", .bits = 2, .group = TFT_SCALE_EACH_ROW, TFT_FORMULAS_OF(rowmax),
     .scales_gradient = true},
    {sizeof(tft_quantiser), .name = "absmean", .bits = 2, .group = TFT_SCALE_EACH_MATRIX, TFT_FORMULAS_OF(absmean)},
    {sizeof(tft_quantiser), .name = "ternary", .bits = 2, .group = TFT_SCALE_EACH_MATRIX, TFT_FORMULAS_OF(absmean)},
    {sizeof(tft_quantiser), .name = "int4", .bits = 4, .group = 128, TFT_FORMULAS_OF(int4)},
};

tft_error *register_rules(tft_registry *registry)
{
    for (int i = 0; i < TFT_COUNT(rules); i++)
        TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_QUANTISER, &rules[i]));
    return NULL;
}

static tft_error *check_rule(const tft_quantiser *rule)
{
    bool has_group = rule->group == TFT_SCALE_EACH_MATRIX || (rule->group >= 0 && rule->group % 4 == 0);
    if ((rule->bits == 2 || rule->bits == 4) && has_group && rule->scale && rule->level) return NULL;
    return tft_failure("the rule \"%s\" must have 2 or 4 bits, a group that is a multiple of 4, and both functions",
                       rule->name);
}

static tft_error *find_rule(const tft_registry *registry, const char *name, const tft_quantiser **out_rule)
{
    tft_hint hint = {.wrong = name};
    for (int i = 0; (*out_rule = tft_registry_contract(registry, TFT_CONTRACT_QUANTISER, i)); i++) {
        if (strcmp((*out_rule)->name, name) == 0) return check_rule(*out_rule);
        tft_hint_offer(&hint, (*out_rule)->name);
    }
    return tft_hint_error(&hint, "low-bit rule");
}

/* [..., rows] by rows, [..., 1] by matrices, and [..., rows, groups] by groups. */
static tft_tensor scale_shape(const packing *form)
{
    tft_tensor shape = form->weight;
    shape.shape[shape.rank - 1] = form->groups;
    if (form->rule->group == TFT_SCALE_EACH_MATRIX) shape.shape[shape.rank - 2] = 1;
    return tft_tensor_make(TFT_F32, shape.rank - (form->rule->group <= 0), shape.shape);
}

tft_error *find_packing(const tft_registry *registry, const char *rule, double threshold, const tft_tensor *weight,
                        packing *out_form)
{
    packing form = {.threshold = (float)threshold, .weight = tft_tensor_make(TFT_F32, weight->rank, weight->shape)};
    TFT_TRY(find_rule(registry, rule, &form.rule));
    if (weight->rank < 2 || weight->dtype != TFT_F32)
        return tft_bad_input("a low-bit weight must be f32[outputs,inputs], but is %s", tft_tensor_text(weight).text);
    form.bits = form.rule->bits;
    form.rows = tft_tensor_rows(weight);
    form.columns = tft_tensor_size(weight, -1);
    form.row_bytes = tft_divide_up(form.columns * form.bits, 8);
    form.scale_rows = form.rule->group == TFT_SCALE_EACH_MATRIX ? tft_tensor_size(weight, -2) : 1;
    form.scale_columns = form.rule->group > 0 ? form.rule->group : form.columns;
    form.groups = tft_divide_up(form.columns, form.scale_columns);
    form.packed = form.weight;
    form.packed.shape[weight->rank - 1] = form.row_bytes;
    form.packed = tft_tensor_like(&form.packed, TFT_U8);
    form.scale = scale_shape(&form);
    *out_form = form;
    return NULL;
}

tft_error *node_packing(const tft_node *node, const tft_tensor *weight, packing *out_form)
{
    double threshold = tft_node_has(node, "threshold") ? tft_node_float(node, "threshold") : 0;
    return find_packing(tft_builder_registry(tft_node_builder(node)), tft_node_string(node, "rule"), threshold, weight,
                        out_form);
}

static tft_error *check_part(const packing *form, const char *name, const tft_tensor *given, const tft_tensor *wanted)
{
    if (!given || (given->dtype == wanted->dtype && tft_tensor_same_shape(given, wanted))) return NULL;
    return tft_bad_input("for %s weights %s, \"%s\" must be %s, but is %s", form->rule->name,
                         tft_tensor_text(&form->weight).text, name, tft_tensor_text(wanted).text,
                         tft_tensor_text(given).text);
}

tft_error *read_packing(const tft_node *node, packing *out_form)
{
    const tft_tensor *packed = tft_value_tensor(tft_node_input(node, "packed"));
    if (packed->rank < 2)
        return tft_bad_input("\"packed\" must be u8[outputs,bytes], but is %s", tft_tensor_text(packed).text);
    tft_value *x = tft_node_input(node, "x");
    tft_tensor weight = *packed;
    weight.dtype = TFT_F32;
    weight.shape[weight.rank - 1] = x ? tft_size(x, -1) : tft_node_int(node, "columns");
    TFT_TRY(node_packing(node, &weight, out_form));
    TFT_TRY(check_part(out_form, "packed", packed, &out_form->packed));
    tft_value *scale = tft_node_input(node, "scale");
    return check_part(out_form, "scale", scale ? tft_value_tensor(scale) : NULL, &out_form->scale);
}

packing packing_of(const tft_node *node)
{
    packing form = {0};
    tft_error_destroy(tft_node_input(node, "packed")
                          ? read_packing(node, &form)
                          : node_packing(node, tft_value_tensor(tft_node_input(node, NULL)), &form));
    return form;
}

/* An embedding has low rank: a real is (x, 1) times two rows, and a category is one-hot times its table.
 * So a dense layer that follows can be multiplied into those few rows once a step, and then works on short
 * codes where it would have worked on the full width. */
#include "nn.h"

/* What a slot of a code holds: see the operator `encode`. A slot of 0 or more is that level's indicator. */
enum { SLOT_VALUE = -1, SLOT_ONE = -2, SLOT_ZERO = -3 };

typedef struct folding {
    int64_t code_width;
    int64_t variables;
    int64_t rows;
    float *slots;      /* [variables, code_width] */
    float *basis_rows; /* the same: which row of the joined weights each slot multiplies */
} folding;

/* The longest code, or 0 when a value is no embedding. */
static int64_t longest_code(tft_value *const *embedded, int count)
{
    int64_t longest = 2;
    for (int i = 0; i < count; i++) {
        const tft_node *embed = origin_named(embedded[i], "embed");
        if (!embed) return 0;
        if (tft_gradient_wanted(tft_node_input(embed, "x"))) return 0;
        const int64_t *levels = embed_levels(embed);
        for (int64_t j = 0; levels && j < tft_size(embedded[i], -2); j++) longest = tft_max(longest, levels[j]);
    }
    return longest;
}

/* An embed node's rows are joined in the order weight, bias, table. */
static void add_variables(folding *fold, const tft_node *embed)
{
    const int64_t *levels = embed_levels(embed);
    int64_t variables = tft_size(tft_node_input(embed, "x"), -1);
    int64_t reals = 0;
    for (int64_t j = 0; j < variables; j++) reals += !levels || !levels[j];
    int64_t next_real = fold->rows;
    fold->rows += 2 * reals;
    for (int64_t j = 0; j < variables; j++, fold->variables++) {
        float *slots = fold->slots + fold->variables * fold->code_width;
        float *rows = fold->basis_rows + fold->variables * fold->code_width;
        int64_t level_count = levels ? levels[j] : 0;
        for (int64_t slot = 0; slot < fold->code_width; slot++) {
            slots[slot] = slot < level_count ? (float)slot : SLOT_ZERO;
            rows[slot] = slot < level_count ? (float)fold->rows++ : -1;
        }
        if (level_count) continue;
        slots[0] = SLOT_VALUE;
        slots[1] = SLOT_ONE;
        rows[0] = (float)next_real;
        rows[1] = (float)(next_real++ + reals);
    }
}

static tft_value *encode(tft_builder *builder, tft_value *x, const folding *fold)
{
    tft_tensor column = *tft_value_tensor(x);
    column.axes[column.rank] = NULL;
    column.shape[column.rank++] = 1;
    tft_value *slots =
        tft_builder_constant(builder, TFT_TENSOR(TFT_F32, fold->variables, fold->code_width), fold->slots);
    return TFT_APPLY(builder, "encode", TFT_IN("x", tft_reshape(builder, x, column)), TFT_IN("y", slots),
                     TFT_STRING("type", tft_dtype_name(tft_builder_compute_type(builder))));
}

bool factor_embeddings(tft_builder *builder, tft_value *const *embedded, int count, tft_value **out_codes,
                       tft_value **out_basis)
{
    /* Rows of eight keep the codes aligned for vector loads. */
    folding fold = {.code_width = tft_round_up(longest_code(embedded, count), 8)};
    int64_t positions = tft_tensor_rows(tft_value_tensor(embedded[0])) / tft_size(embedded[0], -2);
    bool pays = 2 * fold.code_width <= tft_size(embedded[0], -1) && 12 * fold.code_width <= positions;
    if (!fold.code_width || !pays) return false;

    int64_t variables = 0;
    for (int i = 0; i < count; i++) variables += tft_size(embedded[i], -2);
    fold.slots = tft_builder_alloc(builder, variables * fold.code_width, sizeof(float));
    fold.basis_rows = tft_builder_alloc(builder, variables * fold.code_width, sizeof(float));
    tft_value **inputs = tft_builder_alloc(builder, 4 * (int64_t)count, sizeof(tft_value *));
    if (!fold.slots || !fold.basis_rows || !inputs) return false;
    tft_value **weights = inputs + count;
    for (int i = 0; i < count; i++) {
        const tft_node *embed = tft_value_origin(embedded[i]);
        add_variables(&fold, embed);
        inputs[i] = tft_node_input(embed, "x");
        weights[3 * (int64_t)i] = tft_node_input(embed, "weight");
        weights[3 * (int64_t)i + 1] = tft_node_input(embed, "bias");
        weights[3 * (int64_t)i + 2] = tft_node_input(embed, "table");
    }
    tft_value *index = tft_builder_constant(builder, TFT_TENSOR(TFT_F32, variables, fold.code_width), fold.basis_rows);
    *out_basis = TFT_APPLY(builder, "gather", TFT_IN("table", tft_concat(builder, weights, 3 * count, 0)),
                           TFT_IN("index", index));
    *out_codes = encode(builder, tft_concat(builder, inputs, count, -1), &fold);
    return true;
}

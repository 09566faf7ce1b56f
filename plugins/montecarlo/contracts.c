/* Contracts: checking a user's, and making some within bounds. */
#include <tftrun/ranks.h>

#include "montecarlo.h"

const char *const contract_names[CONTRACT_SIZE] = {"spot", "strike", "expiry", "rate", "dividend", "volatility"};

static tft_error *refuse_value(const tft_array *array, int64_t row, int column, double value, const char *reason)
{
    return tft_bad_input("%s, column \"%s\": %g %s", tft_array_place(array, row).text,
                         array->column_names ? array->column_names[column] : contract_names[column], value, reason);
}

/* Beyond this a growth or a discount is surely a slip, such as a rate in percent over an expiry in days. Twice as
 * much still fits FP32. */
#define LARGEST_EXPONENT 40
#define TOO_LARGE_A_RATE "is too large for the expiry; rates are fractions a year, and the expiry is in years"

static tft_error *check_contract(const tft_array *array, int64_t row, const double *contract)
{
    for (int i = 0; i < CONTRACT_SIZE; i++) {
        bool is_rate = i == RATE || i == DIVIDEND;
        if (!isfinite(contract[i])) return refuse_value(array, row, i, contract[i], "is not finite");
        if (!is_rate && contract[i] < 0) return refuse_value(array, row, i, contract[i], "is negative");
        if (is_rate && fabs(contract[i] * contract[EXPIRY]) > LARGEST_EXPONENT)
            return refuse_value(array, row, i, contract[i], TOO_LARGE_A_RATE);
    }
    return NULL;
}

tft_error *read_contracts(const tft_node *node, tft_run *run, const tft_array **out_array, const double **out_rows)
{
    const tft_array *array = tft_node_object(node, "contracts");
    const tft_tensor *tensor = &array->tensor;
    if (tensor->dtype != TFT_F64 || tensor->rank != 2 || tensor->shape[1] != CONTRACT_SIZE) {
        return tft_bad_input("%s: contracts are f64[rows,6], for spot, strike, expiry, rate, dividend and volatility, "
                             "and these are %s",
                             array->name, tft_tensor_text(tensor).text);
    }
    *out_array = array;
    *out_rows = array_values(array);
    for (int64_t row = 0; row < tensor->shape[0]; row++)
        TFT_TRY(check_contract(array, row, *out_rows + row * CONTRACT_SIZE));
    uint64_t checksum = tft_ranks_checksum(0, *out_rows, (size_t)tft_tensor_span_bytes(tensor));
    return tft_ranks_agree(tft_run_runtime(run), checksum, "the contracts of %s", array->name);
}

tft_error *check_rate_bounds(const contract_bounds *bounds, int column)
{
    double furthest = -bounds->low[column] > bounds->high[column] ? bounds->low[column] : bounds->high[column];
    if (fabs(furthest * bounds->high[EXPIRY]) <= LARGEST_EXPONENT) return NULL;
    return tft_bad_input("%s: the bound %g " TOO_LARGE_A_RATE, contract_names[column], furthest);
}

tft_error *read_bounds(const tft_node *node, contract_bounds *out_bounds)
{
    for (int i = 0; i < CONTRACT_SIZE; i++) {
        int count = 0;
        const double *ends = tft_node_floats(node, contract_names[i], &count);
        if (count < 1 || count > 2 || ends[0] > ends[count - 1])
            return tft_bad_input("%s takes its lowest value and then its highest, or one value", contract_names[i]);
        out_bounds->low[i] = ends[0];
        out_bounds->high[i] = ends[count - 1];
    }
    return NULL;
}

static tft_error *run_sobol_contracts(tft_node *node, tft_run *run TFT_UNUSED)
{
    int64_t count = tft_node_int(node, "count");
    contract_bounds bounds;
    tft_array *array = NULL;
    TFT_TRY(read_bounds(node, &bounds));
    TFT_TRY(tft_node_new_array(node, NULL, TFT_TENSOR(TFT_F64, count, CONTRACT_SIZE), &array));
    array->column_names = contract_names;
    double *values = array_values(array);
    fill_sobol_points(count, tft_node_has(node, "scramble"), (uint64_t)tft_node_int(node, "scramble"), values);
    for (int64_t i = 0; i < count * CONTRACT_SIZE; i++) {
        int column = (int)(i % CONTRACT_SIZE);
        values[i] = bounds.low[column] + values[i] * (bounds.high[column] - bounds.low[column]);
    }
    return NULL;
}

static const tft_op op = {
    sizeof op,
    0,
    "sobol_contracts",
    "Contracts spread over bounds, by the first points of a Sobol sequence",
    NULL,
    TFT_PORTS(CONTRACTS_INPUT),
    TFT_ATTRS({"count", TFT_ATTR_INT, .limits = "1..16777216", .doc = "How many"},
              {"scramble", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "0..",
               .doc = "A seed with which to scramble the points; by default they are plain"},
              BOUNDS_ATTRS),
    .run = run_sobol_contracts,
};

tft_error *register_contracts(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

/* The Monte Carlo plugin: contracts, their prices by formula and by simulation, and the spectral surrogate. */
#ifndef MONTECARLO_H
#define MONTECARLO_H

#include <tftrun/contracts/array.h>
#include <tftrun/json.h>

#include "simulation.h"

tft_error *register_sobol(tft_registry *registry);
tft_error *register_contracts(tft_registry *registry);
tft_error *register_price(tft_registry *registry);
tft_error *register_surrogate_source(tft_registry *registry);
tft_error *register_surrogate_price(tft_registry *registry);
tft_error *register_benchmark(tft_registry *registry);
tft_error *register_cases(tft_registry *registry);

/* Of an f64 array, which is never empty. */
static inline double *array_values(const tft_array *array)
{
    return (double *)((char *)array->tensor.buffer + array->tensor.offset_bytes);
}

/* sobol.c. The first `count` points, each of CONTRACT_SIZE coordinates. */
void fill_sobol_points(int64_t count, bool scramble, uint64_t seed, double *out_points);

/* contracts.c */

extern const char *const contract_names[CONTRACT_SIZE];

typedef struct contract_bounds {
    double low[CONTRACT_SIZE], high[CONTRACT_SIZE];
} contract_bounds;

#define BOUND_ATTR(name, pair, limit)                                                                             \
    {                                                                                                             \
        (name), TFT_ATTR_FLOATS, .fallback = (pair), .limits = (limit), .doc = "The lowest and the highest " name \
    }
#define BOUNDS_ATTRS                                                                                                  \
    BOUND_ATTR("spot", "80,120", "0.."), BOUND_ATTR("strike", "80,120", "0.."), BOUND_ATTR("expiry", "0.1,2", "0.."), \
        BOUND_ATTR("rate", "0,0.1", NULL), BOUND_ATTR("dividend", "0,0.05", NULL),                                    \
        BOUND_ATTR("volatility", "0.1,0.5", "0..")
#define CONTRACTS_INPUT                                                                                              \
    {                                                                                                                \
        "contracts", .doc = "[rows, 6]: spot, strike, expiry, rate, dividend and volatility", .kind = TFT_KIND_ARRAY \
    }

tft_error *read_bounds(const tft_node *node, contract_bounds *out_bounds);
/* Refuses bounds on RATE or DIVIDEND that allow contracts which read_contracts would refuse. */
tft_error *check_rate_bounds(const contract_bounds *bounds, int column);
/* Checks the node's input `contracts`, and gives its rows. */
tft_error *read_contracts(const tft_node *node, tft_run *run, const tft_array **out_array, const double **out_rows);

/* formulas.c. Each is for the payoff and the steps of `rules`, under the exact scheme. */

static inline double option_sign(int option)
{
    return option == CALL ? 1 : -1;
}

static inline double discount_of(const double *contract)
{
    return exp(-contract[RATE] * contract[EXPIRY]);
}

static inline bool is_certain(const double *contract)
{
    return contract[VOLATILITY] == 0 || contract[EXPIRY] == 0 || contract[SPOT] == 0;
}

/* What the option is written on, over the spot, on the path with no volatility. */
double certain_growth(path_rules rules, const double *contract);

/* The law of the last price, or else of the geometric mean. */
typedef struct lognormal {
    double mean;
    double deviation; /* of its logarithm */
} lognormal;

lognormal exact_law(path_rules rules, const double *contract);

typedef struct payoff_law {
    double chance;          /* of ending in the money */
    double share;           /* of the underlying's mean, that comes from there */
    double mean, deviation; /* not discounted. The deviation may overflow */
} payoff_law;

payoff_law payoff_law_of(lognormal law, double strike, int option);
/* Black and Scholes's price, or that of the geometric Asian option. */
double formula_price(path_rules rules, const double *contract, int option);

#endif

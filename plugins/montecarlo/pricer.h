/* A pricer runs paths through one plan of a bounded size, however many paths, steps and contracts there are. */
#ifndef PRICER_H
#define PRICER_H

#include "montecarlo.h"

typedef struct pricing {
    path_rules rules;
    bool fp64;
    int64_t paths;
    int64_t seed;
    int64_t most_tiles; /* in one run of the plan, or 0 for what suits the device. It changes no result */
} pricing;

/* A sample is a path, or an antithetic pair. */
static inline int64_t sample_count(const pricing *settings)
{
    return settings->rules.antithetic ? tft_divide_up(settings->paths, 2) : settings->paths;
}

/* estimate.c */

typedef struct estimate {
    double value;
    double error; /* the standard error; NaN when there are too few paths to tell */
} estimate;

enum { PRICE, DELTA, VEGA, QUANTITIES };

typedef struct valuation {
    estimate of[QUANTITIES][OPTIONS];
} valuation;

/* Sets all TERM_SIZE terms, each rounded to the paths' precision, and returns their unit. */
double set_pricing_terms(const pricing *settings, const double *contract, double *out_terms);
/* Whether the paths are too few to reach the outcomes that carry the call's value. */
bool misses_the_tail(const pricing *settings, const double *contract);
/* From a contract's ALL_SUMS. */
valuation value_contract(const pricing *settings, const double *contract, const double *sums);

/* pricer.c */

typedef double bundle_sums[ALL_SUMS];

/* The bundles of some contracts are numbered through. The ranks share a stage of them, and each goes through its share
 * in runs of the plan. */
typedef struct pricer {
    pricing settings;
    tft_runtime *runtime;
    tft_device *device;
    tft_builder *builder;
    tft_plan *plan;
    int64_t rows; /* the most contracts at a time */
    int64_t bundle_tiles, contract_bundles, stage_bundles, run_bundles;
    int64_t bundles_done, bundles_due; /* it shows its progress if the caller sets how many are due */
    tft_value *terms, *place, *sums;
    void *buffer; /* of the terms and the place */
    tft_arena arena;
    void *host_terms;
    bundle_sums *stage, *totals;
} pricer;

/* For a table of `row_count` contracts. Call pricer_close whether or not this fails. */
tft_error *pricer_open(pricer *p, tft_runtime *runtime, const pricing *settings, int64_t row_count, bool describe_only);
/* Values at most `p->rows` contracts, which stand from `first_row` on in their table. A contract's paths follow from
 * the seed and its row alone. All ranks call this alike, and get the same values. */
tft_error *pricer_run(pricer *p, const double *contracts, int64_t first_row, int64_t count, valuation *out_values);
void pricer_close(pricer *p);

#endif

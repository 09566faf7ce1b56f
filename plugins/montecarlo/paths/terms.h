/* What the host and the path kernels agree on, as C and as CUDA. */
#ifndef PATHS_TERMS_H
#define PATHS_TERMS_H

#ifndef TFT_INLINE
#include <math.h>
#include <tftrun/random.h>
#endif

/* A contract is an array of these. */
enum { SPOT, STRIKE, EXPIRY, RATE, DIVIDEND, VOLATILITY, CONTRACT_SIZE };
enum { CALL, PUT, OPTIONS };
/* What an option is written on: the last price, or the arithmetic or geometric mean of those after each step. */
enum { EUROPEAN, ASIAN, GEOMETRIC };

/* All but `steps` and `payoff` are flags. */
typedef struct path_rules {
    int steps, payoff, is_euler, antithetic, control, greeks;
} path_rules;

/* One Philox block gives a step to each path of a group. A tile is the groups that 32 lanes take in a few rounds, and
 * a bundle is 64 tiles. Sums go by lane, tile and bundle, so their order never depends on who computes them. */
enum { GROUP_PATHS = 4, TILE_LANES = 32, BUNDLE_TILES = 64 };
/* The lanes that share one contract's paths in training. */
enum { CONTRACT_LANES = 256 };

/* Which paths a run of path_sums takes. Its bundles are numbered through the contracts that it has the terms of. */
enum {
    PLACE_SEED,
    PLACE_SAMPLES,
    PLACE_CONTRACT_BUNDLES,
    PLACE_FIRST_ROW,
    PLACE_FIRST_BUNDLE,
    PLACE_BUNDLES,
    PLACE_SIZE
};

typedef struct tile_place {
    int64_t row;  /* among the terms */
    int64_t tile; /* within its contract */
} tile_place;

/* Of a run's `task`, where each bundle has `tiles` of them. */
TFT_INLINE tile_place place_of_task(const int64_t *place, int64_t tiles, int64_t task)
{
    int64_t bundle = place[PLACE_FIRST_BUNDLE] + task / tiles;
    tile_place found = {bundle / place[PLACE_CONTRACT_BUNDLES],
                        bundle % place[PLACE_CONTRACT_BUNDLES] * BUNDLE_TILES + task % tiles};
    return found;
}

/* The sums for each option. A square's sum follows that of its value. */
enum {
    SUM_VALUE,
    SUM_VALUE_SQUARES,
    SUM_CONTROL,
    SUM_CONTROL_SQUARES,
    SUM_PRODUCTS, /* of value and control */
    SUM_DELTA,
    SUM_DELTA_SQUARES,
    SUM_VEGA,
    SUM_VEGA_SQUARES,
    OPTION_SUMS,
    ALL_SUMS = OPTIONS * OPTION_SUMS,
};

TFT_INLINE int is_summed(path_rules rules, int sum)
{
    int kind = sum % OPTION_SUMS;
    return kind < SUM_CONTROL || (kind < SUM_DELTA ? rules.control : rules.greeks);
}

/* A contract as its paths need it. Prices are in a unit that keeps them near 1, and logarithms are to base 2. */
enum {
    TERM_LOG_START,
    TERM_LOG_DRIFT,
    TERM_LOG_SPREAD,
    TERM_GROWTH, /* (r - d) dt */
    TERM_SPREAD, /* v sqrt(dt) */
    TERM_STRIKE,
    /* For each option, what a path with no volatility gives. Samples are summed as differences from these, or a small
     * variance would be lost in the rounding of large squares. */
    TERM_VALUE_CENTRES,
    TERM_CONTROL_CENTRES = TERM_VALUE_CENTRES + OPTIONS,
    TERM_DELTA_CENTRES = TERM_CONTROL_CENTRES + OPTIONS,
    TERM_SIZE = TERM_DELTA_CENTRES + OPTIONS,
};

/* Sets the terms before the centres, and returns their unit. */
TFT_INLINE double set_path_terms(path_rules rules, const double *contract, double *out_terms)
{
    const double log2_e = 1.4426950408889634;
    double drift = (contract[RATE] - contract[DIVIDEND]) * contract[EXPIRY];
    double spread = contract[VOLATILITY] * sqrt(contract[EXPIRY] / rules.steps);
    double unit = fmax(contract[SPOT] * exp(rules.payoff == EUROPEAN ? drift : fmax(drift, 0.0)), contract[STRIKE]);
    if (unit == 0) unit = 1;
    out_terms[TERM_LOG_START] = log2(contract[SPOT] / unit);
    out_terms[TERM_LOG_DRIFT] = log2_e * (drift / rules.steps - spread * spread / 2);
    out_terms[TERM_LOG_SPREAD] = log2_e * spread;
    out_terms[TERM_GROWTH] = drift / rules.steps;
    out_terms[TERM_SPREAD] = spread;
    out_terms[TERM_STRIKE] = contract[STRIKE] / unit;
    return unit;
}

/* Step t of a group draws Philox4x32-10 of the counter (group, t, contract, high), with the seed as its key. In this
 * order, four of the twenty products do not change from step to step. */
enum { PHILOX_ROUNDS = 10 };

#define PHILOX_FIRST_FACTOR 0xD2511F53U
#define PHILOX_SECOND_FACTOR 0xCD9E8D57U

TFT_INLINE uint32_t round_key(uint64_t seed, uint32_t index)
{
    return index % 2 ? (uint32_t)(seed >> 32) + index / 2 * 0xBB67AE85U : (uint32_t)seed + index / 2 * 0x9E3779B9U;
}

/* The groups that a lane simulates, one in each round. */
typedef struct path_course {
    uint64_t seed;
    uint32_t contract;
    uint32_t high;        /* the upper word of the group's number in pricing, and of the contract's in training */
    uint32_t first_group; /* on a CPU, that of the first lane */
    int stride, rounds, steps;
} path_course;

TFT_INLINE uint32_t group_of(const path_course *course, int round)
{
    return course->first_group + (uint32_t)(round * course->stride);
}

/* The rounds in which groups from `first_group` on, `stride` apart, hold any of the first `paths`. */
TFT_INLINE int64_t rounds_within(int64_t paths, int64_t first_group, int stride)
{
    int64_t groups = (paths + GROUP_PATHS - 1) / GROUP_PATHS - first_group;
    return groups > 0 ? (groups + stride - 1) / stride : 0;
}

/* The number of a sample among all that a training draws. `clock` is as in tftrun/builder.h. */
TFT_INLINE uint64_t sample_number(const int64_t *clock, int64_t row)
{
    return (uint64_t)(clock[1] * clock[3] + clock[2] + row);
}

#endif

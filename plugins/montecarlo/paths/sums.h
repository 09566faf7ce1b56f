/* What one lane sums over its paths, for pricing and for training. It follows path.h. */
#ifndef PATHS_SUMS_H
#define PATHS_SUMS_H

/* Delta and vega are pathwise. The host gives them the option's sign and their scale. */
typedef struct sample {
    numbers value, control, delta, vega;
} sample;

PATH_INLINE sample sample_of(path_rules rules, const number *terms, int option, outcome end)
{
    numbers gain = gain_of(terms, option, end.underlying);
    numbers control = rules.payoff == ASIAN ? payoff_of(terms, option, end.exact) : end.exact;
    sample made = {
        where_positive(gain, gain) - terms[TERM_VALUE_CENTRES + option], control - terms[TERM_CONTROL_CENTRES + option],
        where_positive(gain, end.underlying) - terms[TERM_DELTA_CENTRES + option], where_positive(gain, end.slope)};
    return made;
}

PATH_INLINE sample mean_sample(sample a, sample b)
{
    sample mean = {(a.value + b.value) / 2, (a.control + b.control) / 2, (a.delta + b.delta) / 2,
                   (a.vega + b.vega) / 2};
    return mean;
}

PATH_INLINE void add_with_square(numbers value, numbers *sums)
{
    sums[0] += value;
    sums[1] += value * value;
}

/* Only where `wanted` is positive. */
PATH_INLINE void add_sample(path_rules rules, sample taken, numbers wanted, numbers *sums)
{
    numbers value = where_positive(wanted, taken.value);
    add_with_square(value, &sums[SUM_VALUE]);
    if (rules.control) {
        add_with_square(where_positive(wanted, taken.control), &sums[SUM_CONTROL]);
        sums[SUM_PRODUCTS] += value * taken.control;
    }
    if (rules.greeks) {
        add_with_square(where_positive(wanted, taken.delta), &sums[SUM_DELTA]);
        add_with_square(where_positive(wanted, taken.vega), &sums[SUM_VEGA]);
    }
}

/* How many of each lane's paths are among the first `count`; more than there are is as good as all. */
PATH_INLINE numbers wanted_paths(int64_t count, int64_t group)
{
    int64_t left = count - group * GROUP_PATHS;
    return (number)(int)(left < 1024 ? left : 1024) - lane_numbers() * (number)GROUP_PATHS;
}

/* The ALL_SUMS of a lane's part of a tile: `rounds` groups from `first_group` on, TILE_LANES apart. */
PATH_INLINE void sum_tile_lane(path_rules rules, const number *terms, const int64_t *place, int64_t row,
                               int64_t first_group, int rounds, numbers *out_sums)
{
    UNROLLED
    for (int i = 0; i < ALL_SUMS; i++) out_sums[i] = splat(0);
    int64_t left = rounds_within(place[PLACE_SAMPLES], first_group, TILE_LANES);
    /* A tile lies within one upper word, since `rounds` is a power of two. */
    path_course course = {(uint64_t)place[PLACE_SEED],
                          (uint32_t)(place[PLACE_FIRST_ROW] + row),
                          (uint32_t)(first_group >> 32),
                          (uint32_t)first_group,
                          TILE_LANES,
                          left < rounds ? (int)left : rounds,
                          rules.steps};
    path_draws draws;
    begin_draws(&draws, course);
    ROLLED
    for (int round = 0; round < course.rounds; round++) {
        path paths[GROUP_PATHS];
        simulate_group(rules, terms, &draws, round, paths);
        numbers wanted = wanted_paths(place[PLACE_SAMPLES], first_group + (int64_t)round * TILE_LANES);
        UNROLLED
        for (int i = 0; i < GROUP_PATHS; i++) {
            outcome end = outcome_of(rules, terms, &paths[i], 0);
            outcome mirror = rules.antithetic ? outcome_of(rules, terms, &paths[i], 1) : end;
            UNROLLED
            for (int option = 0; option < OPTIONS; option++) {
                sample taken = sample_of(rules, terms, option, end);
                if (rules.antithetic) taken = mean_sample(taken, sample_of(rules, terms, option, mirror));
                add_sample(rules, taken, wanted - (number)i, &out_sums[option * OPTION_SUMS]);
            }
        }
    }
}

/* What training wants of a contract's payoffs. */
typedef struct payoff_request {
    int64_t paths;
    int option;
    int frequencies; /* 0 for plain sums */
    double spacing;
} payoff_request;

/* Adds cos(k u p) to sums[k - 1] and sin(k u p) to sums[count + k - 1], by turning each point k times. */
PATH_INLINE void add_waves(const numbers *payoffs, numbers wanted, number half_turns, int count, numbers *sums)
{
    numbers turn_x[GROUP_PATHS];
    numbers turn_y[GROUP_PATHS];
    numbers x[GROUP_PATHS];
    numbers y[GROUP_PATHS];
    UNROLLED
    for (int i = 0; i < GROUP_PATHS; i++) {
        circle_point(payoffs[i], half_turns, where_positive(wanted - (number)i, splat(1)), &turn_x[i], &turn_y[i]);
        x[i] = turn_x[i];
        y[i] = turn_y[i];
    }
    for (int k = 0; k < count; k++) {
        sums[k] += (x[0] + x[1]) + (x[2] + x[3]);
        sums[count + k] += (y[0] + y[1]) + (y[2] + y[3]);
        UNROLLED
        for (int i = 0; i < GROUP_PATHS; i++) {
            numbers next_x = x[i] * turn_x[i] - y[i] * turn_y[i];
            y[i] = x[i] * turn_y[i] + y[i] * turn_x[i];
            x[i] = next_x;
        }
    }
}

typedef struct payoff_terms {
    number terms[TERM_VALUE_CENTRES];
    number worth; /* of their unit, today */
} payoff_terms;

PATH_INLINE payoff_terms payoff_terms_of(path_rules rules, const float *narrow_contract)
{
    double contract[CONTRACT_SIZE];
    double terms[TERM_VALUE_CENTRES];
    payoff_terms made;
    for (int i = 0; i < CONTRACT_SIZE; i++) contract[i] = narrow_contract[i];
    made.worth = (number)(set_path_terms(rules, contract, terms) * exp(-contract[RATE] * contract[EXPIRY]));
    for (int i = 0; i < TERM_VALUE_CENTRES; i++) made.terms[i] = (number)terms[i];
    return made;
}

/* Over the groups from `lane` on, CONTRACT_LANES apart: adds to `sums` the discounted payoff of each of a group's
 * paths, or else their waves. */
PATH_INLINE void sum_contract_lane(path_rules rules, payoff_request request, payoff_terms contract,
                                   const int64_t *clock, int64_t row, int lane, numbers *sums)
{
    const number *terms = contract.terms;
    uint64_t serial = sample_number(clock, row);
    path_course course = {(uint64_t)clock[0], (uint32_t)serial, (uint32_t)(serial >> 32),
                          (uint32_t)lane,     CONTRACT_LANES,   (int)rounds_within(request.paths, lane, CONTRACT_LANES),
                          rules.steps};
    path_draws draws;
    begin_draws(&draws, course);
    ROLLED
    for (int round = 0; round < course.rounds; round++) {
        path paths[GROUP_PATHS];
        simulate_group(rules, terms, &draws, round, paths);
        numbers wanted = wanted_paths(request.paths, group_of(&course, round));
        numbers payoffs[GROUP_PATHS];
        UNROLLED
        for (int i = 0; i < GROUP_PATHS; i++) {
            payoffs[i] =
                contract.worth * payoff_of(terms, request.option, outcome_of(rules, terms, &paths[i], 0).underlying);
            if (!request.frequencies) sums[i] += where_positive(wanted - (number)i, payoffs[i]);
        }
        if (request.frequencies)
            add_waves(payoffs, wanted, (number)(request.spacing / 3.141592653589793), request.frequencies, sums);
    }
}

#endif

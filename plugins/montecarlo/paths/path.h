/* Geometric Brownian paths that stay in registers, as C and as CUDA.
 *
 * It follows numbers and draws, from cpu/ or from cuda/. Those define `number`, and `numbers`: one for each lane of a
 * vector, or one for a GPU thread. A lane follows the four paths of a group. Where `rules` is constant, what it does
 * not ask for is compiled away. */
#ifndef PATHS_PATH_H
#define PATHS_PATH_H

/* An average is summed in runs, so that a long path's late steps are not rounded away. */
enum { RUN_STEPS = 256, SIDES = 2 };

/* A path, or its antithetic mirror. Slopes are derivatives by TERM_SPREAD. */
typedef struct path_side {
    numbers price, log_slope; /* Euler's scheme alone must carry these */
    numbers run, total;       /* of the prices, or for a geometric mean of their logarithms */
    numbers total_slope;
} path_side;

typedef struct path {
    numbers position; /* the sum of its normals. Drift is added afterwards, and so gathers no rounding */
    numbers area;     /* the sum of its positions */
    path_side sides[SIDES];
} path;

typedef struct outcome {
    numbers underlying, slope;
    numbers exact; /* the last price or the geometric mean under the exact scheme, whose law is known */
} outcome;

PATH_INLINE numbers exact_price(const number *terms, number time, numbers position)
{
    return numbers_exp2(position * terms[TERM_LOG_SPREAD] + (time * terms[TERM_LOG_DRIFT] + terms[TERM_LOG_START]));
}

PATH_INLINE numbers exact_log_slope(const number *terms, number time, numbers position)
{
    return position - time * terms[TERM_SPREAD];
}

PATH_INLINE void take_euler_step(path_rules rules, const number *terms, numbers normal, path_side *side)
{
    numbers change = normal * terms[TERM_SPREAD] + terms[TERM_GROWTH];
    side->price = numbers_abs(side->price * change + side->price);
    /* The tiny term keeps a path that lands on zero from dividing by it. */
    if (rules.greeks) side->log_slope += normal / (change + 1 + (number)1e-20);
    if (rules.payoff == EUROPEAN) return;
    side->run += rules.payoff == ASIAN ? side->price : numbers_log2(side->price);
    if (rules.greeks) side->total_slope += rules.payoff == ASIAN ? side->price * side->log_slope : side->log_slope;
}

PATH_INLINE void take_step(path_rules rules, const number *terms, number time, numbers normal, numbers position,
                           path_side *side)
{
    if (rules.is_euler) {
        take_euler_step(rules, terms, normal, side);
    } else if (rules.payoff == ASIAN) {
        numbers price = exact_price(terms, time, position);
        side->run += price;
        if (rules.greeks) side->total_slope += price * exact_log_slope(terms, time, position);
    }
}

PATH_INLINE void advance_group(path_rules rules, const number *terms, path_draws *draws, int round, int step,
                               path *paths)
{
    numbers normals[GROUP_PATHS];
    draw_normals(draws, round, step, normals);
    number time = (number)(step + 1);
    UNROLLED
    for (int i = 0; i < GROUP_PATHS; i++) {
        path *p = &paths[i];
        p->position += normals[i];
        if (rules.payoff == GEOMETRIC || (rules.payoff == ASIAN && rules.control)) p->area += p->position;
        take_step(rules, terms, time, normals[i], p->position, &p->sides[0]);
        if (rules.antithetic) take_step(rules, terms, time, -normals[i], -p->position, &p->sides[1]);
    }
}

PATH_INLINE void end_run(path_side *side)
{
    side->total += side->run;
    side->run = splat(0);
}

/* Runs every step of a group's paths. */
PATH_INLINE void simulate_group(path_rules rules, const number *terms, path_draws *draws, int round, path *out_paths)
{
    numbers zero = splat(0);
    path_side start = {numbers_exp2(splat(terms[TERM_LOG_START])), zero, zero, zero, zero};
    path fresh = {zero, zero, {start, start}};
    UNROLLED
    for (int i = 0; i < GROUP_PATHS; i++) out_paths[i] = fresh;
    for (int first = 0; first < rules.steps; first += RUN_STEPS) {
        int end = first + RUN_STEPS < rules.steps ? first + RUN_STEPS : rules.steps;
        ROLLED
        for (int step = first; step < end; step++) advance_group(rules, terms, draws, round, step, out_paths);
        UNROLLED
        for (int i = 0; i < GROUP_PATHS; i++) {
            end_run(&out_paths[i].sides[0]);
            end_run(&out_paths[i].sides[1]);
        }
    }
}

PATH_INLINE outcome outcome_of(path_rules rules, const number *terms, const path *p, int side)
{
    const path_side *own = &p->sides[side];
    number share = 1 / (number)rules.steps;
    number time = rules.payoff == EUROPEAN ? (number)rules.steps : (number)(rules.steps + 1) / 2;
    numbers position = rules.payoff == EUROPEAN ? p->position : p->area * share;
    if (side) position = -position;
    numbers exact = exact_price(terms, time, position);
    outcome made = {exact, exact * exact_log_slope(terms, time, position), exact};
    if (rules.payoff == ASIAN) {
        made.underlying = own->total * share;
        made.slope = own->total_slope * share;
    } else if (rules.is_euler && rules.payoff == GEOMETRIC) {
        made.underlying = numbers_exp2(own->total * share);
        made.slope = made.underlying * own->total_slope * share;
    } else if (rules.is_euler) {
        made.underlying = own->price;
        made.slope = own->price * own->log_slope;
    }
    return made;
}

/* Negative where the option is out of the money. */
PATH_INLINE numbers gain_of(const number *terms, int option, numbers underlying)
{
    return option == CALL ? underlying - terms[TERM_STRIKE] : terms[TERM_STRIKE] - underlying;
}

PATH_INLINE numbers payoff_of(const number *terms, int option, numbers underlying)
{
    numbers gain = gain_of(terms, option, underlying);
    return where_positive(gain, gain);
}

#endif

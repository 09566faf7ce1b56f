/* Gives libsvm one problem for each C and pair of classes. They share the matrix, run side by side, and write to
 * places of their own, so the result does not depend on the threads. */
#include "classifier.h"

enum { PROBLEMS_BETWEEN_POLLS = 4 /* for each thread */ };

typedef struct problem {
    double c;
    int classes[2];
    machine *machine;
    bool is_solved;
    double objective, violation;
} problem;

typedef struct solver {
    const libsvm *library;
    const gram *k;
    const int32_t *y;
    int class_count;
    double tolerance;
    double weights[MAX_CLASSES];
    problem *problems;
} solver;

/* The rows of two classes, the first's before the second's. */
typedef struct pair {
    libsvm_problem given;
    double bounds[2];
    int64_t *rows;
    double *coefficients; /* positive for the second class */
} pair;

static void list_rows(const solver *s, const problem *p, pair *two)
{
    for (int side = 0; side < 2; side++) {
        two->bounds[side] = p->c * s->weights[p->classes[side]];
        for (int64_t row = 0; row < s->k->count; row++) {
            if (s->y[row] != p->classes[side]) continue;
            two->rows[two->given.count] = row;
            two->given.rows[two->given.count] = s->k->entries + row * (s->k->count + 1);
            two->given.sides[two->given.count++] = side;
        }
    }
}

/* libsvm does not say when it has run out of iterations, so the conditions of an optimum are checked here. */
static void measure(const pair *two, problem *p)
{
    double most_rising = -INFINITY;
    double least_falling = INFINITY;
    for (int i = 0; i < two->given.count; i++) {
        double sum = 0;
        for (int j = 0; j < two->given.count; j++) {
            if (two->coefficients[j] != 0) sum += two->coefficients[j] * two->given.rows[i][two->rows[j] + 1].value;
        }
        bool is_second = two->given.sides[i] > 0;
        double coefficient = two->coefficients[i];
        double bound = two->bounds[is_second];
        double slope = (is_second ? 1 : -1) - sum;
        if (coefficient < (is_second ? bound : 0)) most_rising = fmax(most_rising, slope);
        if (coefficient > (is_second ? 0 : -bound)) least_falling = fmin(least_falling, slope);
        p->objective += fabs(coefficient) - coefficient * sum / 2;
    }
    p->violation = most_rising - least_falling;
}

/* A pair's coefficients sum to 0, so of all the terms of centering only the columns' means reach a decision. */
static void keep(const solver *s, const problem *p, const pair *two, double bias)
{
    for (int i = 0; i < two->given.count; i++) {
        int64_t row = two->rows[i];
        int against = two->given.sides[i] > 0 ? p->classes[0] : p->classes[1] - 1;
        p->machine->coefficients[row * (s->class_count - 1) + against] = two->coefficients[i] / s->k->norms[row];
        bias -= two->coefficients[i] * s->k->column_means[row];
    }
    p->machine->biases[pair_of(s->class_count, p->classes[0], p->classes[1])] = bias;
}

/* False when out of memory. */
static bool solve_pair(const solver *s, problem *p, pair *two)
{
    list_rows(s, p, two);
    bool has_first = two->given.count && two->given.sides[0] == 0;
    bool has_second = two->given.count && two->given.sides[two->given.count - 1] == 1;
    /* A fold may lack a class, and the other then always wins. */
    double bias = has_second ? 1 : -1;
    if (has_first && has_second) {
        if (!libsvm_solve(s->library, &two->given, two->bounds, s->tolerance, two->coefficients, &bias)) return false;
        measure(two, p);
    }
    keep(s, p, two, bias);
    return true;
}

static void solve_problem(const void *argument, int64_t index, int worker TFT_UNUSED)
{
    const solver *s = argument;
    problem *p = &s->problems[index];
    tft_arena arena = {0};
    pair two = {0};
    two.given.rows = tft_arena_array(&arena, s->k->count, sizeof(libsvm_entry *));
    two.given.sides = tft_arena_array(&arena, s->k->count, sizeof *two.given.sides);
    two.rows = tft_arena_array(&arena, s->k->count, sizeof *two.rows);
    two.coefficients = tft_arena_array(&arena, s->k->count, sizeof *two.coefficients);
    p->is_solved = two.given.rows && two.given.sides && two.rows && two.coefficients && solve_pair(s, p, &two);
    tft_arena_clear(&arena);
}

static void weigh_classes(const recipe *r, solver *s)
{
    double counts[MAX_CLASSES] = {0};
    int present = 0;
    for (int64_t row = 0; row < s->k->count; row++) present += counts[s->y[row]]++ == 0;
    for (int i = 0; i < s->class_count; i++)
        s->weights[i] = r->balances ? (double)s->k->count / (present * fmax(counts[i], 1)) : r->class_weights[i];
}

static tft_error *list_problems(const solver *s, double c, tft_arena *arena, machine *made, problem *problems)
{
    *made = (machine){tft_arena_array(arena, s->k->count * (s->class_count - 1), sizeof(double)),
                      tft_arena_array(arena, pair_count(s->class_count), sizeof(double))};
    for (int first = 0; first < s->class_count; first++) {
        for (int second = first + 1; second < s->class_count; second++)
            *problems++ = (problem){c, {first, second}, made};
    }
    return made->coefficients && made->biases ? NULL : tft_error_no_memory();
}

tft_error *solve(const host *h, const recipe *r, const gram *k, const int32_t *y, int class_count, const double *cs,
                 int c_count, tft_arena *arena, machine *out_machines)
{
    int64_t count = (int64_t)c_count * pair_count(class_count);
    problem *problems = tft_arena_array(arena, count, sizeof *problems);
    if (!problems) return tft_error_no_memory();
    solver s = {h->solver, k, y, class_count, r->tolerance};
    weigh_classes(r, &s);
    for (int64_t i = 0; i < c_count; i++)
        TFT_TRY(list_problems(&s, cs[i], arena, &out_machines[i], problems + i * pair_count(class_count)));
    int64_t at_once = (int64_t)PROBLEMS_BETWEEN_POLLS * h->cpu->thread_count;
    for (int64_t first = 0; first < count; first += at_once) {
        TFT_TRY(tft_runtime_poll(tft_run_runtime(h->run)));
        s.problems = problems + first;
        h->cpu->parallel(h->handle, tft_min(at_once, count - first), solve_problem, &s);
    }
    for (const problem *p = problems; p < problems + count; p++) {
        if (!p->is_solved) return tft_error_no_memory();
        p->machine->objective += p->objective;
        if (p->violation > fmax(10 * r->tolerance, 0.01))
            tft_run_notice(
                h->run, "at C = %g the solver stopped short of the optimum; a smaller c, or center=true, helps", p->c);
    }
    return NULL;
}

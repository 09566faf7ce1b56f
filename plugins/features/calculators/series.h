/* A series while its features are computed, and the tools that many calculators use. */

enum {
    MARGIN = 64, /* zeros on each side of `x`, and after `centred` */
    MOST_LAGS = 40,
};

/* Each lane has a copy. The arrays are the team's. */
typedef struct series {
    const feature_setup *setup;
    int n;
    double sum, mean, variance, deviation, least, greatest;
    double *x;
    double *centred;
    double *sorted; /* between two NaNs */
    double *row;    /* all columns of the catalogue */
    double *spare;  /* the rest of the scratch memory, which each piece of work uses anew */
} series;

HELPER double lesser(double a, double b)
{
    return a < b ? a : b;
}

HELPER double greater(double a, double b)
{
    return a > b ? a : b;
}

HELPER int fewer(int a, int b)
{
    return a < b ? a : b;
}

HELPER double squared(double value)
{
    return value * value;
}

/* A count in floating point keeps a loop's vectors to one type. */
HELPER double one_if(bool condition)
{
    return condition ? 1.0 : 0.0;
}

HELPER int power_of_two_from(int least)
{
    int power = 8;
    while (power < least) power *= 2;
    return power;
}

/* Arrays start on a cache line, and a line apart, so that those of 2^k elements do not compete for cache sets. */
HELPER double *take(double **spare, int count)
{
    double *taken = *spare;
    *spare += (count + 15) & ~7;
    return taken;
}

HELPER int *take_ints(double **spare, int count)
{
    return (int *)take(spare, (count + 1) / 2);
}

ROUTINE void fill(double *values, int count, double value)
{
    EACH(i, 0, count) values[i] = value;
    team_sync();
}

/* Waits until the lanes have finished with the old counts. */
ROUTINE void clear_counts(int *counts, int count)
{
    team_sync();
    EACH(i, 0, count) counts[i] = 0;
    team_sync();
}

HELPER int *take_cleared(double **spare, int count)
{
    int *taken = take_ints(spare, count);
    clear_counts(taken, count);
    return taken;
}

ROUTINE double sum_of(const double *values, int count)
{
    double sum = 0;
    EACH_SUM(i, 0, count, sum) sum += values[i];
    return team_sum(sum);
}

ROUTINE double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    EACH_SUM(i, 0, count, sum) sum += a[i] * b[i];
    return team_sum(sum);
}

/* out[k] is the sum of a[t] b[t + k]. Both `b` and `out` have room for `lags` rounded up to a multiple of 4. */
ROUTINE void lagged_sums(const double *a, const double *b, int count, int lags, double *out)
{
    for (int k = 0; k < lags; k += 4) {
        const double *shifted = b + k;
        double first = 0, second = 0, third = 0, fourth = 0;
        EACH_SUM(t, 0, count, first, second, third, fourth) {
            first += a[t] * shifted[t];
            second += a[t] * shifted[t + 1];
            third += a[t] * shifted[t + 2];
            fourth += a[t] * shifted[t + 3];
        }
        out[k] = team_sum(first);
        out[k + 1] = team_sum(second);
        out[k + 2] = team_sum(third);
        out[k + 3] = team_sum(fourth);
    }
    team_sync();
}

/* How many of the ascending `values` are below `limit`, or else not above it. For one lane. */
HELPER int count_before(const double *values, int count, double limit, bool or_equal)
{
    int first = 0;
    for (; count > 1; count -= count / 2) {
        double middle = values[first + count / 2];
        first += (or_equal ? middle <= limit : middle < limit) ? count / 2 : 0;
    }
    return first + (or_equal ? values[first] <= limit : values[first] < limit);
}

/* NumPy's linear quantile, to the last bit, of `count` ascending values among which the one at `left_out` is not. */
ROUTINE double quantile_without(const double *sorted, int count, int left_out, double q)
{
    double position = rounded_product(count - 1, q);
    int below = (int)position;
    int above = fewer(below + 1, count - 1);
    double low = sorted[below + (below >= left_out)];
    double high = sorted[above + (above >= left_out)];
    double part = position - below;
    return part < 0.5 ? low + rounded_product(high - low, part) : high - rounded_product(high - low, 1 - part);
}

HELPER double quantile_of(const series *s, double q)
{
    return quantile_without(s->sorted, s->n, s->n, q);
}

HELPER double median_of(const double *sorted, int count)
{
    return count % 2 ? sorted[count / 2] : (sorted[count / 2 - 1] + sorted[count / 2]) / 2;
}

/* 0.1 to 0.9, without 0.5. */
HELPER double decile(int index)
{
    int tenths = index + 1 + index / 4;
    return tenths / 10.0;
}

/* It is 0 at 0. */
HELPER double log_of_count(const series *s, int count)
{
    return count < TABULATED_LOGARITHMS ? s->setup->logarithms[count] : logarithm(count);
}

/* What follows from the sorted series. */

ROUTINE void quantiles(const series *s)
{
    const double *sorted = s->sorted;
    double *row = s->row;
    double asymmetry = fabs(s->mean - median_of(sorted, s->n));
    double range = s->greatest - s->least;
    EACH(i, 0, 20) row[AT_symmetry_looking + i] = one_if(asymmetry < i * 0.05 * range);
    SHARE(i, 0, 8) row[AT_quantile + i] = quantile_of(s, decile(i));
    if (s->n <= 7) return;
    double sum = 0;
    for (int low = 0, high = s->n - 1; high - low >= s->n - 7;)
        sum += fabs(sorted[low]) > fabs(sorted[high]) ? fabs(sorted[low++]) : fabs(sorted[high--]);
    row[AT_mean_n_absolute_max] = sum / 7;
}

ROUTINE void repeats(const series *s)
{
    const double *sorted = s->sorted;
    int n = s->n;
    double copies = 0, copies_sum = 0; /* of the points that equal the one before */
    double repeated = 0, repeated_sum = 0;
    EACH_SUM(i, 0, n, copies, copies_sum, repeated, repeated_sum) {
        double is_copy = one_if(sorted[i] == sorted[i - 1]);
        double starts_run = one_if(sorted[i] == sorted[i + 1]) * (1 - is_copy);
        copies += is_copy;
        copies_sum += is_copy * sorted[i];
        repeated += starts_run;
        repeated_sum += starts_run * sorted[i];
    }
    copies = team_sum(copies);
    repeated = team_sum(repeated);
    repeated_sum = team_sum(repeated_sum);
    double *row = s->row;
    row[AT_has_duplicate] = copies > 0;
    row[AT_percentage_of_reoccurring_values_to_all_values] = repeated / (n - copies);
    row[AT_percentage_of_reoccurring_datapoints_to_all_datapoints] = (repeated + copies) / n;
    row[AT_sum_of_reoccurring_values] = repeated_sum;
    row[AT_sum_of_reoccurring_data_points] = repeated_sum + team_sum(copies_sum);
    row[AT_ratio_value_number_to_time_series_length] = (n - copies) / n;
}

/* The shortest decimal form of a double starts with d exactly when the double is at least the one nearest to d 10^e,
 * and below that of the next digit. So the digits are counted by searching the sorted series for those starts. */
ROUTINE void benford_correlation(const series *s)
{
    const double *sorted = s->sorted;
    const double *starts = s->setup->digit_starts;
    int n = s->n;
    int negatives = count_before(sorted, n, 0, false);
    int positives_from = count_before(sorted, n, 0, true);
    if (positives_from - negatives == n) return;
    double smallest = lesser(negatives > 0 ? -sorted[negatives - 1] : INFINITY,
                             positives_from < n ? sorted[positives_from] : INFINITY);
    int first = (count_before(starts, DIGIT_STARTS, smallest, true) - 1) / 9 * 9;
    int end = count_before(starts, DIGIT_STARTS, greater(-s->least, s->greatest), true);
    double *from_start = s->spare; /* the number of points whose magnitude is at least each start */
    SHARE(i, first, end) {
        double start = greater(starts[i], smallest);
        from_start[i] = n - count_before(sorted, n, start, false) + count_before(sorted, n, -start, true);
    }
    from_start[end] = 0;
    team_sync();
    double covariance = 0, squares = 0;
    SHARE(digit, 0, 9) {
        double count = 0;
        for (int i = first + digit; i < end; i += 9) count += from_start[i] - from_start[i + 1];
        double excess = 9 * count - from_start[first];
        covariance += excess * s->setup->benford_shares[digit];
        squares += excess * excess;
    }
    covariance = team_sum(covariance);
    s->row[AT_benford_correlation] = covariance / sqrt(team_sum(squares));
}

typedef struct step_sizes {
    const double *steps, *lows, *highs; /* each step, and its two ends */
    int count;
} step_sizes;

/* For steps that are nearly all alike, whose variance the sum of their squares would lose. */
ROUTINE double corridor_squares(const step_sizes *all, double low, double high, double mean, bool is_absolute)
{
    const double *steps = all->steps, *lows = all->lows, *highs = all->highs;
    int count = all->count;
    double squares = 0;
    EACH_SUM(i, 0, count, squares) {
        double step = greater(steps[i], is_absolute ? -steps[i] : steps[i]);
        squares += one_if((lows[i] >= low) & (highs[i] <= high)) * squared(step - mean);
    }
    return team_sum(squares);
}

/* Gives the mean and variance of the steps inside, then those of their sizes. */
ROUTINE void corridor(const step_sizes *all, double low, double high, double *out)
{
    const double *steps = all->steps, *lows = all->lows, *highs = all->highs;
    int count = low < high ? all->count : 0;
    double inside = 0, sum = 0, sizes = 0, squares = 0;
    EACH_SUM(i, 0, count, inside, sum, sizes, squares) {
        double is_inside = one_if((lows[i] >= low) & (highs[i] <= high));
        double step = is_inside * steps[i];
        inside += is_inside;
        sum += step;
        sizes += fabs(step);
        squares += step * step;
    }
    inside = greater(team_sum(inside), 1);
    squares = team_sum(squares) / inside;
    for (int is_absolute = 0; is_absolute < 2; is_absolute++) {
        double mean = team_sum(is_absolute ? sizes : sum) / inside;
        double variance = inside > 1 ? squares - mean * mean : 0;
        if (inside > 1 && variance < 1e-4 * squares)
            variance = corridor_squares(all, low, high, mean, is_absolute) / inside;
        out[2 * is_absolute] = mean;
        out[2 * is_absolute + 1] = variance;
    }
}

ROUTINE void corridors(const series *s)
{
    const double *x = s->x;
    double *spare = s->spare;
    int count = s->n - 1;
    double *steps = take(&spare, count), *lows = take(&spare, count), *highs = take(&spare, count);
    EACH(i, 0, count) {
        steps[i] = x[i + 1] - x[i];
        lows[i] = lesser(x[i], x[i + 1]);
        highs[i] = greater(x[i], x[i + 1]);
    }
    double *bounds = spare;
    SHARE(i, 0, CORRIDOR_STEPS + 1) bounds[i] = quantile_of(s, i / (double)CORRIDOR_STEPS);
    team_sync();
    step_sizes all = {steps, lows, highs, count};
    double *out = s->row + AT_change_quantiles;
    for (int low = 0; low < CORRIDOR_STEPS; low++) {
        for (int high = low + 1; high <= CORRIDOR_STEPS; high++, out += 4)
            corridor(&all, bounds[low], bounds[high], out);
    }
}

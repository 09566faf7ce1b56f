/* Sums over the series and over its steps. */

HELPER double every_eighth(const double *values, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i += 8) sum += values[i];
    return sum;
}

HELPER double sum_in_eights(const double *values, int count)
{
    int whole = count / 8 * 8;
    double sum = 0;
    for (const double *half = values; half < values + 8; half += 4) {
        sum += (every_eighth(half, whole) + every_eighth(half + 1, whole)) +
               (every_eighth(half + 2, whole) + every_eighth(half + 3, whole));
    }
    for (int i = whole; i < count; i++) sum += values[i];
    return sum;
}

/* Adds in NumPy's order: by halves, down to blocks of 128. Sensors' values often lie exactly on the mean or a whole
 * sigma from it, and are then counted as tsfresh counts them. Each lane computes the whole sum. */
ROUTINE double pairwise_sum(const double *values, int count)
{
    double first_halves[24];
    int second_counts[24]; /* 0 once that half is under way */
    int depth = 0;
    for (;;) {
        for (; count > 128; count = count / 16 * 8) second_counts[depth++] = count - count / 16 * 8;
        double sum = sum_in_eights(values, count);
        while (depth > 0 && second_counts[depth - 1] == 0) sum += first_halves[--depth];
        if (depth == 0) return sum;
        values += count;
        count = second_counts[depth - 1];
        second_counts[depth - 1] = 0;
        first_halves[depth - 1] = sum;
    }
}

ROUTINE void summarise(series *s)
{
    const double *x = s->x;
    double *centred = s->centred, *squares = s->spare;
    int n = s->n;
    double least = INFINITY, greatest = -INFINITY;
    EACH_EXTREME(i, 0, n, least, greatest) {
        least = lesser(least, x[i]);
        greatest = greater(greatest, x[i]);
    }
    s->least = team_least(least);
    s->greatest = team_greatest(greatest);
    s->sum = pairwise_sum(x, n);
    /* A constant such as 0.1 must not get a variance from rounding. */
    double mean = s->least == s->greatest ? s->least : s->sum / n;
    EACH(i, 0, n) {
        centred[i] = x[i] - mean;
        squares[i] = squared(centred[i]);
    }
    fill(centred + n, MARGIN, 0);
    s->mean = mean;
    s->variance = pairwise_sum(squares, n) / n;
    s->deviation = sqrt(s->variance);
    team_sync();
}

/* Those of the Minimal set, but for the median. They are the only ones that a series with an infinity has. */
ROUTINE void minimal_summary(const series *s)
{
    double *row = s->row;
    row[AT_sum_values] = s->sum;
    row[AT_mean] = s->mean;
    row[AT_standard_deviation] = s->deviation;
    row[AT_variance] = s->variance;
    row[AT_maximum] = s->greatest;
    row[AT_minimum] = s->least;
    row[AT_absolute_maximum] = greater(fabs(s->least), fabs(s->greatest));
    row[AT_root_mean_square] = sqrt(dot(s->x, s->x, s->n) / s->n);
}

ROUTINE void further_summary(const series *s)
{
    const double *x = s->x;
    double *row = s->row;
    int n = s->n;
    row[AT_abs_energy] = dot(x, x, n);
    row[AT_variance_larger_than_standard_deviation] = s->variance > s->deviation;
    row[AT_variation_coefficient] = s->mean == 0 ? NAN : s->deviation / s->mean;
    if (n > 1) row[AT_mean_change] = (x[n - 1] - x[0]) / (n - 1);
    if (n > 2) row[AT_mean_second_derivative_central] = (x[n - 1] - x[n - 2] - x[1] + x[0]) / (2 * (n - 2));
    double range = s->greatest - s->least;
    EACH(i, 0, 19) row[AT_large_standard_deviation + i] = one_if(s->deviation > (i + 1) * 0.05 * range);
}

ROUTINE void skewness_and_kurtosis(const series *s)
{
    const double *centred = s->centred;
    double scale = s->deviation > 0 ? 1 / s->deviation : 0;
    double third = 0, fourth = 0;
    int count = s->n;
    EACH_SUM(i, 0, count, third, fourth) {
        double z = centred[i] * scale;
        third += z * z * z;
        fourth += squared(z * z);
    }
    double n = count;
    double skewness = team_sum(third) * sqrt((n - 1) / n) / (n - 2);
    double kurtosis = (n - 1) / ((n - 2) * (n - 3)) * ((n + 1) * team_sum(fourth) / n - 3 * (n - 1));
    if (n >= 3) s->row[AT_skewness] = skewness;
    if (n >= 4) s->row[AT_kurtosis] = s->deviation == 0 ? 0 : kurtosis;
}

ROUTINE void changes(const series *s)
{
    const double *x = s->x;
    int steps = s->n - 1;
    double distance = 0, squares = 0;
    EACH_SUM(i, 0, steps, distance, squares) {
        distance += fabs(x[i + 1] - x[i]);
        squares += squared(x[i + 1] - x[i]);
    }
    distance = team_sum(distance);
    double complexity = sqrt(team_sum(squares));
    s->row[AT_absolute_sum_of_changes] = distance;
    s->row[AT_mean_abs_change] = distance / steps;
    s->row[AT_cid_ce] = s->deviation == 0 ? 0 : complexity / s->deviation;
    s->row[AT_cid_ce + 1] = complexity;
}

ROUTINE void triple_products(const series *s)
{
    const double *x = s->x;
    for (int lag = 1; lag <= 3; lag++) {
        int count = s->n - 2 * lag;
        double asymmetry = 0, product = 0;
        EACH_SUM(i, 0, count, asymmetry, product) {
            double first = x[i], middle = x[i + lag], last = x[i + 2 * lag];
            asymmetry += middle * (last - first) * (last + first);
            product += last * middle * first;
        }
        s->row[AT_time_reversal_asymmetry_statistic + lag - 1] = count > 0 ? team_sum(asymmetry) / count : 0;
        s->row[AT_c3 + lag - 1] = count > 0 ? team_sum(product) / count : 0;
    }
}

ROUTINE void energy_ratios(const series *s)
{
    double total = dot(s->x, s->x, s->n);
    const double *chunk = s->x;
    for (int i = 0; i < 10; i++) {
        int count = s->n / 10 + (i < s->n % 10);
        s->row[AT_energy_ratio_by_chunks + i] = dot(chunk, chunk, count) / total;
        chunk += count;
    }
}

/* The running sums are serial and the total is pairwise, as tsfresh's are: equal values put a share right on q. */
ROUTINE void mass_quantiles(const series *s)
{
    const double *x = s->x;
    double *masses = s->spare;
    int n = s->n;
    EACH(i, 0, n) masses[i] = fabs(x[i]);
    team_sync();
    double total = pairwise_sum(masses, n);
    if (total == 0 || total == INFINITY) return;
    team_sync();
    double running = 0;
    for (int i = 0; i < n && team_lane() == 0; i++) {
        running += masses[i];
        masses[i] = running;
    }
    team_sync();
    EACH(i, 0, n) masses[i] /= total;
    team_sync();
    SHARE(i, 0, 8) s->row[AT_index_mass_quantile + i] = (count_before(masses, n, decile(i), false) + 1.0) / n;
}

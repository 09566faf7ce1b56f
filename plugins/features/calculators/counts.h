/* Counts of the points that meet a condition. */

ROUTINE double count_in_range(const series *s, double from, double below)
{
    const double *x = s->x;
    int n = s->n;
    double count = 0;
    EACH_SUM(i, 0, n, count) count += one_if((x[i] >= from) & (x[i] < below));
    return team_sum(count);
}

ROUTINE double count_equal(const series *s, double value)
{
    const double *x = s->x;
    int n = s->n;
    double count = 0;
    EACH_SUM(i, 0, n, count) count += one_if(x[i] == value);
    return team_sum(count);
}

ROUTINE void value_counts(const series *s)
{
    double *row = s->row;
    double below_mean = count_in_range(s, -INFINITY, s->mean);
    double negative = count_in_range(s, -INFINITY, 0);
    double zeros = count_equal(s, 0);
    row[AT_count_below_mean] = below_mean;
    row[AT_count_above_mean] = s->n - below_mean - count_equal(s, s->mean);
    row[AT_count_above] = (s->n - negative) / s->n;
    row[AT_count_below] = (negative + zeros) / s->n;
    row[AT_value_count] = zeros;
    row[AT_value_count + 1] = count_equal(s, 1);
    row[AT_value_count + 2] = count_equal(s, -1);
    row[AT_range_count] = count_in_range(s, -1, 1);
    row[AT_range_count + 1] = count_in_range(s, -1e12, 0);
    row[AT_range_count + 2] = count_in_range(s, 0, 1e12);
}

ROUTINE void locate(const series *s, double value, int first_column, int last_column, int duplicate_column)
{
    const double *x = s->x;
    int n = s->n;
    int first = n, last = 0;
    EACH_EXTREME(i, 0, n, first, last) {
        int from_start = x[i] == value ? i : n;
        int from_end = x[i] == value ? i : 0;
        first = from_start < first ? from_start : first;
        last = from_end > last ? from_end : last;
    }
    double first_place = team_least(first);
    double last_place = team_greatest(last);
    s->row[first_column] = first_place / n;
    s->row[last_column] = 1 - (n - 1 - last_place) / n;
    s->row[duplicate_column] = first_place < last_place;
}

HELPER void extremes(const series *s)
{
    locate(s, s->greatest, AT_first_location_of_maximum, AT_last_location_of_maximum, AT_has_duplicate_max);
    locate(s, s->least, AT_first_location_of_minimum, AT_last_location_of_minimum, AT_has_duplicate_min);
}

ROUTINE void crossings(const series *s)
{
    const double *x = s->x;
    int steps = s->n - 1;
    for (int k = 0; k < 3; k++) {
        double level = k == 0 ? 0 : 2 * k - 3;
        double count = 0;
        EACH_SUM(i, 0, steps, count) count += fabs(one_if(x[i] > level) - one_if(x[i + 1] > level));
        s->row[AT_number_crossing_m + k] = team_sum(count);
    }
}

ROUTINE void beyond_sigmas(const series *s)
{
    static const double sigmas[10] = {0.5, 1, 1.5, 2, 2.5, 3, 5, 6, 7, 10};
    const double *centred = s->centred;
    int n = s->n;
    double farthest = greater(s->greatest - s->mean, s->mean - s->least);
    for (int k = 0; k < 10; k++) {
        double limit = sigmas[k] * s->deviation;
        int searched = farthest > limit ? n : 0;
        double count = 0;
        EACH_SUM(i, 0, searched, count) count += one_if(fabs(centred[i]) > limit);
        s->row[AT_ratio_beyond_r_sigma + k] = team_sum(count) / n;
    }
}

ROUTINE void strikes(const series *s)
{
    if (team_lane() != 0) return;
    int above = 0, below = 0, longest_above = 0, longest_below = 0;
    for (int i = 0; i < s->n; i++) {
        above = (above + 1) & -(int)(s->centred[i] > 0);
        below = (below + 1) & -(int)(s->centred[i] < 0);
        longest_above = above > longest_above ? above : longest_above;
        longest_below = below > longest_below ? below : longest_below;
    }
    s->row[AT_longest_strike_above_mean] = longest_above;
    s->row[AT_longest_strike_below_mean] = longest_below;
}

/* Each support looks only at the neighbours that the one before did not. */
ROUTINE void peaks(const series *s)
{
    static const int supports[5] = {1, 3, 5, 10, 50};
    const double *x = s->x;
    double *highest = s->spare; /* of each point's neighbours so far */
    int n = s->n;
    fill(highest, n, -INFINITY);
    int reach = 1;
    for (int k = 0; k < 4; k++) {
        for (; reach <= supports[k]; reach++) {
            EACH(i, 0, n) highest[i] = greater(highest[i], greater(x[i - reach], x[i + reach]));
        }
        team_sync();
        int end = n - supports[k];
        double count = 0;
        EACH_SUM(i, supports[k], end, count) count += one_if(x[i] > highest[i]);
        s->row[AT_number_peaks + k] = team_sum(count);
        team_sync();
    }
    double count = 0;
    SHARE(i, supports[4], n - supports[4]) {
        if (x[i] <= highest[i]) continue;
        int far = reach;
        while (far <= supports[4] && x[i] > greater(x[i - far], x[i + far])) far++;
        count += far > supports[4];
    }
    s->row[AT_number_peaks + 4] = team_sum(count);
}

/* The autocorrelation and what follows from it. */

enum { LISTED_LAGS = 10 };

/* Levinson and Durbin's recursion, for one lane. */
HELPER void partial_correlations(const double *correlations, int last_lag, double *out, double *spare)
{
    double *weights = take(&spare, LISTED_LAGS), *earlier = take(&spare, LISTED_LAGS);
    double unexplained = 1;
    out[0] = 1;
    for (int lag = 1; lag <= last_lag; lag++) {
        double rest = correlations[lag];
        for (int j = 1; j < lag; j++) {
            earlier[j] = weights[j];
            rest -= weights[j] * correlations[lag - j];
        }
        out[lag] = weights[lag] = rest / unexplained;
        for (int j = 1; j < lag; j++) weights[j] -= weights[lag] * earlier[lag - j];
        unexplained *= 1 - squared(weights[lag]);
    }
}

ROUTINE void aggregate_correlations(double *correlations, int count, double *out, double *spare)
{
    double mean = sum_of(correlations, count) / count;
    if (mean != mean) return;
    double squares = 0;
    EACH_SUM(i, 0, count, squares) squares += squared(correlations[i] - mean);
    sort_values(correlations, count, correlations, spare);
    out[0] = mean;
    out[1] = median_of(correlations, count);
    out[2] = team_sum(squares) / count;
}

ROUTINE void autocorrelations(const series *s, bool aggregates)
{
    int n = s->n;
    int lags = fewer(aggregates ? MOST_LAGS + 1 : LISTED_LAGS, n);
    double *spare = s->spare;
    double *correlations = take(&spare, MOST_LAGS + 4);
    lagged_sums(s->centred, s->centred, n, lags, correlations);
    EACH(lag, 0, lags) correlations[lag] /= (n - lag) * s->variance;
    team_sync();
    int listed = s->variance > 1e-8 ? fewer(LISTED_LAGS, n) : 0;
    EACH(lag, 0, listed) s->row[AT_autocorrelation + lag] = lag ? correlations[lag] : 1;
    if (n >= 4 && team_lane() == 0)
        partial_correlations(correlations, fewer(LISTED_LAGS, n / 2) - 1, s->row + AT_partial_autocorrelation, spare);
    team_sync();
    if (!aggregates) return;
    if (s->variance < 1e-10) {
        fill(s->row + AT_agg_autocorrelation, 3, 0);
    } else {
        aggregate_correlations(correlations + 1, lags - 1, s->row + AT_agg_autocorrelation, spare);
    }
}

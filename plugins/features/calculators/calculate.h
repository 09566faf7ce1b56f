/* The chosen features of one series. Every column starts as NaN, and a calculator leaves alone those that have no
 * value. */

HELPER bool wants(const series *s, int work)
{
    return s->setup->work >> work & 1;
}

/* Where the caller puts the series, in scratch memory of SCRATCH_DOUBLES. */
HELPER double *series_place(double *scratch)
{
    return scratch + MARGIN;
}

/* Gives the number of values that remain. */
ROUTINE int drop_missing(double *x, int count)
{
    double missing = 0;
    EACH_SUM(i, 0, count, missing) missing += one_if(x[i] != x[i]);
    missing = team_sum(missing);
    team_sync();
    for (int i = 0, kept = 0; i < count && missing > 0 && team_lane() == 0; i++) {
        x[kept] = x[i];
        kept += x[i] == x[i];
    }
    team_sync();
    return count - (int)missing;
}

ROUTINE void sort_series(const series *s)
{
    s->sorted[-1] = NAN;
    s->sorted[s->n] = NAN;
    sort_values(s->x, s->n, s->sorted, s->spare);
    s->row[AT_median] = median_of(s->sorted, s->n);
}

HELPER bool needs_sorting(const series *s)
{
    return wants(s, WORK_QUANTILES) || wants(s, WORK_REPEATS) || wants(s, WORK_BENFORD) || wants(s, WORK_CORRIDORS) ||
           wants(s, WORK_DRIFT) || wants(s, WORK_SAMPLE_ENTROPY) || wants(s, WORK_APPROXIMATE_ENTROPY);
}

HELPER void do_work(const series *s, int work)
{
    switch (work) {
    case WORK_SUMMARY:
        further_summary(s);
        break;
    case WORK_SHAPE:
        skewness_and_kurtosis(s);
        break;
    case WORK_EXTREMES:
        extremes(s);
        break;
    case WORK_REPEATS:
        repeats(s);
        break;
    case WORK_CHANGES:
        changes(s);
        break;
    case WORK_QUANTILES:
        quantiles(s);
        break;
    case WORK_STRIKES:
        strikes(s);
        break;
    case WORK_COUNTS:
        value_counts(s);
        break;
    case WORK_CROSSINGS:
        crossings(s);
        break;
    case WORK_SIGMAS:
        beyond_sigmas(s);
        break;
    case WORK_SAMPLE_ENTROPY:
        match_entropies(s, true, false);
        break;
    case WORK_APPROXIMATE_ENTROPY:
        match_entropies(s, false, true);
        break;
    case WORK_BENFORD:
        benford_correlation(s);
        break;
    case WORK_TRIPLES:
        triple_products(s);
        break;
    case WORK_AUTOCORRELATION:
        if (!wants(s, WORK_ALL_LAGS)) autocorrelations(s, false);
        break;
    case WORK_ALL_LAGS:
        autocorrelations(s, true);
        break;
    case WORK_RIDGES:
        ridge_peaks(s);
        break;
    case WORK_PEAKS:
        peaks(s);
        break;
    case WORK_BINNED_ENTROPY:
        s->row[AT_binned_entropy] = binned_entropy(s, s->x, s->n, s->least, s->greatest, 10, s->spare);
        break;
    case WORK_MASS:
        mass_quantiles(s);
        break;
    case WORK_WAVELETS:
        wavelet_coefficients(s);
        break;
    case WORK_WELCH:
        welch_features(s);
        break;
    case WORK_AUTOREGRESSION:
        autoregression(s);
        break;
    case WORK_CORRIDORS:
        corridors(s);
        break;
    case WORK_FOURIER:
        fourier_coefficients(s);
        break;
    case WORK_DRIFT:
        drift(s);
        break;
    case WORK_TREND:
        linear_trend(s);
        break;
    case WORK_CHUNK_TRENDS:
        chunk_trends(s);
        break;
    case WORK_DICKEY_FULLER:
        dickey_fuller(s);
        break;
    case WORK_ENERGY:
        energy_ratios(s);
        break;
    case WORK_LEMPEL_ZIV:
        lempel_ziv_complexities(s);
        break;
    case WORK_PERMUTATIONS:
        permutation_entropies(s);
        break;
    default:
        break;
    }
}

HELPER void fill_row(series *s)
{
    fill(s->row, COLUMN_COUNT, NAN);
    s->row[AT_length] = s->n;
    if (s->n == 0) return;
    summarise(s);
    minimal_summary(s);
    if (needs_sorting(s)) sort_series(s);
    if (s->least == -INFINITY || s->greatest == INFINITY) return;
    for (int work = 0; work < WORK_COUNT; work++) {
        team_sync();
        if (wants(s, work)) do_work(s, work);
    }
}

/* The series has been written to series_place(). Gives all columns of the catalogue, which lie in `scratch`. */
HELPER const double *calculate(const feature_setup *setup, int count, double *scratch)
{
    series s;
    s.setup = setup;
    s.x = series_place(scratch);
    team_sync();
    s.n = drop_missing(s.x, count);
    fill(scratch, MARGIN, 0);
    fill(s.x + s.n, MARGIN, 0);
    s.spare = s.x;
    take(&s.spare, s.n + MARGIN);
    s.centred = take(&s.spare, s.n + MARGIN);
    s.sorted = take(&s.spare, s.n);
    s.row = take(&s.spare, COLUMN_COUNT);
    fill_row(&s);
    team_sync();
    return s.row;
}

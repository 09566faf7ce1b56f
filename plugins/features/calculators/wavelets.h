/* PyWavelets' coefficients, and the peaks that SciPy's find_peaks_cwt counts. */

ROUTINE void wavelet_coefficients(const series *s)
{
    const feature_setup *setup = s->setup;
    double *sums = s->spare;
    for (int w = 0; w < WAVELET_WIDTHS; w++) {
        lagged_sums(s->x, setup->wavelets[w], fewer(s->n, setup->wavelet_spans[w]), WAVELET_COEFFICIENTS, sums);
        SHARE(k, 0, fewer(s->n, WAVELET_COEFFICIENTS))
            s->row[AT_cwt_coefficients + WAVELET_WIDTHS * k + w] = sums[WAVELET_COEFFICIENTS - 1 - k];
        team_sync();
    }
}

/* Convolves with each width's wavelet, which has ten points for each unit of width, an even or an odd number in all.
 * Points that meet the same weight are added first, for all widths at once. So a symmetric bump gives equal values. */
ROUTINE void convolve_widths(const series *s, const double *weights, int is_odd, double *out, int stride)
{
    const double *right = s->x, *left = s->x - 1 + is_odd;
    int n = s->n;
    EACH(i, 0, n) {
        double sums[RIDGE_WIDTHS] = {0};
        UNROLLED
        for (int j = 0; j < RICKER_REACH; j++) {
            double pair = right[i + j] + left[i - j];
            UNROLLED
            for (int w = j / 5; w < RIDGE_WIDTHS; w++)
                sums[w] = multiply_add(pair, weights[w * RICKER_REACH + j], sums[w]);
        }
        UNROLLED
        for (int w = 0; w < RIDGE_WIDTHS; w++) out[w * stride + i] = sums[w];
    }
    team_sync();
}

/* A wavelet is cut to the length of a short series, which may be odd. */
ROUTINE void ricker_transform(const series *s, double *out, int stride, double *spare)
{
    int n = s->n;
    if (n >= 2 * RICKER_REACH) {
        convolve_widths(s, s->setup->ricker[0][0], 0, out, stride);
        return;
    }
    double *weights = take(&spare, RIDGE_WIDTHS * RICKER_REACH);
    for (int is_odd = 0; is_odd <= n % 2; is_odd++) {
        EACH_CELL(w, RIDGE_WIDTHS, j, RICKER_REACH)
            weights[w * RICKER_REACH + j] = j < (n + 1) / 2 ? s->setup->ricker[is_odd][w][j] : 0;
        team_sync();
        convolve_widths(s, weights, is_odd, is_odd ? spare : out, stride);
    }
    for (int w = n / 10; w < RIDGE_WIDTHS && n % 2; w++) {
        EACH(i, 0, n) out[w * stride + i] = spare[w * stride + i];
    }
    team_sync();
}

/* The narrowest width at which a ridge line of two or more maxima ends at this point, or -1. Bit w of `maxima` is set
 * where width w + 1 has one. Lines run from the widest to the narrowest, and end after two widths with no maximum. Only
 * the first step may go sideways, by one point, to the nearest line or else the left one. So lines need no tracking. */
HELPER int ridge_end(const int *maxima)
{
    enum { WIDEST = 1 << 4, NEXT = 1 << 3 };
    int length = 0, gap = 0, end = -1;
    if (maxima[0] & NEXT) {
        bool is_joined = (maxima[0] | maxima[-1]) & WIDEST;
        bool joins_right = !is_joined && (maxima[1] & WIDEST);
        length = is_joined ? 2 : 1;
        if (joins_right) length = maxima[2] & NEXT ? 0 : 2;
        end = 3;
    } else if (maxima[0] & WIDEST) {
        bool has_moved = (maxima[1] & NEXT) || ((maxima[-1] & NEXT) && !(maxima[-2] & WIDEST));
        length = has_moved ? 0 : 1;
        gap = 1;
    }
    for (int w = 2; w >= 0; w--) {
        gap++;
        if (maxima[0] >> w & 1) {
            length++;
            gap = 0;
            end = w;
        }
        if (gap > 1 && length >= 2) return end;
        if (gap > 1) length = 0;
    }
    return length >= 2 ? end : -1;
}

/* The tenth percentile of a window, when `limit` parts the two values between which it lies. For one lane. */
ROUTINE double percentile_at(const double *window, int count, double limit, bool or_equal, double part)
{
    double low = -INFINITY, high = INFINITY;
    for (int i = 0; i < count; i++) {
        bool is_before = window[i] < limit || (or_equal && window[i] == limit);
        low = greater(low, is_before ? window[i] : low);
        high = lesser(high, is_before ? high : window[i]);
    }
    return low * (1 - part) + high * part;
}

/* Whether `size` is at least that of the noise, which is the tenth percentile of the narrowest width around `place`.
 * Counting the values below -size and up to size nearly always decides that. For one lane. */
ROUTINE bool clears_noise(const double *narrowest, int n, int place, double size)
{
    int width = (n + 19) / 20;
    int from = place > width / 2 ? place - width / 2 : 0;
    int count = fewer(place + (width + 1) / 2, n) - from;
    const double *window = narrowest + from;
    int64_t below = 0, within = 0;
    for (int i = 0; i < count; i++) {
        below += window[i] < -size;
        within += window[i] <= size;
    }
    double position = rounded_product(0.1, count - 1);
    int lower = (int)position;
    int upper = lower + (position > lower);
    if (below > upper || within <= lower) return false;
    if (below <= lower && within > upper) return true;
    bool is_at_top = within <= upper;
    return fabs(percentile_at(window, count, is_at_top ? size : -size, is_at_top, position - lower)) <= size;
}

ROUTINE void ridge_peaks(const series *s)
{
    int n = s->n;
    int stride = (n + 7) & ~7;
    double *spare = s->spare;
    double *widths = take(&spare, RIDGE_WIDTHS * stride);
    ricker_transform(s, widths, stride, spare);
    int *maxima = take_cleared(&spare, n + 2) + 1;
    EACH(i, 1, n - 1) {
        int bits = 0;
        UNROLLED
        for (int w = 0; w < RIDGE_WIDTHS; w++) {
            const double *at = widths + w * stride;
            bits |= at[i] > greater(at[i - 1], at[i + 1]) ? 1 << w : 0;
        }
        maxima[i] = bits;
    }
    team_sync();
    double narrow_peaks = 0, wide_peaks = 0;
    SHARE(i, 1, n - 1) {
        if (!maxima[i]) continue;
        bool is_clear = (maxima[i] & 1) && clears_noise(widths, n, i, fabs(widths[i]));
        narrow_peaks += is_clear;
        int end = ridge_end(maxima + i);
        if (end > 0) is_clear = clears_noise(widths, n, i, fabs(widths[end * stride + i]));
        wide_peaks += end >= 0 && is_clear;
    }
    s->row[AT_number_cwt_peaks] = team_sum(narrow_peaks);
    s->row[AT_number_cwt_peaks + 1] = team_sum(wide_peaks);
}

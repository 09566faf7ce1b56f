/* What follows from the Fourier transform of the whole series, and from Welch's average over its segments. */

enum { LISTED_COEFFICIENTS = 100 };

ROUTINE void spectrum_moments(const double *sizes, int count, double *out)
{
    double total = 0, first = 0, second = 0, third = 0, fourth = 0;
    EACH_SUM(k, 0, count, total, first, second, third, fourth) {
        double bin = k;
        total += sizes[k];
        first += sizes[k] * bin;
        second += sizes[k] * (bin * bin);
        third += sizes[k] * bin * (bin * bin);
        fourth += sizes[k] * squared(bin * bin);
    }
    double scale = 1 / team_sum(total);
    first = team_sum(first) * scale;
    second = team_sum(second) * scale;
    third = team_sum(third) * scale;
    fourth = team_sum(fourth) * scale;
    double variance = second - first * first;
    out[0] = first;
    out[1] = variance;
    if (variance < 0.5) return;
    out[2] = (third - 3 * first * variance - first * first * first) / (variance * sqrt(variance));
    /* tsfresh's last term is not the textbook's 3 first^4. */
    out[3] = (fourth - 4 * first * third + 6 * second * first * first - 3 * first) / (variance * variance);
}

ROUTINE void fourier_coefficients(const series *s)
{
    int n = s->n;
    int count = n / 2 + 1;
    double *spare = s->spare;
    double *sizes = take(&spare, count);
    complexes spectrum = real_transform(s, s->centred, n, spare);
    spectrum.re[0] = s->sum;
    spectrum.im[0] = 0;
    if (n % 2 == 0) spectrum.im[n / 2] = 0;
    team_sync();
    EACH(k, 0, count) sizes[k] = sqrt(squared(spectrum.re[k]) + squared(spectrum.im[k]));
    team_sync();
    double *out = s->row + AT_fft_coefficient;
    int listed = fewer(count, LISTED_COEFFICIENTS);
    EACH(k, 0, listed) {
        /* Adding 0 takes the sign from a zero. */
        double re = spectrum.re[k] + 0.0, im = spectrum.im[k] + 0.0;
        out[k] = re;
        out[LISTED_COEFFICIENTS + k] = im;
        out[2 * LISTED_COEFFICIENTS + k] = sizes[k];
        out[3 * LISTED_COEFFICIENTS + k] = atan2(im, re) * 57.295779513082323;
    }
    spectrum_moments(sizes, count, s->row + AT_fft_aggregated);
}

/* Takes the mean from a segment and applies the periodic Hann window. */
ROUTINE void taper(const double *segment, int count, const double *cosines, double *out)
{
    double mean = sum_of(segment, count) / count;
    EACH(i, 0, count) out[i] = (segment[i] - mean) * (0.5 - 0.5 * cosines[i]);
    team_sync();
}

/* Adds the power of each segment. Two go through one transform, as its real and its imaginary part. */
ROUTINE void add_segment_powers(const series *s, int segments, complexes roots, double *powers, double *spare)
{
    complexes pair = take_complexes(&spare, WELCH_SEGMENT), other = take_complexes(&spare, WELCH_SEGMENT);
    for (int i = 0; i < segments; i += 2) {
        const double *segment = s->centred + i * (WELCH_SEGMENT / 2);
        taper(segment, WELCH_SEGMENT, roots.re, pair.re);
        if (i + 1 < segments) {
            taper(segment + WELCH_SEGMENT / 2, WELCH_SEGMENT, roots.re, pair.im);
        } else {
            fill(pair.im, WELCH_SEGMENT, 0);
        }
        complexes both = smooth_transform(pair, other, roots, WELCH_SEGMENT);
        both.re[WELCH_SEGMENT] = both.re[0];
        both.im[WELCH_SEGMENT] = both.im[0];
        team_sync();
        EACH(k, 0, WELCH_SEGMENT / 2 + 1) {
            int mirror = WELCH_SEGMENT - k;
            powers[k] +=
                (squared(both.re[k]) + squared(both.im[k]) + squared(both.re[mirror]) + squared(both.im[mirror])) / 2;
        }
        team_sync();
    }
}

/* Gives the one-sided density at length / 2 + 1 frequencies. */
ROUTINE void welch_density(const series *s, int length, double *out, double *spare)
{
    int count = length / 2 + 1;
    int segments = 1 + (s->n - length) / (WELCH_SEGMENT / 2);
    complexes roots = roots_of_unity(s, length, &spare);
    if (length == WELCH_SEGMENT) {
        fill(out, count, 0);
        add_segment_powers(s, segments, roots, out, spare);
    } else {
        double *tapered = take(&spare, length);
        taper(s->centred, length, roots.re, tapered);
        complexes spectrum = real_transform(s, tapered, length, spare);
        EACH(k, 0, count) out[k] = squared(spectrum.re[k]) + squared(spectrum.im[k]);
    }
    double window_energy = length > 2 ? 0.375 * length : 1;
    double scale = 1 / (window_energy * segments);
    EACH(k, 0, count) out[k] *= k == 0 || 2 * k == length ? scale : 2 * scale;
    team_sync();
}

ROUTINE void welch_features(const series *s)
{
    int length = fewer(s->n, WELCH_SEGMENT);
    int count = length / 2 + 1;
    double *spare = s->spare;
    double *density = take(&spare, count);
    welch_density(s, length, density, spare);
    for (int i = 0; i < 3 && 2 + 3 * i < count; i++) s->row[AT_spkt_welch_density + i] = density[2 + 3 * i];
    double least = INFINITY, greatest = 0;
    EACH_EXTREME(k, 0, count, least, greatest) {
        least = lesser(least, density[k]);
        greatest = greater(greatest, density[k]);
    }
    least = team_least(least);
    greatest = team_greatest(greatest);
    if (greatest == 0 || greatest == INFINITY) return;
    team_sync();
    EACH(k, 0, count) density[k] /= greatest;
    for (int i = 0; i < BINNINGS; i++)
        s->row[AT_fourier_entropy + i] = binned_entropy(s, density, count, least / greatest, 1, bins_of(i), spare);
}

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engines.h"

static uint64_t work_for(int column)
{
#define ITS_WORK(name, count, work) {AT_##name + (count), work},
    static const struct {
        int end, work;
    } calculators[] = {CALCULATORS(ITS_WORK)};
    int i = 0;
    while (column >= calculators[i].end) i++;
    return UINT64_C(1) << calculators[i].work;
}

static void fill_benford(feature_setup *setup)
{
    for (int i = 0; i < DIGIT_STARTS; i++) {
        char text[32];
        snprintf(text, sizeof text, "%de%d", i % 9 + 1, i / 9 + LOWEST_DECADE);
        setup->digit_starts[i] = strtod(text, NULL);
    }
    double squares = 0;
    for (int i = 0; i < 9; i++) {
        setup->benford_shares[i] = log10(1 + 1.0 / (i + 1)) - 1.0 / 9;
        squares += setup->benford_shares[i] * setup->benford_shares[i];
    }
    for (int i = 0; i < 9; i++) setup->benford_shares[i] /= sqrt(squares);
}

/* The Mexican hat of unit energy. */
static double ricker(double x, double width)
{
    double square = x * x / (width * width);
    return 2 / (sqrt(3 * width) * pow(M_PI, 0.25)) * (1 - square) * exp(-square / 2);
}

static void fill_ricker(feature_setup *setup)
{
    for (int w = 0; w < RIDGE_WIDTHS; w++) {
        for (int j = 0; j < RICKER_REACH; j++) {
            setup->ricker[0][w][j] = ricker(j + 0.5, w + 1);
            setup->ricker[1][w][j] = ricker(j, w + 1) / (j ? 1 : 2);
        }
    }
}

/* PyWavelets samples the hat's running integral, convolves with that reversed, and takes differences. Its rounded step
 * decides which samples those are. */
static void fill_wavelets(feature_setup *setup)
{
    enum { POINTS = 4096, MOST_TAPS = 16 * 20 + 1 };
    static const int widths[WAVELET_WIDTHS] = {2, 5, 10, 20};
    double spacing = 16.0 / (POINTS - 1);
    double step = (spacing - 8) + 8;
    double integral[POINTS];
    double sum = 0;
    for (int i = 0; i < POINTS; i++) {
        sum += ricker(i * spacing - 8, 1);
        integral[i] = sum * step;
    }
    for (int w = 0; w < WAVELET_WIDTHS; w++) {
        double samples[MOST_TAPS + 2] = {0}; /* between two zeros */
        int taps = 0;
        for (; taps <= 16 * widths[w] && taps / (widths[w] * step) < POINTS; taps++)
            samples[taps + 1] = integral[(int)(taps / (widths[w] * step))];
        int span = WAVELET_COEFFICIENTS + taps / 2;
        for (int i = 0; i < span; i++) {
            int tap = taps + 1 - span + i;
            setup->wavelets[w][i] = sqrt(widths[w]) * (samples[tap + 1] - samples[tap]);
        }
        setup->wavelet_spans[w] = span;
    }
}

void feature_setup_fill(const feature_choice *choice, feature_setup *out_setup)
{
    memset(out_setup, 0, sizeof *out_setup);
    out_setup->count = choice->count;
    for (int i = 0; i < choice->count; i++) {
        out_setup->columns[i] = choice->columns[i];
        out_setup->work |= work_for(choice->columns[i]);
    }
    for (int i = 1; i < TABULATED_LOGARITHMS; i++) out_setup->logarithms[i] = log(i);
    for (int i = 0; i < WELCH_SEGMENT; i++)
        sincos(-2 * M_PI * i / WELCH_SEGMENT, &out_setup->welch_roots[1][i], &out_setup->welch_roots[0][i]);
    fill_benford(out_setup);
    fill_ricker(out_setup);
    fill_wavelets(out_setup);
}

/* What the host prepares once for all series: the choice of columns, and constants that are slow to compute. */
#ifndef FEATURES_SETUP_H
#define FEATURES_SETUP_H

enum {
    LOWEST_DECADE = -324,
    DIGIT_STARTS = 9 * (309 - LOWEST_DECADE),
    TABULATED_LOGARITHMS = 5040,
    WELCH_SEGMENT = 256,
    RIDGE_WIDTHS = 5,
    RICKER_REACH = 5 * RIDGE_WIDTHS,
    WAVELET_WIDTHS = 4,
    WAVELET_COEFFICIENTS = 15,
    WAVELET_ROOM = 208,
};

typedef struct feature_setup {
    uint64_t work; /* a bit for each WORK_ that is needed */
    int32_t count;
    int32_t columns[COLUMN_COUNT];

    double digit_starts[DIGIT_STARTS]; /* the doubles nearest to ... 0.8, 0.9, 1, 2, ... 9, 10, 20, ... */
    double benford_shares[9];          /* less their mean, and of norm 1 */
    double logarithms[TABULATED_LOGARITHMS];
    double welch_roots[2][WELCH_SEGMENT]; /* of unity: real parts, then imaginary ones */
    /* The Ricker wavelet of width w + 1, at j + 1/2 from its centre and then at j. The centre itself is halved. */
    double ricker[2][RIDGE_WIDTHS][RICKER_REACH];
    /* Coefficient 14 - k of a width is the sum of x[t] wavelets[t + k] over the first wavelet_spans points. */
    double wavelets[WAVELET_WIDTHS][WAVELET_ROOM];
    int32_t wavelet_spans[WAVELET_WIDTHS];
} feature_setup;

/* The integers that describe a block of series which lie end to end. All of them are long, or none is. */
enum {
    SPAN_COUNT,
    SPAN_LONGEST,
    SPAN_SCRATCH, /* the doubles that the teams share */
    SPAN_STARTS,  /* where each series starts, and where the last ends */
};

/* On a card, a longer series gets a block of threads in place of a warp. */
enum { LONGEST_FOR_WARP = 2048 };

/* The doubles of scratch memory that a series needs. A Fourier transform of prime length takes the most for each point,
 * and the digits of Benford's law the most for a short series. */
#define SCRATCH_DOUBLES(count) (21 * (((int64_t)(count) + 7) / 8 * 8) + 10240)

#endif

/* Notices the wild values that loggers write in place of a reading. A heavy tail is not wild, and neither is a table of
 * series of very different sizes: what counts is a wide gap with little beyond it, or a well-known code. */
#include <math.h>
#include <string.h>

#include "columns.h"

/* The bin of the values from 1 to 2. Zero has the first bin, and NaN the last. */
enum { BIN_OF_ONE = 48, LAST_BIN = MAGNITUDES - 1 };

static inline uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static int bin_of_exponent(int exponent)
{
    return exponent == 0x7FF ? LAST_BIN : (int)tft_min(tft_max(exponent - 1023 + BIN_OF_ONE, 0), LAST_BIN - 1);
}

static int bin_of(double value)
{
    return bin_of_exponent((int)(bits_of(fabs(value)) >> 52));
}

/* Many columns sit at zero for much of the time, and zero is never wild. */
static void meet_extreme(tally *extreme, double value, const double *numbers, const int64_t *lines, int64_t count)
{
    if (value == 0 || isinf(value)) return;
    int64_t row = 0;
    if (value != extreme->value) {
        while (numbers[row] != value) row++;
        *extreme = (tally){0, lines[row], value};
    }
    pair_counts equal = {0};
    for (; row + 1 < count; row += 2) equal -= *(const number_pair *)&numbers[row] == value;
    extreme->count += equal[0] + equal[1] + (row < count && numbers[row] == value);
}

void spread_prepare(uint8_t bins[TOP_BITS_VALUES])
{
    for (int top = 0; top < TOP_BITS_VALUES; top++)
        bins[top] = (uint8_t)((top >> 11) * MAGNITUDES + bin_of_exponent(top & 0x7FF));
}

void spread_add(spread *values, const uint8_t bins[TOP_BITS_VALUES], const double *numbers, const int64_t *lines,
                int64_t count)
{
    /* Each of two rows has its own extremes, so that it need not wait for the other's comparison. */
    double lowest[2] = {INFINITY, INFINITY};
    double highest[2] = {-INFINITY, -INFINITY};
    for (int64_t row = 0; row < count; row += 2) {
#pragma GCC unroll 2
        for (int i = 0; i < 2; i++) {
            double number = row + i < count ? numbers[row + i] : (double)NAN;
            values->counts[bins[bits_of(number) >> 52]]++;
            lowest[i] = number < lowest[i] ? number : lowest[i];
            highest[i] = number > highest[i] ? number : highest[i];
        }
    }
    double low = fmin(lowest[0], lowest[1]);
    double high = fmax(highest[0], highest[1]);
    if (low <= values->lowest.value) meet_extreme(&values->lowest, low, numbers, lines, count);
    if (high >= values->highest.value) meet_extreme(&values->highest, high, numbers, lines, count);
}

/* The limits of integer types, which a logger may round to six digits or scale, and rows of nines. */
static bool is_known_code(double value)
{
    static const double codes[] = {999,    999.9,       999.99,      9999,       9999.9,    9999.99, 99999,
                                   999999, 9999999,     3276.7,      3276.8,     32767,     32768,   6553.5,
                                   65535,  21474836.48, 214748364.8, 2147483648, 4294967295};
    for (int i = 0; i < TFT_COUNT(codes); i++) {
        if (fabs(fabs(value) - codes[i]) <= (codes[i] > 1e7 ? 5e-6 * codes[i] : 0)) return true;
    }
    return value == -99 || value == -99.9 || value == -99.99 || value == -127;
}

static int64_t count_between(const spread *values, int first_bin, int end_bin)
{
    int64_t count = 0;
    for (int bin = first_bin; bin < end_bin; bin++)
        count += (int64_t)values->counts[bin] + values->counts[MAGNITUDES + bin];
    return count;
}

/* Whether it is a known code, and no other value of its sign is within a factor of two. */
static bool is_lone_code(const spread *values, tally extreme)
{
    const uint32_t *counts = values->counts + (extreme.value < 0 ? MAGNITUDES : 0);
    int bin = bin_of(extreme.value);
    return is_known_code(extreme.value) && counts[bin] == extreme.count && !counts[bin - 1] &&
           count_between(values, 0, LAST_BIN) > extreme.count;
}

/* Whether it is at least 64 times the size of nearly all the values. Rounding noise beside zero is no yardstick. */
static bool is_beyond_gap(const spread *values, tally extreme)
{
    enum { GAP = 6, LEAST_OTHERS = 10, NOISE_BIN = BIN_OF_ONE - 10, HUGE_BIN = BIN_OF_ONE + 27 };
    int edge = bin_of(extreme.value);
    while (edge > NOISE_BIN + GAP && count_between(values, edge - GAP, edge)) edge--;
    if (edge <= NOISE_BIN + GAP) return false;
    int64_t beyond = count_between(values, edge, LAST_BIN);
    int64_t others = count_between(values, edge >= HUGE_BIN ? 0 : NOISE_BIN, edge);
    bool is_one_huge_value = beyond == extreme.count && edge >= HUGE_BIN && count_between(values, NOISE_BIN, edge);
    return others >= LEAST_OTHERS && (beyond == 1 || beyond <= others / 50 || is_one_huge_value);
}

void notice_wild_values(const csv_table *table, const char *column, const spread *values)
{
    const tally extremes[] = {values->lowest, values->highest};
    for (int i = 0; i < TFT_COUNT(extremes); i++) {
        tally extreme = extremes[i];
        bool points_outward = i ? extreme.value > 0 : extreme.value < 0;
        if (!extreme.count || !points_outward || !(is_lone_code(values, extreme) || is_beyond_gap(values, extreme)))
            continue;
        tft_run_notice(table->run,
                       "%s: column \"%s\": %.15g is a wild value, far from the others (%lld in all). It is used as it "
                       "is; to leave it out, set missing_values=%.15g or valid_range",
                       tft_table_place(&table->public, extreme.line).text, column, extreme.value,
                       (long long)extreme.count, extreme.value);
    }
}

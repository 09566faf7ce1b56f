/* Statistics of what explanations gather, as C and as CUDA. */
#ifndef STATISTICS_H
#define STATISTICS_H

#ifndef TFTRUN_RANDOM_H
#include <math.h>
#include <tftrun/random.h>
#endif

/* A row's summary: its 10th, 50th and 90th percentile, and its mean. */
enum { PERCENTILES = 3, SUMMARY_MEAN = PERCENTILES, SUMMARY_SIZE };

/* How many of `count` values come before a percentile, which is always one of the values. */
TFT_INLINE int64_t values_before(int percentile, int64_t count)
{
    return ((1 + 4 * percentile) * count + 9) / 10 - 1;
}

/* Keys rise as the floats with those bits do. */
TFT_INLINE uint32_t key_of_bits(uint32_t bits)
{
    return bits >> 31 ? ~bits : bits | 0x80000000U;
}

TFT_INLINE uint32_t bits_of_key(uint32_t key)
{
    return key >> 31 ? key & 0x7FFFFFFFU : ~key;
}

/* `attention` is [step, position, window], and the windows of a series run from starts[span] to starts[span + 1]. */
TFT_INLINE float root_of_mean(const float *attention, const int32_t *starts, int64_t windows, int64_t cell,
                              int64_t span)
{
    double sum = 0;
    for (int window = starts[span]; window < starts[span + 1]; window++) sum += attention[cell * windows + window];
    return sqrtf((float)(sum / (starts[span + 1] - starts[span])));
}

/* sqrt(1 - sum sqrt(m a)) of Lim et al., section 7.3. Both rows sum to 1, so this form is equal to it, and does not
 * lose its digits when they are alike. `roots` is [step, position, span]. */
TFT_INLINE float row_distance(const float *attention, const float *roots, int64_t positions, int64_t windows,
                              int64_t spans, int64_t step, int64_t window, int64_t span)
{
    float sum = 0;
    for (int64_t cell = step * positions; cell < (step + 1) * positions; cell++) {
        float difference = sqrtf(attention[cell * windows + window]) - roots[cell * spans + span];
        sum += difference * difference;
    }
    return sqrtf(sum / 2);
}

#endif

/* Which window a sample is, as C and as CUDA. Windows are never stored: they are cut from the series at each step. */
#ifndef WINDOW_H
#define WINDOW_H

#ifndef TFTRUN_RANDOM_H
#include <math.h>
#include <tftrun/random.h>
#endif

/* What cutting does to a variable. */
enum {
    TREAT_PLAIN,
    TREAT_RESCALE,  /* brought to mean 0 and deviation 1 over the window's past */
    TREAT_CATEGORY, /* in training, now and then replaced by level 0, which stands for any unseen level */
    /* Each target may have these two as its last static inputs, to tell the model what rescaling hides: */
    TREAT_SIZE,  /* the logarithm of the window's deviation */
    TREAT_LEVEL, /* how many such deviations its mean lies above 0 */
};

/* Added to a window's variance, in units of its series' scale, so that a flat past is not blown up. */
#define WINDOW_VARIANCE_FLOOR 0.01F
/* A scaled value is cut off here, since 16-bit arithmetic could not carry more. */
#define WINDOW_LIMIT 1000.0F
#define UNSEEN_RATE 0.02F
#define WINDOW_STREAM 0x77696e64U

/* Evenly spaced windows of one series. Rows count through all series. */
typedef struct window_span {
    int64_t windows_before; /* in all earlier spans */
    int64_t series;
    int64_t first_row; /* of the series */
    int64_t origin;    /* the first future row of the first window */
    int64_t limit;     /* targets from this row on are hidden */
    int64_t end;       /* later rows are not stored, and repeat the last that is */
    int64_t calendar_start, calendar_shift;
} window_span;

enum { SPAN_FIELDS = 8 };

/* The row of the calendar's table that goes with the first row of a window's past. */
TFT_INLINE int64_t calendar_row(const window_span *window, int64_t period)
{
    int64_t steps = window->origin - window->first_row + window->calendar_shift;
    return window->calendar_start + (period ? steps % period : steps);
}

/* The lowest bit of a stored target says that it was filled in. A mask of its own would cost memory. */
typedef union stored_target {
    float value;
    uint32_t bits;
} stored_target;

TFT_INLINE int is_filled_in(float value)
{
    stored_target stored;
    stored.value = value;
    return (int)(stored.bits & 1U);
}

TFT_INLINE int64_t window_number(const int64_t *clock, int sample, int random, int64_t window_count)
{
    if (!random) return clock[1] * clock[3] + clock[2] + sample;
    tft_random_words block = tft_random_draw(clock, WINDOW_STREAM, (uint32_t)sample, 0);
    return (int64_t)(((uint64_t)block.word[0] << 32 | block.word[1]) % (uint64_t)window_count);
}

/* A number past the last window gives the first window with all its targets hidden. */
TFT_INLINE window_span find_window(const window_span *spans, int count, int64_t window_count, int64_t stride,
                                   int64_t number)
{
    int low = 0;
    for (int high = number < window_count ? count : 1; high - low > 1;) {
        int middle = (low + high) / 2;
        if (spans[middle].windows_before <= number) {
            low = middle;
        } else {
            high = middle;
        }
    }
    window_span found = spans[low];
    if (number < window_count) found.origin += (number - found.windows_before) * stride;
    if (number >= window_count) found.limit = 0;
    return found;
}

/* A variable's value in a window is (x - centre) * factor. */
typedef struct window_scale {
    float centre;
    float factor;
} window_scale;

/* NaN stays NaN, and a category's number passes whole. */
TFT_INLINE float window_value(float value, window_scale scale, int treatment)
{
    float scaled = (value - scale.centre) * scale.factor;
    if (treatment == TREAT_CATEGORY) return scaled;
    return scaled > WINDOW_LIMIT ? WINDOW_LIMIT : scaled < -WINDOW_LIMIT ? -WINDOW_LIMIT : scaled;
}

TFT_INLINE float static_value(float value, window_scale scale, int treatment, window_scale of_target)
{
    if (treatment == TREAT_SIZE) return (value - logf(of_target.factor)) / 4;
    if (treatment != TREAT_LEVEL) return window_value(value, scale, treatment);
    float level = (value + of_target.centre) * of_target.factor;
    return level < 0 ? -logf(1 - level) / 2 : logf(1 + level) / 2;
}

/* The target whose window a static input describes, if it does. */
TFT_INLINE int described_target(int input, int static_count, int target_count)
{
    int place = input - (static_count - 2 * target_count);
    return place < 0 ? 0 : place / 2;
}

TFT_INLINE window_scale unscaled_or_hidden(const int64_t *clock, int sample, int random, int column, int treatment)
{
    window_scale scale = {0, 1};
    if (!random || treatment != TREAT_CATEGORY) return scale;
    tft_random_words block = tft_random_draw(clock, WINDOW_STREAM, (uint32_t)sample, 1 + (uint32_t)column);
    if (tft_random_unit(block.word[0]) < UNSEEN_RATE) scale.factor = 0;
    return scale;
}

#endif

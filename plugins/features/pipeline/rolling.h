/* Mean, deviation and extremes over the last stretch of clock time, (t - width, t]. */
#ifndef FEATURES_ROLLING_H
#define FEATURES_ROLLING_H

#include "clock.h"
#include "columns.h"

/* The widths live in `arena`, and borrow the texts. */
TFT_CHECKED tft_error *rolling_widths_parse(tft_arena *arena, name_list texts, const clock_length **out_widths);

typedef struct rolling_summary {
    double count, mean;
    double squares; /* of the distances from the mean */
    double least, greatest;
} rolling_summary;

/* A zeroed window is empty. */
typedef struct rolling_window {
    struct rolling_entry *entries;
    int64_t first, split, end, capacity;
    rolling_summary newer; /* of the entries from `split` on */
} rolling_window;

/* Moves the window's end to `time`, which must not fall, and takes in the value unless it is NaN. The summary of a
 * window that is empty or holds an infinity is NaN but for its count. False when out of memory. */
TFT_CHECKED bool rolling_window_advance(rolling_window *window, int64_t width, int64_t time, double value,
                                        rolling_summary *out_summary);
/* Empties it, and keeps its memory. */
void rolling_window_restart(rolling_window *window);
void rolling_window_clear(rolling_window *window);

#endif

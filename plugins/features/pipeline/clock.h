/* Lengths of time, the windows that they lay over a series, and local times as instants. */
#ifndef FEATURES_CLOCK_H
#define FEATURES_CLOCK_H

#include <tftrun/contracts/features.h>
#include <tftrun/contracts/time.h>
#include <tftrun/support.h>

/* Times and lengths are smaller than this, so that a few of them can be added. */
#define FARTHEST_TIME (INT64_C(1) << 61)

typedef enum length_unit { IN_NUMBERS, IN_MICROSECONDS, IN_MONTHS } length_unit;

typedef struct clock_length {
    const char *setting, *text; /* as the user gave it; borrowed */
    int64_t count;
    length_unit unit;
} clock_length;

/* A duration such as 15min, or a bare number. */
TFT_CHECKED tft_error *clock_length_parse(const char *setting, const char *text, clock_length *out_length);
/* The length in the units of a kind of time; for months, their count. Integers count as seconds, and only they take a
 * bare number. */
TFT_CHECKED tft_error *clock_length_ticks(const clock_length *length, tft_time_kind kind, int64_t *out_ticks);

static inline int64_t ticks_in_second(tft_time_kind kind)
{
    return kind == TFT_TIME_INTEGER ? 1 : TFT_SECOND;
}

/* What the times of a table are, once it has been read through. With a zone they are instants. */
typedef struct time_base {
    tft_time_kind kind;
    const tft_zone *zone;
} time_base;

/* Turns a table's local times into instants, row by row. A zeroed one is ready. */
typedef struct local_reader {
    int64_t last_plain; /* the last instant outside a repeated hour, and the way that the rows went to it */
    bool is_falling;
    tft_arena arena;      /* for the caller to clear */
    tft_dictionary hours; /* each series' repeated hours */
    tft_list passages;
} local_reader;

/* In an hour that repeats, a row is the instant that carries on from the row before it of the series `key`. */
TFT_CHECKED tft_error *local_reader_convert(local_reader *reader, const tft_zone *zone, const char *key, int64_t *time);

/* The windows of one series. Window k starts k strides after the origin. */
typedef struct window_grid {
    time_base base;
    int64_t width, stride;
    bool width_in_months, stride_in_months;
    int64_t origin; /* by the clock that the grid follows */
    int64_t next;   /* -1 before a series' first window */
} window_grid;

TFT_CHECKED tft_error *window_grid_init(window_grid *grid, const clock_length *width, const clock_length *stride,
                                        time_base base);
/* The kind of time that shows the starts best: a date, if they are all midnights. */
tft_time_kind window_grid_kind(const window_grid *grid);
void window_grid_restart(window_grid *grid);
/* The next window that ends after `time`. A series' first call gives its first time, which places the grid. */
tft_era window_grid_next(window_grid *grid, int64_t time);

#endif

#include "cutter.h"

#include <stdlib.h>
#include <string.h>

#include "../extractor.h"

const cutting whole_series = {.eras = &(const tft_era){INT64_MIN, TFT_ERA_OPEN}, .era_count = 1};

/* The first row from `first` on that is not before `time`. */
static int64_t row_from(const cutter *cut, int64_t time)
{
    int64_t low = cut->first;
    for (int64_t high = cut->end; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (cut->times[middle] < time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Windows that end before the first row that is left are passed over, so a long gap costs nothing. */
static void take_next_era(cutter *cut)
{
    if (cut->cuts.windows) {
        cut->has_era = cut->first < cut->end;
        if (cut->has_era) cut->era = window_grid_next(cut->cuts.windows, cut->times[cut->first]);
    } else {
        cut->has_era = cut->next_era < cut->cuts.era_count;
        if (cut->has_era) cut->era = cut->cuts.eras[cut->next_era++];
    }
}

static tft_error *refuse_length(const cutter *cut)
{
    return tft_bad_input("%s%.200s has over %d rows, which is the most that features are computed for",
                         cut->key && *cut->key ? "a segment of the series " : "a segment", cut->key ? cut->key : "",
                         LONGEST_SERIES);
}

/* Passes on the segments whose rows have all come, and lets go of the rows before the next one. */
static tft_error *pass_segments(cutter *cut, bool has_ended)
{
    if (!cut->has_started) take_next_era(cut);
    cut->has_started = true;
    for (; cut->has_era; take_next_era(cut)) {
        cut->first = row_from(cut, cut->era.start);
        int64_t end = row_from(cut, cut->era.end);
        if (end - cut->first > LONGEST_SERIES) return refuse_length(cut);
        if (end == cut->end && !has_ended) return NULL;
        if (end == cut->first && cut->cuts.windows) continue;
        const char *key = cut->cuts.era_keys ? cut->cuts.era_keys[cut->next_era - 1] : cut->key;
        segment rows = {key,          cut->era, end - cut->first, cut->times + cut->first, cut->values + cut->first,
                        cut->capacity};
        TFT_TRY(segment_batch_add(cut->batch, &rows));
    }
    cut->first = cut->end;
    return NULL;
}

/* The rows that are still needed go to the front of `times` and `values`, which may be the cutter's own. */
static void move_rows(cutter *cut, int64_t *times, double *values, int64_t capacity)
{
    size_t count = (size_t)(cut->end - cut->first);
    for (int i = 0; count && i < cut->sensor_count; i++)
        memmove(values + i * capacity, cut->values + i * cut->capacity + cut->first, count * sizeof *values);
    if (count) memmove(times, cut->times + cut->first, count * sizeof *times);
    cut->first = 0;
    cut->end = (int64_t)count;
}

static tft_error *grow(cutter *cut, int64_t capacity)
{
    int64_t *times = reallocarray(NULL, (size_t)capacity, (size_t)(1 + cut->sensor_count) * sizeof(double));
    if (!times) return tft_error_no_memory();
    double *values = (double *)(times + capacity);
    move_rows(cut, times, values, capacity);
    free(cut->times);
    cut->times = times;
    cut->values = values;
    cut->capacity = capacity;
    return NULL;
}

/* At least a third is left free, so that no row is moved more than a few times. */
static tft_error *make_room(cutter *cut)
{
    TFT_TRY(segment_batch_flush(cut->batch));
    int64_t usual = segment_batch_row_bytes(cut->batch) / ((1 + cut->sensor_count) * (int64_t)sizeof(double));
    int64_t kept = cut->end - cut->first;
    if (3 * kept >= 2 * cut->capacity) return grow(cut, tft_max(usual, kept + kept / 2 + 2));
    move_rows(cut, cut->times, cut->values, cut->capacity);
    return NULL;
}

tft_error *cutter_add_rows(cutter *cut, const char *key, const int64_t *times, const tft_column *cells, int64_t first,
                           int64_t count)
{
    cut->key = key;
    for (int64_t end = first + count; first < end;) {
        if (cut->end == cut->capacity) TFT_TRY(make_room(cut));
        int64_t part = tft_min(end - first, cut->capacity - cut->end);
        memcpy(cut->times + cut->end, times + first, (size_t)part * sizeof *times);
        for (int i = 0; i < cut->sensor_count; i++) {
            memcpy(cut->values + i * cut->capacity + cut->end, (const double *)cells[i].cells + first,
                   (size_t)part * sizeof(double));
        }
        cut->end += part;
        first += part;
        TFT_TRY(pass_segments(cut, false));
    }
    return NULL;
}

tft_error *cutter_end_series(cutter *cut)
{
    if (!cut->capacity) TFT_TRY(make_room(cut));
    tft_error *error = pass_segments(cut, true);
    cut->first = cut->end;
    cut->has_started = false;
    cut->next_era = 0;
    if (cut->cuts.windows) window_grid_restart(cut->cuts.windows);
    return error;
}

void cutter_clear(cutter *cut)
{
    free(cut->times);
    *cut = (cutter){0};
}

#include "clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WEEK (7 * TFT_DAY)
#define FIRST_MONDAY (4 * TFT_DAY)
#define LONGEST_MONTH (31 * TFT_DAY)

tft_error *clock_length_parse(const char *setting, const char *text, clock_length *out_length)
{
    *out_length = (clock_length){setting, text};
    tft_duration duration;
    if (!text[strspn(text, "0123456789")]) {
        out_length->count = strtoll(text, NULL, 10);
    } else if (tft_duration_parse(text, &duration)) {
        out_length->count = duration.months ? duration.months : duration.microseconds;
        out_length->unit = duration.months ? IN_MONTHS : IN_MICROSECONDS;
    }
    if (out_length->count > 0 && out_length->count < FARTHEST_TIME) return NULL;
    return tft_bad_input("%s is \"%.100s\", but must be a duration such as 15min, 1h or 1d, or a whole number above 0",
                         setting, text);
}

tft_error *clock_length_ticks(const clock_length *length, tft_time_kind kind, int64_t *out_ticks)
{
    *out_ticks = length->count;
    if (kind != TFT_TIME_INTEGER) {
        if (length->unit != IN_NUMBERS) return NULL;
        return tft_bad_input("%s is %s, but the times have dates; give it a unit, such as %smin or %sd",
                             length->setting, length->text, length->text, length->text);
    }
    if (length->unit == IN_NUMBERS) return NULL;
    *out_ticks = length->count / TFT_SECOND;
    if (length->unit == IN_MICROSECONDS && length->count % TFT_SECOND == 0) return NULL;
    return tft_bad_input("%s is %s, but the times are integers, which count as seconds; give a whole number",
                         length->setting, length->text);
}

/* One series' way through one repeated hour. */
typedef struct passage {
    int64_t previous;
    bool is_falling;
} passage;

/* NULL when out of memory. */
static passage *find_passage(local_reader *reader, const char *key, int64_t local)
{
    char name[48];
    uint64_t series = tft_hash(TFT_HASH_START, key, strlen(key));
    snprintf(name, sizeof name, "%" PRIx64 " %" PRId64, series, local / TFT_DAY);
    int number = tft_dictionary_add(&reader->arena, &reader->hours, name);
    if (number == reader->passages.count) {
        passage fresh = {reader->is_falling ? INT64_MAX : INT64_MIN, reader->is_falling};
        if (!tft_list_push(&reader->arena, &reader->passages, tft_arena_copy(&reader->arena, &fresh, 1, sizeof fresh)))
            return NULL;
    }
    return number < 0 ? NULL : reader->passages.items[number];
}

tft_error *local_reader_convert(local_reader *reader, const tft_zone *zone, const char *key, int64_t *time)
{
    int64_t instants[2];
    if (tft_zone_to_utc(zone, *time, instants) < 2) {
        if (instants[0] != reader->last_plain) reader->is_falling = instants[0] < reader->last_plain;
        *time = reader->last_plain = instants[0];
        return NULL;
    }
    passage *way = find_passage(reader, key, *time);
    if (!way) return tft_error_no_memory();
    *time = way->previous = instants[way->is_falling ? instants[1] < way->previous : instants[0] <= way->previous];
    return NULL;
}

enum { MOST_OVERLAP = 1000000 };

tft_error *window_grid_init(window_grid *grid, const clock_length *width, const clock_length *stride, time_base base)
{
    *grid = (window_grid){
        .base = base,
        .width_in_months = width->unit == IN_MONTHS,
        .stride_in_months = stride->unit == IN_MONTHS,
        .next = -1,
    };
    TFT_TRY(clock_length_ticks(width, base.kind, &grid->width));
    TFT_TRY(clock_length_ticks(stride, base.kind, &grid->stride));
    double overlap = (double)grid->width / (double)grid->stride;
    if (grid->width_in_months && !grid->stride_in_months) overlap *= LONGEST_MONTH;
    if (grid->stride_in_months && !grid->width_in_months) overlap /= LONGEST_MONTH;
    if (overlap <= MOST_OVERLAP) return NULL;
    return tft_bad_input("each row would be in %.0f windows, and the limit is %d; give a longer stride", overlap,
                         MOST_OVERLAP);
}

tft_time_kind window_grid_kind(const window_grid *grid)
{
    if (grid->base.kind == TFT_TIME_INTEGER || grid->base.kind == TFT_TIME_UTC) return grid->base.kind;
    return grid->stride_in_months || grid->stride % TFT_DAY == 0 ? TFT_TIME_DATE : TFT_TIME_LOCAL;
}

void window_grid_restart(window_grid *grid)
{
    grid->next = -1;
}

/* As with a forecast's step, a length of up to an hour is real time, and a longer one follows the zone's clocks. */
static bool follows_zone(const window_grid *grid, int64_t length, bool in_months)
{
    return grid->base.zone && (in_months || length > TFT_HOUR);
}

static int64_t to_local(const window_grid *grid, int64_t instant)
{
    return grid->base.zone ? instant + tft_zone_offset(grid->base.zone, instant) : instant;
}

/* The first instant at which the clocks have reached `local`. */
static int64_t to_instant(const window_grid *grid, int64_t local)
{
    if (!grid->base.zone) return local;
    int64_t instants[2];
    if (tft_zone_to_utc(grid->base.zone, local, instants)) return instants[0];
    int64_t early = instants[0] - (to_local(grid, instants[0]) - local);
    int64_t late = instants[0];
    while (early < late) {
        int64_t middle = early + (late - early) / 2;
        if (to_local(grid, middle) < local) {
            early = middle + 1;
        } else {
            late = middle;
        }
    }
    return late;
}

/* A day that the later month lacks becomes its last. */
static int64_t add_months(int64_t local, int64_t months)
{
    struct tm fields = tft_time_fields(local);
    int64_t year = fields.tm_year + 1900;
    int64_t month = fields.tm_mon + 1 + months;
    int64_t day = tft_min(tft_time_of_date(year, month, fields.tm_mday), tft_time_of_date(year, month + 1, 0));
    return day + tft_phase(local, TFT_DAY);
}

static int64_t add_length(int64_t time, int64_t length, bool in_months)
{
    return in_months ? add_months(time, length) : time + length;
}

static tft_era window_at(const window_grid *grid, int64_t index)
{
    int64_t place = add_length(grid->origin, index * grid->stride, grid->stride_in_months);
    bool is_local = follows_zone(grid, grid->stride, grid->stride_in_months);
    int64_t start = is_local ? to_instant(grid, place) : place;
    if (!follows_zone(grid, grid->width, grid->width_in_months))
        return (tft_era){start, add_length(start, grid->width, grid->width_in_months)};
    int64_t local_start = is_local ? place : to_local(grid, start);
    return (tft_era){start, to_instant(grid, add_length(local_start, grid->width, grid->width_in_months))};
}

/* The last round time that is not after the series' first. */
static int64_t origin_for(const window_grid *grid, int64_t time)
{
    if (grid->base.kind == TFT_TIME_INTEGER) return time;
    int64_t local = to_local(grid, time);
    if (grid->stride_in_months) {
        struct tm fields = tft_time_fields(local);
        return tft_time_of_date(fields.tm_year + 1900, 1 + fields.tm_mon - fields.tm_mon % grid->stride, 1);
    }
    if (grid->stride % WEEK == 0) return local - tft_phase(local - FIRST_MONDAY, WEEK);
    int64_t surplus = tft_phase(local, TFT_DAY) % grid->stride;
    return (follows_zone(grid, grid->stride, false) ? local : time) - surplus;
}

/* A window that is never later than the first to end after `time`, and is close to it. */
static int64_t index_near(const window_grid *grid, int64_t time)
{
    int64_t width = grid->width_in_months ? grid->width * LONGEST_MONTH : grid->width;
    int64_t stride = grid->stride_in_months ? grid->stride * LONGEST_MONTH : grid->stride;
    bool meets_changes = follows_zone(grid, tft_max(width, stride), false);
    return (time - grid->origin - width - (meets_changes ? 2 * TFT_DAY : 0)) / stride;
}

tft_era window_grid_next(window_grid *grid, int64_t time)
{
    if (grid->next < 0) grid->origin = origin_for(grid, time);
    grid->next = tft_max(tft_max(grid->next, 0), index_near(grid, time));
    tft_era window = window_at(grid, grid->next++);
    while (window.end <= time) window = window_at(grid, grid->next++);
    return window;
}

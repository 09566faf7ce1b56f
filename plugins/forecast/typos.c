/* Finds times that lie too far from the others to be right. */
#include "ingest.h"

enum { FEW_ROWS = 3 };

/* Nearly a year. */
#define LONG_GAP (300 * TFT_DAY)

tft_error *refuse_gap(ingest *in, gap jump, const char *reason)
{
    const time_step *step = &in->set->columns.step;
    tft_place_text from = place_of_time(in, jump.timeline, jump.from);
    tft_place_text to = place_of_time(in, jump.timeline, jump.to);
    tft_place_text here = jump.early_side_is_odd ? from : to;
    return tft_bad_input("%s: %s jumps from %s %s to %s %s, %s", here.text,
                         label_of(tft_dictionary_text(&in->keys, jump.timeline)).text, time_text(step, jump.from).text,
                         place_beside(here, from).text, time_text(step, jump.to).text, place_beside(here, to).text,
                         reason);
}

/* A timeline's times without the few at one end that a long gap sets apart. */
typedef struct core {
    int64_t first, end;
} core;

static core core_of(const time_step *step, const timeline *line)
{
    core whole = {0, line->count};
    int64_t after = 0;
    int64_t longest = 0;
    for (int64_t row = 1; row < line->count; row++) {
        if (line->times[row] - line->times[row - 1] <= longest) continue;
        longest = line->times[row] - line->times[row - 1];
        after = row;
    }
    core rest = 2 * after < line->count ? (core){after, line->count} : (core){0, after};
    int64_t kept = rest.end - rest.first;
    if (!after || kept <= FEW_ROWS || line->count - kept > tft_max(FEW_ROWS, line->count / 20)) return whole;
    int64_t usual = tft_max((line->times[rest.end - 1] - line->times[rest.first]) / (kept - 1), step_length(step));
    return longest / 10 >= usual && (step->kind == TFT_TIME_INTEGER || longest >= LONG_GAP) ? rest : whole;
}

/* Whether the time, in another year, is one that the rest of its timeline lacks. */
static bool fills_a_hole(const time_step *step, const timeline *line, core rest, int64_t time)
{
    int64_t slack = step_length(step) / 2;
    int64_t first = line->times[rest.first] - 3 * slack;
    int64_t last = line->times[rest.end - 1] + 3 * slack;
    struct tm date = tft_time_fields(time);
    int64_t row = rest.first;
    for (int year = tft_time_fields(first).tm_year; year <= tft_time_fields(last).tm_year; year++) {
        int64_t meant = tft_time_of_date(year + 1900, date.tm_mon + 1, date.tm_mday) + tft_phase(time, TFT_DAY);
        while (row < rest.end && line->times[row] < meant - slack) row++;
        if (meant >= first && meant <= last && (row == rest.end || line->times[row] > meant + slack)) return true;
    }
    return false;
}

/* A series may pause for a year. But a few rows far from all others are a typing error when the gap is longer than
 * all the rest, or when another year would make them fit. */
static tft_error *check_lone_times(ingest *in)
{
    const time_step *step = &in->set->columns.step;
    core *cores = tft_arena_array(&in->arena, timeline_count(in), sizeof *cores);
    if (!cores) return tft_error_no_memory();
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    for (int i = 0; i < timeline_count(in); i++) {
        cores[i] = core_of(step, timeline_at(in, i));
        first = tft_min(first, timeline_at(in, i)->times[cores[i].first]);
        last = tft_max(last, timeline_at(in, i)->times[cores[i].end - 1]);
    }
    for (int i = 0; i < timeline_count(in); i++) {
        const timeline *line = timeline_at(in, i);
        int64_t lone_count = line->count - (cores[i].end - cores[i].first);
        if (!lone_count) continue;
        int64_t after = cores[i].first ? cores[i].first : cores[i].end;
        gap jump = {i, line->times[after - 1], line->times[after], .early_side_is_odd = cores[i].first};
        int64_t outside = jump.early_side_is_odd ? first - jump.from : jump.to - last;
        if (step->kind == TFT_TIME_INTEGER) {
            if (outside / 10 > last - first) return refuse_gap(in, jump, "far from all other rows; is it mistyped?");
            continue;
        }
        int64_t lone = jump.early_side_is_odd ? jump.from : jump.to;
        bool is_typo = outside > last - first || (lone_count <= FEW_ROWS && fills_a_hole(step, line, cores[i], lone));
        if (is_typo && outside / 2 > step_length(step))
            return refuse_gap(in, jump,
                              "far from all other rows; is the year mistyped? If it is right, give step=rows");
    }
    return NULL;
}

/* A series of a row or two has no rest to be compared with, but would make all others stale. */
static tft_error *check_late_series(ingest *in)
{
    const time_step *step = &in->set->columns.step;
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    for (int i = 0; i < timeline_count(in); i++) {
        const timeline *line = timeline_at(in, i);
        if (line->count > FEW_ROWS) first = tft_min(first, line->times[0]);
        if (line->count > FEW_ROWS) last = tft_max(last, line->times[line->count - 1]);
    }
    for (int i = 0; first < last && step->kind != TFT_TIME_INTEGER && i < timeline_count(in); i++) {
        int64_t time = timeline_at(in, i)->times[timeline_at(in, i)->count - 1];
        if (time - last <= tft_max(last - first, LONG_GAP)) continue;
        return tft_bad_input("%s: %s has a row at %s, and the longer series end by %s; is the year mistyped?",
                             place_of_time(in, i, time).text, label_of(tft_dictionary_text(&in->keys, i)).text,
                             time_text(step, time).text, time_text(step, last).text);
    }
    return NULL;
}

tft_error *check_for_typos(ingest *in)
{
    TFT_TRY(check_lone_times(in));
    return check_late_series(in);
}

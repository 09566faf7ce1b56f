/* Lays each timeline on its grid, and finds the times that cannot be right. */
#include <malloc.h>
#include <stdlib.h>

#include "ingest.h"

/* A grid may have this many empty rows for each that is filled, and some more. Beyond that a time is mistyped. */
enum { GAPS_PER_ROW = 10, ZEROS_PER_ROW = 400, SPARE_GAPS = 10000, FEW_ROWS = 3 };

/* Between two neighbouring times of a timeline. */
typedef struct gap {
    int timeline;
    int64_t from, to;
    int64_t steps;
    bool early_side_is_odd;
} gap;

typedef struct measures {
    int64_t filled, moved, moved_far, farthest_move;
    gap longest;
} measures;

bool may_be_clock_change(const time_step *step, int64_t time)
{
    if (step->kind != TFT_TIME_LOCAL || step_length(step) > TFT_HOUR) return false;
    struct tm fields = tft_time_fields(time);
    bool in_season = fields.tm_mon == 2 || fields.tm_mon == 3 || (fields.tm_mon >= 8 && fields.tm_mon <= 10);
    return in_season && fields.tm_wday == 0 && fields.tm_hour < 4;
}

/* The message is placed at the side of the gap that has fewer rows. */
static tft_error *refuse_gap(ingest *in, gap jump, const char *reason)
{
    const time_step *step = &in->set->columns.step;
    tft_place_text from = place_of_time(in, jump.timeline, jump.from);
    tft_place_text to = place_of_time(in, jump.timeline, jump.to);
    tft_place_text here = jump.early_side_is_odd ? from : to;
    return tft_bad_input("%s: %s jumps from %s %s to %s %s, %s", here.text,
                         label_of(dictionary_text(&in->keys, jump.timeline)).text, time_text(step, jump.from).text,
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
    return longest / 10 >= usual && (step->kind == TFT_TIME_INTEGER || longest >= 300 * TFT_DAY) ? rest : whole;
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

static tft_error *refuse_closed_time(ingest *in, int index, int64_t time)
{
    const time_step *step = &in->set->columns.step;
    return tft_bad_input("%s: %s has a row at %s, a part of the week that steps of %s leave out",
                         place_of_time(in, index, time).text, label_of(dictionary_text(&in->keys, index)).text,
                         time_text(step, time).text, step_text(step).text);
}

static tft_error *measure_timeline(ingest *in, int index, measures *seen)
{
    const time_step *step = &in->set->columns.step;
    timeline *line = timeline_at(in, index);
    line->first_time = anchor_of(step, line);
    line->first_time = step_time(step, line->first_time, step_of(step, line->first_time, line->times[0]));
    for (int64_t row = 0; row < line->count; row++) {
        int64_t time = line->times[row];
        /* Most rows are just one step on, which takes no division to see. */
        bool is_next = step->unit == STEP_FIXED && step_time(step, line->first_time, line->length) == time;
        int64_t position = is_next ? line->length : step_of(step, line->first_time, time);
        int64_t move = step->binned || is_next ? 0 : llabs(time - step_time(step, line->first_time, position));
        if (step->session_count && move > step->size / 2) return refuse_closed_time(in, index, time);
        seen->moved += move > 0;
        seen->moved_far += move > step_length(step) / 4;
        seen->farthest_move = tft_max(seen->farthest_move, move);
        if (row && position - line->length > seen->longest.steps)
            seen->longest = (gap){index, line->times[row - 1], time, position - line->length, 2 * row < line->count};
        in->shares_rows |= position < line->length;
        seen->filled += position >= line->length;
        line->length = tft_max(line->length, position + 1);
    }
    return NULL;
}

static tft_error *list_row_times(ingest *in, timeline *line, measures *seen)
{
    for (int64_t row = 0; row < line->count; row++) {
        if (!row || line->times[row] != line->times[line->length - 1]) line->times[line->length++] = line->times[row];
    }
    in->shares_rows |= line->length < line->count;
    seen->filled += line->length;
    line->first_time = line->times[0];
    line->row_times = tft_arena_copy(&in->set->arena, line->times, line->length, sizeof(int64_t));
    free(line->times);
    line->times = NULL;
    return line->row_times ? NULL : tft_error_no_memory();
}

/* A series with no row for its zeros has none for the latest ones either. */
static void extend_to_the_end(ingest *in)
{
    const time_step *step = &in->set->columns.step;
    int64_t last = INT64_MIN;
    for (int i = 0; i < timeline_count(in); i++)
        last = tft_max(last, step_time(step, timeline_at(in, i)->first_time, timeline_at(in, i)->length - 1));
    for (int i = 0; i < timeline_count(in); i++) {
        timeline *line = timeline_at(in, i);
        line->length = tft_max(line->length, step_of(step, line->first_time, last) + 1);
    }
}

static tft_error *number_rows(ingest *in, const measures *seen)
{
    const schema *columns = &in->set->columns;
    int64_t most = (1 + (columns->zero_gaps ? ZEROS_PER_ROW : GAPS_PER_ROW)) * in->table_rows + SPARE_GAPS;
    for (int i = 0; i < timeline_count(in); i++) {
        timeline_at(in, i)->first_row = in->grid_rows;
        in->grid_rows += timeline_at(in, i)->length;
        if (in->grid_rows <= most) continue;
        if (!seen->longest.steps)
            return tft_bad_input("%s: the series lie too far apart in time for gaps=zero", in->set->name);
        char reason[256];
        snprintf(reason, sizeof reason,
                 "and with steps of %s nearly all rows would be missing; is a time mistyped? If not, give a longer "
                 "step, or step=rows",
                 step_text(&columns->step).text);
        return refuse_gap(in, seen->longest, reason);
    }
    return NULL;
}

static tft_error *report_moves(const ingest *in, const measures *seen)
{
    const time_step *step = &in->set->columns.step;
    if (4 * seen->moved_far > in->table_rows && !in->set->is_for_model && !tft_node_has(in->node, "step")) {
        return tft_bad_input("%s: the rows are about %s apart, but many lie far off any such grid. Give that as step "
                             "to move each to the nearest, or step=rows to make each row a step",
                             in->set->name, step_text(step).text);
    }
    if (seen->moved) {
        tft_run_notice(in->run, "times that lie off the steps of %s count as the nearest (%lld in all, by up to %s)",
                       step_text(step).text, (long long)seen->moved,
                       duration_text(seen->farthest_move, step->kind).text);
    }
    return NULL;
}

static void report_gaps(const ingest *in, const measures *seen)
{
    const schema *columns = &in->set->columns;
    const gap *longest = &seen->longest;
    if (!longest->steps) return;
    bool is_an_hour = longest->steps * step_length(&columns->step) == TFT_HOUR;
    tft_run_notice(
        in->run, "times with no row are taken as %s (%lld in all); the longest gap is from %s to %s in %s%s",
        columns->zero_gaps ? "targets of 0" : "missing values", (long long)(in->grid_rows - seen->filled),
        time_text(&columns->step, longest->from).text, time_text(&columns->step, longest->to).text,
        label_of(dictionary_text(&in->keys, longest->timeline)).text,
        is_an_hour && may_be_clock_change(&columns->step, longest->to) ? ". If the clocks changed, give timezone" : "");
}

static bool all_start_round(const ingest *in)
{
    const time_step *step = &in->set->columns.step;
    bool round = !counts_months(step) && !step->by_rows && step->kind != TFT_TIME_INTEGER && step->size <= TFT_DAY;
    for (int i = 0; round && i < timeline_count(in); i++)
        round = tft_phase(clock_of(step, timeline_at(in, i)->first_time), step->size) == 0;
    return round;
}

tft_error *measure_grid(ingest *in)
{
    time_step *step = &in->set->columns.step;
    measures seen = {0};
    if (!step->by_rows) TFT_TRY(check_lone_times(in));
    for (int i = 0; i < timeline_count(in); i++)
        TFT_TRY(step->by_rows ? list_row_times(in, timeline_at(in, i), &seen) : measure_timeline(in, i, &seen));
    if (in->set->columns.zero_gaps && !step->by_rows) extend_to_the_end(in);
    TFT_TRY(number_rows(in, &seen));
    TFT_TRY(report_moves(in, &seen));
    report_gaps(in, &seen);
    if (!in->set->is_for_model) step->aligned = all_start_round(in);
    for (int i = 0; i < timeline_count(in); i++) {
        free(timeline_at(in, i)->times);
        timeline_at(in, i)->times = NULL;
    }
    /* The values come in a few large blocks, which cannot reuse these many small ones. */
    malloc_trim(0);
    return NULL;
}

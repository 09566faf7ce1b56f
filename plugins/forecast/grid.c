/* Lays each timeline on its grid, and tells of gaps and of times that lie off it. */
#include <malloc.h>
#include <stdlib.h>

#include "ingest.h"

/* A grid may have this many empty rows for each that is filled, and some more. Beyond that a time is mistyped. */
enum { GAPS_PER_ROW = 10, ZEROS_PER_ROW = 400, SPARE_GAPS = 10000 };

typedef struct measures {
    int64_t filled, moved, moved_far, farthest_move, closed;
    gap longest, first_closed;
} measures;

bool may_be_clock_change(const time_step *step, int64_t time)
{
    if (step->kind != TFT_TIME_LOCAL || step_length(step) > TFT_HOUR) return false;
    struct tm fields = tft_time_fields(time);
    bool in_season = fields.tm_mon == 2 || fields.tm_mon == 3 || (fields.tm_mon >= 8 && fields.tm_mon <= 10);
    return in_season && fields.tm_wday == 0 && fields.tm_hour < 4;
}

bool is_closed_time(const time_step *step, const timeline *line, int64_t position, int64_t time)
{
    if (!step->session_count || step->binned || step->by_rows) return false;
    return llabs(time - step_time(step, line->first_time, position)) > step->size / 2;
}

/* An exchange's odd Saturday must not stop a nightly run, but many such rows are other data. */
static tft_error *report_closed_times(ingest *in, const measures *seen)
{
    const time_step *step = &in->set->columns.step;
    if (!seen->closed) return NULL;
    tft_place_text place = place_of_time(in, seen->first_closed.timeline, seen->first_closed.from);
    series_label label = label_of(tft_dictionary_text(&in->keys, seen->first_closed.timeline));
    tft_time_text time = time_text(step, seen->first_closed.from);
    if (10 * seen->closed > in->table_rows) {
        return tft_bad_input("%s: %s has a row at %s, a part of the week that steps of %s leave out", place.text,
                             label.text, time.text, step_text(step).text);
    }
    tft_run_notice(
        in->run,
        "%s: %s has a row at %s, a part of the week that steps of %s leave out. Such rows are not used (%lld in all)",
        place.text, label.text, time.text, step_text(step).text, (long long)seen->closed);
    return NULL;
}

static void measure_timeline(ingest *in, int index, measures *seen)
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
        if (move && is_closed_time(step, line, position, time)) {
            if (!seen->closed++) seen->first_closed = (gap){index, time};
            continue;
        }
        seen->moved += move > 0;
        seen->moved_far += move > step_length(step) / 4;
        seen->farthest_move = tft_max(seen->farthest_move, move);
        if (row && position - line->length > seen->longest.steps)
            seen->longest = (gap){index, line->times[row - 1], time, position - line->length, 2 * row < line->count};
        in->shares_rows |= position < line->length;
        seen->filled += position >= line->length;
        line->length = tft_max(line->length, position + 1);
    }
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
    const char *advice = "";
    if (!columns->zero_gaps && 4 * seen->filled < 3 * in->grid_rows) advice = ". If no row means 0, give gaps=zero";
    if (longest->steps * step_length(&columns->step) == TFT_HOUR && may_be_clock_change(&columns->step, longest->to))
        advice = ". If the clocks changed, give timezone";
    tft_run_notice(in->run, "times with no row are taken as %s (%lld in all); the longest gap is from %s to %s in %s%s",
                   columns->zero_gaps ? "targets of 0" : "missing values", (long long)(in->grid_rows - seen->filled),
                   time_text(&columns->step, longest->from).text, time_text(&columns->step, longest->to).text,
                   label_of(tft_dictionary_text(&in->keys, longest->timeline)).text, advice);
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
    if (!step->by_rows) TFT_TRY(check_for_typos(in));
    for (int i = 0; i < timeline_count(in); i++) {
        if (step->by_rows) {
            TFT_TRY(list_row_times(in, timeline_at(in, i), &seen));
        } else {
            measure_timeline(in, i, &seen);
        }
    }
    TFT_TRY(report_closed_times(in, &seen));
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

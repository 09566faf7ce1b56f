/* What is left to do once every value is in its place. */
#include <ctype.h>
#include <stdlib.h>

#include "ingest.h"

static tft_error *find_histories(series_set *set)
{
    for (series *one = set->series; one < set->series + set->count; one++) {
        one->history = one->length;
        while (one->history && !has_target(set, one, one->history - 1)) one->history--;
    }
    if (latest_target(set) != INT64_MIN) return NULL;
    return tft_bad_input("%s: the target column \"%s\" holds no number%s", set->name, target_name(set, set->series, 0),
                         set->as_of == TFT_TIME_MISSING ? "" : " up to as_of");
}

static bool is_filled(const ingest *in, const series *one, int64_t row)
{
    int index = (int)(one - in->set->series) / series_per_timeline(in);
    return bit_at(in->filled, timeline_at(in, index)->first_row + row);
}

static void fill_zeros(const ingest *in)
{
    series_set *set = in->set;
    int64_t latest = latest_target(set);
    for (series *one = set->series; one < set->series + set->count; one++) {
        for (int64_t row = 0; one->history && row < one->length && series_time(set, one, row) <= latest; row++) {
            if (is_filled(in, one, row)) continue;
            for (int i = 0; i < role_size(&set->columns, ROLE_TARGET); i++)
                set->values[i].exact[one->first_row + row] = 0;
            one->history = tft_max(one->history, row + 1);
        }
    }
}

/* Marks which of the `count` steps from number `first` on have a row in some series. */
static void mark_open_steps(const ingest *in, int64_t first, int64_t count, bool *open)
{
    const series_set *set = in->set;
    for (const series *one = set->series; one < set->series + set->count; one++) {
        int64_t start = step_number(&set->columns.step, one->first_time) - first;
        for (int64_t row = tft_max(-start, 0); row < one->length && start + row < count; row++)
            open[start + row] |= is_filled(in, one, row);
    }
}

static void remove_closed_rows(series_set *set, series *one, int64_t first, int64_t count, const bool *open)
{
    int64_t start = step_number(&set->columns.step, one->first_time) - first;
    int64_t kept = tft_min(tft_max(-start, 0), one->length);
    for (int64_t row = kept; row < one->length; row++) {
        if (start + row < count && !open[start + row]) continue;
        for (int i = 0; i < set->value_count; i++)
            set->values[i].exact[one->first_row + kept] = set->values[i].exact[one->first_row + row];
        kept++;
    }
    one->length = kept;
}

/* The rows after the last target give the forecast its times, so up to a week that all of them skip is a holiday. */
static tft_error *skip_holidays(ingest *in)
{
    enum { MOST_WEEKS = 520 };
    series_set *set = in->set;
    time_step *step = &set->columns.step;
    int64_t first = step_number(step, latest_target(set)) + 1;
    int64_t count = 0;
    for (const series *one = set->series; one < set->series + set->count; one++)
        count = tft_max(count, step_number(step, one->first_time) + one->length - first);
    count = tft_min(count, tft_min(MOST_WEEKS * open_steps(step), in->grid_rows));
    bool *open = tft_arena_array(&in->arena, count, sizeof *open);
    int64_t *closed = tft_arena_array(&set->arena, count, sizeof *closed);
    if (!open || !closed) return tft_error_no_memory();
    mark_open_steps(in, first, count, open);
    int64_t closed_count = 0;
    for (int64_t start = 0, end = 0; start < count; start = end + 1) {
        for (end = start; end < count && !open[end];) end++;
        for (int64_t i = start; i < end; i++) {
            open[i] = end - start > open_steps(step);
            if (!open[i]) closed[closed_count++] = first + i;
        }
    }
    if (!closed_count) return NULL;
    tft_run_notice(in->run, "the rows after the last target skip %s%s, so the forecast does too",
                   time_text(step, step_time(step, latest_target(set), closed[0] - first + 1)).text,
                   closed_count > 1 ? " and later times" : "");
    for (int i = 0; i < set->count; i++) remove_closed_rows(set, &set->series[i], first, count, open);
    step->closed = closed;
    step->closed_count = closed_count;
    return NULL;
}

/* The rows before a series' first target would otherwise be filled in, as if they had been seen. */
static void start_at_first_target(const series_set *set, series *one)
{
    int64_t start = 0;
    while (start < one->history && !has_target(set, one, start)) start++;
    one->first_time = series_time(set, one, start);
    one->first_row += start;
    one->length -= start;
    one->history -= start;
    if (one->times) one->times += start;
}

static tft_error *check_weights(const series_set *set, const series *one)
{
    for (int64_t row = 0; row < one->history; row++) {
        double *weight = &set->values[temporal_count(&set->columns)].exact[one->first_row + row];
        if (!isnan(*weight) || !has_target(set, one, row)) continue;
        /* A zero that stands for a missing row weighs as much as the row before. */
        if (set->columns.zero_gaps && row) *weight = weight[-1];
        if (!isnan(*weight)) continue;
        return tft_bad_input("%s: %s has a target at %s, but no sample_weight", set->name, label_of(one->key).text,
                             row_time_text(set, one, row).text);
    }
    return NULL;
}

/* Levels are numbered in sorted order, so that the order of the rows changes nothing. */
static tft_error *sort_levels(ingest *in, int column)
{
    series_set *set = in->set;
    const int *numbers = tft_dictionary_sort(&set->arena, &set->columns.variables[column].levels);
    if (!numbers) return tft_error_no_memory();
    int place = column - temporal_count(&set->columns);
    double *values = place < 0 ? set->values[column].exact : set->statics + place;
    int64_t stride = place < 0 ? 1 : role_size(&set->columns, ROLE_STATIC);
    for (int64_t i = 0; i < (place < 0 ? set->row_count : set->count); i++) {
        if (!isnan(values[i * stride])) values[i * stride] = numbers[(int)values[i * stride]];
    }
    return NULL;
}

/* A name without its case, spaces, final periods and final ".0". */
static void fold_name(const char *name, tft_text *out_folded)
{
    out_folded->size = 0;
    tft_text_append(out_folded, "", 0);
    for (const char *next = name; *next; next++) {
        const char *after = next + 1 + (next[1] == '0');
        if (*next == '.' && (!*after || *after == KEY_SEPARATOR)) {
            next = after - 1;
        } else if (*next != ' ') {
            tft_text_append(out_folded, &(char){(char)tolower((unsigned char)*next)}, 1);
        }
    }
}

/* They may well be two things, so they stay apart. `column` is NULL for the keys. */
static void notice_look_alikes(const ingest *in, const tft_dictionary *names, const char *column)
{
    tft_arena arena = {0};
    tft_dictionary folded = {0};
    tft_text text = {0};
    for (int i = 0; i < names->texts.count; i++) {
        fold_name(tft_dictionary_text(names, i), &text);
        int number = text.failed ? -1 : tft_dictionary_add(&arena, &folded, text.data);
        if (number == i) continue;
        if (number >= 0 && column) {
            tft_run_notice(in->run, "column \"%s\": \"%s\" and \"%s\" look alike, but count as two levels", column,
                           tft_dictionary_text(names, number), tft_dictionary_text(names, i));
        } else if (number >= 0) {
            tft_run_notice(in->run, "%s and %s look alike, but count as two series",
                           label_of(tft_dictionary_text(names, number)).text,
                           label_of(tft_dictionary_text(names, i)).text);
        }
        break;
    }
    tft_text_clear(&text);
    tft_arena_clear(&arena);
}

/* The middle one of the first three values, since a logger's first may be wild. No later row has a say. */
static double base_of(const series_set *set, const series *one, int column)
{
    double first[3] = {0};
    int count = 0;
    for (int64_t row = 0; count < 3 && row < one->length; row++) {
        double value = series_value(set, one, row, column);
        if (!isnan(value)) first[count++] = value;
    }
    return count < 3 ? first[0] : fmax(fmin(first[0], first[1]), fmin(fmax(first[0], first[1]), first[2]));
}

/* In place: each float lands on doubles that have been read. */
static tft_error *narrow_column(series_set *set, int column)
{
    value_column *values = &set->values[column];
    values->bases = tft_arena_array(&set->arena, set->count, sizeof(double));
    if (!values->bases) return tft_error_no_memory();
    char *bytes = (char *)values->exact;
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        values->bases[i] = base_of(set, one, column);
        for (int64_t at = one->first_row; at < one->first_row + one->length; at++) {
            float narrow = (float)(values->exact[at] - values->bases[i]);
            memcpy(bytes + at * (int64_t)sizeof narrow, &narrow, sizeof narrow);
        }
    }
    float *smaller = realloc(bytes, (size_t)set->row_count * sizeof(float));
    values->narrow = smaller ? smaller : (float *)bytes;
    values->exact = NULL;
    return NULL;
}

/* A model reads single precision anyway, so only the actual values of a backtest can show the difference. */
static tft_error *narrow_values(const ingest *in)
{
    series_set *set = in->set;
    int64_t exact_count = tft_node_int(in->node, "exact_cells") / set->row_count;
    for (int64_t column = exact_count; column < set->value_count; column++) TFT_TRY(narrow_column(set, (int)column));
    if (exact_count >= role_size(&set->columns, ROLE_TARGET)) return NULL;
    tft_run_notice(in->run, "to save memory, targets keep only seven digits of their distance from a series' start");
    return NULL;
}

tft_error *tidy_series(ingest *in)
{
    series_set *set = in->set;
    const time_step *step = &set->columns.step;
    TFT_TRY(find_histories(set));
    if (set->columns.zero_gaps) fill_zeros(in);
    if (step->session_count && !step->by_rows) TFT_TRY(skip_holidays(in));
    series_tally empty = {0};
    for (series *one = set->series; one < set->series + set->count; one++) {
        start_at_first_target(set, one);
        if (has_weights(set)) TFT_TRY(check_weights(set, one));
        if (!one->history) tally_series(&empty, one);
    }
    if (empty.count) tft_run_notice(in->run, "no target value, and so no forecast: %s", tally_label(empty).text);
    for (int column = 0; column < set->columns.starts[ROLE_COUNT]; column++) {
        const variable *input = &set->columns.variables[column];
        if (!input->categorical) continue;
        TFT_TRY(sort_levels(in, column));
        bool is_key = name_index(set->columns.key_names, set->columns.key_count, input->name) >= 0;
        if (!is_key) notice_look_alikes(in, &input->levels, input->name);
    }
    notice_look_alikes(in, &in->keys, NULL);
    return narrow_values(in);
}

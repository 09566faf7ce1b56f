/* Decides how a column of times is written, from as many of its rows as that takes. */
#include <stdlib.h>
#include <strings.h>

#include "columns.h"
#include "quick.h"

enum { ENOUGH_CHANGES = 2000, ENOUGH_ROWS = 100000, LEAST_CHANGES = 3 };

/* How a column's dates follow one another when they are read in one order. */
typedef struct walk {
    int64_t day;
    int64_t steps, short_steps;
    bool enters_month;
} walk;

typedef struct survey {
    scan *s;
    time_column *column;
    int64_t rows;
    int64_t changes; /* rows whose date differs from the one above */
    tft_text above;

    /* Of the dates that are text. */
    int64_t texts, clocks, zoned_midnights, short_months, month_changes;
    walk walks[ORDER_COUNT];
    int month;
    date_order order;
    bool needs_order, rules_out_mdy, order_is_inferred, has_offset;

    /* Of the dates that are numbers. */
    bool has_fraction;
    int64_t counts, compacts, weeks;
    int64_t lowest, highest;

    /* Of the second column. */
    int64_t highest_clock;
    bool clock_has_fraction, clock_has_hours;
} survey;

static void see_count(survey *seen, counted count)
{
    written_time time;
    seen->lowest = seen->counts ? tft_min(seen->lowest, count.whole) : count.whole;
    seen->highest = seen->counts ? tft_max(seen->highest, count.whole) : count.whole;
    seen->has_fraction |= count.billionths != 0;
    seen->compacts += time_from_count(count, FORMAT_COMPACT, &time);
    seen->weeks += time_from_count(count, FORMAT_WEEK, &time);
    seen->counts++;
}

/* 29/01/24 may be 2024 or 2029. One reading is taken if by it the rows go on by days, and into another month. */
static void see_short_year(survey *seen, const char *text)
{
    written_time time;
    seen->rules_out_mdy |= two_digits(text) > 12;
    for (date_order order = ORDER_YMD; order <= ORDER_DMY; order++) {
        walk *path = &seen->walks[order];
        if (!parse_date(text, order, false, &time)) continue;
        int64_t day = time.local - tft_phase(time.local, TFT_DAY);
        if (day == path->day) continue;
        bool is_short = path->steps++ && llabs(day - path->day) <= 7 * TFT_DAY;
        path->short_steps += is_short;
        path->enters_month |= is_short && tft_time_fields(day).tm_mon != tft_time_fields(path->day).tm_mon;
        path->day = day;
        if (!seen->rules_out_mdy || !path->enters_month || path->short_steps < 3 ||
            4 * path->short_steps < 3 * path->steps)
            continue;
        seen->order = order;
        seen->order_is_inferred = true;
    }
}

static void see_text(survey *seen, const char *text)
{
    date_order shown = ORDER_UNKNOWN;
    written_time time;
    seen->texts++;
    seen->needs_order |= needs_date_order(text, &shown);
    if (!seen->order) seen->order = shown;
    if (seen->needs_order && !seen->order) see_short_year(seen, text);
    if (!parse_date(text, shown ? shown : ORDER_DMY, false, &time)) {
        if (!parse_date(text, ORDER_UNKNOWN, true, &time)) return;
        int month = tft_time_fields(time.local).tm_mon;
        seen->month_changes += seen->short_months++ && month != seen->month;
        seen->month = month;
    }
    seen->clocks += time.kind != TFT_TIME_DATE;

    seen->zoned_midnights += time.kind == TFT_TIME_UTC && !tft_phase(time.local, TFT_DAY);
    seen->has_offset |= time.offset != 0;
}

/* time=Time,Date is as good as time=Date,Time. */
static bool is_swapped(const char *text)
{
    written_time time = {0};
    return (strchr(text, ':') && parse_clock(text, &time)) || month_named(text);
}

static void see_clock(survey *seen, const char *text)
{
    counted count;
    if (!parse_counted(text, &count)) return;
    seen->highest_clock = tft_max(seen->highest_clock, count.whole);
    seen->clock_has_fraction |= count.billionths != 0;
    seen->clock_has_hours |= count.digits > 1 || count.whole + (count.billionths > 0) > 1;
}

static void swap_columns(time_column *column)
{
    *column = (time_column){.date_index = column->clock_index, .clock_index = column->date_index};
}

static void see_date(survey *seen, const char *text)
{
    seen->rows++;
    if ((seen->above.size && strcmp(text, seen->above.data) == 0) || is_missing_word(text) || is_marker(seen->s, text))
        return;
    seen->changes++;
    seen->above.size = 0;
    tft_text_append(&seen->above, text, strlen(text));
    counted count;
    if (parse_counted(text, &count)) {
        see_count(seen, count);
    } else {
        see_text(seen, text);
    }
}

static void see_row(survey *seen, const csv_file *file, records *in)
{
    time_column *column = seen->column;
    if (!seen->changes && column->clock_index >= 0 &&
        is_swapped(records_field(in, file->field_of_column[column->date_index])))
        swap_columns(column);
    if (column->clock_index >= 0) see_clock(seen, records_field(in, file->field_of_column[column->clock_index]));
    see_date(seen, records_field(in, file->field_of_column[column->date_index]));
}

static bool has_seen_enough(const survey *seen)
{
    if (seen->needs_order && !seen->order && !seen->s->table->given.order) return false;
    return seen->changes >= ENOUGH_CHANGES || (seen->rows >= ENOUGH_ROWS && seen->changes >= LEAST_CHANGES);
}

/* The scan meets a bad row again, in its turn. But the rows beyond it might have shown the date order. */
static tft_error *see_file(survey *seen, const csv_file *file)
{
    rows data;
    tft_error *error = rows_open(&data, seen->s->table, file);
    while (!error && !has_seen_enough(seen)) {
        error = rows_next(&data);
        if (error || !data.in->count) break;
        see_row(seen, file, data.in);
        if (seen->rows % ENOUGH_ROWS == 0) error = tft_runtime_poll(tft_run_runtime(seen->s->table->run));
    }
    rows_close(&data);
    if (!error || tft_error_get_kind(error) != TFT_ERROR_INPUT || (seen->needs_order && !seen->order)) return error;
    tft_error_destroy(error);
    return NULL;
}

typedef struct opened_survey {
    survey *seen;
    const tft_zone *zone;
    int first_index; /* of the table's column that was asked for first */
    tft_text text;
} opened_survey;

static const char *spelt(opened_survey *look, const tft_batch *batch, int index, int64_t row)
{
    look->text.size = 0;
    spell_cell(&look->text, &batch->columns[index != look->first_index], row, look->zone);
    return look->text.failed ? "" : look->text.data;
}

/* Cells of every type have eight bytes. */
static bool repeats_above(const tft_column *column, int64_t row)
{
    const int64_t *cells = column->cells;
    return row && memcmp(&cells[row], &cells[row - 1], sizeof *cells) == 0;
}

static tft_error *see_batch(void *self, const tft_batch *batch)
{
    opened_survey *look = self;
    survey *seen = look->seen;
    time_column *column = seen->column;
    for (int64_t row = 0; row < batch->row_count && !has_seen_enough(seen); row++) {
        if (column->clock_index < 0 && repeats_above(&batch->columns[0], row)) {
            seen->rows++;
            continue;
        }
        if (!seen->changes && column->clock_index >= 0 && is_swapped(spelt(look, batch, column->date_index, row)))
            swap_columns(column);
        if (column->clock_index >= 0) see_clock(seen, spelt(look, batch, column->clock_index, row));
        see_date(seen, spelt(look, batch, column->date_index, row));
    }
    if (look->text.failed) return tft_error_no_memory();
    return has_seen_enough(seen) ? tft_failure("seen enough") : tft_runtime_poll(tft_run_runtime(seen->s->table->run));
}

static tft_error *see_opened_file(survey *seen, const csv_file *file)
{
    const time_column *column = seen->column;
    opened_survey look = {seen, .first_index = column->date_index};
    tft_column asked[2] = {column_to_ask(file, column->date_index, TFT_COLUMN_TIME)};
    if (column->clock_index >= 0) asked[1] = column_to_ask(file, column->clock_index, TFT_COLUMN_TEXT);
    tft_error *error = load_opened_zone(&seen->s->arena, file, &look.zone);
    if (!error) error = file->opened->scan(file->opened, asked, column->clock_index < 0 ? 1 : 2, see_batch, &look);
    tft_text_clear(&look.text);
    if (!has_seen_enough(seen)) return error;
    tft_error_destroy(error);
    return NULL;
}

static bool is_counted(const survey *seen)
{
    return seen->counts && seen->counts >= seen->texts;
}

static bool holds_any(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words)) words++;
    return *words != NULL;
}

static bool names_a_counter(const char *name)
{
    static const char *const words[] = {"step", "index", "idx", "count", "tick", "seq", "row", "frame", "sample", NULL};
    return holds_any(name, words) && !strcasestr(name, "stamp");
}

static bool names_a_date(const char *name)
{
    static const char *const words[] = {"dat", "day", "dag", "tag", "fecha", "jour", "week", "month", "stamp", NULL};
    return holds_any(name, words) || strcasecmp(name, "ds") == 0;
}

/* Unix time from 1979 to 2103, in seconds or in any of the three smaller units. */
static time_format unix_format(const survey *seen)
{
    int64_t unit = 1;
    for (time_format format = FORMAT_UNIX; format <= FORMAT_UNIX_NS; format++, unit *= 1000) {
        if (seen->lowest / unit >= 300000000 && seen->highest / unit < 4200000000) return format;
    }
    return FORMAT_UNKNOWN;
}

/* Serials from 1954 to 2064 could as well count steps, so they need a fraction, a date's name or a model of dates. */
static time_format choose_count_format(const survey *seen, const char *name)
{
    const scan *s = seen->s;
    time_format remembered = s->remembered.format;
    bool may_be_serial = seen->lowest >= 20000 && seen->highest < 60000;
    if (remembered == FORMAT_INTEGER) return FORMAT_INTEGER;
    if (seen->weeks == seen->counts && (remembered == FORMAT_WEEK || strcasestr(name, "week"))) return FORMAT_WEEK;
    if (seen->compacts == seen->counts || (seen->compacts > 100 && 50 * seen->compacts > 49 * seen->counts))
        return FORMAT_COMPACT;
    if (remembered == FORMAT_EXCEL && seen->highest < 1000000) return FORMAT_EXCEL;
    if (names_a_counter(name) && !remembered && !seen->has_fraction) return FORMAT_INTEGER;
    time_format format = unix_format(seen);
    if (may_be_serial && (remembered || seen->has_fraction || seen->column->clock_index >= 0 || names_a_date(name)))
        format = FORMAT_EXCEL;
    if (!format && remembered >= FORMAT_UNIX) return remembered;
    if (format && format != remembered) {
        tft_run_notice(s->table->run, "%s: column \"%s\" is read as %s; if it counts steps, set time_format=integer",
                       s->table->public.name, name, format == FORMAT_EXCEL ? "a spreadsheet's dates" : "Unix time");
    } else if (!format && may_be_serial) {
        tft_run_notice(s->table->run,
                       "%s: column \"%s\" is read as a count of steps; if it holds a spreadsheet's dates, set "
                       "time_format=excel",
                       s->table->public.name, name);
    }
    return format ? format : FORMAT_INTEGER;
}

/* Days that are written as midnight with an offset would lie 23 or 25 hours apart in UTC. Jan-24 is a month only where
 * the rows go from month to month, and not from day to day. */
static time_format choose_text_format(const survey *seen)
{
    const conventions *remembered = &seen->s->remembered;
    bool all_midnights = seen->texts && seen->zoned_midnights == seen->texts;
    if (all_midnights && remembered->format == FORMAT_DAY) return FORMAT_DAY;
    if (all_midnights && seen->has_offset && !remembered->zoned && seen->column->clock_index < 0) return FORMAT_DAY;
    bool is_monthly = 2 * seen->month_changes > seen->short_months || remembered->format == FORMAT_MONTH;
    return seen->short_months && is_monthly ? FORMAT_MONTH : FORMAT_TEXT;
}

static clock_format choose_clock_format(const survey *seen)
{
    if (is_counted(seen) && seen->lowest >= 1000 && seen->highest <= 9999) return CLOCK_MONTH;
    if (seen->clock_has_fraction) return seen->clock_has_hours ? CLOCK_TEXT : CLOCK_FRACTION;
    if (seen->highest_clock < 100) return CLOCK_HOURS;
    return seen->highest_clock <= 2400 ? CLOCK_HHMM : CLOCK_HHMMSS;
}

static date_order choose_order(const survey *seen, const char *name)
{
    const scan *s = seen->s;
    date_order remembered = s->remembered.order;
    if (s->table->given.order) return s->table->given.order;
    if (seen->order && remembered && seen->order != remembered) {
        tft_run_notice(s->table->run, "%s: the dates of column \"%s\" are in the order %s, where earlier data had %s",
                       s->table->public.name, name, order_names[seen->order], order_names[remembered]);
    }
    if (seen->order_is_inferred && !remembered) {
        tft_run_notice(
            s->table->run,
            "%s: column \"%s\" has years of two digits, and is read in the order %s; see the setting date_order",
            s->table->public.name, name, order_names[seen->order]);
    }
    return seen->order ? seen->order : remembered;
}

static void decide(const survey *seen)
{
    time_column *column = seen->column;
    const char *name = column_name(seen->s, column->date_index);
    column->order = choose_order(seen, name);
    if (column->clock_index >= 0) column->clock = choose_clock_format(seen);
    column->format = column->clock == CLOCK_MONTH ? FORMAT_TEXT : seen->s->table->given.format;
    if (!column->format) column->format = is_counted(seen) ? choose_count_format(seen, name) : choose_text_format(seen);
    column->has_clock = seen->clocks || (column->clock_index >= 0 && column->clock != CLOCK_MONTH) ||
                        (column->format == FORMAT_EXCEL && seen->has_fraction);
    if (column->format == FORMAT_DAY) column->has_clock = false;
}

tft_error *survey_times(scan *s, time_column *column)
{
    survey seen = {.s = s, .column = column};
    tft_error *error = NULL;
    for (int i = 0; !error && i < s->table->files.count && !has_seen_enough(&seen); i++) {
        const csv_file *file = file_at(s->table, i);
        error = file->opened ? see_opened_file(&seen, file) : see_file(&seen, file);
    }
    if (!error && seen.above.failed) error = tft_error_no_memory();
    if (!error) decide(&seen);
    tft_text_clear(&seen.above);
    return error;
}

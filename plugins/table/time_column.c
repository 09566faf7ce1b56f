/* A batch's cells as times, from one column or from two. */
#include "columns.h"
#include "quick.h"

static tft_error *refuse_time(scan *s, const time_column *column, const char *text)
{
    date_order shown = ORDER_UNKNOWN;
    counted count;
    written_time time = {0};
    const char *cell = shown_cell(s, text);
    bool needs_order = needs_date_order(text, &shown);
    if (needs_order && !column->order)
        return tft_bad_input("\"%s\" can be read in more than one way; set date_order to dmy, mdy or ymd", cell);
    if (needs_order && shown && shown != column->order) {
        return tft_bad_input(
            "\"%s\" is not a valid date in the order %s that this table has; see the setting date_order", cell,
            order_names[column->order]);
    }
    bool is_count = parse_counted(text, &count);
    if (is_count && column->format == FORMAT_INTEGER) {
        return tft_bad_input("\"%s\" is not a valid date, time or whole number; for seconds set time_format=unix, and "
                             "for days time_format=excel",
                             cell);
    }
    if (is_count && column->format > FORMAT_INTEGER)
        return tft_bad_input("\"%s\" is not a valid date or time; see the setting time_format", cell);
    if (!is_count && parse_clock(text, &time))
        return tft_bad_input("\"%s\" is a time of day with no date; name both columns, as in time=Date,Time", cell);
    if (parse_date(text, column->order, true, &time) && column->format != FORMAT_DAY)
        return tft_bad_input(
            "\"%s\" may be a month and a year, or a day with no year; for the first set time_format=month", cell);
    return tft_bad_input("\"%s\" is not a valid date, time or whole number", cell);
}

static tft_error *refuse_kind(scan *s, const char *text)
{
    return tft_bad_input("\"%s\" is another kind of time than the others: integers, local times and zoned times cannot "
                         "be mixed",
                         shown_cell(s, text));
}

static bool is_missing_time(const scan *s, const char *text)
{
    counted count;
    /* A logger's -999 marks a reading, and must not take step 999 or hour 0 with it. */
    return (!is_digit(*text) && is_missing_word(text)) || (is_marker(s, text) && !parse_counted(text, &count));
}

static tft_error *read_date(scan *s, const time_column *column, const char *text, written_time *out)
{
    counted count;
    bool is_count = parse_counted(text, &count);
    if (is_count && column->format >= FORMAT_INTEGER)
        return time_from_count(count, column->format, out) ? NULL : refuse_time(s, column, text);
    if (!parse_date(text, column->order, column->format == FORMAT_MONTH, out))
        return is_count ? refuse_kind(s, text) : refuse_time(s, column, text);
    return NULL;
}

static bool clock_from_count(counted count, clock_format format, written_time *time)
{
    written_time fraction;
    time->kind = TFT_TIME_LOCAL;
    if (format == CLOCK_FRACTION && time_from_count(count, FORMAT_EXCEL, &fraction)) {
        time->local += fraction.local - tft_time_of_date(1899, 12, 30);
        return count.whole <= 1;
    }
    if (count.billionths || count.whole < 0 || count.whole > 240000) return false;
    int64_t digits = count.whole * (format == CLOCK_HHMM ? 100 : format == CLOCK_HHMMSS ? 1 : 10000);
    time->local += (digits / 10000 * 3600 + digits / 100 % 100 * 60 + digits % 100) * TFT_SECOND;
    return digits <= 240000 && digits / 100 % 100 < 60 && digits % 100 < 60;
}

/* A spreadsheet may put a time of day on the first day of its calendar. */
static bool clock_from_text(const char *text, written_time *time)
{
    written_time dated = *time;
    if (parse_clock(text, &dated)) {
        *time = dated;
        return true;
    }
    if (!parse_date(text, ORDER_UNKNOWN, false, &dated) || dated.local >= tft_time_of_date(1900, 1, 2)) return false;
    *time = (written_time){time->local + tft_phase(dated.local, TFT_DAY), 0, TFT_TIME_LOCAL};
    return true;
}

static tft_error *add_clock(scan *s, const time_column *column, raw_cell cell, written_time *time)
{
    if (time->kind == TFT_TIME_INTEGER || time->kind == TFT_TIME_UTC || tft_phase(time->local, TFT_DAY))
        return tft_bad_input("of two time columns, this one must hold the date alone");
    const char *text = cook_cell(cell, &s->cell);
    counted count;
    if (is_missing_time(s, text)) {
        time->kind = 0;
        return NULL;
    }
    bool is_count = parse_counted(text, &count) && (column->clock != CLOCK_TEXT || !count.decimals);
    if (is_count ? clock_from_count(count, column->clock, time) : clock_from_text(text, time)) return NULL;
    return tft_bad_input("\"%s\" in column \"%s\" is not a time of day", shown_cell(s, text),
                         column_name(s, column->clock_index));
}

static tft_error *read_year_and_month(scan *s, const time_column *column, const char *year_text, raw_cell cell,
                                      written_time *out)
{
    counted year;
    if (!parse_counted(year_text, &year) || year.billionths || year.whole < 1 || year.whole > 9999)
        return tft_bad_input("\"%s\" is not a year", shown_cell(s, year_text));
    const char *text = cook_cell(cell, &s->cell);
    counted month;
    if (!parse_counted(text, &month)) month = (counted){month_named(text)};
    if (month.billionths || month.whole < 1 || month.whole > 12) {
        return tft_bad_input("\"%s\" in column \"%s\" is not a month", shown_cell(s, text),
                             column_name(s, column->clock_index));
    }
    *out = (written_time){tft_time_of_date(year.whole, month.whole, 1), 0, TFT_TIME_DATE};
    return NULL;
}

/* A missing time has the kind 0. */
static tft_error *read_cooked(scan *s, const time_column *column, raw_cell date, raw_cell clock, written_time *out)
{
    const char *text = cook_cell(date, &s->cell);
    *out = (written_time){0};
    if (is_missing_time(s, text)) return NULL;
    if (column->clock == CLOCK_MONTH) return read_year_and_month(s, column, text, clock, out);
    TFT_TRY(read_date(s, column, text, out));
    return column->clock_index < 0 ? NULL : add_clock(s, column, clock, out);
}

static inline bool read_quickly(const time_column *column, raw_cell date, raw_cell clock, month_cache *cache,
                                written_time *out)
{
    counted count;
    date = without_quotes(date);
    if (!date.size) return false;
    if (column->format < FORMAT_INTEGER) {
        if (!quick_date(date, column->order, cache, out)) return false;
    } else if (!quick_count(date, &count) || !time_from_count(count, column->format, out)) {
        return false;
    }
    if (column->clock_index < 0) return true;
    clock = without_quotes(clock);
    return out->kind == TFT_TIME_DATE && clock.size && quick_clock(clock.start, clock.start + clock.size, out);
}

/* In an hour that repeats, the second pass begins where the rows go back in time, or where they stand still although
 * no two rows have shared a time before. */
static int64_t local_to_utc(time_column *column, int64_t local)
{
    int64_t utc[2];
    bool repeats = tft_zone_to_utc(column->zone, local, utc) == 2;
    bool is_second = repeats && column->previous <= utc[1] &&
                     (column->previous > utc[0] || (column->previous == utc[0] && !column->has_shared_times));
    column->has_shared_times |= utc[is_second] == column->previous;
    column->previous = utc[is_second];
    return utc[is_second];
}

/* Spreadsheets write midnight as the date alone, so dates and local times may be mixed. */
static bool merge_kind(tft_time_kind *kind, tft_time_kind found)
{
    bool both_plain =
        (found == TFT_TIME_DATE || found == TFT_TIME_LOCAL) && (*kind == TFT_TIME_DATE || *kind == TFT_TIME_LOCAL);
    if (*kind && !both_plain) return false;
    if (found > *kind) *kind = found;
    return true;
}

static inline int64_t value_of(time_column *column, written_time *time)
{
    if (column->format == FORMAT_DAY) {
        time->kind = TFT_TIME_DATE;
        return time->local - tft_phase(time->local, TFT_DAY);
    }
    if (!column->zone || time->kind == TFT_TIME_UTC || time->kind == TFT_TIME_INTEGER)
        return time->local - time->offset;
    if (time->kind == TFT_TIME_DATE && !column->has_clock) return time->local;
    time->kind = TFT_TIME_UTC;
    return local_to_utc(column, time->local);
}

/* A marker such as 1900-01-01 is itself a good time. */
static bool has_dated_marker(const scan *s)
{
    bool found = false;
    for (int i = 0; i < s->used.markers.count; i++) {
        const char *marker = s->used.markers.items[i];
        found |= is_digit(*marker) && is_missing_time(s, marker);
    }
    return found;
}

static tft_error *check_day(scan *s, const written_time *time, raw_cell date)
{
    if (s->table->given.format || !tft_phase(time->local, TFT_DAY)) return NULL;
    return tft_bad_input("\"%s\" is not at midnight as the times above it are; set time_format=text",
                         shown_cell(s, cook_cell(date, &s->cell)));
}

/* Most rows lie on the day of the row above, and differ from it only in a time of day that has a fixed place. Reads on
 * while that is so, and returns the first row for which it is not. */
static int64_t read_rest_of_day(cell_run dates, cell_run clocks, bool two_columns, int64_t first, int64_t end,
                                int64_t *times)
{
    raw_cell model = cell_at(two_columns ? clocks : dates, first);
    raw_cell date = cell_at(dates, first);

    const char *colon = memchr(model.start, ':', model.size);
    if (colon - model.start < 2) return first + 1;
    size_t start = (size_t)(colon - model.start) - 2;
    size_t size = model.start[start + 5] == ':' ? 8 : 5;
    int model_seconds = model.size >= start + size ? quick_seconds(model.start + start, size) : -1;
    size_t tail = model.size - start - size;
    size_t date_size = two_columns ? date.size : start;
    if (model_seconds < 0 || tail > 8 || date_size < 8 || date_size > 16 || (two_columns && start > 1))
        return first + 1;
    uint64_t tail_mask = tail == 8 ? UINT64_MAX : (UINT64_C(1) << 8 * tail) - 1;
    const uint64_t same[] = {load_digits(date.start), load_digits(date.start + date_size - 8),
                             load_digits(model.start + start + size) & tail_mask};
    int64_t midnight = times[first] - model_seconds * TFT_SECOND;
    int64_t row = first + 1;
    for (; row < end; row++) {
        raw_cell day = cell_at(dates, row);
        raw_cell clock = two_columns ? cell_at(clocks, row) : day;
        if (day.size != date.size || clock.size != model.size || (start && *clock.start != *model.start)) break;
        uint64_t changes = (load_digits(day.start) ^ same[0]) | (load_digits(day.start + date_size - 8) ^ same[1]) |
                           ((load_digits(clock.start + start + size) & tail_mask) ^ same[2]);
        int seconds = quick_seconds(clock.start + start, size);
        if (changes || seconds < 0) break;
        times[row] = midnight + seconds * TFT_SECOND;
    }
    return row;
}

/* Reads on while the cells are bare digits, and returns the first row whose cell is not. */
static int64_t read_plain_integers(cell_run cells, int64_t first, int64_t end, int64_t *times)
{
    int64_t row = first;
    for (; row < end; row++) {
        raw_cell cell = cell_at(cells, row);
        counted count;
        if (!cell.size || cell.size > MOST_INTEGER_DIGITS || !quick_count(cell, &count)) break;
        times[row] = count.whole;
    }
    return row;
}

static inline tft_error *store_time(scan *s, scan_column *column, raw_cell date, written_time time, int64_t *out_value)
{
    *out_value = TFT_TIME_MISSING;
    if (!time.kind) return NULL;
    if (column->time.format == FORMAT_DAY) TFT_TRY(check_day(s, &time, date));
    *out_value = value_of(&column->time, &time);
    tft_time_kind *kind = &column->public->time_kind;
    return time.kind == *kind || merge_kind(kind, time.kind) ? NULL : refuse_kind(s, cook_cell(date, &s->cell));
}

tft_error *read_times(scan *s, scan_column *column, cell_run dates, cell_run clocks)
{
    const time_column *state = &column->time;
    int64_t *times = column->cells;
    month_cache cache = {0};
    bool may_hurry = !has_dated_marker(s);
    bool has_plain_days = state->format == FORMAT_TEXT && !state->zone;
    for (int64_t row = 0; row < s->row_count;) {
        raw_cell date = cell_at(dates, row);
        raw_cell clock = cell_at(clocks, row);
        written_time time;
        bool is_quick = may_hurry && read_quickly(state, date, clock, &cache, &time);
        tft_error *error = is_quick ? NULL : read_cooked(s, state, date, clock, &time);
        if (!error) error = store_time(s, column, date, time, &times[row]);
        if (error) {
            s->row_count = row;
            return error;
        }
        if (is_quick && time.kind == TFT_TIME_INTEGER) {
            row = read_plain_integers(dates, row + 1, s->row_count, times);
            continue;
        }
        bool may_go_on = is_quick && has_plain_days && time.kind != TFT_TIME_DATE;
        row = may_go_on ? read_rest_of_day(dates, clocks, state->clock_index >= 0, row, s->row_count, times) : row + 1;
    }
    return NULL;
}

bool can_take_times(const scan *s, const scan_column *column, const tft_column *given)
{
    if (given->type != TFT_COLUMN_TIME) return false;
    if (given->time_kind == TFT_TIME_INTEGER) return column->time.format == FORMAT_INTEGER;
    return column->time.format != FORMAT_DAY && !has_dated_marker(s);
}

static tft_time_kind kind_to_take(const scan *s, const scan_column *column, const tft_column *given)
{
    const int64_t *times = given->cells;
    if (given->time_kind != TFT_TIME_LOCAL || !s->midnights_are_days || column->time.zone ||
        column->public->time_kind == TFT_TIME_LOCAL)
        return given->time_kind;
    for (int64_t row = 0; row < s->row_count; row++) {
        if (times[row] != TFT_TIME_MISSING && times[row] % TFT_DAY) return TFT_TIME_LOCAL;
    }
    return TFT_TIME_DATE;
}

tft_error *take_times(scan *s, scan_column *column, const tft_column *given)
{
    int64_t *times = column->cells;
    memcpy(times, given->cells, (size_t)s->row_count * sizeof *times);
    written_time time = {.kind = kind_to_take(s, column, given)};
    const tft_time_kind held = time.kind;
    for (int64_t row = 0; column->time.zone && row < s->row_count; row++) {
        if (times[row] == TFT_TIME_MISSING) continue;
        time = (written_time){times[row], 0, held};
        times[row] = value_of(&column->time, &time);
    }
    int64_t first = 0;
    while (first < s->row_count && times[first] == TFT_TIME_MISSING) first++;
    tft_time_kind *kind = &column->public->time_kind;
    if (first == s->row_count || time.kind == *kind || merge_kind(kind, time.kind)) return NULL;
    s->row_count = first;
    return refuse_kind(s, tft_time_format(times[first], time.kind).text);
}

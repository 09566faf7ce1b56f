/* A view of a CSV table in which columns are held as what they hold, for SQL and for formats that have types. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/c_locale.h>

#include "csv.h"

/* A double holds every number of so many digits. A longer one is taken for a code. */
enum { MOST_DIGITS = 15 };

enum { SEEN_INTEGER = 1, SEEN_NUMBER = 2, SEEN_TIME = 4, SEEN_TEXT = 8, SEEN_MISSING_WORD = 16 };

/* So many cells of text settle that a column is text, and are no mere strays. */
enum { MANY_TEXTS = 100 };

typedef struct column_survey {
    int seen;
    int64_t text_count, value_count;
    int64_t first_text_line;
    const char *first_text;
} column_survey;

typedef struct typed_view {
    tft_table public;
    csv_table inner;
    column_survey *surveys;
} typed_view;

static int classify(const char *text)
{
    const char *digits = text + (*text == '-');
    size_t count = strspn(digits, "0123456789");
    if (count && !digits[count]) return count > MOST_DIGITS || (count > 1 && *digits == '0') ? SEEN_TEXT : SEEN_INTEGER;
    if (count && digits[count] == '.' && !digits[count + 1 + strspn(digits + count + 1, "0123456789")])
        return SEEN_NUMBER;
    if (is_missing_word(text) || is_spreadsheet_error(text)) return SEEN_MISSING_WORD;
    double value = 0;
    const char *symbol = NULL;
    if (parse_number(text, '.', &value, &symbol) || parse_number(text, ',', &value, &symbol)) return SEEN_NUMBER;
    if (parse_infinity(text, &value)) return SEEN_NUMBER;
    written_time time;
    bool is_time = parse_date(text, ORDER_DMY, false, &time) || parse_date(text, ORDER_MDY, false, &time);
    return is_time ? SEEN_TIME : SEEN_TEXT;
}

static void survey_cells(tft_arena *arena, column_survey *survey, const char *const *texts, const tft_batch *batch)
{
    int kind = 0;
    for (int64_t row = 0; row < batch->row_count && survey->text_count < MANY_TEXTS; row++) {
        if (!texts[row]) continue;
        if (!row || texts[row] != texts[row - 1]) kind = classify(texts[row]);
        survey->seen |= kind;
        survey->value_count += kind < SEEN_TEXT;
        if (kind != SEEN_TEXT || survey->text_count++) continue;
        survey->first_text_line = batch->lines[row];
        survey->first_text = tft_arena_format(arena, "%s", texts[row]);
    }
}

static tft_error *classify_batch(void *self, const tft_batch *batch)
{
    typed_view *view = self;
    for (int i = 0; i < view->public.column_count; i++)
        survey_cells(&view->inner.arena, &view->surveys[i], batch->columns[i].cells, batch);
    return NULL;
}

/* One dirty cell makes a column text, and a query would then sort and compare its numbers as text. */
static void notice_stray_text(const typed_view *view, int index)
{
    const column_survey *survey = &view->surveys[index];
    if (!survey->first_text || survey->text_count >= MANY_TEXTS || survey->value_count < 10 * survey->text_count)
        return;
    tft_run_notice(
        view->inner.run,
        "%s: column \"%s\" is taken as text, because \"%.60s\" is no number or time (%lld in all); if that means "
        "a missing value, set missing_values",
        tft_table_place(&view->public, survey->first_text_line).text, view->public.column_names[index],
        survey->first_text, (long long)survey->text_count);
}

static bool holds_integers(const typed_view *view, int index)
{
    return (view->surveys[index].seen & ~SEEN_MISSING_WORD) == SEEN_INTEGER;
}

/* An empty column may be summed, but one of nothing but NA may be Namibia's. */
static tft_column_type type_of(const typed_view *view, int index)
{
    int seen = view->surveys[index].seen & ~SEEN_MISSING_WORD;
    if (holds_integers(view, index) || seen == SEEN_TIME) return TFT_COLUMN_TIME;
    return view->surveys[index].seen == SEEN_MISSING_WORD || seen >= SEEN_TIME ? TFT_COLUMN_TEXT : TFT_COLUMN_NUMBER;
}

/* Integers are read as numbers, so that missing_values and valid_range hold for them. */
typedef struct view_scan {
    tft_column *columns;
    tft_column *asked;
    int column_count;
    int64_t **integers;
    tft_batch_reader *read;
    void *reader;
} view_scan;

static tft_error *pass_batch(void *self, const tft_batch *batch)
{
    const view_scan *v = self;
    for (int i = 0; i < v->column_count; i++) {
        v->columns[i].cells = v->integers[i] ? v->integers[i] : v->asked[i].cells;
        v->columns[i].time_kind = v->integers[i] ? TFT_TIME_INTEGER : v->asked[i].time_kind;
        const double *numbers = v->asked[i].cells;
        for (int64_t row = 0; v->integers[i] && row < batch->row_count; row++)
            v->integers[i][row] = isnan(numbers[row]) ? TFT_TIME_MISSING : (int64_t)numbers[row];
    }
    tft_batch passed = {sizeof passed, batch->row_count, v->columns, batch->lines};
    return v->read(v->reader, &passed);
}

static tft_error *scan_in(tft_arena *arena, const typed_view *view, view_scan *v)
{
    v->asked = tft_arena_copy(arena, v->columns, v->column_count, sizeof *v->asked);
    v->integers = tft_arena_array(arena, v->column_count, sizeof *v->integers);
    if (!v->asked || !v->integers) return tft_error_no_memory();
    for (int i = 0; i < v->column_count; i++) {
        if (v->asked[i].type != TFT_COLUMN_TIME || !holds_integers(view, v->asked[i].index)) continue;
        v->asked[i].type = TFT_COLUMN_NUMBER;
        v->integers[i] = tft_arena_array(arena, most_batch_rows(v->column_count), sizeof(int64_t));
        if (!v->integers[i]) return tft_error_no_memory();
    }
    return scan_csv(&view->inner.public, NULL, v->asked, v->column_count, pass_batch, v);
}

static tft_error *scan_view(const tft_table *table, tft_column *columns, int column_count, tft_batch_reader *read,
                            void *reader)
{
    TFT_USE_C_LOCALE();
    view_scan v = {columns, .column_count = column_count, .read = read, .reader = reader};
    tft_arena arena = {0};
    tft_error *error = scan_in(&arena, (const typed_view *)table, &v);
    tft_arena_clear(&arena);
    return error;
}

static const char *locate(const tft_table *table, int64_t *line)
{
    const tft_table *inner = &((const typed_view *)table)->inner.public;
    return inner->locate(inner, line);
}

static tft_error *find_column_types(typed_view *view)
{
    int count = view->public.column_count;
    int width = tft_table_width(&view->public);
    tft_column *columns = tft_arena_array(&view->inner.arena, count, sizeof *columns);
    tft_column_type *types = tft_arena_array(&view->inner.arena, width, sizeof *types);
    if (!columns || !types) return tft_error_no_memory();
    for (int i = 0; i < count; i++) columns[i] = (tft_column){i, TFT_COLUMN_TEXT};
    TFT_TRY(scan_csv(&view->inner.public, NULL, columns, count, classify_batch, view));
    for (int i = 0; i < width; i++) types[i] = i < count ? type_of(view, i) : TFT_COLUMN_TEXT;
    for (int i = 0; i < count; i++) notice_stray_text(view, i);
    view->public.column_types = types;
    return NULL;
}

static bool has_csv_file(const csv_table *table)
{
    bool found = false;
    for (int i = 0; i < table->files.count; i++) found |= !file_at(table, i)->opened;
    return found;
}

static void destroy(void *object)
{
    typed_view *view = object;
    tft_arena_clear(&view->inner.arena);
    free(view);
}

tft_error *view_with_types(const csv_table *table, const conventions *given, const tft_table **out_table)
{
    typed_view *view = calloc(1, sizeof *view);
    if (!view) return tft_error_no_memory();
    view->inner = *table;
    view->inner.arena = (tft_arena){0};
    view->inner.given = *given;
    TFT_TRY(tft_run_keep(table->run, view, destroy));
    *out_table = &view->inner.public;
    if (!has_csv_file(table)) return NULL;
    view->public = table->public;
    view->public.scan = scan_view;
    view->public.scan_times = NULL;
    view->public.locate = locate;
    view->surveys = tft_arena_array(&view->inner.arena, tft_table_width(&table->public), sizeof *view->surveys);
    *out_table = &view->public;
    return view->surveys ? find_column_types(view) : tft_error_no_memory();
}

tft_error *find_types(TFT_UNUSED tft_run *run, const tft_table *table, const tft_table **out_table)
{
    const csv_table *own = as_csv_table(table);
    *out_table = table;
    return own && has_csv_file(own) ? view_with_types(own, &own->given, out_table) : NULL;
}

/* What every reader of a table needs: finding the columns that a user names, and the fields that old tables lack. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/c_locale.h>
#include <tftrun/contracts/table.h>
#include <tftrun/support.h>

#define HAS(table, field) \
    ((table)->struct_size >= offsetof(tft_table, field) + sizeof((table)->field) && (table)->field)

int tft_table_width(const tft_table *table)
{
    return table->column_count + (HAS(table, hidden_count) ? table->hidden_count : 0);
}

int tft_table_label_count(const tft_table *table)
{
    return HAS(table, label_count) ? table->label_count : 0;
}

const char *tft_table_zone(const tft_table *table)
{
    return HAS(table, zone) ? table->zone : NULL;
}

tft_error *tft_table_scan_times(const tft_table *table, tft_reading *reading, tft_column *columns, int column_count,
                                tft_batch_reader *read, void *reader)
{
    if (HAS(table, scan_times)) return table->scan_times(table, reading, columns, column_count, read, reader);
    if (reading->clock_index >= 0) return tft_bad_input("%s: this table cannot join a date and a time", table->name);
    return table->scan(table, columns, column_count, read, reader);
}

typedef struct kind_search {
    int column_count;
    bool is_done;
} kind_search;

static tft_error *stop_at_known_kinds(void *self, const tft_batch *batch)
{
    kind_search *search = self;
    for (int i = 0; i < search->column_count; i++) {
        if (!batch->columns[i].time_kind || batch->columns[i].time_kind == TFT_TIME_DATE) return NULL;
    }
    search->is_done = true;
    return tft_failure("the kinds are known");
}

tft_error *tft_table_find_time_kinds(const tft_table *table, int column_count, tft_time_kind *out_kinds)
{
    tft_column *columns = calloc((size_t)column_count + 1, sizeof *columns);
    if (!columns) return tft_error_no_memory();
    kind_search search = {0};
    for (int i = 0; i < column_count; i++) {
        out_kinds[i] = 0;
        if (table->column_types[i] == TFT_COLUMN_TIME)
            columns[search.column_count++] = (tft_column){i, TFT_COLUMN_TIME};
    }
    tft_error *error =
        search.column_count ? table->scan(table, columns, search.column_count, stop_at_known_kinds, &search) : NULL;
    for (int i = 0; i < search.column_count; i++) out_kinds[columns[i].index] = columns[i].time_kind;
    free(columns);
    if (!search.is_done) return error;
    tft_error_destroy(error);
    return NULL;
}

static tft_error *drop_batch(TFT_UNUSED void *self, TFT_UNUSED const tft_batch *batch)
{
    return NULL;
}

tft_error *tft_table_scan_along(const tft_table *table)
{
    tft_arena arena = {0};
    tft_time_kind *kinds = tft_arena_array(&arena, table->column_count, sizeof *kinds);
    tft_column *columns = tft_arena_array(&arena, table->column_count, sizeof *columns);
    tft_error *error =
        kinds && columns ? tft_table_find_time_kinds(table, table->column_count, kinds) : tft_error_no_memory();
    for (int i = 0; !error && i < table->column_count; i++) columns[i] = (tft_column){i, table->column_types[i]};
    if (!error) error = table->scan(table, columns, table->column_count, drop_batch, NULL);
    tft_arena_clear(&arena);
    return error;
}

tft_place_text tft_table_place(const tft_table *table, int64_t line)
{
    const char *file = HAS(table, locate) ? table->locate(table, &line) : table->name;
    tft_place_text place;
    snprintf(place.text, sizeof place.text, "%.290s:%lld", file, (long long)line);
    return place;
}

/* The small letter of a capital, for Latin, Greek and Cyrillic. It must not depend on the process's locale. */
static uint32_t fold_case(uint32_t letter)
{
    bool latin = (letter >= 'A' && letter <= 'Z') || (letter >= 0xC0 && letter <= 0xDE && letter != 0xD7);
    if (latin || (letter >= 0x391 && letter <= 0x3AB) || (letter >= 0x410 && letter <= 0x42F)) return letter + 32;
    if (letter >= 0x400 && letter <= 0x40F) return letter + 80;
    if ((letter >= 0x100 && letter <= 0x137) || (letter >= 0x14A && letter <= 0x177)) return letter | 1;
    if ((letter >= 0x139 && letter <= 0x148) || (letter >= 0x179 && letter <= 0x17E)) return letter + (letter & 1);
    return letter;
}

static const char *past_spaces(const char *text)
{
    while (*text && (strchr(" \t\r\n", *text) || strncmp(text, "\xC2\xA0", 2) == 0)) text += *text == '\xC2' ? 2 : 1;
    return text;
}

/* The next letter in its small form. A run of spaces reads as one, and as the end when nothing follows it. */
static uint32_t next_letter(const char **text)
{
    const char *after = past_spaces(*text);
    if (after != *text || !*after) {
        *text = after;
        return *after ? ' ' : 0;
    }
    const unsigned char *bytes = (const unsigned char *)*text;
    bool two_bytes = (bytes[0] & 0xE0) == 0xC0 && (bytes[1] & 0xC0) == 0x80;
    *text += 1 + two_bytes;
    if (two_bytes) return fold_case((bytes[0] & 0x1Fu) << 6 | (bytes[1] & 0x3Fu));
    return bytes[0] < 0x80 ? fold_case(bytes[0]) : 0x10000u + bytes[0];
}

static int compare_loosely(const char *left, const char *right)
{
    left = past_spaces(left);
    right = past_spaces(right);
    while (true) {
        uint32_t letter = next_letter(&left);
        if (letter != next_letter(&right)) return 1;
        if (!letter) return 0;
    }
}

static int count_matches(const tft_table *table, const char *name, int (*compare)(const char *, const char *),
                         int *out_index)
{
    int count = 0;
    for (int i = table->column_count - 1; i >= 0; i--) {
        if (compare(table->column_names[i], name) != 0) continue;
        *out_index = i;
        count++;
    }
    return count;
}

static int count_exact_matches(const tft_table *table, const char *name, int *out_index)
{
    if (!HAS(table, by_name)) return count_matches(table, name, strcmp, out_index);
    int first = 0;
    for (int end = table->column_count; first < end;) {
        int middle = (first + end) / 2;
        if (strcmp(table->column_names[table->by_name[middle]], name) < 0) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    int end = first;
    while (end < table->column_count && strcmp(table->column_names[table->by_name[end]], name) == 0) end++;
    if (end > first) *out_index = table->by_name[first];
    return end - first;
}

/* When no name is near, the list shows whether the column is absent or the header was misread. */
static tft_error *unknown_column(const tft_table *table, const char *name)
{
    enum { MOST_LISTED = 12 };
    tft_hint hint = {.wrong = name};
    for (int i = 0; i < table->column_count; i++) tft_hint_offer(&hint, table->column_names[i]);
    if (hint.nearest &&
        (hint.distance <= 2 || 2 * (size_t)hint.distance <= strlen(name) || strcasestr(hint.nearest, name)))
        return tft_hint_error(&hint, "column");
    tft_text list = {0};
    for (int i = 0; i < table->column_count && i < MOST_LISTED; i++) {
        tft_text_format(&list, "%s", i ? ", " : "");
        if (*table->column_names[i]) tft_text_format(&list, "\"%s\"", table->column_names[i]);
        if (!*table->column_names[i]) tft_text_format(&list, "#%d", i + 1);
    }
    if (table->column_count > MOST_LISTED) tft_text_format(&list, " and %d more", table->column_count - MOST_LISTED);
    tft_error *error =
        tft_bad_input("unknown column \"%.200s\"; the table has %s", name, list.data ? list.data : "none");
    tft_text_clear(&list);
    return error;
}

tft_error *tft_table_find_column(const tft_table *table, const char *name, int *out_index)
{
    int count = count_exact_matches(table, name, out_index);
    if (!count) count = count_matches(table, name, compare_loosely, out_index);
    if (count == 1) return NULL;
    if (count) {
        return tft_bad_input("%s: %d columns are called \"%s\"; name one by position, such as #%d", table->name, count,
                             name, *out_index + 1);
    }
    for (*out_index = table->column_count; *out_index < tft_table_width(table); ++*out_index) {
        if (strcmp(table->column_names[*out_index], name) == 0) return NULL;
    }
    char *end = NULL;
    long position = *name == '#' ? strtol(name + 1, &end, 10) : 0;
    if (position >= 1 && position <= table->column_count && !*end) {
        *out_index = (int)position - 1;
        return NULL;
    }
    tft_error *error = position && !*end
                           ? tft_bad_input("unknown column \"%s\"; there are %d", name, table->column_count)
                           : unknown_column(table, name);
    if (!table->header_line) return tft_error_context(error, "%s", table->name);
    return tft_error_context(error, "%s", tft_table_place(table, table->header_line).text);
}

bool tft_table_is_pattern(const tft_table *table, const char *name)
{
    int index = 0;
    return strpbrk(name, "*?") && !count_matches(table, name, compare_loosely, &index);
}

bool tft_table_column_fits(const tft_table *table, int index, const char *pattern)
{
    TFT_USE_C_LOCALE();
    return index < table->column_count && fnmatch(pattern, table->column_names[index], FNM_CASEFOLD) == 0;
}

tft_error *tft_table_take_columns(const tft_table *table, const char *const *names, int name_count, bool *is_taken,
                                  int32_t *indices, int *count)
{
    for (int i = 0; i < name_count; i++) {
        int first = 0;
        bool is_pattern = tft_table_is_pattern(table, names[i]);
        while (is_pattern && first < table->column_count && !tft_table_column_fits(table, first, names[i])) first++;
        if (is_pattern && first == table->column_count)
            return tft_bad_input("%s: no column fits the pattern \"%s\"", table->name, names[i]);
        if (!is_pattern) TFT_TRY(tft_table_find_column(table, names[i], &first));
        for (int column = first; column < (is_pattern ? table->column_count : first + 1); column++) {
            if (is_taken[column] || (is_pattern && !tft_table_column_fits(table, column, names[i]))) continue;
            is_taken[column] = true;
            indices[(*count)++] = column;
        }
    }
    return NULL;
}

static int count_to_last_name(const tft_table *table)
{
    int count = table->column_count;
    while (count && !*table->column_names[count - 1]) count--;
    return count;
}

bool tft_table_has_row_names(const tft_table *table)
{
    int count = count_to_last_name(table);
    for (int i = 1; i < count; i++) {
        if (!*table->column_names[i]) return false;
    }
    return count && !*table->column_names[0];
}

static tft_error *stop_at_text(void *self, const tft_batch *batch)
{
    bool *has_text = self;
    const char *const *cells = batch->columns[0].cells;
    for (int64_t row = 0; row < batch->row_count; row++) *has_text |= cells[row] != NULL;
    return *has_text ? tft_failure("the column is filled") : NULL;
}

tft_error *tft_table_count_filled_columns(const tft_table *table, int *out_count)
{
    int least = (int)tft_max(count_to_last_name(table), 1);
    for (*out_count = table->column_count; *out_count > least; --*out_count) {
        if (table->column_types[*out_count - 1] != TFT_COLUMN_TEXT) break;
        bool has_text = false;
        tft_error *error =
            table->scan(table, &(tft_column){*out_count - 1, TFT_COLUMN_TEXT}, 1, stop_at_text, &has_text);
        if (error && !has_text) return error;
        tft_error_destroy(error);
        if (has_text) break;
    }
    return NULL;
}

const char *tft_table_lasting_name(tft_arena *arena, const tft_table *table, int index)
{
    int first = 0;
    const char *name = table->column_names[index];
    bool unique = index >= table->column_count || (*name && count_exact_matches(table, name, &first) == 1);
    return unique ? tft_arena_format(arena, "%s", name) : tft_arena_format(arena, "#%d", index + 1);
}

const char *tft_table_stored_name(tft_arena *arena, const tft_table *table, int index)
{
    int first = 0;
    const char *name = table->column_names[index];
    if (!*name) return tft_arena_format(arena, "#%d", index + 1);
    if (count_exact_matches(table, name, &first) < 2 || first == index) return name;
    return tft_arena_format(arena, "%s_%d", name, index + 1);
}

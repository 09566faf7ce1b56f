/* Finds the header in a sample: it is the row above the data that names the most columns. */
#include <stdlib.h>
#include <string.h>

#include "sample.h"

/* In the columns of numbers and times, a record's cells that are such, and those that are something else. */
typedef struct likeness {
    int values, others;
} likeness;

static likeness likeness_to_data(const sample *seen, const sampled *record)
{
    likeness like = {0};
    for (int field = 0; field < seen->width; field++) {
        cell_class found = class_at(record, field);
        if (seen->holds[field] < CELL_NUMBER || found == CELL_EMPTY) continue;
        like.values += found == seen->holds[field];
        like.others += found != seen->holds[field];
    }
    return like;
}

/* A row whose values are all missing is still data if it has its label, and the table has no times. */
static bool is_data(const sample *seen, const sampled *record)
{
    likeness like = likeness_to_data(seen, record);
    if (seen->probe < 0 || like.values || record->used > seen->width) return true;
    /* A mistyped date is an error, and no unit. */
    if (seen->holds[seen->probe] == CELL_TIME)
        return seen->probe < record->count && is_digit(*record->fields[seen->probe]);
    if (like.others) return false;
    for (int field = 0; field < seen->width; field++) {
        if (seen->holds[field] == CELL_TEXT && class_at(record, field) != CELL_EMPTY) return true;
    }
    return false;
}

/* How well a record would do as the header. A row of group names leaves gaps or repeats itself, and pandas leaves
 * the first column unnamed. */
static int count_names(const sample *seen, const sampled *record)
{
    int count = 1;
    for (int field = 1; field < record->count; field++)
        count += *record->fields[field] && strcmp(record->fields[field], record->fields[field - 1]) != 0;
    bool is_comment = strncmp(record->fields[0], "# ", 2) == 0 || strncmp(record->fields[0], "sep=", 4) == 0;
    bool fits =
        record->count == seen->width || (!is_comment && record->count >= seen->used - 1 && record->used <= seen->width);
    count = (int)tft_min(count, seen->used);
    return fits ? 2 * count : count;
}

static bool is_mostly_filled(const sample *seen, const sampled *record)
{
    int filled = 0;
    for (int field = 0; field < record->count; field++) filled += *record->fields[field] != 0;
    return 2 * filled > seen->used || (2 * filled == seen->used && !*record->fields[0]);
}

static bool is_mostly_values(const sample *seen, const sampled *record)
{
    likeness like = likeness_to_data(seen, record);
    return like.values > like.others && record->count >= seen->used && is_mostly_filled(seen, record);
}

/* The first record that could be the header, from those in [start, end) that are near the best. */
static int best_header(const sample *seen, int start, int end)
{
    int most = 0;
    for (int i = start; i < end; i++) most = (int)tft_max(most, count_names(seen, &seen->records[i]));
    int best = -1;
    bool is_new_block = true;
    for (int i = start; i < end; i++) {
        /* Export details are often as wide as a narrow table, but a blank line sets them apart. */
        is_new_block |= seen->records[i].follows_blank && !(end < seen->count && seen->records[end].follows_blank);
        if (!is_new_block || 3 * count_names(seen, &seen->records[i]) <= 2 * most) continue;
        if (likeness_to_data(seen, &seen->records[i]).values) continue;
        best = i;
        is_new_block = false;
    }
    return best;
}

/* Export details are pairs of a key and a value, and may look like a narrow table's data. They end at a blank line. */
static int skip_details(const sample *seen)
{
    bool has_names = false;
    for (int i = 0; i + 1 < seen->count; i++) {
        const sampled *record = &seen->records[i];
        bool has_values = likeness_to_data(seen, record).values > 0;
        if (has_values && (has_names || record->used > 2 || seen->used <= 2)) break;
        bool is_names = !has_values && record->used > 2 && is_mostly_filled(seen, record);
        if (is_names && record->follows_blank && !seen->records[i + 1].follows_blank) return i;
        has_names |= is_names;
    }
    return 0;
}

/* The header's record. It may look like data, as when its names are years or the file has no header. */
static int find_header(const sample *seen)
{
    int first_filled = -1;
    int first_names = -1;
    int end = skip_details(seen);
    for (; end < seen->count; end++) {
        const sampled *record = &seen->records[end];
        bool has_values = likeness_to_data(seen, record).values > 0;
        bool is_filled = is_mostly_filled(seen, record);
        if (first_filled < 0 && is_filled) first_filled = end;
        if (is_mostly_values(seen, record) || (first_names >= 0 && seen->probe < 0)) break;
        if (first_names < 0 && is_filled && !has_values) first_names = end;
    }
    int best = first_names < 0 ? -1 : best_header(seen, first_names, end);
    if (best >= 0) return best;
    /* Most of the columns may have no name. */
    bool is_above_data = end > 0 && end < seen->count && seen->records[end - 1].count == seen->width;
    if (is_above_data && seen->records[end - 1].used > 1 && first_filled == end) return end - 1;
    return first_filled < 0 ? 0 : first_filled;
}

/* Names may be numbers, such as years or 0, 1, 2. Those rise from left to right, which a row of data seldom does. */
static bool is_first_row_of_data(const sample *seen, const sampled *record)
{
    likeness like = likeness_to_data(seen, record);
    if (!like.values || like.others) return false;
    if (seen->holds[seen->probe] == CELL_TIME) return class_at(record, seen->probe) == CELL_TIME;
    const sampled *next = record + 1;
    counted before = {.whole = -1};
    for (int field = 0; field < record->count; field++) {
        counted name;
        if (record->classes[field] == CELL_TEXT)
            return next < seen->records + seen->count && field < next->count &&
                   strcmp(next->fields[field], record->fields[field]) == 0;
        if (record->classes[field] == CELL_EMPTY) continue;
        if (!parse_counted(record->fields[field], &name) || name.decimals || name.whole <= before.whole) return true;
        before = name;
    }
    return false;
}

/* R writes each row's name first, and nothing for it in the header. Unquoted decimal commas look much the same. */
static bool has_row_names(const sample *seen, const csv_file *file, int header)
{
    if (seen->records[header].count != seen->width - 1 || seen->used != seen->width) return false;
    for (int i = header + 1; i < seen->count; i++) {
        const sampled *record = &seen->records[i];
        if (record->count != seen->width || (file->separator == ',' && !record->is_quoted)) return false;
        if (strcmp(record->fields[0], record[-1].fields[0]) == 0) return false;
    }
    return true;
}

/* The first `unnamed` columns get no name, and the others those of `header`. */
static tft_error *take_names(csv_table *table, csv_file *file, int unnamed, const sampled *header)
{
    file->width = unnamed + (header ? header->count : 0);
    file->least_width = header ? unnamed + header->used : unnamed;
    file->names = tft_arena_array(&table->arena, file->width, sizeof *file->names);
    if (!file->names) return tft_error_no_memory();
    for (int i = 0; i < file->width; i++) {
        file->names[i] = i < unnamed ? "" : keep_label(&table->arena, header->fields[i - unnamed]);
        if (!file->names[i]) return tft_error_no_memory();
    }
    file->header_line = header ? header->line : 0;
    return NULL;
}

/* Rows of units, places and the like lie between the names and the data. */
static tft_error *skip_further_headers(csv_table *table, csv_file *file, const sample *seen, int header)
{
    int last = header;
    while (last + 1 < seen->count && !is_data(seen, &seen->records[last + 1])) last++;
    if (last + 1 == seen->count) last = header;
    if (table->header_rows > 0) last = (int)tft_min(header + table->header_rows, seen->count) - 1;
    const sampled *record = &seen->records[last];
    file->last_header_line = record->line;
    if (last == header) return NULL;
    if (table->header_rows < 0 && last == header + 1) {
        file_notice(table, file, ":%lld holds no number or time, and is taken as part of the header",
                    (long long)record->line);
    } else if (table->header_rows < 0) {
        file_notice(table, file, ": lines %lld to %lld hold no number or time, and are taken as part of the header",
                    (long long)seen->records[header + 1].line, (long long)record->line);
    }
    /* Under a header of several rows, pandas names the index in a row of its own. */
    if (record->used == 1 && record->count > 1 && last > header + 1)
        file->names[0] = keep_label(&table->arena, *record->fields);
    return file->names[0] ? NULL : tft_error_no_memory();
}

/* Some loggers and spreadsheets leave out the empty cells at a row's end. A short row that is a rare one is an error,
 * since it may have lost any of its cells. */
static void allow_short_rows(csv_table *table, csv_file *file, const sample *seen)
{
    int count = 0;
    int least = file->least_width;
    for (int i = 0; i < seen->count; i++) {
        const sampled *record = &seen->records[i];
        if (record->line <= file->last_header_line || record->count >= file->least_width) continue;
        if (!likeness_to_data(seen, record).values || likeness_to_data(seen, record).others) continue;
        least = (int)tft_min(least, record->count);
        count++;
    }
    if (count < 3 || 10 * count < seen->count) return;
    file->least_width = least;
    file_notice(table, file, ": many rows are shorter than the header, and their last columns are taken as missing");
}

static tft_error *take_header(csv_table *table, csv_file *file, const sample *seen)
{
    int header = table->header_line || !table->header_rows ? 0 : find_header(seen);
    const sampled *names = &seen->records[header];
    bool is_open = table->header_rows < 0 && !table->header_line;
    bool is_absent = !table->header_rows || (is_open && is_first_row_of_data(seen, names));
    likeness like = likeness_to_data(seen, names);
    if (is_open && like.values && !like.others) {
        file_notice(table, file, ":%lld %s", (long long)names->line,
                    is_absent ? "looks like data, so the columns are called #1, #2 and so on; set header_rows=1 if "
                                "it names them"
                              : "is taken to name the columns; set header_rows=0 if it is data");
    }
    if (header && file == file_at(table, 0)) {
        tft_log(tft_run_runtime(table->run), TFT_LOG_INFO, "%s: the table starts at line %lld", file->name,
                (long long)names->line);
    }
    file->last_header_line = names->line - 1;
    if (is_absent) return take_names(table, file, seen->width, NULL);
    bool row_names = has_row_names(seen, file, header);
    if (row_names) {
        file_notice(table, file,
                    ": each row has one field more than the header, so its first is taken as #1, a "
                    "column with no name");
    }
    TFT_TRY(take_names(table, file, row_names, names));
    return skip_further_headers(table, file, seen, header);
}

static tft_error *read_layout(csv_table *table, csv_file *file, sample *seen)
{
    TFT_TRY(sample_read(table, file, seen));
    if (!seen->count) return NULL;
    TFT_TRY(take_header(table, file, seen));
    allow_short_rows(table, file, seen);
    file->probe = seen->probe < file->width ? seen->probe : -1;
    file->probe_is_time = file->probe >= 0 && seen->holds[file->probe] == CELL_TIME;
    file->suggests_commas = file->separator == ';';
    for (int i = 0; file->probe_is_time && file->separator != ',' && i < seen->count; i++) {
        const sampled *record = &seen->records[i];
        if (class_at(record, file->probe) == CELL_TIME)
            file->suggests_commas |= strcspn(record->fields[file->probe], ".") <= 2;
    }
    return NULL;
}

tft_error *detect_layout(csv_table *table, csv_file *file)
{
    sample *seen = calloc(1, sizeof *seen);
    if (!seen) return tft_error_no_memory();
    tft_error *error = read_layout(table, file, seen);
    tft_arena_clear(&seen->arena);
    free(seen);
    return error;
}

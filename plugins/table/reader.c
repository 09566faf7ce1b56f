/* read_table: a CSV file as a tft_table. Each scan reads the file again, a batch at a time. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tftrun/contracts/time.h>
#include <unistd.h>

#include "csv.h"

enum { BATCH_CELLS = 1 << 16 };

/* Text is kept as an offset until the batch is whole, because the text moves as it grows. */
typedef union cell {
    double number;
    int64_t time;
    size_t text_offset;
    const char *text;
} cell;

typedef struct scan {
    const csv_table *table;
    tft_arena arena;
    records *in;
    tft_column *columns;
    int column_count;
    date_order *orders;
    cell *cells;
    int64_t *lines;
    int64_t capacity;
    tft_text text;
    tft_batch batch;
} scan;

static tft_error *at_line(const csv_table *table, const records *in, tft_error *error)
{
    return error ? tft_error_context(error, "%s:%lld", table->public.name, in ? (long long)in->line : 1) : NULL;
}

static bool repeats_header(const csv_table *table, const records *in)
{
    for (int i = 0; i < in->count && i < table->public.column_count; i++) {
        if (strcmp(in->fields[i], table->public.column_names[i]) != 0) return false;
    }
    return true;
}

/* Files that were joined end to end repeat their header. */
static tft_error *next_row(const csv_table *table, records *in)
{
    do {
        TFT_TRY(records_next(in));
    } while (in->count && (in->line <= table->last_header_line || repeats_header(table, in)));
    int width = table->public.column_count;
    int needed = width;
    while (needed > 1 && !*table->public.column_names[needed - 1]) needed--;
    while (in->count > width && !*in->fields[in->count - 1]) in->count--;
    if (!in->count || (in->count >= needed && in->count <= width)) return NULL;
    return tft_bad_input("this row has %d fields, and the header has %d", in->count, width);
}

static const char *field_of(const records *in, int index)
{
    return index < in->count ? in->fields[index] : "";
}

/* Reads on until some date shows which of day and month comes first, or some number that it is no date. */
static tft_error *find_date_order(const csv_table *table, int index, date_order *out_order)
{
    records *in = NULL;
    bool all_compact = true;
    tft_error *error = records_open(table, table->separator, &in);
    while (!error) {
        error = next_row(table, in);
        if (error || !in->count) break;
        const char *text = field_of(in, index);
        if (is_missing_marker(table, text)) continue;
        all_compact = all_compact && is_compact_date(text);
        if (!all_compact && (*out_order != ORDER_UNKNOWN || !needs_date_order(text, out_order))) break;
    }
    if (all_compact) *out_order = ORDER_COMPACT;
    error = at_line(table, in, error);
    records_close(in);
    return error;
}

static tft_error *read_time(tft_column *column, date_order order, const char *text, int64_t *out_time)
{
    tft_time_kind kind = 0;
    TFT_TRY(parse_time(text, order, out_time, &kind));
    /* Spreadsheets write midnight as the date alone. */
    bool both_plain = (kind == TFT_TIME_DATE || kind == TFT_TIME_LOCAL) &&
                      (column->time_kind == TFT_TIME_DATE || column->time_kind == TFT_TIME_LOCAL);
    if (column->time_kind && kind != column->time_kind && !both_plain) {
        return tft_bad_input("\"%.80s\" is another kind of time than those above it: integers, local times and zoned "
                             "times cannot be mixed",
                             text);
    }
    if (kind > column->time_kind) column->time_kind = kind;
    return NULL;
}

static tft_error *read_cell(scan *s, int index, cell *out_cell)
{
    tft_column *column = &s->columns[index];
    const char *text = field_of(s->in, column->index);
    bool missing = is_missing_marker(s->table, text);
    if (column->type == TFT_COLUMN_TEXT) {
        out_cell->text_offset = missing ? SIZE_MAX : s->text.size;
        if (!missing) append_cell_text(&s->text, text);
        return NULL;
    }
    if (column->type == TFT_COLUMN_TIME) {
        out_cell->time = TFT_TIME_MISSING;
        return missing ? NULL : read_time(column, s->orders[index], text, &out_cell->time);
    }
    out_cell->number = NAN;
    return missing ? NULL : parse_number(text, s->table->decimal, &out_cell->number);
}

static tft_error *fill_batch(scan *s)
{
    s->text.size = 0;
    for (s->batch.row_count = 0; s->batch.row_count < s->capacity && s->text.size < MAX_RECORD_BYTES;
         s->batch.row_count++) {
        TFT_TRY(next_row(s->table, s->in));
        if (!s->in->count) break;
        s->lines[s->batch.row_count] = s->in->line;
        for (int i = 0; i < s->column_count; i++) {
            tft_error *error = read_cell(s, i, &s->cells[i * s->capacity + s->batch.row_count]);
            if (error)
                return tft_error_context(error, "column \"%s\"", s->table->public.column_names[s->columns[i].index]);
        }
    }
    if (s->text.failed) return tft_error_no_memory();
    for (int i = 0; i < s->column_count; i++) {
        cell *cells = s->cells + i * s->capacity;
        s->columns[i].cells = cells;
        for (int64_t row = 0; s->columns[i].type == TFT_COLUMN_TEXT && row < s->batch.row_count; row++) {
            cells[row].text = cells[row].text_offset == SIZE_MAX ? NULL : s->text.data + cells[row].text_offset;
        }
    }
    return NULL;
}

static tft_error *run_scan(scan *s, tft_batch_reader *read, void *reader)
{
    s->capacity = tft_divide_up(BATCH_CELLS, s->column_count + 1);
    s->cells = tft_arena_array(&s->arena, s->capacity * s->column_count, sizeof *s->cells);
    s->lines = tft_arena_array(&s->arena, s->capacity, sizeof *s->lines);
    s->orders = tft_arena_array(&s->arena, s->column_count, sizeof *s->orders);
    if (!s->cells || !s->lines || !s->orders) return tft_error_no_memory();
    s->batch = (tft_batch){sizeof s->batch, 0, s->columns, s->lines};
    for (int i = 0; i < s->column_count; i++) {
        s->orders[i] = s->table->order;
        if (s->columns[i].type == TFT_COLUMN_TIME)
            TFT_TRY(find_date_order(s->table, s->columns[i].index, &s->orders[i]));
    }
    TFT_TRY(at_line(s->table, NULL, records_open(s->table, s->table->separator, &s->in)));
    while (true) {
        tft_error *error = fill_batch(s);
        if (error || !s->batch.row_count) return at_line(s->table, s->in, error);
        TFT_TRY(read(reader, &s->batch));
    }
}

static tft_error *scan_table(const tft_table *table, tft_column *columns, int column_count, tft_batch_reader *read,
                             void *reader)
{
    scan s = {.table = (const csv_table *)table, .columns = columns, .column_count = column_count};
    tft_error *error = run_scan(&s, read, reader);
    records_close(s.in);
    tft_text_clear(&s.text);
    tft_arena_clear(&s.arena);
    return error;
}

/* A pipe can be read only once, so it is kept in a temporary file. */
static tft_error *spool(csv_table *table)
{
    FILE *copy = tmpfile();
    if (!copy) return tft_failure("cannot make a temporary file for %s: %s", table->public.name, strerror(errno));
    char block[1 << 14];
    ssize_t count = 0;
    do {
        count = read(table->descriptor, block, sizeof block);
    } while (count > 0 && fwrite(block, 1, (size_t)count, copy) == (size_t)count);
    int kept = count == 0 && fflush(copy) == 0 ? dup(fileno(copy)) : -1;
    tft_error *error =
        kept < 0 ? tft_failure("cannot keep a copy of %s: %s", table->public.name, strerror(errno)) : NULL;
    fclose(copy);
    close(table->descriptor);
    table->descriptor = kept;
    return error;
}

static tft_error *open_file(csv_table *table, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    table->public.name = is_stdin ? "standard input" : path;
    table->descriptor = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (table->descriptor < 0 || fstat(table->descriptor, &status) != 0)
        return tft_bad_input("%s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode)) return tft_bad_input("%s: this is a directory, not a table", path);
    return S_ISFIFO(status.st_mode) || is_stdin ? spool(table) : NULL;
}

static tft_error *read_settings(csv_table *table, const tft_node *node)
{
    static const char *const orders[] = {[ORDER_YMD] = "ymd", [ORDER_DMY] = "dmy", [ORDER_MDY] = "mdy"};
    const char *separator = tft_node_string(node, "separator");
    if (separator && (strcmp(separator, "tab") == 0 || strcmp(separator, "\\t") == 0)) separator = "\t";
    if (separator && (strlen(separator) != 1 || strchr("\" \r\n", *separator))) {
        return tft_bad_input("separator is \"%s\", but must be \"tab\" or one character other than a space or a quote",
                             separator);
    }
    if (separator) table->separator = *separator;
    if (tft_node_has(node, "decimal")) table->decimal = *tft_node_string(node, "decimal");
    for (int order = ORDER_YMD; tft_node_has(node, "date_order") && order <= ORDER_MDY; order++) {
        if (strcmp(orders[order], tft_node_string(node, "date_order")) == 0) table->order = (date_order)order;
    }
    table->encoding = tft_node_string(node, "encoding");
    table->missing_values = tft_node_strings(node, "missing_values", &table->missing_count);
    return NULL;
}

static void destroy(void *object)
{
    csv_table *table = object;
    if (table->descriptor >= 0) close(table->descriptor);
    tft_arena_clear(&table->arena);
}

static tft_error *run_read(tft_node *node, tft_run *run)
{
    csv_table *table = tft_node_alloc(node, 1, sizeof *table);
    if (!table) return tft_error_no_memory();
    *table = (csv_table){.public = {sizeof table->public, .scan = scan_table}, .descriptor = -1};
    TFT_TRY(tft_node_set_object(node, NULL, table, destroy));
    TFT_TRY(read_settings(table, node));
    TFT_TRY(open_file(table, tft_node_string(node, "path")));
    return detect_layout(table, (int)tft_node_int(node, "header_rows"), run);
}

const tft_op read_table_op = {
    sizeof(tft_op),
    0,
    "read_table",
    "Reads a CSV file, gzipped or not",
    NULL,
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS({"path", TFT_ATTR_PATH, .doc = "The file, or - for standard input"},
              {"separator", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "One character, or tab; by default detected"},
              {"decimal", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .limits = ".|,",
               .doc = "The decimal mark; by default detected"},
              {"encoding", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
               .doc = "By default UTF-8, UTF-16 or Windows-1252, as detected"},
              {"date_order", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .limits = "ymd|dmy|mdy",
               .doc = "For dates such as 01/02/2024; by default detected"},
              {"header_rows", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..1000",
               .doc = "The row of names and any rows under it, such as units"},
              {"missing_values", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "More texts that mean a missing value"}),
    .run = run_read,
};

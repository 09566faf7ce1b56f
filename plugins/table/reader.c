/* read_table: files as a tft_table. Each scan reads the files again. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "csv.h"

/* Among the columns of a name that `file` has not yet taken, the one at its own position is tried first. */
static int find_free_column(const tft_list *names, const csv_file *file, int field)
{
    for (int tried = 0; tried < names->count; tried++) {
        int column = (field + tried) % names->count;
        if (file->field_of_column[column] < 0 && strcasecmp(names->items[column], file->names[field]) == 0)
            return column;
    }
    return -1;
}

static tft_error *grow_fields(csv_table *table, csv_file *file, int known, int count)
{
    int *fields = tft_arena_array(&table->arena, count, sizeof *fields);
    if (!fields) return tft_error_no_memory();
    for (int i = 0; i < count; i++) fields[i] = i < known ? file->field_of_column[i] : -1;
    file->field_of_column = fields;
    return NULL;
}

/* The table has the first file's columns, and then those that later files add. They are matched by name. */
static tft_error *add_columns(csv_table *table, csv_file *file, tft_list *names)
{
    const tft_list known = *names;
    TFT_TRY(grow_fields(table, file, 0, names->count + file->width));
    for (int field = 0; field < file->width; field++) {
        int column = find_free_column(&known, file, field);
        if (column < 0) {
            column = names->count;
            if (!tft_list_push(&table->arena, names, file->names[field])) return tft_error_no_memory();
        }
        file->field_of_column[column] = field;
    }
    file->known_columns = names->count;
    return names->count <= MAX_COLUMNS
               ? NULL
               : tft_bad_input("%s: the files have more than the limit of %d columns", table->public.name, MAX_COLUMNS);
}

static int by_name_and_position(const void *left, const void *right, void *names)
{
    int32_t a = *(const int32_t *)left;
    int32_t b = *(const int32_t *)right;
    int order = strcmp(((const char **)names)[a], ((const char **)names)[b]);
    return order ? order : a - b;
}

static tft_error *index_names(csv_table *table)
{
    int count = table->public.column_count;
    int32_t *indices = tft_arena_array(&table->arena, count, sizeof *indices);
    if (!indices) return tft_error_no_memory();
    for (int i = 0; i < count; i++) indices[i] = i;
    qsort_r(indices, (size_t)count, sizeof *indices, by_name_and_position, (void *)table->public.column_names);
    table->public.by_name = indices;
    return NULL;
}

/* Where the files differ, numbers and integers meet as numbers, and anything else as text. */
static tft_column_type held_type(const csv_table *table, int column)
{
    tft_column_type held = 0;
    for (int i = 0; i < table->files.count; i++) {
        const csv_file *file = file_at(table, i);
        int field = file->field_of_column[column];
        if (field < 0) continue;
        tft_column_type type = file->opened ? file->opened->column_types[field] : TFT_COLUMN_TEXT;
        if (type == TFT_COLUMN_TEXT) return type;
        held = !held || held == type ? type : TFT_COLUMN_NUMBER;
    }
    return held ? held : TFT_COLUMN_TEXT;
}

static tft_error *scan_rows(const tft_table *public, int first_column, int column_count, tft_rows_reader *read,
                            void *reader)
{
    const tft_table *opened = file_at((const csv_table *)public, 0)->opened;
    return opened->scan_rows(opened, first_column, column_count, read, reader);
}

/* Rows of numbers pass straight through, if there is one file and no setting changes a value. */
static bool passes_rows(const csv_table *table)
{
    const tft_table *opened = file_at(table, 0)->opened;
    if (!opened || table->files.count > 1 || table->given.markers.count || table->given.ranges.count) return false;
    return opened->struct_size > offsetof(tft_table, scan_rows) && opened->scan_rows;
}

static tft_error *join_files(csv_table *table)
{
    tft_list names = {0};
    for (int i = 0; i < table->files.count; i++) TFT_TRY(add_columns(table, file_at(table, i), &names));
    if (!tft_list_push(&table->arena, &names, "file")) return tft_error_no_memory();
    for (int i = 0; i < table->files.count; i++)
        TFT_TRY(grow_fields(table, file_at(table, i), file_at(table, i)->known_columns, names.count));
    tft_column_type *types = tft_arena_array(&table->arena, names.count, sizeof *types);
    if (!types) return tft_error_no_memory();
    for (int i = 0; i < names.count; i++) types[i] = held_type(table, i);
    table->public.column_count = names.count - 1;
    table->public.hidden_count = 1;
    table->public.column_names = (const char *const *)names.items;
    table->public.column_types = types;
    table->public.header_line = file_at(table, 0)->header_line;
    if (passes_rows(table)) table->public.scan_rows = scan_rows;
    return index_names(table);
}

/* Of several files, an empty one is left out. */
static tft_error *read_headers(csv_table *table)
{
    tft_list filled = {0};
    for (int i = 0; i < table->files.count; i++) {
        csv_file *file = file_at(table, i);
        TFT_TRY(tft_runtime_poll(tft_run_runtime(table->run)));
        TFT_TRY(file->format ? file_open_in_format(table, file) : detect_layout(table, file));
        if (file->width && !tft_list_push(&table->arena, &filled, file)) return tft_error_no_memory();
        if (file->width) continue;
        if (!filled.count && i + 1 == table->files.count)
            return error_at_line(file, table->header_line,
                                 tft_bad_input("the file is empty%s", table->header_line ? " from this line on" : ""));
        file_notice(table, file, " is empty, and is left out");
        file_close(file);
    }
    table->files = filled;
    return join_files(table);
}

static tft_error *scan_plainly(const tft_table *table, tft_column *columns, int column_count, tft_batch_reader *read,
                               void *reader)
{
    return scan_csv(table, NULL, columns, column_count, read, reader);
}

/* A file that no scan has reached has no lines before it yet. */
static const char *locate(const tft_table *public, int64_t *line)
{
    const csv_table *table = (const csv_table *)public;
    int index = table->files.count - 1;
    while (index && (!file_at(table, index)->lines_before || file_at(table, index)->lines_before >= *line)) index--;
    *line -= file_at(table, index)->lines_before;
    return file_at(table, index)->name;
}

static void destroy(void *object)
{
    csv_table *table = object;
    for (int i = 0; i < table->files.count; i++) file_close(file_at(table, i));
    tft_arena_clear(&table->arena);
}

tft_error *table_create(tft_node *node, tft_run *run, csv_table **out_table)
{
    csv_table *table = tft_node_alloc(node, 1, sizeof *table);
    if (!table) return tft_error_no_memory();
    *out_table = table;
    table->public = (tft_table){sizeof table->public, .scan = scan_plainly, .scan_times = scan_csv, .locate = locate};
    table->run = run;
    TFT_TRY(tft_run_keep(run, table, destroy));
    TFT_TRY(settings_read(table, node));
    table->public.zone = table->given.zone;
    return NULL;
}

const csv_table *as_csv_table(const tft_table *table)
{
    return table->scan == scan_plainly ? (const csv_table *)table : NULL;
}

tft_error *table_adopt(csv_table *table, const tft_table *opened, gives_function *also_gives)
{
    csv_file only = {opened->name, opened->name, .kept = -1, .also_gives = also_gives};
    csv_file *file = tft_arena_copy(&table->arena, &only, 1, sizeof only);
    if (!tft_list_push(&table->arena, &table->files, file)) return tft_error_no_memory();
    table->public.name = opened->name;
    TFT_TRY(file_take_opened(table, file, opened));
    return join_files(table);
}

const tft_table_services table_services = {sizeof table_services, format_number, find_numberless};

static tft_error *run_read(tft_node *node, tft_run *run)
{
    csv_table *table = NULL;
    TFT_TRY(table_create(node, run, &table));
    TFT_TRY(files_find(table, tft_node_string(node, "path")));
    TFT_TRY(read_headers(table));
    if (tft_node_has(node, "query")) {
        const csv_table *source = table;
        TFT_TRY(table_create(node, run, &table));
        TFT_TRY(query_open(table, source, tft_node_string(node, "query")));
    }
    return tft_node_set_object(node, NULL, table, NULL);
}

static tft_error *check_read(const tft_node *node, tft_run *run)
{
    TFT_TRY(format_check(run, tft_node_string(node, "path"), false));
    return query_check(node, run);
}

const tft_op read_table_op = {
    sizeof(tft_op),
    0,
    "read_table",
    "Reads CSV files, gzipped or not, or files in a format that their name shows, such as Parquet\n"
    "The name of each row's file is a further column, called file.",
    NULL,
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS(
        {"path", TFT_ATTR_PATH, .doc = "A file, a folder, a pattern, several with commas, or - for standard input"},
        {"separator", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "One character, or tab; by default detected"},
        {"decimal", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .limits = ".|,",
         .doc = "The decimal mark; by default detected"},
        {"encoding", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
         .doc = "By default UTF-8, UTF-16 or Windows-1252, as detected"},
        {"date_order", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .limits = "ymd|dmy|mdy",
         .doc = "For dates such as 01/02/2024; by default detected"},
        {"time_format", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
         .limits = "text|day|month|integer|compact|week|excel|unix|unix_ms|unix_us|unix_ns",
         .doc = "How times are written; by default detected"},
        {"timezone", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
         .doc = "The zone whose clocks the times follow, such as Europe/Copenhagen"},
        {"header_line", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..",
         .doc = "The line at which the table starts; by default detected"},
        {"header_rows", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "0..1000",
         .doc = "The row of names and any rows under it, such as units; 0 when there is none"},
        {"missing_values", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL,
         .doc = "More texts and numbers that mean a missing value"},
        {"allow_infinity", TFT_ATTR_BOOL, .fallback = "false",
         .doc = "Take inf as a number, which is otherwise an error"},
        {"percent_as_fraction", TFT_ATTR_BOOL, .fallback = "false", .doc = "Read 5% as 0.05, not as 5"},
        {"valid_range", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL,
         .doc = "Numbers outside LOW..HIGH or COLUMN:LOW..HIGH are missing"},
        {"query", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
         .doc = "SQL whose result is given in place of the table, which it calls data"}),
    .run = run_read,
    .check = check_read,
};

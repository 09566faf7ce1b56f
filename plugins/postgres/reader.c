/* postgres:TABLE or postgres:QUERY as a table.
 *
 * The first scan copies the rows to a temporary file, and all scans read that. A second run of the query could give
 * other rows, or give them in another order, and a transaction that held them still would stay open while a model
 * trains. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "database.h"

typedef struct fetched_table {
    relation described;
    tft_run *run;
    const char *select;
    int field_count;
    int *text_fields; /* by column: the field with its exact text, if it has one. Its own field has its number */
    int file;         /* -1 until it is opened. It holds each block after its size */
    bool is_fetched;
    int64_t block_count;
} fetched_table;

static tft_error *file_error(void)
{
    return tft_failure("cannot keep the rows in the temporary directory (TMPDIR): %s", strerror(errno));
}

static tft_error *write_whole(int file, const void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written = write(file, (const char *)bytes + done, size_bytes - done);
        if (written < 0) return file_error();
        done += (size_t)written;
    }
    return NULL;
}

static tft_error *keep_block(void *self, tft_text *block)
{
    fetched_table *table = self;
    table->block_count++;
    TFT_TRY(write_whole(table->file, &block->size, sizeof block->size));
    return write_whole(table->file, block->data, block->size);
}

static tft_error *connect_to_read(tft_run *run, database **out_db)
{
    TFT_TRY(db_connect(run, out_db));
    return db_execute(*out_db, "BEGIN READ ONLY");
}

static tft_error *fetch(fetched_table *table)
{
    if (table->file >= 0) close(table->file);
    table->block_count = 0;
    table->file = tft_open_scratch_file();
    if (table->file < 0) return file_error();
    database *db = NULL;
    TFT_TRY(connect_to_read(table->run, &db));
    tft_error *error = copy_out(db, table->select, keep_block, table);
    if (!error) error = db_execute(db, "COMMIT");
    db_disconnect(db);
    table->is_fetched = !error;
    return error;
}

static tft_error *read_block(int file, off_t *offset, tft_text *block)
{
    size_t size = 0;
    if (pread(file, &size, sizeof size, *offset) != sizeof size) return file_error();
    *offset += (off_t)sizeof size;
    free(block->data);
    *block = (tft_text){malloc(size), size};
    if (!block->data) return tft_error_no_memory();
    if (pread(file, block->data, size, *offset) != (ssize_t)size) return file_error();
    *offset += (off_t)size;
    return NULL;
}

static tft_error *read_blocks(const fetched_table *table, decoder *from, tft_batch_reader *read, void *reader)
{
    for (int i = 0; i < from->column_count; i++) {
        tft_column *column = &from->columns[i];
        bool is_exact_text = table_also_gives(&table->described.public, column->index, column->type);
        from->fields[i] = is_exact_text ? table->text_fields[column->index] : column->index;
        column->time_kind = table->described.forms[column->index].time_kind;
    }
    tft_error *error = NULL;
    tft_text block = {0};
    off_t offset = 0;
    for (int64_t i = 0; !error && i < table->block_count; i++) {
        error = read_block(table->file, &offset, &block);
        if (!error) error = decode_block(from, &block, read, reader);
    }
    free(block.data);
    return error;
}

static tft_error *scan(const tft_table *public, tft_column *columns, int column_count, tft_batch_reader *read,
                       void *reader)
{
    fetched_table *table = (fetched_table *)public;
    if (!table->is_fetched) TFT_TRY(tft_error_context(fetch(table), "%s", public->name));
    tft_arena arena = {0};
    decoder from;
    tft_error *error = decoder_prepare(&arena, &from, public->name, table->field_count, columns, column_count);
    if (!error) error = read_blocks(table, &from, read, reader);
    tft_arena_clear(&arena);
    return error;
}

bool table_also_gives(const tft_table *table, int index, tft_column_type type)
{
    return type == TFT_COLUMN_TEXT && ((const relation *)table)->forms[index].has_exact_text;
}

/* The columns get names by their place, as a query may repeat one. The line ends after it, as it may end in a comment.
 */
static tft_error *compose_select(database *db, fetched_table *table, const char *query)
{
    const column_form *forms = table->described.forms;
    int count = table->described.public.column_count;
    table->field_count = count;
    table->text_fields = tft_arena_array(&db->arena, count, sizeof *table->text_fields);
    if (!table->text_fields) return tft_error_no_memory();
    tft_text sql = {0};
    for (int i = 0; i < count; i++) tft_text_format(&sql, "%s c%d%s", i ? "," : "SELECT", i, forms[i].cast);
    for (int i = 0; i < count; i++) {
        if (!forms[i].has_exact_text) continue;
        table->text_fields[i] = table->field_count++;
        tft_text_format(&sql, ", c%d::text", i);
    }
    tft_text_format(&sql, " FROM (%s\n) AS query", query);
    for (int i = 0; i < count; i++) tft_text_format(&sql, "%sc%d%s", i ? ", " : "(", i, i + 1 < count ? "" : ")");
    table->select = sql.failed ? NULL : tft_arena_format(&db->arena, "%s", sql.data);
    tft_text_clear(&sql);
    return table->select ? NULL : tft_error_no_memory();
}

static bool is_query(const char *text)
{
    static const char *const starts[] = {"select", "with", "values", "table"};
    for (int i = 0; i < TFT_COUNT(starts); i++) {
        size_t length = strlen(starts[i]);
        if (strncasecmp(text, starts[i], length) == 0 && text[length] && strchr(" \t\r\n(*", text[length])) return true;
    }
    return *text == '(' || strncmp(text, "--", 2) == 0 || strncmp(text, "/*", 2) == 0;
}

static tft_error *find_query(database *db, const char *given, const char **out_query)
{
    while (isspace((unsigned char)*given)) given++;
    if (is_query(given)) {
        size_t length = strlen(given);
        while (given[length - 1] == ';' || isspace((unsigned char)given[length - 1])) length--;
        *out_query = tft_arena_format(&db->arena, "%.*s", (int)length, given);
        return NULL;
    }
    table_name table;
    TFT_TRY(table_find(db, given, &table));
    TFT_TRY(table_require(db, &table, "SELECT"));
    *out_query = tft_arena_format(&db->arena, "SELECT * FROM %s", table.sql);
    return NULL;
}

static tft_error *describe(fetched_table *table, const char *path)
{
    database *db = NULL;
    const char *query = NULL;
    TFT_TRY(connect_to_read(table->run, &db));
    TFT_TRY(find_query(db, path + strlen(PATH_PREFIX), &query));
    TFT_TRY(relation_of_query(db, query, path, &table->described));
    TFT_TRY(db_execute(db, "COMMIT"));
    db_disconnect(db);
    table->described.public.scan = scan;
    return compose_select(db, table, query);
}

static void destroy(void *object)
{
    fetched_table *table = object;
    if (table->file >= 0) close(table->file);
    free(table);
}

tft_error *open_table(tft_run *run, const char *path, const tft_table **out_table)
{
    fetched_table *table = calloc(1, sizeof *table);
    if (!table) return tft_error_no_memory();
    *table = (fetched_table){.run = run, .file = -1};
    *out_table = &table->described.public;
    TFT_TRY(tft_run_keep(run, table, destroy));
    return tft_error_context(describe(table, path), "%s", path);
}

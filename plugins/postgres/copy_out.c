/* Rows from the server, in COPY's binary form: a count of fields in 16 bits, then each field's length in 32 bits, which
 * is -1 for NULL, and its bytes. All is big-endian. The server sends one message a row. */
#include <endian.h>
#include <math.h>
#include <string.h>

#include "database.h"

enum { HEADER_BYTES = 19, TRAILER_BYTES = 2, BLOCK_BYTES = 1 << 18 };

static tft_error *deliver(tft_text *block, block_reader *read, void *self)
{
    tft_error *error = block->failed ? tft_error_no_memory() : block->size ? read(self, block) : NULL;
    block->size = 0;
    return error;
}

static tft_error *receive_rows(database *db, tft_text *block, block_reader *read, void *self)
{
    for (int skipped = HEADER_BYTES, row_count = 0;;) {
        char *message = NULL;
        int size = db->pq.getCopyData(db->connection, &message, true);
        if (size < 0) return size == -1 ? db_finish(db) : db_lost(db);
        if (size == 0) {
            TFT_TRY(db_wait(db));
            continue;
        }
        if (size > skipped + TRAILER_BYTES) tft_text_append(block, message + skipped, (size_t)(size - skipped));
        db->pq.freemem(message);
        skipped = 0;
        if (++row_count < BLOCK_ROWS && block->size < BLOCK_BYTES) continue;
        row_count = 0;
        TFT_TRY(deliver(block, read, self));
        TFT_TRY(tft_runtime_poll(tft_run_runtime(db->run)));
    }
}

tft_error *copy_out(database *db, const char *select, block_reader *read, void *self)
{
    if (!select) return tft_error_no_memory();
    TFT_TRY(db_execute(db, tft_arena_format(&db->arena, "COPY (%s) TO STDOUT (FORMAT binary)", select)));
    tft_text block = {0};
    tft_error *error = receive_rows(db, &block, read, self);
    if (!error) error = deliver(&block, read, self);
    tft_text_clear(&block);
    return error;
}

tft_error *decoder_prepare(tft_arena *arena, decoder *out, const char *name, int field_count, tft_column *columns,
                           int column_count)
{
    *out = (decoder){name, field_count, .columns = columns, .column_count = column_count};
    out->values = tft_arena_array(arena, field_count, sizeof *out->values);
    out->fields = tft_arena_array(arena, column_count, sizeof *out->fields);
    for (int i = 0; i < column_count; i++) {
        columns[i].cells = tft_arena_array(arena, BLOCK_ROWS, sizeof(int64_t));
        if (!columns[i].cells) return tft_error_no_memory();
    }
    return out->values && out->fields ? NULL : tft_error_no_memory();
}

static int32_t length_before(const char *value)
{
    uint32_t length = 0;
    memcpy(&length, value - sizeof length, sizeof length);
    return (int32_t)be32toh(length);
}

/* Returns the row's end, or NULL if it runs past `end`. */
static const char *split_row(const decoder *from, const char *next, const char *end)
{
    next += sizeof(int16_t);
    for (int i = 0; i < from->field_count; i++) {
        if (end - next < (ptrdiff_t)sizeof(int32_t)) return NULL;
        next += sizeof(int32_t);
        int32_t length = length_before(next);
        from->values[i] = length < 0 ? NULL : next;
        if (length > end - next) return NULL;
        if (length > 0) next += length;
    }
    return next;
}

static bool take_fixed(const tft_column *column, int64_t row, const char *value)
{
    uint64_t bits = 0;
    if (value && length_before(value) != sizeof bits) return false;
    if (value) memcpy(&bits, value, sizeof bits);
    bits = be64toh(bits);
    if (column->type != TFT_COLUMN_TIME) {
        memcpy((double *)column->cells + row, value ? (const void *)&bits : &(double){NAN}, sizeof bits);
        return true;
    }
    int64_t time = value ? (int64_t)bits : TFT_TIME_MISSING;
    if (column->time_kind != TFT_TIME_INTEGER) time = time_from_server(time);
    bool is_infinite = column->time_kind != TFT_TIME_INTEGER && time == INT64_MAX;
    ((int64_t *)column->cells)[row] = is_infinite ? TFT_TIME_MISSING : time;
    return true;
}

static bool take_text(const tft_column *column, int64_t row, const char *value, tft_arena *texts)
{
    int32_t length = value ? length_before(value) : 0;
    char *text = value ? tft_arena_array(texts, (int64_t)length + 1, 1) : NULL;
    if (text) memcpy(text, value, (size_t)length);
    ((const char **)column->cells)[row] = text;
    return text || !value;
}

static tft_error *malformed(const decoder *from)
{
    return tft_failure("%s: the server sent a malformed row", from->name);
}

static tft_error *take_rows(const decoder *from, const tft_text *block, tft_arena *texts, tft_batch *batch)
{
    const char *end = block->data + block->size;
    for (const char *next = block->data; next < end; batch->row_count++) {
        int64_t row = batch->row_count;
        next = row < BLOCK_ROWS ? split_row(from, next, end) : NULL;
        if (!next) return malformed(from);
        for (int i = 0; i < from->column_count; i++) {
            const tft_column *column = &from->columns[i];
            const char *value = from->values[from->fields[i]];
            if (column->type == TFT_COLUMN_TEXT && !take_text(column, row, value, texts)) return tft_error_no_memory();
            if (column->type != TFT_COLUMN_TEXT && !take_fixed(column, row, value)) return malformed(from);
        }
    }
    return NULL;
}

tft_error *decode_block(const decoder *from, const tft_text *block, tft_batch_reader *read, void *reader)
{
    tft_arena texts = {0};
    tft_batch batch = {sizeof batch, 0, from->columns};
    tft_error *error = take_rows(from, block, &texts, &batch);
    if (!error) error = read(reader, &batch);
    tft_arena_clear(&texts);
    return error;
}

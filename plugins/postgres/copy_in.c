/* Rows to the server. copy_out.c describes the binary form. As text, fields end in tabs and rows in line feeds. */
#include <endian.h>

#include "database.h"

enum { SEND_BYTES = 1 << 16 };

static void append_integer(tft_text *rows, int64_t value, size_t size_bytes)
{
    uint64_t bits = htobe64((uint64_t)value);
    tft_text_append(rows, (const char *)&bits + sizeof bits - size_bytes, size_bytes);
}

static tft_error *send_rows(copy_in *copy)
{
    const database *db = copy->db;
    size_t size = copy->rows.size;
    copy->rows.size = 0;
    if (copy->rows.failed || size > INT32_MAX) return tft_error_no_memory();
    if (size && db->pq.putCopyData(db->connection, copy->rows.data, (int)size) != 1) {
        /* The server's last words may still be waiting. */
        tft_error *error = db->pq.status(db->connection) == CONNECTION_OK ? NULL : db_finish(copy->db);
        return error ? error : db_lost(db);
    }
    return tft_runtime_poll(tft_run_runtime(db->run));
}

tft_error *copy_begin(copy_in *copy, const char *target, bool is_binary)
{
    /* The signature, then no flags and no extension. */
    static const char header[19] = "PGCOPY\n\377\r\n";
    copy->is_binary = is_binary;
    copy->rows.size = 0;
    tft_text_format(&copy->rows, "COPY %s FROM STDIN (FORMAT %s)", target, is_binary ? "binary" : "text");
    TFT_TRY(db_execute(copy->db, copy->rows.failed ? NULL : copy->rows.data));
    copy->rows.size = 0;
    if (is_binary) tft_text_append(&copy->rows, header, sizeof header);
    return NULL;
}

tft_error *copy_row(copy_in *copy, int field_count)
{
    if (copy->rows.size >= SEND_BYTES) TFT_TRY(send_rows(copy));
    if (copy->is_binary) append_integer(&copy->rows, field_count, sizeof(int16_t));
    copy->fields_left = field_count;
    return NULL;
}

static void append_escaped(tft_text *rows, const char *bytes, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes; i++) {
        if (bytes[i] == '\\' || (unsigned char)bytes[i] < ' ') {
            tft_text_format(rows, "\\%03o", bytes[i]);
        } else {
            tft_text_append(rows, &bytes[i], 1);
        }
    }
}

void copy_bytes(copy_in *copy, const char *bytes, size_t size_bytes)
{
    if (copy->is_binary) {
        append_integer(&copy->rows, bytes ? (int64_t)size_bytes : -1, sizeof(int32_t));
        if (bytes) tft_text_append(&copy->rows, bytes, size_bytes);
        return;
    }
    if (bytes) append_escaped(&copy->rows, bytes, size_bytes);
    if (!bytes) tft_text_append(&copy->rows, "\\N", 2);
    tft_text_append(&copy->rows, --copy->fields_left ? "\t" : "\n", 1);
}

void copy_integer(copy_in *copy, int64_t value, size_t size_bytes)
{
    append_integer(&copy->rows, (int64_t)size_bytes, sizeof(int32_t));
    append_integer(&copy->rows, value, size_bytes);
}

tft_error *copy_end(copy_in *copy)
{
    if (copy->is_binary) append_integer(&copy->rows, -1, sizeof(int16_t));
    TFT_TRY(send_rows(copy));
    return copy->db->pq.putCopyEnd(copy->db->connection, NULL) == 1 ? db_finish(copy->db) : db_lost(copy->db);
}

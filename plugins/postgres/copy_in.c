/* Rows to the server. copy_out.c describes the binary form. As text, fields end in tabs and rows in line feeds. */
#include <endian.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

tft_error *find_table_services(const tft_run *run, const tft_table_services **out_services)
{
    *out_services = tft_registry_contract(tft_runtime_registry(tft_run_runtime(run)), TFT_CONTRACT_TABLE_SERVICES, 0);
    return *out_services ? NULL : tft_bad_input("the plugin table is not loaded; see tftrun doctor");
}

static tft_error *spell_key(tft_arena *arena, const char *name, bool is_first, const char **out_key)
{
    json_t *string = json_string(name);
    if (!string) return tft_bad_input("the name \"%s\" is not UTF-8", name);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    *out_key = quoted ? tft_arena_format(arena, "%s%s:", is_first ? "" : ",", quoted) : NULL;
    free(quoted);
    json_decref(string);
    return *out_key ? NULL : tft_error_no_memory();
}

tft_error *json_row_prepare(database *db, const char *const *names, int count, json_row *out)
{
    *out = (json_row){.count = count};
    TFT_TRY(find_table_services(db->run, &out->services));
    out->keys = tft_arena_array(&db->arena, count, sizeof *out->keys);
    out->key_bytes = tft_arena_array(&db->arena, count, sizeof *out->key_bytes);
    if (!out->keys || !out->key_bytes) return tft_error_no_memory();
    size_t most_bytes = sizeof "\1{}";
    for (int i = 0; i < count; i++) {
        TFT_TRY(spell_key(&db->arena, names[i], i == 0, &out->keys[i]));
        out->key_bytes[i] = strlen(out->keys[i]);
        most_bytes += out->key_bytes[i] + TFT_NUMBER_TEXT_BYTES;
    }
    out->text = tft_arena_array(&db->arena, 1, most_bytes);
    return out->text ? NULL : tft_error_no_memory();
}

/* In binary, jsonb is its text after a byte with the version 1. */
void copy_json(copy_in *copy, const json_row *row, const double *numbers)
{
    char *end = stpcpy(row->text, copy->is_binary ? "\1{" : "{");
    for (int i = 0; i < row->count; i++) {
        end = mempcpy(end, row->keys[i], row->key_bytes[i]);
        end = isfinite(numbers[i]) ? end + row->services->format_number(numbers[i], false, end) : stpcpy(end, "null");
    }
    *end++ = '}';
    copy_bytes(copy, row->text, (size_t)(end - row->text));
}

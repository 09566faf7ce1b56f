/* A row of numbers as one JSON object. */
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "database.h"

tft_error *find_table_services(const tft_run *run, const tft_table_services **out_services)
{
    *out_services = tft_registry_contract(tft_runtime_registry(tft_run_runtime(run)), TFT_CONTRACT_TABLE_SERVICES, 0);
    return *out_services ? NULL : tft_bad_input("the plugin table is not loaded; see tftrun doctor");
}

static tft_error *spell_key(tft_arena *arena, const char *name, bool is_first, json_key *key)
{
    json_t *string = json_string(name);
    if (!string) return tft_bad_input("the name \"%s\" is not UTF-8", name);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    key->text = quoted ? tft_arena_format(arena, "%s%s:", is_first ? "" : ",", quoted) : NULL;
    free(quoted);
    json_decref(string);
    if (!key->text) return tft_error_no_memory();
    key->size_bytes = strlen(key->text);
    return NULL;
}

/* jsonb keeps its keys so. Given in that order, they spare the server a sort for each row. */
static int by_length_and_bytes(const void *left, const void *right, void *names)
{
    const char *a = ((const char **)names)[((const json_key *)left)->index];
    const char *b = ((const char **)names)[((const json_key *)right)->index];
    if (strlen(a) != strlen(b)) return strlen(a) < strlen(b) ? -1 : 1;
    return strcmp(a, b);
}

tft_error *json_row_prepare(database *db, const char *const *names, int count, json_row *out)
{
    *out = (json_row){.count = count};
    TFT_TRY(find_table_services(db->run, &out->services));
    out->keys = tft_arena_array(&db->arena, count, sizeof *out->keys);
    if (!out->keys) return tft_error_no_memory();
    for (int i = 0; i < count; i++) out->keys[i].index = i;
    qsort_r(out->keys, (size_t)count, sizeof *out->keys, by_length_and_bytes, (void *)names);
    size_t most_bytes = sizeof "\1{}";
    for (int i = 0; i < count; i++) {
        TFT_TRY(spell_key(&db->arena, names[out->keys[i].index], i == 0, &out->keys[i]));
        most_bytes += out->keys[i].size_bytes + TFT_NUMBER_TEXT_BYTES;
    }
    out->text = tft_arena_array(&db->arena, 1, most_bytes);
    return out->text ? NULL : tft_error_no_memory();
}

/* In binary, jsonb is its text after a byte with the version 1. */
void copy_json(copy_in *copy, const json_row *row, const double *numbers)
{
    char *end = stpcpy(row->text, copy->is_binary ? "\1{" : "{");
    for (const json_key *key = row->keys; key < row->keys + row->count; key++) {
        double number = numbers[key->index];
        end = mempcpy(end, key->text, key->size_bytes);
        end = isfinite(number) ? end + row->services->format_number(number, false, end) : stpcpy(end, "null");
    }
    *end++ = '}';
    copy_bytes(copy, row->text, (size_t)(end - row->text));
}

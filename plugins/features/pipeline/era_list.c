#include "era_list.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct listed_era {
    tft_era era;
    int64_t line;
} listed_era;

typedef struct era_reader {
    tft_arena *arena;
    const tft_node *node;
    const series_source *data;
    series_source source;
    tft_dictionary keys; /* numbered as the rows are */
    tft_text rows;       /* of listed_era */
} era_reader;

static int64_t count_of(const era_reader *r)
{
    return (int64_t)(r->rows.size / sizeof(listed_era));
}

static listed_era *era_at(const era_reader *r, int64_t index)
{
    return (listed_era *)r->rows.data + index;
}

static tft_place_text place_of(const era_reader *r, int64_t index)
{
    return tft_table_place(r->source.table, era_at(r, index)->line);
}

/* "Start Time" and "startTime" both spell start_time. */
static bool spells(const char *given, const char *usual)
{
    for (;; given++, usual++) {
        given += strspn(given, " _-");
        usual += *usual == '_';
        if (tolower((unsigned char)*given) != *usual) return false;
        if (!*usual) return true;
    }
}

/* -1 if the table has none of the names, which end with NULL. */
static int32_t usual_column(const tft_table *table, const char *const *names)
{
    for (; *names; names++) {
        for (int i = 0; i < table->column_count; i++) {
            if (spells(table->column_names[i], *names)) return i;
        }
    }
    return -1;
}

static tft_error *find_bound(const era_reader *r, const char *attr, const char *const *usual, int32_t *out_index)
{
    const tft_table *table = r->source.table;
    if (tft_node_has(r->node, attr))
        return tft_error_context(tft_table_find_column(table, tft_node_string(r->node, attr), out_index), "%s", attr);
    *out_index = usual_column(table, usual);
    if (*out_index >= 0) return NULL;
    return tft_bad_input("%s: the eras have no column \"%s\" or \"%s\"; name another with %s", table->name, usual[0],
                         usual[1], attr);
}

static tft_error *find_keys(era_reader *r, era_list *list)
{
    const tft_table *table = r->source.table;
    column_choice keys;
    TFT_TRY(column_choice_init(&keys, r->arena, table, NULL, 0));
    TFT_TRY(column_choice_take(&keys, names_of(r->node, "era_id")));
    if (!tft_node_has(r->node, "era_id")) {
        keys.indices[0] = usual_column(table, (const char *[]){"era_id", "id", "era", NULL});
        keys.count = keys.indices[0] >= 0;
    }
    if (keys.count == tft_table_width(table)) return tft_bad_input("era_id names every column, the eras' bounds too");
    r->source.reserved = keys.indices;
    r->source.key_count = list->key_count = keys.count;
    list->key_names = label_columns(r->arena, table, keys.indices, keys.count, false);
    return list->key_names ? NULL : tft_error_no_memory();
}

static tft_error *take_key(era_reader *r, const char *key)
{
    int64_t index = count_of(r) - 1;
    int number = tft_dictionary_add(r->arena, &r->keys, key);
    if (number < 0) return tft_error_no_memory();
    if (number == index) return NULL;
    return tft_bad_input("%s: this era has the same id as the one at %s; keep one signal's eras, or name more columns, "
                         "as in era_id=signal_name,era_id",
                         place_of(r, index).text, place_of(r, number).text);
}

static tft_error *take_starts(void *self, const stretch *rows)
{
    era_reader *r = self;
    for (int64_t row = rows->first; row < rows->first + rows->count; row++) {
        listed_era added = {{rows->times[row]}, rows->lines ? rows->lines[row] : rows->numbers[row] + 1};
        tft_text_append(&r->rows, &added, sizeof added);
        if (r->rows.failed) return tft_error_no_memory();
        if (r->source.key_count) TFT_TRY(take_key(r, rows->key));
    }
    return NULL;
}

static tft_error *take_ends(void *self, const stretch *rows)
{
    const era_reader *r = self;
    for (int64_t row = rows->first; row < rows->first + rows->count; row++) {
        if (rows->numbers[row] >= count_of(r))
            return tft_bad_input("%s changed while it was being read", r->source.table->name);
        era_at(r, rows->numbers[row])->era.end = rows->times[row] == TFT_TIME_MISSING ? TFT_ERA_OPEN : rows->times[row];
    }
    return NULL;
}

static const char *kind_text(tft_time_kind kind)
{
    return kind == TFT_TIME_INTEGER ? "integers" : kind == TFT_TIME_UTC ? "times with a zone" : "times with no zone";
}

/* A few eras seldom show their date order, so the data's settles it. */
static tft_error *read_bound(era_reader *r, int32_t column, stretch_reader *take)
{
    series_source *source = &r->source;
    source->reserved[source->key_count] = column;
    source->time_count = 1;
    source->remembered = r->data->learned;
    source->base = (time_base){0};
    TFT_TRY(series_source_scan(source, take, r));
    tft_time_kind kind = source->base.kind;
    if (!kind || kind_text(kind) == kind_text(r->data->base.kind)) return NULL;
    bool needs_zone = kind != TFT_TIME_INTEGER && r->data->base.kind != TFT_TIME_INTEGER;
    return tft_bad_input("%s: the column \"%s\" has %s, but %s has %s; set %s", source->table->name,
                         source->table->column_names[column], kind_text(kind), r->data->table->name,
                         kind_text(r->data->base.kind), needs_zone ? "timezone" : "time_format");
}

static int by_start(const void *left, const void *right, void *reader)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    int64_t distance = era_at(reader, a)->era.start - era_at(reader, b)->era.start;
    if (!distance) distance = a - b;
    return (distance > 0) - (distance < 0);
}

static tft_error *list_in_order(era_reader *r, era_list *list)
{
    list->count = count_of(r);
    list->eras = tft_arena_array(r->arena, list->count, sizeof *list->eras);
    list->keys = list->key_count ? tft_arena_array(r->arena, list->count, sizeof *list->keys) : NULL;
    int64_t *order = tft_arena_array(r->arena, list->count, sizeof *order);
    if (!list->eras || !order || (list->key_count && !list->keys)) return tft_error_no_memory();
    for (int64_t i = 0; i < list->count; i++) {
        order[i] = i;
        if (era_at(r, i)->era.end < era_at(r, i)->era.start)
            return tft_bad_input("%s: the era ends before it starts", place_of(r, i).text);
    }
    qsort_r(order, (size_t)list->count, sizeof *order, by_start, r);
    for (int64_t i = 0; i < list->count; i++) {
        list->eras[i] = era_at(r, order[i])->era;
        if (list->keys) list->keys[i] = tft_dictionary_text(&r->keys, (int)order[i]);
    }
    return NULL;
}

static tft_error *read_eras(era_reader *r, era_list *list)
{
    int32_t start = 0;
    int32_t end = 0;
    TFT_TRY(find_bound(r, "era_start", (const char *[]){"start_time", "start", NULL}, &start));
    TFT_TRY(find_bound(r, "era_end", (const char *[]){"end_time", "end", NULL}, &end));
    TFT_TRY(find_keys(r, list));
    TFT_TRY(read_bound(r, start, take_starts));
    if (!count_of(r)) return tft_bad_input("%s: the table has no eras", r->source.table->name);
    r->source.key_count = 0;
    r->source.allows_missing_times = true;
    TFT_TRY(read_bound(r, end, take_ends));
    return list_in_order(r, list);
}

tft_error *era_list_read(tft_arena *arena, const tft_node *node, const tft_table *table, const series_source *data,
                         era_list *out_list)
{
    era_reader r = {arena, node, data, {data->run, arena, table}};
    tft_error *error = read_eras(&r, out_list);
    tft_text_clear(&r.rows);
    return error;
}

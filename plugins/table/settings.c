/* The settings of read_table, and the line of JSON in which a model remembers them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "columns.h"

const char *const order_names[ORDER_COUNT] = {NULL, "ymd", "dmy", "mdy"};
static const char *const format_names[FORMAT_COUNT] = {NULL,   "text",  "day",  "month",   "integer", "compact",
                                                       "week", "excel", "unix", "unix_ms", "unix_us", "unix_ns"};

/* 0 for NULL, and for a name that is not there. */
static int index_of(const char *name, const char *const *names, int count)
{
    for (int i = 1; name && i < count; i++) {
        if (strcmp(name, names[i]) == 0) return i;
    }
    return 0;
}

/* An empty bound leaves *value as it is. */
static bool parse_bound(const char *text, double *value)
{
    char *end = NULL;
    if (*text) *value = strtod(text, &end);
    return !*text || (!*end && !isnan(*value));
}

tft_error *parse_range(tft_arena *arena, const char *text, valid_range *out)
{
    char *copy = tft_arena_format(arena, "%s", text);
    if (!copy) return tft_error_no_memory();
    *out = (valid_range){NULL, -INFINITY, INFINITY};
    char *bounds = copy + strlen(copy);
    while (bounds > copy && bounds[-1] != ':' && bounds[-1] != '=') bounds--;
    if (bounds > copy) {
        bounds[-1] = 0;
        out->column = copy;
    }
    char *dots = strstr(bounds, "..");
    if (dots) *dots = 0;
    if (dots && parse_bound(bounds, &out->lowest) && parse_bound(dots + 2, &out->highest) &&
        out->lowest <= out->highest)
        return NULL;
    return tft_bad_input("valid_range holds \"%.200s\", but a range is LOW..HIGH for all columns of numbers or "
                         "COLUMN:LOW..HIGH, such as temperature:-40..60 or 'co2*:0..'",
                         text);
}

static tft_list list_of(const tft_node *node, const char *attr)
{
    tft_list list = {0};
    if (tft_node_has(node, attr)) list.items = (void **)tft_node_strings(node, attr, &list.count);
    return list;
}

static tft_error *read_ranges(csv_table *table, const tft_node *node)
{
    tft_list given = list_of(node, "valid_range");
    table->given.ranges = given;
    double bound = 0;
    if (given.count == 2 && parse_bound(given.items[0], &bound) && parse_bound(given.items[1], &bound)) {
        table->given.ranges = (tft_list){0};
        const char *joined = tft_arena_format(&table->arena, "%s..%s", (char *)given.items[0], (char *)given.items[1]);
        if (!tft_list_push(&table->arena, &table->given.ranges, joined)) return tft_error_no_memory();
    }
    valid_range range;
    for (int i = 0; i < table->given.ranges.count; i++)
        TFT_TRY(parse_range(&table->arena, table->given.ranges.items[i], &range));
    return NULL;
}

static tft_error *read_separator(csv_table *table, const char *text)
{
    static const char *const names[][2] = {
        {"tab", "\t"}, {"\\t", "\t"}, {"comma", ","}, {"semicolon", ";"}, {"bar", "|"}};
    if (!text) return NULL;
    for (int i = 0; i < TFT_COUNT(names); i++) {
        if (strcmp(text, names[i][0]) == 0) text = names[i][1];
    }
    table->separator = *text;
    if (strlen(text) == 1 && !strchr("\" \r\n", *text) && !is_digit(*text)) return NULL;
    return tft_bad_input(
        "separator is \"%s\", but must be \"tab\" or one character other than a space, a digit or a quote", text);
}

tft_error *settings_read(csv_table *table, const tft_node *node)
{
    conventions *given = &table->given;
    TFT_TRY(read_separator(table, tft_node_string(node, "separator")));
    table->encoding = tft_node_string(node, "encoding");
    table->header_rows = tft_node_has(node, "header_rows") ? (int)tft_node_int(node, "header_rows") : -1;
    table->header_line = tft_node_int(node, "header_line");
    if (tft_node_has(node, "decimal")) given->decimal = *tft_node_string(node, "decimal");
    given->order = (date_order)index_of(tft_node_string(node, "date_order"), order_names, ORDER_COUNT);
    given->format = (time_format)index_of(tft_node_string(node, "time_format"), format_names, FORMAT_COUNT);
    table->allows_infinity = tft_node_int(node, "allow_infinity");
    table->divides_percent = tft_node_int(node, "percent_as_fraction");
    given->markers = list_of(node, "missing_values");
    given->zone = tft_node_string(node, "timezone");
    const tft_zone *zone = NULL;
    if (given->zone) TFT_TRY(tft_zone_load(&table->arena, given->zone, &zone));
    return read_ranges(table, node);
}

static bool take_texts(tft_arena *arena, const json_t *array, tft_list *list)
{
    bool whole = true;
    for (size_t i = 0; whole && i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        whole = !text || tft_list_push(arena, list, tft_arena_format(arena, "%s", text));
    }
    return whole;
}

tft_error *conventions_from_text(tft_arena *arena, const char *text, conventions *out)
{
    *out = (conventions){0};
    if (!text) return NULL;
    json_t *facts = json_loads(text, 0, NULL);
    if (!facts) return tft_bad_input("the model's record of how its table was read is damaged");
    const char *decimal = json_string_value(json_object_get(facts, "decimal"));
    const char *zone = json_string_value(json_object_get(facts, "timezone"));
    if (decimal) out->decimal = *decimal == ',' ? ',' : '.';
    if (zone) out->zone = tft_arena_format(arena, "%s", zone);
    out->order =
        (date_order)index_of(json_string_value(json_object_get(facts, "date_order")), order_names, ORDER_COUNT);
    out->format =
        (time_format)index_of(json_string_value(json_object_get(facts, "time_format")), format_names, FORMAT_COUNT);
    out->zoned = json_is_true(json_object_get(facts, "zoned"));
    bool whole = (!zone || out->zone) && take_texts(arena, json_object_get(facts, "missing_values"), &out->markers) &&
                 take_texts(arena, json_object_get(facts, "valid_range"), &out->ranges);
    json_decref(facts);
    return whole ? NULL : tft_error_no_memory();
}

static json_t *json_texts(const tft_list *list)
{
    json_t *array = json_array();
    for (int i = 0; array && i < list->count; i++) {
        if (json_array_append_new(array, json_text(list->items[i])) == 0) continue;
        json_decref(array);
        return NULL;
    }
    return array;
}

json_t *json_text(const char *text)
{
    tft_text valid = {0};
    iconv_t converter = NULL;
    append_utf8(&valid, text, &converter);
    json_t *made = valid.failed ? NULL : json_string(valid.data);
    converter_close(converter);
    tft_text_clear(&valid);
    return made;
}

tft_error *conventions_to_text(tft_arena *arena, const conventions *used, const char **out_text)
{
    const char decimal[] = {used->decimal, 0};
    json_t *facts =
        json_pack("{ss* ss* ss* sb ss* so so}", "decimal", *decimal ? decimal : NULL, "date_order",
                  order_names[used->order], "time_format", format_names[used->format], "zoned", used->zoned, "timezone",
                  used->zone, "missing_values", json_texts(&used->markers), "valid_range", json_texts(&used->ranges));
    char *text = facts ? json_dumps(facts, JSON_COMPACT) : NULL;
    *out_text = text ? tft_arena_format(arena, "%s", text) : NULL;
    free(text);
    json_decref(facts);
    return *out_text ? NULL : tft_error_no_memory();
}

#include "setting.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <tftrun/plugin.h>

const char *tft_attr_type_name(tft_attr_type type)
{
    static const char *const names[] = {"int", "float", "bool", "string", "path", "ints", "floats", "strings", "graph"};
    return type >= TFT_ATTR_INT && type <= TFT_ATTR_GRAPH ? names[type - TFT_ATTR_INT] : "unknown";
}

bool attr_is_list(const tft_attr *attr)
{
    return attr->type == TFT_ATTR_INTS || attr->type == TFT_ATTR_FLOATS || attr->type == TFT_ATTR_STRINGS;
}

int attr_count(const tft_attr *attrs)
{
    int count = 0;
    while (attrs[count].name) count++;
    return count;
}

int port_count(const tft_port *ports)
{
    int count = 0;
    while (ports[count].name) count++;
    return count;
}

int attr_index(const tft_attr *attrs, const char *name)
{
    for (int i = 0; attrs[i].name; i++) {
        if (same(attrs[i].name, name)) return i;
    }
    return -1;
}

int port_index(const tft_port *ports, const char *name)
{
    for (int i = 0; ports[i].name; i++) {
        if (!name || same(ports[i].name, name)) return i;
    }
    return -1;
}

tft_error *unknown_port(const tft_port *ports, const char *name, const char *what)
{
    if (!name) return tft_bad_input("there is no %s", what);
    tft_hint hint = {.wrong = name};
    for (; ports->name; ports++) tft_hint_offer(&hint, ports->name);
    return tft_hint_error(&hint, what);
}

static tft_error *check_range(const tft_attr *attr, const char *text, double value)
{
    const char *dots = attr->limits ? strstr(attr->limits, "..") : NULL;
    if (!dots) return NULL;
    int low_length = (int)(dots - attr->limits);
    if (low_length && value < strtod(attr->limits, NULL)) {
        return tft_bad_input("%s is %s, but must be at least %.*s", attr->name, text, low_length, attr->limits);
    }
    if (dots[2] && value > strtod(dots + 2, NULL)) {
        return tft_bad_input("%s is %s, but must be at most %s", attr->name, text, dots + 2);
    }
    return NULL;
}

static tft_error *check_choice(const tft_attr *attr, const char *text)
{
    if (!attr->limits) return NULL;
    for (const char *choice = attr->limits;; choice++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncmp(choice, text, length) == 0) return NULL;
        choice += length;
        if (!*choice) break;
    }
    return tft_bad_input("%s is \"%.200s\", but must be one of %s", attr->name, text, attr->limits);
}

static tft_error *parse_float(const tft_attr *attr, const char *text, double *out_value)
{
    char *end = NULL;
    *out_value = strtod(text, &end);
    if (end == text || *end || !isfinite(*out_value)) {
        return tft_bad_input("%s must be a number, not \"%.200s\"", attr->name, text);
    }
    return check_range(attr, text, *out_value);
}

static tft_error *parse_int(const tft_attr *attr, const char *text, int64_t *out_value)
{
    char *end = NULL;
    errno = 0;
    *out_value = strtoll(text, &end, 10);
    if (end != text && !*end && errno == 0) return check_range(attr, text, (double)*out_value);

    /* People write steps=1e4. */
    double value = strtod(text, &end);
    if (end == text || *end || !(fabs(value) <= 0x1p53) || value != floor(value)) {
        return tft_bad_input("%s must be a whole number, not \"%.200s\"", attr->name, text);
    }
    *out_value = (int64_t)value;
    return check_range(attr, text, value);
}

static tft_error *parse_bool(const tft_attr *attr, const char *text, int64_t *out_value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (int i = 0; i < TFT_COUNT(words); i++) {
        *out_value = i % 2;
        if (strcasecmp(text, words[i]) == 0) return NULL;
    }
    return tft_bad_input("%s must be true or false, not \"%.200s\"", attr->name, text);
}

static tft_error *parse_item(tft_arena *arena, const tft_attr *attr, const char *text, int index, setting *out)
{
    if (attr->type == TFT_ATTR_BOOL) return parse_bool(attr, text, &out->ints[index]);
    if (out->ints) return parse_int(attr, text, &out->ints[index]);
    if (out->floats) return parse_float(attr, text, &out->floats[index]);
    if (attr->type == TFT_ATTR_PATH && !*text) return tft_bad_input("%s must be a path, but is empty", attr->name);
    out->strings[index] = tft_arena_format(arena, "%s", text);
    return out->strings[index] ? check_choice(attr, text) : tft_error_no_memory();
}

tft_error *setting_parse(tft_arena *arena, const tft_attr *attr, const char *const *items, int count, setting *out)
{
    *out = (setting){.present = true, .count = count};
    void *storage = tft_arena_array(arena, count, sizeof(int64_t));
    if (!storage) return tft_error_no_memory();
    if (attr->type == TFT_ATTR_INT || attr->type == TFT_ATTR_INTS || attr->type == TFT_ATTR_BOOL) {
        out->ints = storage;
    } else if (attr->type == TFT_ATTR_FLOAT || attr->type == TFT_ATTR_FLOATS) {
        out->floats = storage;
    } else {
        out->strings = storage;
    }
    for (int i = 0; i < count; i++) TFT_TRY(parse_item(arena, attr, items[i], i, out));
    return NULL;
}

/* Takes one item off [*cursor, end), with its quotes or its surrounding spaces removed. */
static tft_error *next_item(tft_arena *arena, const char **cursor, const char *end, char **out_item)
{
    const char *start = *cursor;
    while (start < end && *start == ' ') start++;
    bool quoted = start < end && (*start == '"' || *start == '\'');
    const char *stop = memchr(start + quoted, quoted ? *start : ',', (size_t)(end - start - quoted));
    if (quoted && !stop) return tft_bad_input("a quote is not closed in %.200s", start);
    if (!stop) stop = end;
    const char *next = stop + quoted;
    while (next < end && *next == ' ') next++;
    if (next < end && *next != ',') return tft_bad_input("a comma must follow the quoted name in %.200s", start);
    while (!quoted && stop > start && stop[-1] == ' ') stop--;
    *out_item = tft_arena_format(arena, "%.*s", (int)(stop - start - quoted), start + quoted);
    *cursor = next < end ? next + 1 : end;
    return NULL;
}

tft_error *split_typed_list(tft_arena *arena, const char *text, tft_list *out_items)
{
    const char *end = text + strlen(text);
    if (*text == '[' && end[-1] == ']') {
        text++;
        end--;
    }
    while (text < end) {
        char *item = NULL;
        TFT_TRY(next_item(arena, &text, end, &item));
        if (!tft_list_push(arena, out_items, item)) return tft_error_no_memory();
    }
    return NULL;
}

tft_error *setting_parse_typed(tft_arena *arena, const tft_attr *attr, const char *text, setting *out)
{
    if (!attr_is_list(attr)) return setting_parse(arena, attr, &text, 1, out);
    tft_list items = {0};
    TFT_TRY(split_typed_list(arena, text, &items));
    return setting_parse(arena, attr, (const char *const *)items.items, items.count, out);
}

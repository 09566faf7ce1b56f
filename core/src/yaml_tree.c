#include "yaml_tree.h"

#include <ctype.h>
#include <stdlib.h>
#include <yaml.h>

#include "setting.h"

enum { MAX_DEPTH = 32, MAX_PARTS = 250000, MAX_KEYS = 4096, MAX_ALIASES = 256 };

typedef struct anchor {
    const char *name;
    const tree *part;
} anchor;

typedef struct reader {
    tft_arena *arena;
    const char *name;
    const char *text;
    size_t size_bytes;
    yaml_parser_t parser;
    yaml_event_t event;
    tft_list anchors;
    int alias_count;
} reader;

tft_error *error_at(place at, tft_error *error)
{
    if (!at.line) return tft_error_context(error, "%s", at.file);
    return tft_error_context(error, "%s:%d:%d", at.file, at.line, at.column);
}

static place place_of(const reader *in, yaml_mark_t mark)
{
    return (place){in->name, (int)mark.line + 1, (int)mark.column + 1};
}

/* JSON, or YAML that is written like it, may be indented in any way. */
static bool starts_as_json(const char *text, size_t size_bytes)
{
    size_t at = 0;
    while (at < size_bytes && isspace((unsigned char)text[at])) at++;
    return at < size_bytes && text[at] == '{';
}

static bool line_is_indented_by_tab(const reader *in, size_t line)
{
    const char *next = in->text;
    const char *end = in->text + in->size_bytes;
    for (; line > 0 && next < end; next++) line -= *next == '\n';
    while (next < end && *next == ' ') next++;
    return next < end && *next == '\t';
}

static tft_error *advance(reader *in)
{
    yaml_event_delete(&in->event);
    if (yaml_parser_parse(&in->parser, &in->event)) return NULL;
    if (in->parser.error == YAML_MEMORY_ERROR) return tft_error_no_memory();
    const char *problem = in->parser.problem;
    if (in->parser.error == YAML_READER_ERROR) {
        return tft_bad_input("%s: not YAML text: %s at byte %zu", in->name, problem, in->parser.problem_offset);
    }
    if (!starts_as_json(in->text, in->size_bytes) && line_is_indented_by_tab(in, in->parser.problem_mark.line))
        problem = "this line is indented with a tab; use spaces";
    return error_at(place_of(in, in->parser.problem_mark), tft_bad_input("%s", problem));
}

static tft_error *read_alias(reader *in, const tree **out_part)
{
    place at = place_of(in, in->event.start_mark);
    if (++in->alias_count > MAX_ALIASES) return error_at(at, tft_bad_input("more than %d aliases", MAX_ALIASES));
    tft_hint hint = {.wrong = (const char *)in->event.data.alias.anchor};
    for (int i = in->anchors.count - 1; i >= 0; i--) {
        const anchor *known = in->anchors.items[i];
        *out_part = known->part;
        if (same(known->name, hint.wrong)) return NULL;
        tft_hint_offer(&hint, known->name);
    }
    return error_at(at, tft_hint_error(&hint, "anchor"));
}

static tft_error *read_scalar(reader *in, tree *part)
{
    const char *text = (const char *)in->event.data.scalar.value;
    if (strlen(text) != in->event.data.scalar.length)
        return error_at(part->at, tft_bad_input("text holds a zero byte"));
    bool plain = in->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    part->kind = plain && (!*text || same(text, "~") || same(text, "null")) ? TREE_NULL : TREE_SCALAR;
    part->text = tft_arena_format(in->arena, "%s", text);
    return part->text ? NULL : tft_error_no_memory();
}

static tft_error *add_key(reader *in, tree *map, const tree *key)
{
    if (!key->text) return error_at(key->at, tft_bad_input("a key must be plain text"));
    if (map->keys.count >= MAX_KEYS) return error_at(key->at, tft_bad_input("more than %d keys", MAX_KEYS));
    int earlier = tree_key_index(map, key->text);
    if (earlier >= 0) {
        return error_at(key->at, tft_bad_input("the key \"%s\" is repeated; it first stands on line %d", key->text,
                                               tree_key(map, earlier)->at.line));
    }
    return tft_list_push(in->arena, &map->keys, key) ? NULL : tft_error_no_memory();
}

static tft_error *read_part(reader *in, int depth, const tree **out_part);

static tft_error *read_children(reader *in, tree *parent, int depth)
{
    while (true) {
        TFT_TRY(advance(in));
        if (in->event.type == YAML_MAPPING_END_EVENT || in->event.type == YAML_SEQUENCE_END_EVENT) return NULL;
        const tree *child = NULL;
        TFT_TRY(read_part(in, depth + 1, &child));
        parent->size += child->size;
        parent->depth = (int)tft_max(parent->depth, child->depth + 1);
        if (parent->size > MAX_PARTS || parent->depth > MAX_DEPTH) {
            return error_at(parent->at,
                            tft_bad_input("with its aliases expanded, this has more than %d parts or %d levels",
                                          MAX_PARTS, MAX_DEPTH));
        }
        if (parent->kind == TREE_MAP && parent->keys.count == parent->items.count) {
            TFT_TRY(add_key(in, parent, child));
        } else if (!tft_list_push(in->arena, &parent->items, child)) {
            return tft_error_no_memory();
        }
    }
}

static const yaml_char_t *anchor_name(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT) return event->data.scalar.anchor;
    return event->type == YAML_MAPPING_START_EVENT ? event->data.mapping_start.anchor
                                                   : event->data.sequence_start.anchor;
}

static tft_error *read_part(reader *in, int depth, const tree **out_part)
{
    if (in->event.type == YAML_ALIAS_EVENT) return read_alias(in, out_part);
    tree *part = tft_arena_array(in->arena, 1, sizeof *part);
    if (!part) return tft_error_no_memory();
    *out_part = part;
    part->at = place_of(in, in->event.start_mark);
    part->size = 1;
    if (depth > MAX_DEPTH) return error_at(part->at, tft_bad_input("nested more than %d levels deep", MAX_DEPTH));

    anchor named = {.part = part};
    if (anchor_name(&in->event)) {
        named.name = tft_arena_format(in->arena, "%s", (const char *)anchor_name(&in->event));
        if (!named.name) return tft_error_no_memory();
    }
    part->kind = in->event.type == YAML_MAPPING_START_EVENT ? TREE_MAP : TREE_LIST;
    TFT_TRY(in->event.type == YAML_SCALAR_EVENT ? read_scalar(in, part) : read_children(in, part, depth));

    /* An anchor is known only once its part has ended, so that no part can hold itself. */
    if (!named.name) return NULL;
    bool kept = tft_list_push(in->arena, &in->anchors, tft_arena_copy(in->arena, &named, 1, sizeof named));
    return kept ? NULL : tft_error_no_memory();
}

static tft_error *read_document(reader *in, const tree **out_root)
{
    TFT_TRY(advance(in));
    TFT_TRY(advance(in));
    if (in->event.type == YAML_STREAM_END_EVENT) return tft_bad_input("%s:1:1: the file is empty", in->name);
    TFT_TRY(advance(in));
    TFT_TRY(read_part(in, 0, out_root));
    TFT_TRY(advance(in));
    TFT_TRY(advance(in));
    if (in->event.type != YAML_STREAM_END_EVENT) {
        return error_at(place_of(in, in->event.start_mark), tft_bad_input("a file can hold only one document"));
    }
    if ((*out_root)->kind == TREE_MAP) return NULL;
    return error_at((*out_root)->at, tft_bad_input("the file must be a mapping of keys to values"));
}

static tft_error *parse(tft_arena *arena, const char *name, const char *text, size_t size_bytes, const tree **out_root)
{
    reader in = {.arena = arena, .name = name, .text = text, .size_bytes = size_bytes};
    if (!yaml_parser_initialize(&in.parser)) return tft_error_no_memory();
    yaml_parser_set_input_string(&in.parser, (const unsigned char *)text, size_bytes);
    tft_error *error = read_document(&in, out_root);
    yaml_event_delete(&in.event);
    yaml_parser_delete(&in.parser);
    return error;
}

enum { ESCAPE_BYTES = 6, PAIR_BYTES = 12, HIGH_SURROGATES = 0xd800, LOW_SURROGATES = 0xdc00, SURROGATE_COUNT = 0x400 };

/* Which of the surrogates from `first` on the escape at `text` is, or -1. */
static long surrogate_at(const char *text, long first)
{
    char digits[5] = {0};
    memcpy(digits, text + 2, 4);
    long index = strtol(digits, NULL, 16) - first;
    return text[0] == '\\' && text[1] == 'u' && index >= 0 && index < SURROGATE_COUNT ? index : -1;
}

/* JSON escapes a character past U+FFFF as two surrogates, which YAML refuses. This writes YAML's one escape. */
static void join_surrogates(const char *text, size_t size_bytes, tft_text *joined)
{
    for (size_t at = 0, taken = 0; at < size_bytes; at += taken) {
        long high = size_bytes - at >= PAIR_BYTES ? surrogate_at(text + at, HIGH_SURROGATES) : -1;
        long low = high >= 0 ? surrogate_at(text + at + ESCAPE_BYTES, LOW_SURROGATES) : -1;
        if (low >= 0) {
            tft_text_format(joined, "\\U%08lx", 0x10000 + high * SURROGATE_COUNT + low);
            taken = PAIR_BYTES;
        } else {
            taken = text[at] == '\\' && at + 1 < size_bytes ? 2 : 1;
            tft_text_append(joined, text + at, taken);
        }
    }
}

tft_error *tree_parse(tft_arena *arena, const char *name, const char *text, size_t size_bytes, const tree **out_root)
{
    if (size_bytes > TREE_MAX_FILE_BYTES) {
        return tft_bad_input("%s: larger than the limit of %d bytes", name, TREE_MAX_FILE_BYTES);
    }
    tft_error *error = parse(arena, name, text, size_bytes, out_root);
    if (!error || !starts_as_json(text, size_bytes)) return error;
    tft_error_destroy(error);
    tft_text joined = {0};
    join_surrogates(text, size_bytes, &joined);
    error = joined.failed ? tft_error_no_memory() : parse(arena, name, joined.data, joined.size, out_root);
    tft_text_clear(&joined);
    return error;
}

tft_error *tree_read(tft_arena *arena, const char *path, const tree **out_root)
{
    const char *name = tft_arena_format(arena, "%s", path);
    if (!name) return tft_error_no_memory();
    tft_text text = {0};
    tft_error *error = tft_text_read_file(&text, path, TREE_MAX_FILE_BYTES);
    if (!error) error = tree_parse(arena, name, text.data, text.size, out_root);
    tft_text_clear(&text);
    return error;
}

int tree_key_index(const tree *map, const char *key)
{
    for (int i = 0; map && i < map->keys.count; i++) {
        if (same(tree_key(map, i)->text, key)) return i;
    }
    return -1;
}

const tree *tree_get(const tree *map, const char *key)
{
    int index = tree_key_index(map, key);
    return index < 0 ? NULL : tree_item(map, index);
}

tft_error *tree_expect(const tree *part, tree_kind kind, const char *what)
{
    static const char *const names[] = {"empty", "a single value", "a list", "a mapping"};
    if (!part || part->kind == kind || (part->kind == TREE_NULL && kind != TREE_SCALAR)) return NULL;
    return error_at(part->at, tft_bad_input("%s must be %s, but is %s", what, names[kind], names[part->kind]));
}

tft_error *tree_check_keys(const tree *map, const char *const *allowed)
{
    for (int i = 0; i < tree_count(map); i++) {
        tft_hint hint = {.wrong = tree_key(map, i)->text};
        const char *const *name = allowed;
        for (; *name && !same(*name, hint.wrong); name++) tft_hint_offer(&hint, *name);
        if (!*name) return error_at(tree_key(map, i)->at, tft_hint_error(&hint, "key"));
    }
    return NULL;
}

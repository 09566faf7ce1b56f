/* A YAML or JSON document as a tree of text that remembers where each part stood. */
#ifndef CORE_YAML_TREE_H
#define CORE_YAML_TREE_H

#include <tftrun/support.h>

enum { TREE_MAX_FILE_BYTES = 4 << 20 };

/* `line` is 0 for what did not come from a file. */
typedef struct place {
    const char *file;
    int line;
    int column;
} place;

typedef enum tree_kind { TREE_NULL, TREE_SCALAR, TREE_LIST, TREE_MAP } tree_kind;

typedef struct tree {
    tree_kind kind;
    place at;
    const char *text;
    tft_list keys;  /* of a map */
    tft_list items; /* of a list, or the values of a map */
    int size;       /* parts in all, with aliases expanded */
    int depth;
} tree;

/* `name` must live as long as the arena. The root is a map, or the document is refused. */
tft_error *tree_parse(tft_arena *arena, const char *name, const char *text, size_t size_bytes, const tree **out_root);
tft_error *tree_read(tft_arena *arena, const char *path, const tree **out_root);

/* NULL when `map` is NULL or lacks the key. */
const tree *tree_get(const tree *map, const char *key);
int tree_key_index(const tree *map, const char *key);

static inline int tree_count(const tree *parent)
{
    return parent ? parent->items.count : 0;
}

static inline const tree *tree_item(const tree *parent, int index)
{
    return parent->items.items[index];
}

static inline const tree *tree_key(const tree *map, int index)
{
    return map->keys.items[index];
}

/* Where a list is expected, a scalar is a list of one. */
static inline int tree_list_count(const tree *part)
{
    if (!part || part->kind == TREE_NULL) return 0;
    return part->kind == TREE_LIST ? part->items.count : 1;
}

static inline const tree *tree_list_item(const tree *part, int index)
{
    return part->kind == TREE_LIST ? tree_item(part, index) : part;
}

/* An empty value passes for a map or a list. NULL passes for anything. */
tft_error *tree_expect(const tree *part, tree_kind kind, const char *what);
/* `allowed` ends with NULL. */
tft_error *tree_check_keys(const tree *map, const char *const *allowed);

/* Puts "file:line:column" in front of an error. NULL stays NULL. */
tft_error *error_at(place at, tft_error *error);

#endif

/* Reads a graph file and its imports, and checks everything but the nodes. */
#include "module.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

enum { GRAPH_VERSION = 1, MAX_FILES = 256, MAX_SHARED_KEYS = 4096 };

tft_error *check_name(const tree *name)
{
    TFT_TRY(tree_expect(name, TREE_SCALAR, "a name"));
    bool valid = *name->text != 0;
    for (const char *next = name->text; *next; next++) {
        valid = valid && (isalnum((unsigned char)*next) || strchr("_-/", *next));
    }
    if (valid) return NULL;
    return error_at(name->at,
                    tft_bad_input("the name \"%.200s\" may hold only letters, digits, _, - and /", name->text));
}

static tft_error *check_version(const tree *root)
{
    const tree *version = tree_get(root, "version");
    if (!version) return error_at(root->at, tft_bad_input("the graph must say \"version: %d\"", GRAPH_VERSION));
    TFT_TRY(tree_expect(version, TREE_SCALAR, "version"));
    char *end = NULL;
    long number = strtol(version->text, &end, 10);
    if (!*end && number == GRAPH_VERSION) return NULL;
    const char *advice = number > GRAPH_VERSION ? "it needs a newer tftrun" : "the only version is 1";
    return error_at(version->at, tft_bad_input("the graph has version %.40s: %s", version->text, advice));
}

static tft_error *read_param_type(const tree *map, tft_attr *attr)
{
    const tree *type = tree_get(map, "type");
    if (!type) return error_at(map->at, tft_bad_input("parameter \"%s\" needs a type", attr->name));
    tft_hint hint = {.wrong = type->text};
    for (tft_attr_type known = TFT_ATTR_INT; known < TFT_ATTR_GRAPH; known++) {
        attr->type = known;
        if (same(tft_attr_type_name(known), type->text)) return NULL;
        tft_hint_offer(&hint, tft_attr_type_name(known));
    }
    return error_at(type->at, tft_hint_error(&hint, "type"));
}

static tft_error *read_param_range(tft_arena *arena, const tree *map, tft_attr *attr)
{
    const tree *ends[] = {tree_get(map, "min"), tree_get(map, "max")};
    if (!ends[0] && !ends[1]) return NULL;
    for (int i = 0; i < 2; i++) {
        setting parsed;
        const tft_attr number = {i ? "max" : "min", TFT_ATTR_FLOAT};
        if (ends[i]) TFT_TRY(setting_from_tree(arena, &number, ends[i], &parsed));
    }
    attr->limits = tft_arena_format(arena, "%s..%s", ends[0] ? ends[0]->text : "", ends[1] ? ends[1]->text : "");
    return attr->limits ? NULL : tft_error_no_memory();
}

static tft_error *read_param_limits(tft_arena *arena, const tree *map, tft_attr *attr)
{
    const tree *choices = tree_get(map, "choices");
    bool is_text = attr->type == TFT_ATTR_STRING || attr->type == TFT_ATTR_STRINGS || attr->type == TFT_ATTR_PATH;
    if (is_text ? tree_get(map, "min") || tree_get(map, "max") : choices != NULL) {
        return error_at(map->at, tft_bad_input("a number takes min and max, and text takes choices"));
    }
    for (int i = 0; i < tree_list_count(choices); i++) {
        const tree *choice = tree_list_item(choices, i);
        TFT_TRY(tree_expect(choice, TREE_SCALAR, "a choice"));
        attr->limits = tft_arena_format(arena, "%s%s%s", i ? attr->limits : "", i ? "|" : "", choice->text);
        if (!attr->limits) return tft_error_no_memory();
    }
    return read_param_range(arena, map, attr);
}

static tft_error *read_param(tft_arena *arena, const tree *key, const tree *map, module_param *param)
{
    static const char *const keys[] = {"type", "default", "optional", "min", "max", "choices", "needs", "doc", NULL};
    static const tft_attr optional_attr = {"optional", TFT_ATTR_BOOL};
    TFT_TRY(check_name(key));
    TFT_TRY(tree_expect(map, TREE_MAP, "a parameter"));
    TFT_TRY(tree_check_keys(map, keys));
    TFT_TRY(tree_expect(tree_get(map, "type"), TREE_SCALAR, "type"));
    TFT_TRY(tree_expect(tree_get(map, "doc"), TREE_SCALAR, "doc"));
    param->at = key->at;
    param->attr.name = key->text;
    param->attr.doc = tree_get(map, "doc") ? tree_get(map, "doc")->text : "";
    param->needs = tree_get(map, "needs");
    param->fallback = tree_get(map, "default");
    TFT_TRY(read_param_type(map, &param->attr));
    TFT_TRY(read_param_limits(arena, map, &param->attr));

    setting parsed = {0};
    if (tree_get(map, "optional"))
        TFT_TRY(setting_from_tree(arena, &optional_attr, tree_get(map, "optional"), &parsed));
    if (parsed.ints && parsed.ints[0]) param->attr.flags |= TFT_ATTR_OPTIONAL;
    return param->fallback ? setting_from_tree(arena, &param->attr, param->fallback, &parsed) : NULL;
}

int module_param_index(const module *owner, const char *name)
{
    return tree_key_index(owner->param_map, name);
}

tft_error *module_unknown_param(const module *owner, const char *name)
{
    tft_hint hint = {.wrong = name};
    for (int i = 0; i < owner->params.count; i++) {
        tft_hint_offer(&hint, ((const module_param *)owner->params.items[i])->attr.name);
    }
    return tft_hint_error(&hint, "parameter");
}

static tft_error *check_needs(const module *owner, const module_param *param)
{
    for (int i = 0; i < tree_list_count(param->needs); i++) {
        const tree *name = tree_list_item(param->needs, i);
        TFT_TRY(check_name(name));
        if (module_param_index(owner, name->text) < 0)
            return error_at(name->at, module_unknown_param(owner, name->text));
    }
    return NULL;
}

static tft_error *read_params(tft_arena *arena, module *owner)
{
    const tree *params = owner->param_map;
    for (int i = 0; i < tree_count(params); i++) {
        module_param *param = tft_arena_array(arena, 1, sizeof *param);
        if (!tft_list_push(arena, &owner->params, param)) return tft_error_no_memory();
        TFT_TRY(read_param(arena, tree_key(params, i), tree_item(params, i), param));
    }
    for (int i = 0; i < owner->params.count; i++) TFT_TRY(check_needs(owner, owner->params.items[i]));
    return NULL;
}

static tft_error *add_inputs(tft_arena *arena, module *owner, const tree *names)
{
    for (int i = 0; i < tree_list_count(names); i++) {
        const tree *name = tree_list_item(names, i);
        TFT_TRY(check_name(name));
        bool taken = tree_get(owner->nodes, name->text) != NULL;
        for (int j = 0; j < owner->inputs.count; j++)
            taken |= same(((const tree *)owner->inputs.items[j])->text, name->text);
        if (taken) return error_at(name->at, tft_bad_input("another input or node is called \"%s\"", name->text));
        if (owner->inputs.count >= 1024) return error_at(name->at, tft_bad_input("more than 1024 inputs"));
        if (!tft_list_push(arena, &owner->inputs, name)) return tft_error_no_memory();
    }
    return NULL;
}

static tft_error *read_inputs(tft_arena *arena, module *owner)
{
    static const char *const keys[] = {"required", "optional", NULL};
    const tree *inputs = tree_get(owner->root, "inputs");
    bool by_need = inputs && inputs->kind == TREE_MAP;
    if (by_need) TFT_TRY(tree_check_keys(inputs, keys));
    TFT_TRY(add_inputs(arena, owner, by_need ? tree_get(inputs, "required") : inputs));
    owner->required_count = owner->inputs.count;
    return by_need ? add_inputs(arena, owner, tree_get(inputs, "optional")) : NULL;
}

/* An import is looked for beside the importing file, and then among the installed graphs. */
static const char *import_path(loader *from, const module *owner, const char *name)
{
    const char *importer = owner->root->at.file;
    const char *slash = strrchr(importer, '/');
    int kept = slash && *name != '/' ? (int)(slash - importer) + 1 : 0;
    const char *beside = tft_arena_format(from->arena, "%.*s%s", kept, importer, name);
    if (!beside || access(beside, F_OK) == 0) return beside;
    const char *installed = tft_arena_format(from->arena, "%s/%s", tft_registry_graph_directory(from->registry), name);
    return !installed || access(installed, F_OK) == 0 ? installed : beside;
}

/* `verb` is "import" or "include". */
static tft_error *find_file(loader *from, const module *owner, const tree *name, const char *verb,
                            const char **out_path)
{
    TFT_TRY(tree_expect(name, TREE_SCALAR, "a file's name"));
    if (from->pure_only) return error_at(name->at, tft_bad_input("a saved model cannot %s", verb));
    *out_path = import_path(from, owner, name->text);
    if (!*out_path) return tft_error_no_memory();
    if (access(*out_path, F_OK) == 0) return NULL;
    return error_at(name->at, tft_bad_input("there is no file %s to %s", *out_path, verb));
}

static tft_error *count_file(loader *from, const char *path)
{
    return ++from->file_count <= MAX_FILES ? NULL
                                           : tft_bad_input("%s: more than %d files are imported", path, MAX_FILES);
}

static tft_error *read_import(loader *from, module *owner, const tree *name)
{
    const char *path = NULL;
    TFT_TRY(find_file(from, owner, name, "import", &path));
    module *imported = NULL;
    TFT_TRY(module_read(from, path, &imported));
    if (imported->importing) return error_at(name->at, tft_bad_input("importing %s makes a cycle of imports", path));
    for (int i = 0; i < owner->imports.count; i++) {
        if (!same(((const module *)owner->imports.items[i])->name, imported->name)) continue;
        return error_at(name->at, tft_bad_input("a module called \"%s\" is already imported", imported->name));
    }
    return tft_list_push(from->arena, &owner->imports, imported) ? NULL : tft_error_no_memory();
}

/* Adds the entries of `from` whose keys `into` lacks. */
static tft_error *merge_map(tft_arena *arena, const tree *from, const char *what, tree *into)
{
    TFT_TRY(tree_expect(from, TREE_MAP, what));
    for (int i = 0; i < tree_count(from); i++) {
        if (tree_key_index(into, tree_key(from, i)->text) >= 0) continue;
        if (tree_count(into) >= MAX_SHARED_KEYS)
            return error_at(from->at, tft_bad_input("%s would have more than %d keys", what, MAX_SHARED_KEYS));
        if (!tft_list_push(arena, &into->keys, tree_key(from, i)) ||
            !tft_list_push(arena, &into->items, tree_item(from, i))) {
            return tft_error_no_memory();
        }
    }
    return NULL;
}

static tft_error *merge_shared(tft_arena *arena, const tree *root, tree *params, tree *defaults)
{
    TFT_TRY(merge_map(arena, tree_get(root, "params"), "params", params));
    return merge_map(arena, tree_get(root, "defaults"), "defaults", defaults);
}

/* The file's own parameters and defaults come first, and win over those that it includes. */
static tft_error *read_includes(loader *from, module *owner)
{
    static const char *const keys[] = {"version", "doc", "params", "defaults", NULL};
    const tree empty = {.kind = TREE_MAP, .at = owner->root->at};
    tree *params = tft_arena_copy(from->arena, &empty, 1, sizeof empty);
    tree *defaults = tft_arena_copy(from->arena, &empty, 1, sizeof empty);
    if (!params || !defaults) return tft_error_no_memory();
    owner->param_map = params;
    owner->defaults = defaults;
    TFT_TRY(merge_shared(from->arena, owner->root, params, defaults));
    const tree *names = tree_get(owner->root, "include");
    for (int i = 0; i < tree_list_count(names); i++) {
        const char *path = NULL;
        const tree *included = NULL;
        TFT_TRY(find_file(from, owner, tree_list_item(names, i), "include", &path));
        TFT_TRY(count_file(from, path));
        TFT_TRY(tree_read(from->arena, path, &included));
        TFT_TRY(check_version(included));
        TFT_TRY(tree_check_keys(included, keys));
        TFT_TRY(merge_shared(from->arena, included, params, defaults));
    }
    return NULL;
}

static tft_error *read_sections(loader *from, module *owner)
{
    static const char *const keys[] = {"version", "doc",      "import", "include", "params",
                                       "inputs",  "defaults", "nodes",  "outputs", NULL};
    const tree *root = owner->root;
    if (tree_get(root, "version")) TFT_TRY(check_version(root));
    TFT_TRY(tree_check_keys(root, keys));
    TFT_TRY(check_version(root));
    owner->nodes = tree_get(root, "nodes");
    owner->outputs = tree_get(root, "outputs");
    TFT_TRY(tree_expect(tree_get(root, "doc"), TREE_SCALAR, "doc"));
    TFT_TRY(tree_expect(owner->nodes, TREE_MAP, "nodes"));
    TFT_TRY(tree_expect(owner->outputs, TREE_MAP, "outputs"));
    if (!tree_count(owner->nodes)) return error_at(root->at, tft_bad_input("the graph has no nodes"));
    TFT_TRY(read_includes(from, owner));
    TFT_TRY(read_params(from->arena, owner));
    TFT_TRY(read_inputs(from->arena, owner));

    const tree *imports = tree_get(root, "import");
    owner->importing = true;
    for (int i = 0; i < tree_list_count(imports); i++) TFT_TRY(read_import(from, owner, tree_list_item(imports, i)));
    owner->importing = false;
    return NULL;
}

static tft_error *add_module(loader *from, const tree *root, const char *real_path, module **out_module)
{
    module *added = tft_arena_array(from->arena, 1, sizeof *added);
    if (!tft_list_push(from->arena, &from->modules, added)) return tft_error_no_memory();
    *out_module = added;
    const char *slash = strrchr(root->at.file, '/');
    const char *file = slash ? slash + 1 : root->at.file;
    added->name = tft_arena_format(from->arena, "%.*s", (int)strcspn(file, "."), file);
    added->real_path = real_path;
    added->root = root;
    return added->name ? read_sections(from, added) : tft_error_no_memory();
}

tft_error *module_from_tree(loader *from, const tree *root, module **out_module)
{
    return add_module(from, root, "", out_module);
}

tft_error *module_read(loader *from, const char *path, module **out_module)
{
    char *resolved = realpath(path, NULL);
    const char *real_path = tft_arena_format(from->arena, "%s", resolved ? resolved : path);
    free(resolved);
    if (!real_path) return tft_error_no_memory();
    for (int i = 0; i < from->modules.count; i++) {
        *out_module = from->modules.items[i];
        if (same((*out_module)->real_path, real_path)) return NULL;
    }
    TFT_TRY(count_file(from, path));
    const tree *root = NULL;
    TFT_TRY(tree_read(from->arena, path, &root));
    return add_module(from, root, real_path, out_module);
}

/* Parameters stay text, with the place that they came from, until an attribute's type says how to read them. */
#include "module.h"

enum { MAX_TEXT_BYTES = 1 << 16, MAX_LIST_ITEMS = 1 << 16 };

static const place command_line = {"command line", 0, 0};

static const module_param *param_at(const scope *owner, int index)
{
    return owner->module->params.items[index];
}

tft_error *setting_from_tree(tft_arena *arena, const tft_attr *attr, const tree *value, setting *out)
{
    bool is_list = attr_is_list(attr) && value->kind == TREE_LIST;
    int count = is_list ? tree_count(value) : 1;
    const char **items = tft_arena_array(arena, count, sizeof *items);
    if (!items) return tft_error_no_memory();
    for (int i = 0; i < count; i++) {
        const tree *item = is_list ? tree_item(value, i) : value;
        TFT_TRY(tree_expect(item, TREE_SCALAR, attr->name));
        items[i] = item->text;
    }
    TFT_TRY(error_at(value->at, setting_parse(arena, attr, items, count, out)));
    out->at = &value->at;
    return NULL;
}

tft_error *scope_create(loader *from, const module *source, tft_graph *graph, const char *prefix, scope **out_scope)
{
    scope *made = tft_arena_array(from->arena, 1, sizeof *made);
    if (!made || !prefix) return tft_error_no_memory();
    *made = (scope){.loader = from, .module = source, .graph = graph, .prefix = prefix};
    made->values = tft_arena_array(from->arena, source->params.count, sizeof(const tree *));
    made->inputs = tft_arena_array(from->arena, source->inputs.count, sizeof *made->inputs);
    *out_scope = made;
    return made->values && made->inputs ? NULL : tft_error_no_memory();
}

tft_error *scope_set_param(scope *inner, int index, const tree *value)
{
    if (!value || value->kind == TREE_NULL) return NULL;
    setting checked;
    inner->values[index] = value;
    return setting_from_tree(inner->loader->arena, &param_at(inner, index)->attr, value, &checked);
}

static tree *make_scalar(tft_arena *arena, place at, const char *text)
{
    tree scalar = {.kind = TREE_SCALAR, .at = at, .text = text};
    return text ? tft_arena_copy(arena, &scalar, 1, sizeof scalar) : NULL;
}

static tft_error *typed_value(tft_arena *arena, const tft_attr *attr, const char *text, const tree **out_value)
{
    tree *value = make_scalar(arena, command_line, tft_arena_format(arena, "%s", text));
    if (!value) return tft_error_no_memory();
    *out_value = value;
    if (!attr_is_list(attr)) return NULL;
    tft_list items = {0};
    TFT_TRY(error_at(command_line, split_typed_list(arena, text, &items)));
    value->kind = TREE_LIST;
    for (int i = 0; i < items.count; i++) {
        if (!tft_list_push(arena, &value->items, make_scalar(arena, command_line, items.items[i]))) {
            return tft_error_no_memory();
        }
    }
    return NULL;
}

static tft_error *assign_typed(scope *inner, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals) return error_at(command_line, tft_bad_input("\"%.200s\" is not of the form name=value", assignment));
    const char *name = tft_arena_format(inner->loader->arena, "%.*s", (int)(equals - assignment), assignment);
    if (!name) return tft_error_no_memory();
    int index = module_param_index(inner->module, name);
    if (index < 0) return error_at(command_line, module_unknown_param(inner->module, name));
    if (inner->values[index] && !inner->values[index]->at.line) {
        return error_at(command_line, tft_bad_input("%s is given twice", name));
    }
    const tree *value = NULL;
    TFT_TRY(typed_value(inner->loader->arena, &param_at(inner, index)->attr, equals + 1, &value));
    return scope_set_param(inner, index, value);
}

tft_error *scope_assign(scope *inner, const tft_graph_options *options)
{
    const tree *file = NULL;
    if (options->params_path) TFT_TRY(tree_read(inner->loader->arena, options->params_path, &file));
    for (int i = 0; i < tree_count(file); i++) {
        const tree *key = tree_key(file, i);
        int index = module_param_index(inner->module, key->text);
        if (index < 0) return error_at(key->at, module_unknown_param(inner->module, key->text));
        TFT_TRY(scope_set_param(inner, index, tree_item(file, i)));
    }
    for (int i = 0; i < options->assignment_count; i++) TFT_TRY(assign_typed(inner, options->assignments[i]));
    return NULL;
}

static tft_error *check_needs_are_met(const scope *inner, int index)
{
    const module_param *param = param_at(inner, index);
    for (int i = 0; inner->values[index] && i < tree_list_count(param->needs); i++) {
        const char *name = tree_list_item(param->needs, i)->text;
        int other = module_param_index(inner->module, name);
        if (inner->values[other] || param_at(inner, other)->fallback) continue;
        return error_at(inner->values[index]->at,
                        tft_bad_input("%s is given, so %s must be given too (%s)", param->attr.name, name,
                                      param_at(inner, other)->attr.doc));
    }
    return NULL;
}

tft_error *scope_finish_params(scope *inner, place use)
{
    for (int i = 0; i < inner->module->params.count; i++) TFT_TRY(check_needs_are_met(inner, i));
    for (int i = 0; i < inner->module->params.count; i++) {
        const module_param *param = param_at(inner, i);
        if (!inner->values[i]) inner->values[i] = param->fallback;
        if (inner->values[i] || (param->attr.flags & TFT_ATTR_OPTIONAL)) continue;
        return error_at(use,
                        tft_bad_input("%s needs the parameter \"%s\"", inner->module->root->at.file, param->attr.name));
    }
    return NULL;
}

static tft_error *look_up(const scope *outer, place at, const char *name, size_t length, const tree **out_value)
{
    const char *copy = tft_arena_format(outer->loader->arena, "%.*s", (int)length, name);
    if (!copy) return tft_error_no_memory();
    int index = module_param_index(outer->module, copy);
    if (index < 0) return error_at(at, module_unknown_param(outer->module, copy));
    *out_value = outer->values[index];
    return NULL;
}

/* Text that names an absent parameter is absent as a whole. */
static tft_error *interpolate(const scope *outer, const tree *value, tft_text *text, bool *out_absent)
{
    for (const char *next = value->text; *next && text->size <= MAX_TEXT_BYTES; next++) {
        if (next[0] != '$' || next[1] != '{') {
            tft_text_append(text, next, 1);
            next += next[0] == '$' && next[1] == '$';
            continue;
        }
        const char *end = strchr(next, '}');
        if (!end) return error_at(value->at, tft_bad_input("${ is not closed"));
        const tree *found = NULL;
        TFT_TRY(look_up(outer, value->at, next + 2, (size_t)(end - next - 2), &found));
        if (found && found->kind != TREE_SCALAR)
            return error_at(value->at, tft_bad_input("a list cannot stand inside text"));
        if (found) tft_text_format(text, "%s", found->text);
        *out_absent |= !found;
        next = end;
    }
    if (text->size > MAX_TEXT_BYTES)
        return error_at(value->at, tft_bad_input("text of more than %d bytes", MAX_TEXT_BYTES));
    return text->failed ? tft_error_no_memory() : NULL;
}

static tft_error *substitute_scalar(const scope *outer, const tree *value, const tree **out_value)
{
    const char *text = value->text;
    if (text[0] == '$' && text[1] != '{' && text[1] != '$') {
        return look_up(outer, value->at, text + 1, strlen(text + 1), out_value);
    }
    tft_text joined = {0};
    bool absent = false;
    tft_error *error = interpolate(outer, value, &joined, &absent);
    if (!error && !absent) {
        tft_arena *arena = outer->loader->arena;
        *out_value = make_scalar(arena, value->at, tft_arena_format(arena, "%s", joined.data ? joined.data : ""));
        if (!*out_value) error = tft_error_no_memory();
    }
    tft_text_clear(&joined);
    return error;
}

/* Absent items are dropped, and a list within the list is spliced in. */
static tft_error *substitute_list(const scope *outer, const tree *value, const tree **out_value)
{
    tft_arena *arena = outer->loader->arena;
    tree *list = tft_arena_copy(arena, &(tree){.kind = TREE_LIST, .at = value->at}, 1, sizeof *list);
    if (!list) return tft_error_no_memory();
    *out_value = list;
    for (int i = 0; i < tree_count(value); i++) {
        const tree *item = NULL;
        TFT_TRY(scope_substitute(outer, tree_item(value, i), &item));
        for (int j = 0; j < tree_list_count(item); j++) {
            if (!tft_list_push(arena, &list->items, tree_list_item(item, j))) return tft_error_no_memory();
        }
        if (tree_count(list) > MAX_LIST_ITEMS)
            return error_at(value->at, tft_bad_input("more than %d items", MAX_LIST_ITEMS));
    }
    return NULL;
}

tft_error *scope_substitute(const scope *outer, const tree *value, const tree **out_value)
{
    *out_value = NULL;
    if (!value || value->kind == TREE_NULL) return NULL;
    if (value->kind == TREE_LIST) return substitute_list(outer, value, out_value);
    if (value->kind == TREE_SCALAR && strchr(value->text, '$')) return substitute_scalar(outer, value, out_value);
    *out_value = value;
    return NULL;
}

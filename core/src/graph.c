/* The ways into the loader. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <tftrun/c_locale.h>
#include <tftrun/embed.h>
#include <unistd.h>

#include "module.h"
#include "registry.h"

static tft_error *unknown_graph(const tft_registry *registry, const char *path)
{
    if (strchr(path, '/')) return tft_bad_input("%s: there is no such graph file", path);
    tft_hint hint = {.wrong = path};
    struct dirent **files = NULL;
    int count = scandir(tft_registry_graph_directory(registry), &files, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (strstr(files[i]->d_name, ".yaml")) tft_hint_offer(&hint, files[i]->d_name);
    }
    tft_error *error = tft_hint_error(&hint, "graph");
    for (int i = 0; i < count; i++) free(files[i]);
    free(files);
    return error;
}

static tft_error *find_and_read(loader *from, const char *path, module **out_module)
{
    if (access(path, F_OK) == 0) return module_read(from, path, out_module);
    const char *installed = tft_arena_format(from->arena, "%s/%s", tft_registry_graph_directory(from->registry), path);
    if (!installed) return tft_error_no_memory();
    char *tidy = realpath(installed, NULL);
    if (!tidy && errno == ENOMEM) return tft_error_no_memory();
    tft_error *error = tidy ? module_read(from, tidy, out_module) : unknown_graph(from->registry, path);
    free(tidy);
    return error;
}

static tft_error *expand(loader *from, const module *source, const tft_graph_options *options, tft_graph *graph)
{
    scope *outer = NULL;
    TFT_TRY(scope_create(from, source, graph, "", &outer));
    TFT_TRY(scope_assign(outer, options));
    TFT_TRY(scope_finish_params(outer, (place){"command line", 0, 0}));
    return scope_expand_graph(outer);
}

static tft_error *parse_text(loader *from, const char *name, const char *text, module **out_module)
{
    const char *own_name = tft_arena_format(from->arena, "%s", name);
    if (!own_name) return tft_error_no_memory();
    const tree *root = NULL;
    TFT_TRY(tree_parse(from->arena, own_name, text, strlen(text), &root));
    return module_from_tree(from, root, out_module);
}

/* With no `text`, `name` is a file. */
static tft_error *load(loader from, const char *name, const char *text, const tft_graph_options *options,
                       tft_graph **out_graph)
{
    TFT_USE_C_LOCALE();
    *out_graph = NULL;
    tft_graph *graph = calloc(1, sizeof *graph);
    if (!graph) return tft_error_no_memory();
    tft_graph_options known = {0};
    if (options) copy_sized(&known, sizeof known, options);
    from.arena = &graph->arena;
    module *source = NULL;
    tft_error *error = text ? parse_text(&from, name, text, &source) : find_and_read(&from, name, &source);
    if (!error) error = expand(&from, source, &known, graph);
    if (error) {
        tft_graph_destroy(graph);
        return error;
    }
    *out_graph = graph;
    return NULL;
}

tft_error *tft_graph_load(const tft_registry *registry, const char *path, const tft_graph_options *options,
                          tft_graph **out_graph)
{
    return load((loader){.registry = registry}, path, NULL, options, out_graph);
}

tft_error *tft_graph_load_text(const tft_registry *registry, const char *name, const char *text,
                               const tft_graph_options *options, tft_graph **out_graph)
{
    return load((loader){.registry = registry}, name, text, options, out_graph);
}

tft_error *tft_graph_load_model(const tft_registry *registry, const char *name, const char *text, tft_graph **out_graph)
{
    return load((loader){.registry = registry, .pure_only = true}, name, text, NULL, out_graph);
}

void tft_graph_destroy(tft_graph *graph)
{
    if (!graph) return;
    tft_arena_clear(&graph->arena);
    free(graph);
}

/* A graph's inputs are its first nodes. */
const char *tft_graph_input_name(const tft_graph *graph, int index)
{
    const graph_node *node = index >= 0 && index < graph->nodes.count ? graph->nodes.items[index] : NULL;
    return node && !node->op ? node->name : NULL;
}

const char *tft_graph_output_name(const tft_graph *graph, int index)
{
    return index >= 0 && index < graph->outputs.count ? ((const graph_output *)graph->outputs.items[index])->name
                                                      : NULL;
}

static void describe_param(const module_param *param, tft_text *text)
{
    const tft_attr *attr = &param->attr;
    tft_text_format(text, "  %-15s %s\n%18s%s", attr->name, attr->doc, "", tft_attr_type_name(attr->type));
    if (attr->limits) tft_text_format(text, " %s", attr->limits);
    if (param->fallback) tft_text_format(text, ", default %s", tree_list_count(param->fallback) ? "" : "none");
    for (int i = 0; i < tree_list_count(param->fallback); i++) {
        tft_text_format(text, "%s%s", i ? "," : "", tree_list_item(param->fallback, i)->text);
    }
    tft_text_format(text, "%s\n", param->fallback || (attr->flags & TFT_ATTR_OPTIONAL) ? "" : ", required");
}

tft_error *tft_graph_help(const tft_registry *registry, const char *path, tft_text *text)
{
    TFT_USE_C_LOCALE();
    tft_arena arena = {0};
    loader from = {.arena = &arena, .registry = registry};
    module *source = NULL;
    tft_error *error = find_and_read(&from, path, &source);
    if (source && !error) {
        const tree *doc = tree_get(source->root, "doc");
        if (doc) tft_text_format(text, "%s\n", doc->text);
        tft_text_format(text, "%s\n",
                        source->params.count ? "Parameters, set as name=value:" : "It has no parameters.");
        for (int i = 0; i < source->params.count; i++) describe_param(source->params.items[i], text);
    }
    tft_arena_clear(&arena);
    return error;
}

tft_error *tft_graph_read_params(const tft_registry *registry, const char *path, tft_arena *arena, tft_list *out_params)
{
    TFT_USE_C_LOCALE();
    loader from = {.arena = arena, .registry = registry};
    module *source = NULL;
    TFT_TRY(find_and_read(&from, path, &source));
    for (int i = 0; source && i < source->params.count; i++) {
        const module_param *param = source->params.items[i];
        if (!tft_list_push(arena, out_params, &param->attr)) return tft_error_no_memory();
    }
    return NULL;
}

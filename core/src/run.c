/* Runs a pipeline graph. A node runs when an effect or an output needs it, and at most once. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <tftrun/c_locale.h>

#include "agreement.h"
#include "node.h"
#include "reservations.h"
#include "results.h"
#include "runtime.h"
#include "shortage.h"

typedef struct owned_object {
    void *object;
    void (*destroy)(void *object);
} owned_object;

struct tft_run {
    tft_arena arena;
    tft_runtime *runtime;
    tft_run_mode mode;
    double created_at;
    const tft_graph *graph;
    tft_node **nodes; /* by graph index; NULL when absent */
    bool *visited;
    tft_list *outputs; /* for each of the graph's outputs, its value if it has one */
    tft_list objects;
    tft_list notices;
    results results;
    reservations reserved;
    tft_text text;
};

tft_error *tft_run_create(tft_runtime *runtime, tft_run_mode mode, tft_run **out_run)
{
    tft_run *run = calloc(1, sizeof *run);
    *out_run = run;
    if (!run) return tft_error_no_memory();
    run->runtime = runtime;
    run->mode = mode;
    run->created_at = tft_seconds();
    return NULL;
}

void tft_run_destroy(tft_run *run)
{
    TFT_USE_C_LOCALE();
    if (!run) return;
    for (int i = run->objects.count - 1; i >= 0; i--) {
        const owned_object *owned = run->objects.items[i];
        if (owned->destroy) owned->destroy(owned->object);
    }
    results_clear(&run->results);
    tft_text_clear(&run->text);
    tft_arena_clear(&run->arena);
    free(run);
}

tft_runtime *tft_run_runtime(const tft_run *run)
{
    return run->runtime;
}

tft_arena *tft_run_arena(tft_run *run)
{
    return &run->arena;
}

double tft_run_seconds(const tft_run *run)
{
    return tft_seconds() - run->created_at;
}

tft_text *tft_run_text(tft_run *run)
{
    return &run->text;
}

bool tft_run_is_dry(const tft_run *run)
{
    return run->mode != TFT_RUN_EXECUTE;
}

void tft_run_describe(tft_run *run, const tft_node *node, const tft_plan *plan)
{
    if (run->mode == TFT_RUN_DRAW) {
        const char *name = tft_arena_format(&run->arena, "plan of %s", node->name);
        tft_plan_draw(plan, name ? name : "plan", &run->text);
    } else {
        tft_text_format(&run->text, "\nPlan of node \"%s\"\n", node->name);
        tft_plan_describe(plan, &run->text);
    }
}

static bool writes_results(const tft_run *run)
{
    return !tft_run_is_dry(run) && tft_runtime_rank(run->runtime) == 0;
}

static void close_file(void *file)
{
    fclose(file);
}

tft_error *tft_run_stage(tft_run *run, const char *path, FILE **out_file)
{
    if (tft_runtime_rank(run->runtime) == 0) return results_stage(&run->results, path, out_file);
    *out_file = fopen("/dev/null", "wbe");
    if (!*out_file) return tft_failure("cannot open /dev/null: %s", strerror(errno));
    return tft_run_keep(run, *out_file, close_file);
}

tft_error *tft_run_write(tft_run *run, FILE *file, const void *bytes, size_t size_bytes)
{
    return tft_runtime_rank(run->runtime) == 0 ? results_write(&run->results, file, bytes, size_bytes) : NULL;
}

tft_error *tft_run_claim_result(tft_run *run, const char *path, tft_error *(*commit)(tft_run *run))
{
    return results_claim(&run->results, path, commit);
}

void tft_run_notice(tft_run *run, const char *format, ...)
{
    char *notice = NULL;
    va_list args;
    va_start(args, format);
    if (vasprintf(&notice, format, args) < 0) notice = NULL;
    va_end(args);
    bool repeated = false;
    for (int i = 0; notice && i < run->notices.count; i++) repeated |= same(run->notices.items[i], notice);
    if (!repeated) {
        if (notice) tft_log(run->runtime, TFT_LOG_WARN, "%s", notice);
        /* A notice that cannot be kept fails the run, as lost output does. */
        run->text.failed |=
            !notice || !tft_list_push(&run->arena, &run->notices, tft_arena_format(&run->arena, "%s", notice));
    }
    free(notice);
}

const char *tft_run_get_notice(const tft_run *run, int index)
{
    return index >= 0 && index < run->notices.count ? run->notices.items[index] : NULL;
}

tft_error *tft_run_keep(tft_run *run, void *object, void (*destroy)(void *object))
{
    owned_object owned = {object, destroy};
    if (tft_list_push(&run->arena, &run->objects, tft_arena_copy(&run->arena, &owned, 1, sizeof owned))) return NULL;
    if (destroy) destroy(object);
    return tft_error_no_memory();
}

void *tft_run_find_kept(const tft_run *run, void (*destroy)(void *object))
{
    for (int i = 0; i < run->objects.count; i++) {
        const owned_object *owned = run->objects.items[i];
        if (owned->destroy == destroy) return owned->object;
    }
    return NULL;
}

tft_error *tft_node_set_object(tft_node *node, const char *port, void *object, void (*destroy)(void *object))
{
    tft_run *run = node->run;
    TFT_TRY(tft_run_keep(run, object, destroy));
    int index = port_index(node->op->outputs, port);
    if (index < 0) return unknown_port(node->op->outputs, port, "output");
    tft_value *value = tft_arena_copy(&run->arena, &(tft_value){.object = object}, 1, sizeof *value);
    return tft_list_push(&run->arena, &node->outputs[index], value) ? NULL : tft_error_no_memory();
}

static tft_error *add_values(tft_run *run, graph_edge edge, tft_list *values);

static tft_node *node_of(tft_run *run, const graph_node *source)
{
    tft_node *node = node_create(&run->arena, source->op);
    if (!node) return NULL;
    node->source = source;
    node->name = source->name;
    node->settings = source->settings;
    node->run = run;
    return node;
}

/* The places in a node's own errors are those of its data, which say more than the place of the node. */
static tft_error *run_node(tft_run *run, const graph_node *source)
{
    if (run->visited[source->index]) return NULL;
    run->visited[source->index] = true;
    tft_node *node = node_of(run, source);
    if (!node) return tft_error_no_memory();
    for (int port = 0; source->op->inputs[port].name; port++) {
        for (int i = 0; i < source->inputs[port].count; i++) {
            TFT_TRY(add_values(run, *(const graph_edge *)source->inputs[port].items[i], &node->inputs[port]));
        }
    }
    if (!node_is_present(node) || (tft_run_is_dry(run) && (source->op->flags & TFT_OP_EFFECT))) return NULL;
    TFT_TRY(tft_runtime_poll(run->runtime));
    run->nodes[source->index] = node;
    double start = tft_seconds();
    TFT_TRY(shortage_or(source->op->run(node, run)));
    tft_log(run->runtime, TFT_LOG_DEBUG, "node \"%s\" took %.3f s", node->name, tft_seconds() - start);
    return NULL;
}

static tft_error *add_values(tft_run *run, graph_edge edge, tft_list *values)
{
    if (!edge.node->op) return NULL;
    TFT_TRY(run_node(run, edge.node));
    const tft_node *node = run->nodes[edge.node->index];
    if (!node) {
        int port = otherwise_port(edge.node, edge.port);
        return port < 0 ? NULL : add_values(run, (graph_edge){edge.node->otherwise, port}, values);
    }
    for (int i = 0; i < node->outputs[edge.port].count; i++) {
        if (!tft_list_push(&run->arena, values, node->outputs[edge.port].items[i])) return tft_error_no_memory();
    }
    return NULL;
}

static const char *result_path(const graph_node *source, int attr)
{
    bool is_result = (source->op->attrs[attr].flags & TFT_ATTR_RESULT) && source->settings[attr].present;
    return is_result ? source->settings[attr].strings[0] : NULL;
}

static tft_error *check_not_an_input(const tft_graph *graph, const char *result)
{
    for (int i = 0; i < graph->nodes.count; i++) {
        const graph_node *reader = graph->nodes.items[i];
        for (int attr = 0; reader->op && reader->op->attrs[attr].name; attr++) {
            bool is_input = reader->op->attrs[attr].type == TFT_ATTR_PATH && reader->settings[attr].present &&
                            !result_path(reader, attr);
            if (!is_input || !is_same_file(result, reader->settings[attr].strings[0])) continue;
            return tft_bad_input(
                "%s is read by this run and is also one of its results; put the results somewhere else", result);
        }
    }
    return NULL;
}

static tft_error *check_node(tft_run *run, const graph_node *source)
{
    if (!source->op && !source->required) return NULL;
    if (!source->op || !source->op->run) {
        return error_at(source->at, tft_bad_input("\"%s\" makes this a model graph, which cannot run by itself; "
                                                  "import it into a pipeline and pass it to a node that trains it",
                                                  source->name));
    }
    if (tft_run_is_dry(run)) return NULL;
    if (source->op->check) {
        const tft_node *node = node_of(run, source);
        TFT_TRY(node ? source->op->check(node, run) : tft_error_no_memory());
    }
    for (int i = 0; writes_results(run) && source->op->attrs[i].name; i++) {
        if (!result_path(source, i) || results_is_claimed(&run->results, result_path(source, i))) continue;
        TFT_TRY(tft_check_writable(result_path(source, i)));
        TFT_TRY(check_not_an_input(run->graph, result_path(source, i)));
        TFT_TRY(reservations_add(&run->reserved, result_path(source, i)));
    }
    return NULL;
}

static void describe_node(tft_run *run, const graph_node *source)
{
    bool draw = run->mode == TFT_RUN_DRAW;
    if (!source->op) return;
    if (draw)
        tft_text_format(&run->text, "  \"%s\" [shape=box, label=\"%s\\n%s\"];\n", source->name, source->name,
                        source->op->name);
    if (!draw) tft_text_format(&run->text, "  %-22s %-18s", source->name, source->op->name);
    for (int port = 0; source->op->inputs[port].name; port++) {
        for (int i = 0; i < source->inputs[port].count; i++) {
            const graph_edge *edge = source->inputs[port].items[i];
            if (draw) tft_text_format(&run->text, "  \"%s\" -> \"%s\";\n", edge->node->name, source->name);
            if (!draw) tft_text_format(&run->text, " %s=%s", source->op->inputs[port].name, edge->node->name);
        }
    }
    if (!draw) tft_text_format(&run->text, "\n");
}

static tft_error *run_nodes(tft_run *run)
{
    const tft_graph *graph = run->graph;
    for (int i = 0; i < graph->nodes.count; i++) {
        const graph_node *source = graph->nodes.items[i];
        if (source->op && (source->op->flags & TFT_OP_EFFECT)) TFT_TRY(run_node(run, source));
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        const graph_output *output = graph->outputs.items[i];
        if (output->edge) TFT_TRY(add_values(run, *output->edge, &run->outputs[i]));
    }
    return NULL;
}

static tft_error *commit_results(tft_run *run)
{
    for (int i = 0; i < run->graph->nodes.count; i++) {
        const graph_node *source = run->graph->nodes.items[i];
        for (int attr = 0; source->op && source->op->attrs[attr].name; attr++) {
            bool is_seal = source->op->attrs[attr].flags & TFT_ATTR_SEAL;
            if (result_path(source, attr)) TFT_TRY(results_include(&run->results, result_path(source, attr), is_seal));
        }
    }
    TFT_TRY(results_commit(&run->results, run));
    reservations_sync(&run->reserved);
    return NULL;
}

static void add_profiles(tft_run *run)
{
    tft_text *of_blocks = &run->runtime->block_profiles;
    if (of_blocks->size) tft_text_append(&run->text, of_blocks->data, of_blocks->size);
    run->text.failed |= of_blocks->failed;
    tft_text_clear(of_blocks);
    counters_describe(run->runtime, &run->text);
}

static tft_error *execute(tft_run *run, const tft_graph *graph)
{
    if (run->graph) return tft_failure("a run executes one graph");
    run->nodes = tft_arena_array(&run->arena, graph->nodes.count, sizeof(tft_node *));
    run->visited = tft_arena_array(&run->arena, graph->nodes.count, sizeof *run->visited);
    run->outputs = tft_arena_array(&run->arena, graph->outputs.count, sizeof *run->outputs);
    if (!run->nodes || !run->visited || !run->outputs) return tft_error_no_memory();
    run->graph = graph;
    TFT_TRY(agree_on_job(run->runtime, graph));
    for (int i = 0; i < graph->nodes.count; i++) TFT_TRY(check_node(run, graph->nodes.items[i]));
    if (tft_run_is_dry(run)) {
        tft_text_format(&run->text, "%s\n", run->mode == TFT_RUN_DRAW ? "digraph plan {" : "Pipeline, on the host:");
        for (int i = 0; i < graph->nodes.count; i++) describe_node(run, graph->nodes.items[i]);
    }
    TFT_TRY(run_nodes(run));
    if (run->mode == TFT_RUN_DRAW) tft_text_format(&run->text, "}\n");
    if (!tft_run_is_dry(run)) add_profiles(run);
    if (run->text.failed) return tft_error_no_memory();
    /* The results go in place only when every rank has come this far. */
    TFT_TRY(tft_ranks_agree(run->runtime, 0, "where their runs end"));
    return writes_results(run) ? commit_results(run) : NULL;
}

tft_error *tft_run_graph(tft_run *run, const tft_graph *graph)
{
    TFT_USE_C_LOCALE();
    shortage_state earlier = shortage_watch();
    tft_error *error = execute(run, graph);
    shortage_restore(earlier);
    reservations_clear(&run->reserved);
    return error;
}

void *tft_run_output(const tft_run *run, const char *name, const char *kind)
{
    for (int i = 0; run->graph && i < run->graph->outputs.count; i++) {
        const graph_output *output = run->graph->outputs.items[i];
        if (!same(output->name, name) || !run->outputs[i].count) continue;
        const char *own_kind = output->edge->node->op->outputs[output->edge->port].kind;
        return own_kind && same(own_kind, kind) ? tft_value_object(run->outputs[i].items[0]) : NULL;
    }
    return NULL;
}

/* Before any node runs, ranks compare their release, their graph, the files that it reads, and their backend. */
#include "agreement.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <tftrun/ranks.h>

#include "graph.h"

/* A longer file is known by its size and its start. Operators that share work also compare what they have read. */
enum { PIECE_BYTES = 1 << 16, MOST_PIECES = 1 << 12 };

static uint64_t with_text(uint64_t checksum, const char *text)
{
    return tft_ranks_checksum(checksum, text, strlen(text));
}

/* Leaves `out_checksum` alone for what is no regular file. A pipe must be left for its reader. */
static tft_error *checksum_file(const char *path, uint64_t *out_checksum)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return NULL;
    FILE *file = fopen(path, "rbe");
    if (!file) return tft_error_of_reading(errno);
    uint64_t checksum = tft_ranks_checksum(0, &status.st_size, sizeof status.st_size);
    char piece[PIECE_BYTES];
    size_t size = 0;
    for (int i = 0; i < MOST_PIECES && (size = fread(piece, 1, sizeof piece, file)); i++)
        checksum = tft_ranks_checksum(checksum, piece, size);
    tft_error *error = ferror(file) ? tft_error_of_reading(errno) : NULL;
    fclose(file);
    *out_checksum = checksum;
    return error;
}

static uint64_t setting_checksum(const setting *value)
{
    uint64_t checksum = value->present;
    for (int i = 0; i < value->count; i++) {
        if (value->strings) checksum = with_text(checksum, value->strings[i]);
        if (value->ints) checksum = tft_ranks_checksum(checksum, &value->ints[i], sizeof *value->ints);
        if (value->floats) checksum = tft_ranks_checksum(checksum, &value->floats[i], sizeof *value->floats);
    }
    return checksum;
}

static uint64_t with_wiring(uint64_t checksum, const graph_node *node)
{
    checksum = with_text(checksum, node->name);
    if (!node->op) return checksum;
    checksum = with_text(checksum, node->op->name);
    checksum = with_text(checksum, node->weight_owner ? node->weight_owner : "");
    checksum = with_text(checksum, node->otherwise ? node->otherwise->name : "");
    for (int port = 0; node->op->inputs[port].name; port++) {
        checksum = with_text(checksum, node->filters && node->filters[port] ? node->filters[port]->op->name : "");
        for (int i = 0; i < node->inputs[port].count; i++) {
            const graph_edge *edge = node->inputs[port].items[i];
            const int ends[] = {port, edge->node->index, edge->port};
            checksum = tft_ranks_checksum(checksum, ends, sizeof ends);
        }
    }
    return checksum;
}

static tft_error *agree_on_graph(const tft_runtime *runtime, const tft_graph *graph);

/* A file that is read may lie in another place on each machine, so its content counts and not its name. */
static tft_error *agree_on_setting(const tft_runtime *runtime, const graph_node *node, int index)
{
    const tft_attr *attr = &node->op->attrs[index];
    const setting *value = &node->settings[index];
    bool is_read = attr->type == TFT_ATTR_PATH && !(attr->flags & (TFT_ATTR_RESULT | TFT_ATTR_WRITTEN));
    uint64_t content = 0;
    if (is_read && value->present)
        TFT_TRY(tft_error_context(checksum_file(value->strings[0], &content), "%s", value->strings[0]));
    TFT_TRY(tft_ranks_agree(runtime, content ? content : setting_checksum(value), "%s%s of node \"%s\"",
                            content ? "the file " : "", content ? value->strings[0] : attr->name, node->name));
    return value->graph ? agree_on_graph(runtime, value->graph) : NULL;
}

static tft_error *agree_on_settings(const tft_runtime *runtime, const graph_node *node)
{
    for (int i = 0; node->op->attrs[i].name; i++) TFT_TRY(agree_on_setting(runtime, node, i));
    for (int port = 0; node->filters && node->op->inputs[port].name; port++) {
        if (node->filters[port]) TFT_TRY(agree_on_settings(runtime, node->filters[port]));
    }
    return NULL;
}

static tft_error *agree_on_graph(const tft_runtime *runtime, const tft_graph *graph)
{
    uint64_t checksum = 0;
    for (int i = 0; i < graph->nodes.count; i++) checksum = with_wiring(checksum, graph->nodes.items[i]);
    TFT_TRY(tft_ranks_agree(runtime, checksum, "the nodes of their graph"));
    for (int i = 0; i < graph->nodes.count; i++) {
        const graph_node *node = graph->nodes.items[i];
        if (node->op) TFT_TRY(agree_on_settings(runtime, node));
    }
    return NULL;
}

/* An effect that does not go through tft_run_stage would happen once for each rank. */
static tft_error *check_effect(const graph_node *node)
{
    if (!node->op || !(node->op->flags & TFT_OP_EFFECT) || (node->op->flags & TFT_OP_KNOWS_RANKS)) return NULL;
    for (const tft_attr *attr = node->op->attrs; attr->name; attr++) {
        if (attr->flags & TFT_ATTR_RESULT) return NULL;
    }
    return error_in_node(node->at, node->name,
                         tft_bad_input("the operator %s cannot run on several ranks", node->op->name));
}

tft_error *agree_on_job(tft_runtime *runtime, const tft_graph *graph)
{
    if (tft_runtime_rank_count(runtime) == 1) return NULL;
    TFT_TRY(tft_ranks_agree(runtime, with_text(0, tft_version()), "their release of tftrun"));
    TFT_TRY(agree_on_graph(runtime, graph));
    for (int i = 0; i < graph->nodes.count; i++) TFT_TRY(check_effect(graph->nodes.items[i]));
    tft_device *device = NULL;
    TFT_TRY(tft_runtime_device(runtime, &device));
    const char *backend = tft_device_backend_name(device);
    TFT_TRY(tft_ranks_agree(runtime, with_text(0, backend), "their backend, which on the first is %s", backend));
    return tft_ranks_agree(runtime, with_text(0, tft_runtime_string(runtime, "kernel")), "the option --kernel");
}

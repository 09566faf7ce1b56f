/* What the shells' completion asks: `tftrun --complete WORD...`, where the last word is the one being typed.
 *
 * Each line of the answer is a candidate for the whole word, a tab, and its description. A line that is FILES or
 * GRAPHS asks the shell to add the names of files, for what follows the word's equals sign if it has one. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/contracts/benchmark.h>
#include <tftrun/embed.h>

#include "command.h"

#define FILES ":files"
#define GRAPHS ":graphs"

static const tft_attr own_options[] = {
    {"help", TFT_ATTR_BOOL, .doc = "Show the usage, or a graph's parameters"},
    {"version", TFT_ATTR_BOOL, .doc = "Show the version"},
    {"params", TFT_ATTR_PATH, .doc = "Take parameters from a YAML or JSON file"},
    {"dot", TFT_ATTR_BOOL, .doc = "Draw a plan, for Graphviz"},
    {"json", TFT_ATTR_BOOL, .doc = "Print findings or results as JSON"},
};

typedef struct request {
    const tft_registry *registry;
    tft_arena arena;
    const char *typed;
    const char *words[2]; /* the first that are neither options nor assignments */
    tft_list assignments;
    const tft_attr *awaiting; /* the option whose value is being typed, as a word of its own */
} request;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_word(const char *word, const char *name)
{
    return word && strcmp(word, name) == 0;
}

static void offer(request *r, const char *head, const char *tail, const char *doc)
{
    const char *candidate = head && tail ? tft_arena_format(&r->arena, "%s%s", head, tail) : NULL;
    if (!candidate || !starts_with(candidate, r->typed) || strpbrk(candidate, "\t\n")) return;
    printf("%s\t%.*s\n", candidate, doc ? (int)strcspn(doc, "\n") : 0, doc ? doc : "");
}

static void offer_backends(request *r, const char *head)
{
    for (int i = 0; tft_registry_backend(r->registry, i); i++)
        offer(r, head, tft_registry_backend(r->registry, i)->name, NULL);
}

/* `head` is the part of the word before the value. */
static void offer_values(request *r, const char *head, const tft_attr *attr)
{
    bool is_text = attr->type == TFT_ATTR_STRING || attr->type == TFT_ATTR_STRINGS;
    const char *choices = attr->type == TFT_ATTR_BOOL ? "true|false" : is_text ? attr->limits : NULL;
    char *rest = choices ? tft_arena_format(&r->arena, "%s", choices) : NULL;
    while (rest) offer(r, head, strsep(&rest, "|"), NULL);
    if (attr->type == TFT_ATTR_PATH) puts(FILES);
}

static void offer_option_values(request *r, const char *head, const tft_attr *option)
{
    offer_values(r, head, option);
    if (!is_word(option->name, "backend")) return;
    offer(r, head, "auto", NULL);
    offer_backends(r, head);
}

/* NULL past the last. */
static const tft_attr *option_at(const request *r, int index)
{
    if (index < TFT_COUNT(own_options)) return &own_options[index];
    const tft_option *option = tft_registry_option(r->registry, index - TFT_COUNT(own_options));
    return option ? &option->attr : NULL;
}

static void offer_options(request *r)
{
    const tft_attr *option = NULL;
    for (int i = 0; (option = option_at(r, i)); i++) {
        const char *head = tft_arena_format(&r->arena, "--%s=", option->name);
        if (head && starts_with(r->typed, head)) offer_option_values(r, head, option);
        offer(r, "--", option->name, option->doc);
        if (option->type == TFT_ATTR_BOOL && i >= TFT_COUNT(own_options)) offer(r, "--no-", option->name, option->doc);
    }
}

static bool is_assigned(const request *r, const char *head)
{
    for (int i = 0; i < r->assignments.count; i++) {
        if (starts_with(r->assignments.items[i], head)) return true;
    }
    return false;
}

static void offer_param(request *r, const tft_attr *param)
{
    const char *head = tft_arena_format(&r->arena, "%s=", param->name);
    if (head && starts_with(r->typed, head)) {
        offer_values(r, head, param);
    } else if (head && !is_assigned(r, head)) {
        offer(r, head, "", param->doc);
    }
}

/* A graph that cannot be read has nothing to offer, and its run will say why. */
static void offer_params(request *r, const char *graph)
{
    tft_list params = {0};
    tft_error_destroy(tft_graph_read_params(r->registry, graph, &r->arena, &params));
    for (int i = 0; i < params.count; i++) offer_param(r, params.items[i]);
}

static void offer_graphs(request *r)
{
    struct dirent **files = NULL;
    int count = scandir(tft_registry_graph_directory(r->registry), &files, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (strstr(files[i]->d_name, ".yaml")) offer(r, "", files[i]->d_name, "An installed graph");
        free(files[i]);
    }
    free(files);
    puts(GRAPHS);
}

static void offer_operators(request *r)
{
    const tft_op *op = NULL;
    for (int i = 0; (op = tft_registry_op(r->registry, i)); i++) {
        if (!(op->flags & TFT_OP_INTERNAL)) offer(r, "", op->name, op->doc);
    }
}

static void offer_benchmarks(request *r)
{
    const tft_benchmark *workload = NULL;
    for (int i = 0; (workload = tft_registry_contract(r->registry, TFT_CONTRACT_BENCHMARK, i)); i++) {
        if (!r->words[1]) offer(r, "", workload->name, workload->doc);
    }
}

static bool is_command(const char *word)
{
    for (int i = 0; command_name(i); i++) {
        if (is_word(word, command_name(i))) return true;
    }
    return false;
}

static void offer_operands(request *r)
{
    const char *first = r->words[0];
    const char *second = r->words[1];
    if (!first) {
        for (int i = 0; command_name(i); i++) offer(r, "", command_name(i), "A command");
        offer_graphs(r);
    } else if (!is_command(first)) {
        offer_params(r, first);
    } else if (is_word(first, "plan")) {
        second ? offer_params(r, second) : offer_graphs(r);
    } else if (is_word(first, "ops") && !second) {
        offer_operators(r);
    } else if (is_word(first, "check") && !second) {
        offer_backends(r, "");
    } else if (is_word(first, "bench")) {
        offer_benchmarks(r);
    }
}

/* NULL unless `word` is an option whose value is the next word. */
static const tft_attr *option_with_value(const request *r, const char *word)
{
    const tft_attr *option = NULL;
    for (int i = 0; starts_with(word, "--") && (option = option_at(r, i)); i++) {
        if (is_word(word + 2, option->name) && option->type != TFT_ATTR_BOOL) break;
    }
    return option;
}

static bool take_word(request *r, const char *word)
{
    bool is_value = r->awaiting != NULL;
    r->awaiting = is_value ? NULL : option_with_value(r, word);
    if (is_value || *word == '-') return true;
    if (is_assignment(word)) return tft_list_push(&r->arena, &r->assignments, word);
    if (!r->words[1]) r->words[r->words[0] ? 1 : 0] = word;
    return true;
}

tft_error *complete(const tft_registry *registry, char **words, int count)
{
    request r = {registry, .typed = words[count - 1]};
    bool taken = true;
    for (int i = 0; taken && i < count - 1; i++) taken = take_word(&r, words[i]);
    if (r.awaiting) {
        offer_option_values(&r, "", r.awaiting);
    } else if (*r.typed == '-') {
        offer_options(&r);
    } else {
        offer_operands(&r);
    }
    tft_arena_clear(&r.arena);
    return taken ? NULL : tft_error_no_memory();
}

/* The tftrun command. */
#include <errno.h>
#include <string.h>

#include "command.h"

static tft_error *print_text(tft_text *text)
{
    if (text->failed) return tft_error_no_memory();
    if (text->size) fputs(text->data, stdout);
    return NULL;
}

static tft_error *graph_help(const tft_registry *registry, const char *path)
{
    tft_text text = {0};
    tft_error *error = tft_graph_help(registry, path, &text);
    if (!error) error = print_text(&text);
    tft_text_clear(&text);
    return error;
}

static tft_error *run_graph(tft_runtime *runtime, const char *path, const arguments *given, tft_run_mode mode)
{
    const tft_registry *registry = tft_runtime_registry(runtime);
    if (given->help) return graph_help(registry, path);
    tft_graph_options options = {sizeof options, given->assignments.count,
                                 (const char *const *)given->assignments.items, given->params_path};
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    tft_error *error = tft_graph_load(registry, path, &options, &graph);
    if (!error) error = tft_run_create(runtime, mode, &run);
    if (!error) error = tft_run_graph(run, graph);
    if (!error) error = print_text(tft_run_text(run));
    tft_run_destroy(run);
    tft_graph_destroy(graph);
    return error;
}

static tft_error *show_operators(const tft_registry *registry, const char *name)
{
    const tft_op *op = NULL;
    if (name) TFT_TRY(tft_registry_find_op(registry, name, &op));
    if (op) {
        print_operator(op);
    } else {
        print_operators(registry);
    }
    return NULL;
}

static tft_error *dispatch(tft_runtime *runtime, const arguments *given)
{
    const tft_registry *registry = tft_runtime_registry(runtime);
    const char *const *words = (const char *const *)given->words.items;
    int count = given->words.count;
    bool plans = count && strcmp(words[0], "plan") == 0;
    bool lists = count && strcmp(words[0], "ops") == 0;
    if (given->version) {
        printf("tftrun %s (plugin ABI %d.%d)\n", tft_version(), TFT_ABI_MAJOR, TFT_ABI_MINOR);
        return NULL;
    }
    if (given->help && (count == plans || lists)) {
        print_usage(registry);
        return NULL;
    }
    if (count == plans) return tft_bad_input("name a graph, such as forecast.yaml; tftrun --help tells more");
    int expected = plans || lists ? 2 : 1;
    if (count > expected) return tft_bad_input("command line: \"%s\" is not of the form name=value", words[expected]);
    if (given->dot && !plans) return tft_bad_input("command line: --dot belongs to tftrun plan");
    if (lists) return show_operators(registry, count > 1 ? words[1] : NULL);
    return run_graph(runtime, words[plans], given,
                     !plans       ? TFT_RUN_EXECUTE
                     : given->dot ? TFT_RUN_DRAW
                                  : TFT_RUN_DESCRIBE);
}

static int exit_status(const tft_error *error)
{
    if (!error) return 0;
    if (tft_error_get_kind(error) == TFT_ERROR_INTERRUPTED) return 130;
    return tft_error_get_kind(error) == TFT_ERROR_INPUT ? 2 : 1;
}

int main(int argc, char **argv)
{
    tft_listener listener = console_listener();
    tft_registry *registry = NULL;
    tft_runtime *runtime = NULL;
    arguments given = {0};
    tft_error *error = tft_registry_create(&registry);
    if (!error) error = tft_runtime_create(registry, &listener, &runtime);
    if (!error) error = parse_arguments(argc, argv, runtime, &given);
    for (int i = 0; !error && tft_registry_refusal(registry, i); i++)
        tft_log(runtime, TFT_LOG_WARN, "refused %s", tft_registry_refusal(registry, i));
    if (!error) error = dispatch(runtime, &given);
    if (!error && fflush(stdout) != 0) error = tft_failure("cannot write to standard output: %s", strerror(errno));
    if (error) console_report(error);
    int status = exit_status(error);
    tft_error_destroy(error);
    tft_arena_clear(&given.arena);
    tft_runtime_destroy(runtime);
    tft_registry_destroy(registry);
    return status;
}

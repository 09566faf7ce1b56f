/* The tftrun command. */
#include <string.h>
#include <unistd.h>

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
    if (mode == TFT_RUN_EXECUTE) TFT_TRY(launcher_join(runtime));
    tft_graph_options options = {sizeof options, given->assignments.count,
                                 (const char *const *)given->assignments.items, given->params_path};
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    tft_error *error = tft_graph_load(registry, path, &options, &graph);
    if (!error) error = tft_run_create(runtime, mode, &run);
    if (!error) error = tft_run_graph(run, graph);
    if (!error && tft_runtime_rank(runtime) == 0) error = print_text(tft_run_text(run));
    tft_run_destroy(run);
    tft_graph_destroy(graph);
    return error;
}

static const char *word(const arguments *given, int index)
{
    return index < given->words.count ? given->words.items[index] : NULL;
}

static tft_error *run_named_graph(tft_runtime *runtime, const char *path, const arguments *given, tft_run_mode mode)
{
    if (path) return run_graph(runtime, path, given, mode);
    if (!given->help) return tft_bad_input("name a graph, such as forecast.yaml; tftrun --help tells more");
    print_usage(tft_runtime_registry(runtime));
    return NULL;
}

static tft_error *graph_command(tft_runtime *runtime, const arguments *given)
{
    return run_named_graph(runtime, word(given, 0), given, TFT_RUN_EXECUTE);
}

static tft_error *plan_command(tft_runtime *runtime, const arguments *given)
{
    return run_named_graph(runtime, word(given, 1), given, given->dot ? TFT_RUN_DRAW : TFT_RUN_DESCRIBE);
}

static tft_error *ops_command(tft_runtime *runtime, const arguments *given)
{
    const tft_registry *registry = tft_runtime_registry(runtime);
    const tft_op *op = NULL;
    if (word(given, 1)) TFT_TRY(tft_registry_find_op(registry, word(given, 1), &op));
    if (op) {
        print_operator(op);
    } else {
        print_operators(registry);
    }
    return NULL;
}

enum {
    TAKES_ASSIGNMENTS = 1 << 0,
    TAKES_DOT = 1 << 1,
    TAKES_JSON = 1 << 2,
    HAS_OWN_HELP = 1 << 3,
    LISTS_REFUSALS = 1 << 4,
};

typedef struct command {
    const char *name;
    tft_error *(*run)(tft_runtime *runtime, const arguments *given);
    int most_words;
    unsigned flags;
} command;

static const command commands[] = {
    {"plan", plan_command, 2, TAKES_ASSIGNMENTS | TAKES_DOT | HAS_OWN_HELP},
    {"ops", ops_command, 2},
    {"schema", schema_command, 1},
    {"doctor", doctor_command, 1, TAKES_JSON | LISTS_REFUSALS},
    {"check", check_command, 2, TAKES_ASSIGNMENTS | TAKES_JSON},
    {"bench", bench_command, 2, TAKES_ASSIGNMENTS | TAKES_JSON | HAS_OWN_HELP},
};

const char *command_name(int index)
{
    return index < TFT_COUNT(commands) ? commands[index].name : NULL;
}

/* A word that is no file, and is within two letters of a command, was meant for that and not for a graph. */
static tft_error *check_spelling(const char *name)
{
    tft_hint hint = {.wrong = name};
    for (int i = 0; name && i < TFT_COUNT(commands); i++) tft_hint_offer(&hint, commands[i].name);
    bool is_slip = hint.nearest && hint.distance > 0 && hint.distance <= 2 && access(name, F_OK) != 0;
    return is_slip ? tft_hint_error(&hint, "command") : NULL;
}

static const command *find_command(const char *name)
{
    static const command graph = {"GRAPH.yaml", graph_command, 1, TAKES_ASSIGNMENTS | HAS_OWN_HELP};
    for (int i = 0; name && i < TFT_COUNT(commands); i++) {
        if (strcmp(commands[i].name, name) == 0) return &commands[i];
    }
    return &graph;
}

static tft_error *check_arguments(const command *chosen, const arguments *given)
{
    const char *extra = word(given, chosen->most_words);
    if (extra && (chosen->flags & TAKES_ASSIGNMENTS))
        return tft_bad_input("\"%s\" is not of the form name=value", extra);
    if (!(chosen->flags & TAKES_ASSIGNMENTS) && given->assignments.count) extra = given->assignments.items[0];
    if (extra) return tft_bad_input("tftrun %s has no use for \"%s\"", chosen->name, extra);
    if (given->dot && !(chosen->flags & TAKES_DOT)) return tft_bad_input("--dot belongs to tftrun plan");
    if (given->json && !(chosen->flags & TAKES_JSON)) return tft_bad_input("tftrun %s has no --json", chosen->name);
    return NULL;
}

static tft_error *dispatch(tft_runtime *runtime, const arguments *given)
{
    const command *chosen = find_command(word(given, 0));
    const tft_registry *registry = tft_runtime_registry(runtime);
    for (int i = 0; !(chosen->flags & LISTS_REFUSALS) && tft_registry_refusal(registry, i); i++)
        tft_log(runtime, TFT_LOG_WARN, "refused %s", tft_registry_refusal(registry, i));
    if (given->version) {
        printf("tftrun %s (plugin ABI %d.%d)\n", tft_version(), TFT_ABI_MAJOR, TFT_ABI_MINOR);
        return NULL;
    }
    if (given->help && !(chosen->flags & HAS_OWN_HELP)) {
        print_usage(registry);
        return NULL;
    }
    TFT_TRY(check_spelling(word(given, 0)));
    TFT_TRY(tft_error_context(check_arguments(chosen, given), "command line"));
    return chosen->run(runtime, given);
}

static tft_error *obey(tft_runtime *runtime, int count, char **texts, arguments *given)
{
    if (count > 2 && strcmp(texts[1], "--complete") == 0)
        return complete(tft_runtime_registry(runtime), texts + 2, count - 2);
    TFT_TRY(parse_arguments(count, texts, runtime, given));
    return dispatch(runtime, given);
}

static int exit_status(const tft_error *error)
{
    if (!error) return 0;
    if (tft_error_get_kind(error) == TFT_ERROR_INTERRUPTED) return 130;
    return tft_error_get_kind(error) == TFT_ERROR_INPUT ? 2 : 1;
}

int main(int argc, char **argv)
{
    /* We use none of OpenBLAS's threads. It would start them as it loads, and one that gets no memory never ends. */
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    tft_listener listener = console_listener();
    tft_registry *registry = NULL;
    tft_runtime *runtime = NULL;
    arguments given = {0};
    bool needs_transport = is_launched() || (argc > 1 && strcmp(argv[1], "doctor") == 0);
    tft_error *error = tft_registry_create_with(needs_transport ? TFT_TRANSPORT_GROUP : NULL, &registry);
    if (!error) error = tft_runtime_create(registry, &listener, &runtime);
    if (!error) error = obey(runtime, argc, argv, &given);
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (!error && !written) error = tft_failure("cannot write to standard output");
    error = launcher_settle(error);
    if (error) console_report(error);
    int status = exit_status(error);
    launcher_leave(runtime, status);
    tft_error_destroy(error);
    tft_arena_clear(&given.arena);
    tft_runtime_destroy(runtime);
    tft_registry_destroy(registry);
    return status;
}

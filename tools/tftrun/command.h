#ifndef COMMAND_H
#define COMMAND_H

#include <tftrun/run.h>

typedef struct arguments {
    tft_arena arena;
    tft_list words;       /* the command or the graph, and what follows it that is neither of the below */
    tft_list assignments; /* name=value */
    const char *params_path;
    bool help, version, dot, json;
} arguments;

/* arguments.c. Sets the runtime's options as it meets them. */
tft_error *parse_arguments(int count, char **texts, tft_runtime *runtime, arguments *out_arguments);

/* The commands. Each is given all the words, its own name first. */
tft_error *bench_command(tft_runtime *runtime, const arguments *given) __attribute__((weak));

/* console.c. Messages and progress on standard error, and the signals that stop a run. */
tft_listener console_listener(void);
void console_report(const tft_error *error);

/* reference.c */
void print_usage(const tft_registry *registry);
void print_operators(const tft_registry *registry);
void print_operator(const tft_op *op);

#endif

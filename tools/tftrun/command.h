#ifndef COMMAND_H
#define COMMAND_H

#include <jansson.h>
#include <tftrun/contracts/transport.h>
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
bool is_assignment(const char *text);

/* The commands. Each is given all the words, its own name first. */
tft_error *doctor_command(tft_runtime *runtime, const arguments *given);
tft_error *check_command(tft_runtime *runtime, const arguments *given);
tft_error *bench_command(tft_runtime *runtime, const arguments *given);
tft_error *schema_command(tft_runtime *runtime, const arguments *given);
/* NULL past the last. */
const char *command_name(int index);

/* complete.c. Prints what the last of `words`, which follow "tftrun", may become. */
tft_error *complete(const tft_registry *registry, char **words, int count);

/* console.c. Messages and progress on standard error, and the signals that stop a run. */
tft_listener console_listener(void);
void console_report(const tft_error *error);

/* launcher.c. Whether mpirun, srun or the like started this process, so that it needs a transport. */
bool is_launched(void);
/* Makes the runtime one of the launcher's ranks. It does nothing in a plain run. */
tft_error *launcher_join(tft_runtime *runtime);
/* Takes the error of this process, which may be NULL, and gives the one to report. */
tft_error *launcher_settle(tft_error *error);
void launcher_leave(tft_runtime *runtime, int status);

/* json.c. NULL gives null, and in text that is not UTF-8, such as an odd path, question marks stand for the rest. */
json_t *json_text(const char *text);
/* Takes `value`. NULL stands for a lack of memory. */
tft_error *print_json(json_t *value);

/* reference.c */
void print_usage(const tft_registry *registry);
void print_operators(const tft_registry *registry);
void print_operator(const tft_op *op);

#endif

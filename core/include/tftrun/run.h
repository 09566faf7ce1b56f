/* One execution of a pipeline graph. It belongs to one thread, and owns every object that its nodes make. */
#ifndef TFTRUN_RUN_H
#define TFTRUN_RUN_H

#include <stdio.h>
#include <tftrun/graph.h>
#include <tftrun/plan.h>
#include <tftrun/runtime.h>

typedef enum tft_run_mode {
    TFT_RUN_EXECUTE,
    TFT_RUN_DESCRIBE, /* read what is needed to know the shapes, list the plans, write nothing */
    TFT_RUN_DRAW,     /* the same, as Graphviz */
} tft_run_mode;

/* `runtime` must outlive the run. */
TFT_API TFT_CHECKED tft_error *tft_run_create(tft_runtime *runtime, tft_run_mode mode, tft_run **out_run);
/* Also removes the results that were not put in place. */
TFT_API void tft_run_destroy(tft_run *run);

/* Runs the nodes that have effects and those that the graph's outputs need, then puts all results in
 * place. After a failure the earlier results are as they were. `graph` must outlive the run. Once a run. */
TFT_API TFT_CHECKED tft_error *tft_run_graph(tft_run *run, const tft_graph *graph);
/* The object at one of the graph's outputs. NULL when it is absent or of another kind. */
TFT_API void *tft_run_output(const tft_run *run, const char *name, const char *kind);
/* What the run has for standard output: summaries, or the description of its plans. */
TFT_API tft_text *tft_run_text(tft_run *run);

/* For pipeline operators. */

TFT_API tft_runtime *tft_run_runtime(const tft_run *run);
/* Since 1.2. It is cleared after all of the run's objects have been destroyed, and never by an operator. */
TFT_API tft_arena *tft_run_arena(tft_run *run);
/* Since the run was created. */
TFT_API double tft_run_seconds(const tft_run *run);

/* The object of a value at an input port, of the kind that the port declares. NULL when absent. */
TFT_API void *tft_value_object(const tft_value *value);
static inline void *tft_node_object(const tft_node *node, const char *port)
{
    return tft_value_object(tft_node_input(node, port));
}

/* Hands an object to the run, even on failure. An output that is never set is absent. Objects are destroyed
 * in reverse order, so one may borrow from the node's inputs. `destroy` may be NULL. */
TFT_API TFT_CHECKED tft_error *tft_node_set_object(tft_node *node, const char *port, void *object,
                                                   void (*destroy)(void *object));

/* The same for an object that belongs to no port. */
TFT_API TFT_CHECKED tft_error *tft_run_keep(tft_run *run, void *object, void (*destroy)(void *object));
/* The first object that was kept with `destroy`, or NULL. So a plugin's nodes share a connection or the like. */
TFT_API void *tft_run_find_kept(const tft_run *run, void (*destroy)(void *object));

/* When true, an operator describes the plans that it would run, and leaves its outputs absent. */
TFT_API bool tft_run_is_dry(const tft_run *run);
TFT_API void tft_run_describe(tft_run *run, const tft_node *node, const tft_plan *plan);

/* Opens a temporary file that becomes `path` when the whole run has succeeded. The run closes it, and
 * reports any error in writing it. */
TFT_API TFT_CHECKED tft_error *tft_run_stage(tft_run *run, const char *path, FILE **out_file);
/* Since 1.2. For a staged file that may grow large: fails as soon as the disk is full, and keeps the disk busy
 * meanwhile. It may be mixed with the functions of stdio. */
TFT_API TFT_CHECKED tft_error *tft_run_write(tft_run *run, FILE *file, const void *bytes, size_t size_bytes);

/* Since 1.2. For an operator's `check`: its result `path` is no file, but a table of a database or the like. `commit`
 * is called when the whole run has succeeded, just before the files are put in place. */
TFT_API TFT_CHECKED tft_error *tft_run_claim_result(tft_run *run, const char *path, tft_error *(*commit)(tft_run *run));

/* For a file that must outlast a failed run, such as a checkpoint. At any moment `path` is whole, old or new. */
TFT_API TFT_CHECKED tft_error *tft_replace_file(const char *path, const tft_text *content);
/* Bad input if no file could be written at `path`. It creates nothing. */
TFT_API TFT_CHECKED tft_error *tft_check_writable(const char *path);

/* Something that the user should know about the result. It is logged as a warning, and kept. */
TFT_API void tft_run_notice(tft_run *run, const char *format, ...) TFT_PRINTF(2);
/* NULL past the last. */
TFT_API const char *tft_run_get_notice(const tft_run *run, int index);

#endif

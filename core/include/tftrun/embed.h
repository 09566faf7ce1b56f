/* Since 1.2. For programs that host the library: graphs and tables from memory. examples/embed shows their use. */
#ifndef TFTRUN_EMBED_H
#define TFTRUN_EMBED_H

#include <tftrun/contracts/table.h>
#include <tftrun/run.h>

/* tft_graph_load from YAML or JSON `text`, which is copied. `name` stands for its file, in messages and for imports.
 * Such a graph reads and writes files as any other: for a stranger's text, see tft_graph_load_model. */
TFT_API TFT_CHECKED tft_error *tft_graph_load_text(const tft_registry *registry, const char *name, const char *text,
                                                   const tft_graph_options *options, tft_graph **out_graph);

/* Appends a tft_attr for each parameter of the graph at `path`, without its default. All of it lives in `arena`. */
TFT_API TFT_CHECKED tft_error *tft_graph_read_params(const tft_registry *registry, const char *path, tft_arena *arena,
                                                     tft_list *out_params);

/* A graph reads a given table at this and the table's name, such as memory:sales, wherever it would read a file. */
#define TFT_GIVEN_PREFIX "memory:"

/* This struct never grows. */
typedef struct tft_given_column {
    const char *name;
    tft_column_type type;    /* text, a number or a time. It is converted where its role needs another */
    tft_time_kind time_kind; /* for times */
    const void *cells;       /* one for each row, as tft_column_type says */
} tft_given_column;

/* Call it before tft_run_graph. The cells are borrowed and must outlive the run; the rest is copied.
 * A name that was given already, or a column that is not described in full, is bad input. */
TFT_API TFT_CHECKED tft_error *tft_run_give_table(tft_run *run, const char *name, const tft_given_column *columns,
                                                  int column_count, int64_t row_count);
/* For operators. The run owns the table. A name that was not given is bad input. */
TFT_API TFT_CHECKED tft_error *tft_run_find_given_table(const tft_run *run, const char *name,
                                                        const tft_table **out_table);

#endif

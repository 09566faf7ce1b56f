/* A table that is made a batch at a time, and is never whole in memory. */
#include <tftrun/contracts/table.h>
#include <tftrun/run.h>

enum { BATCH_ROWS = 7 };

typedef struct squares {
    tft_table public;
    int64_t row_count;
} squares;

static tft_error *scan(const tft_table *table, tft_column *columns, int column_count, tft_batch_reader *read,
                       void *reader)
{
    int64_t row_count = ((const squares *)table)->row_count;
    for (int64_t first = 0; first < row_count; first += BATCH_ROWS) {
        int64_t times[BATCH_ROWS];
        double values[BATCH_ROWS];
        for (int i = 0; i < BATCH_ROWS; i++) {
            times[i] = first + i;
            values[i] = (double)(times[i] * times[i]);
        }
        for (int i = 0; i < column_count; i++) {
            if (columns[i].type != table->column_types[columns[i].index])
                return tft_bad_input("%s: a column has another type", table->name);
            columns[i].time_kind = TFT_TIME_INTEGER;
            columns[i].cells = columns[i].index ? (const void *)values : (const void *)times;
        }
        TFT_TRY(read(reader, &(tft_batch){sizeof(tft_batch), tft_min(BATCH_ROWS, row_count - first), columns}));
    }
    return NULL;
}

static tft_error *run_squares(tft_node *node, tft_run *run TFT_UNUSED)
{
    static const char *const names[] = {"n", "square"};
    static const tft_column_type types[] = {TFT_COLUMN_TIME, TFT_COLUMN_NUMBER};
    squares *table = tft_node_alloc(node, 1, sizeof *table);
    if (!table) return tft_error_no_memory();
    *table =
        (squares){{sizeof table->public, "squares", TFT_COUNT(names), names, types, scan}, tft_node_int(node, "rows")};
    return tft_node_set_object(node, NULL, table, NULL);
}

static const tft_op op = {sizeof op,
                          0,
                          "squares",
                          "The first squares",
                          NULL,
                          TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
                          TFT_ATTRS({"rows", TFT_ATTR_INT, .doc = "How many"}),
                          .run = run_squares};

static tft_error *load(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

TFT_PLUGIN("test_stream", load);

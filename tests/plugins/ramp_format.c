/* A table format from outside: a .ramp file holds a count, and stands for that many rows. Writing one counts them. */
#include <tftrun/contracts/table_format.h>

#include <stdlib.h>

typedef struct ramp {
    tft_table public;
    long count;
} ramp;

static tft_error *scan(const tft_table *table, tft_column *columns, int column_count, tft_batch_reader *read,
                       void *reader)
{
    for (int64_t step = 0; step < ((const ramp *)table)->count; step++) {
        double half = (double)step / 2;
        for (int i = 0; i < column_count; i++) {
            columns[i].cells = columns[i].index ? (const void *)&half : &step;
            columns[i].time_kind = TFT_TIME_INTEGER;
        }
        TFT_TRY(read(reader, &(tft_batch){sizeof(tft_batch), 1, columns}));
    }
    return NULL;
}

static tft_error *open_ramp(tft_run *run, const char *path, const tft_table **out_table)
{
    static const char *const names[] = {"step", "half"};
    static const tft_column_type types[] = {TFT_COLUMN_TIME, TFT_COLUMN_NUMBER};
    ramp *table = calloc(1, sizeof *table);
    if (!table) return tft_error_no_memory();
    table->public = (tft_table){sizeof table->public, path, TFT_COUNT(names), names, types, scan};
    *out_table = &table->public;
    TFT_TRY(tft_run_keep(run, table, free));
    tft_text text = {0};
    tft_error *error = tft_text_read_file(&text, path, 100);
    if (!error && text.data) table->count = strtol(text.data, NULL, 10);
    tft_text_clear(&text);
    return error;
}

static tft_error *count_rows(void *count, const tft_batch *batch)
{
    *(long *)count += batch->row_count;
    return NULL;
}

static tft_error *write_ramp(tft_run *run, const tft_table *table, const char *path)
{
    long count = 0;
    FILE *file = NULL;
    TFT_TRY(table->scan(table, &(tft_column){0, table->column_types[0]}, 1, count_rows, &count));
    TFT_TRY(tft_run_stage(run, path, &file));
    fprintf(file, "%ld\n", count);
    return NULL;
}

static tft_error *load(tft_registry *registry)
{
    static const char *const extensions[] = {".ramp", NULL};
    static const tft_table_format format = {sizeof format, "ramp", extensions, .open = open_ramp, .write = write_ramp};
    return tft_registry_add_contract(registry, TFT_CONTRACT_TABLE_FORMAT, &format);
}

TFT_PLUGIN("ramp_format", load);

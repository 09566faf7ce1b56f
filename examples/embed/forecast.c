/* Forecasts rows that lie in memory with a saved model, and prints the result. No file stands in between.
 *
 *     tftrun forecast.yaml data=sales.csv series=shop time=day target=units lookback=14 horizon=3
 *     forecast result/model.safetensors */
#include <stdio.h>
#include <tftrun/embed.h>

enum { DAYS = 14, MONDAY = 19793 /* 2024-03-11, in days from 1970 */ };

static const char pipeline[] = "version: 1\n"
                               "params: {model: {type: path}}\n"
                               "nodes:\n"
                               "  model:    {op: load_model, path: $model}\n"
                               "  sales:    {op: read_table, path: 'memory:sales'}\n"
                               "  series:   {op: time_series, in: {table: sales, like: model}}\n"
                               "  forecast: {op: forecast, in: [model, series]}\n"
                               "outputs: {forecast: forecast}\n";

static tft_error *print_rows(void *reader, const tft_batch *batch)
{
    const char *const *shops = batch->columns[0].cells;
    const double *medians = batch->columns[1].cells;
    for (int64_t row = 0; row < batch->row_count; row++) fprintf(reader, "%s,%.3f\n", shops[row], medians[row]);
    return NULL;
}

static tft_error *print_forecast(const tft_table *table)
{
    if (!table) return tft_failure("there is no forecast");
    tft_column columns[] = {{.type = TFT_COLUMN_TEXT}, {.type = TFT_COLUMN_NUMBER}};
    TFT_TRY(tft_table_find_column(table, "shop", &columns[0].index));
    TFT_TRY(tft_table_find_column(table, "q0.5", &columns[1].index));
    return table->scan(table, columns, 2, print_rows, stdout);
}

/* A run serves once. The runtime, with its device and its compiled kernels, and the graph serve many. */
static tft_error *forecast(tft_runtime *runtime, const tft_graph *graph)
{
    const double units[DAYS] = {120, 118, 125, 131, 160, 190, 90, 122, 121, 127, 135, 166, 197, 93};
    const char *shops[DAYS];
    int64_t days[DAYS];
    for (int i = 0; i < DAYS; i++) {
        shops[i] = "north";
        days[i] = (MONDAY + i) * INT64_C(86400000000);
    }
    const tft_given_column columns[] = {
        {"shop", TFT_COLUMN_TEXT, .cells = shops},
        {"day", TFT_COLUMN_TIME, TFT_TIME_DATE, days},
        {"units", TFT_COLUMN_NUMBER, .cells = units},
    };
    tft_run *run = NULL;
    tft_error *error = tft_run_create(runtime, TFT_RUN_EXECUTE, &run);
    if (!error) error = tft_run_give_table(run, "sales", columns, 3, DAYS);
    if (!error) error = tft_run_graph(run, graph);
    if (!error) error = print_forecast(tft_run_output(run, "forecast", TFT_KIND_TABLE));
    tft_run_destroy(run);
    return error;
}

int main(int argc, char **argv)
{
    char model[4200];
    snprintf(model, sizeof model, "model=%s", argc > 1 ? argv[1] : "result/model.safetensors");
    tft_graph_options options = {sizeof options, 1, (const char *const[]){model}};
    tft_registry *registry = NULL;
    tft_runtime *runtime = NULL;
    tft_graph *graph = NULL;
    tft_error *error = tft_registry_create(&registry);
    if (!error) error = tft_runtime_create(registry, NULL, &runtime);
    if (!error) error = tft_graph_load_text(registry, "pipeline", pipeline, &options, &graph);
    if (!error) error = forecast(runtime, graph);
    if (error) fprintf(stderr, "%s\n", tft_error_message(error));
    int status = error != NULL;
    tft_error_destroy(error);
    tft_graph_destroy(graph);
    tft_runtime_destroy(runtime);
    tft_registry_destroy(registry);
    return status;
}

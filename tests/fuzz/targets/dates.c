/* The columns s, t and y as series: dates, zones, the step between rows, and windows by rows and by the clock. */
#include "fuzz.h"

static const char graph[] =
    "version: 1\n"
    "include: [shared/reading.yaml]\n"
    "params:\n"
    "  time: {type: strings, default: t}\n"
    "  step: {type: string, optional: true}\n"
    "  as_of: {type: string, optional: true}\n"
    "  duplicates: {type: string, optional: true}\n"
    "  window: {type: string, optional: true}\n"
    "nodes:\n"
    "  table: {op: read_table, path: in.csv}\n"
    "  series: {op: time_series, in: table, series: s, time: $time, target: y, step: $step, as_of: $as_of,\n"
    "           duplicates: $duplicates}\n"
    "  windows: {op: windows, in: series, horizon: 1, lookback: 2}\n"
    "  chosen: {op: feature_set, set: mean}\n"
    "  features: {op: extract_features, in: [table, chosen], id: s, time: $time, window: $window}\n"
    "  saved: {op: write_table, in: features, path: out.csv}\n"
    "outputs: {windows: windows}\n";

tft_error *fuzz_one(const char *input, size_t size_bytes)
{
    return run_on_input(graph, "in.csv", input, size_bytes);
}

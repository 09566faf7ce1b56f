/* The table reader, with its guesses of layout, encoding, numbers and dates, and the writer. */
#include "fuzz.h"

static const char graph[] = "version: 1\n"
                            "include: [shared/reading.yaml]\n"
                            "nodes:\n"
                            "  saved: {op: write_table, in: {op: read_table, path: in.csv}, path: out.csv}\n";

tft_error *fuzz_one(const char *input, size_t size_bytes)
{
    return run_on_input(graph, "in.csv", input, size_bytes);
}

/* A .npy file, as a table and as a whole array. */
#include "fuzz.h"

static const char as_table[] = "version: 1\n"
                               "nodes: {saved: {op: write_table, in: {op: read_table, path: in.npy}, path: out.csv}}\n";
static const char as_array[] = "version: 1\n"
                               "nodes: {saved: {op: write_array, in: {op: read_array, path: in.npy}, path: out.npy}}\n";

tft_error *fuzz_one(const char *input, size_t size_bytes)
{
    tft_error_destroy(run_on_input(as_table, "in.npy", input, size_bytes));
    return run_on_input(as_array, "in.npy", input, size_bytes);
}

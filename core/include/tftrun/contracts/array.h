/* An array: a tensor in host memory, as an object of a pipeline. It never changes once its node has run. */
#ifndef TFTRUN_CONTRACTS_ARRAY_H
#define TFTRUN_CONTRACTS_ARRAY_H

#include <tftrun/contracts/table.h>
#include <tftrun/run.h>

/* The kind of a port that passes a tft_array. */
#define TFT_KIND_ARRAY "array"

typedef struct tft_array {
    uint32_t struct_size;
    const char *name;  /* for messages: its file, or the node that made it */
    tft_tensor tensor; /* row-major, with no empty axis; tft_tensor_data gives the values */

    /* Of a matrix that was made from a table; otherwise NULL. */
    const char *const *column_names; /* each as tft_table_lasting_name gives it */
    const tft_table *table;
    const int64_t *lines; /* each row's, for tft_table_place; NULL when the table has none */
} tft_array;

/* Makes a zeroed array of the type and shape of `like`, for the caller to fill, and sets it as the node's output. */
static inline tft_error *tft_node_new_array(tft_node *node, const char *port, tft_tensor like, tft_array **out_array)
{
    tft_array *array = tft_node_alloc(node, 1, sizeof *array);
    if (!array) return tft_error_no_memory();
    *array = (tft_array){sizeof *array, tft_node_name(node), tft_tensor_make(like.dtype, like.rank, like.shape)};
    /* The values start on a cache line, so that threads can write whole lines. */
    enum { LINE_BYTES = 64 };
    char *memory = tft_node_alloc(node, tft_tensor_count(&like) + LINE_BYTES, (size_t)tft_dtype_bytes(like.dtype));
    if (!memory) {
        return tft_error_new(TFT_ERROR_NO_MEMORY, "the array %s needs %.0f bytes of memory, which the host lacks",
                             tft_tensor_text(&like).text,
                             (double)tft_tensor_count(&like) * tft_dtype_bytes(like.dtype));
    }
    array->tensor.buffer = memory + -(uintptr_t)memory % LINE_BYTES;
    *out_array = array;
    return tft_node_set_object(node, port, array, NULL);
}

/* For messages, which count rows from 1: "data.csv:13: row 12", or "x.npy: row 12", for the `row` 11. */
static inline tft_place_text tft_array_place(const tft_array *array, int64_t row)
{
    bool has_line = array->lines && array->table && array->lines[row] > 0;
    tft_place_text place;
    snprintf(place.text, sizeof place.text, "%.290s: row %lld",
             has_line ? tft_table_place(array->table, array->lines[row]).text : array->name, (long long)row + 1);
    return place;
}

#endif

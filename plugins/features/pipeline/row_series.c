#include "row_series.h"

#include <stdlib.h>
#include <string.h>

typedef struct gatherer {
    segment_batch *batch;
    int64_t length; /* of a row */
    int64_t points; /* of each of its channels */
    double *values;
    int64_t count, capacity; /* in rows */
    int64_t done;
} gatherer;

static tft_error *take_place(gatherer *g, double **out_values)
{
    if (g->count == g->capacity) {
        TFT_TRY(segment_batch_flush(g->batch));
        g->count = 0;
    }
    *out_values = g->values + g->count++ * g->length;
    return NULL;
}

static tft_error *add_series(gatherer *g, const char *key, const double *values)
{
    return segment_batch_add(g->batch, &(segment){key, {g->done++, TFT_ERA_OPEN}, g->points, NULL, values, g->points});
}

static tft_error *gather_rows(void *self, const tft_rows *rows)
{
    gatherer *g = self;
    for (int64_t row = 0; row < rows->row_count; row++) {
        double *values = NULL;
        TFT_TRY(take_place(g, &values));
        if (rows->dtype == TFT_F64) {
            memcpy(values, (const double *)rows->values + row * rows->row_stride, (size_t)g->length * sizeof *values);
        } else {
            const float *singles = (const float *)rows->values + row * rows->row_stride;
            for (int64_t i = 0; i < g->length; i++) values[i] = singles[i];
        }
        TFT_TRY(add_series(g, NULL, values));
    }
    return NULL;
}

static tft_error *gather_keyed_rows(void *self, const stretch *rows)
{
    gatherer *g = self;
    for (int64_t row = rows->first; row < rows->first + rows->count; row++) {
        double *values = NULL;
        TFT_TRY(take_place(g, &values));
        for (int64_t i = 0; i < g->length; i++) values[i] = ((const double *)rows->cells[i].cells)[row];
        TFT_TRY(add_series(g, rows->key, values));
    }
    return NULL;
}

tft_error *row_series_add(series_source *source, int channels, segment_batch *batch)
{
    gatherer g = {batch, source->sensor_count, source->sensor_count / channels};
    g.capacity = tft_max(segment_batch_row_bytes(batch) / (g.length * (int64_t)sizeof(double)), 1);
    g.values = reallocarray(NULL, (size_t)(g.capacity * g.length), sizeof *g.values);
    if (!g.values) return tft_error_no_memory();
    tft_error *error = source->key_count
                           ? series_source_scan(source, gather_keyed_rows, &g)
                           : tft_table_scan_rows(source->table, source->sensors, source->sensor_count, gather_rows, &g);
    if (!error) error = segment_batch_flush(batch);
    if (!error && !g.done) error = tft_bad_input("%s: the table has no rows", source->table->name);
    free(g.values);
    return error;
}

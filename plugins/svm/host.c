/* What the steps share: the CPU, the log, memory and JSON. */
#include <stdlib.h>

#include "classifier.h"

tft_error *host_open(const tft_node *node, tft_run *run, host *out)
{
    *out = (host){(tft_node *)node, run};
    TFT_TRY(tft_runtime_host_device(tft_run_runtime(run), &out->device));
    out->handle = tft_device_get_info(out->device)->handle;
    out->cpu = tft_device_get_info(out->device)->services;
    return NULL;
}

tft_error *host_log(const host *h, json_t *record)
{
    const char *line = tft_node_json_text(h->node, record);
    if (!line) return tft_error_no_memory();
    return h->journal ? h->journal->add(h->journal, line) : NULL;
}

static void destroy_arena(void *arena)
{
    tft_arena_clear(arena);
    free(arena);
}

tft_error *lasting_arena(tft_run *run, tft_arena **out_arena)
{
    *out_arena = calloc(1, sizeof **out_arena);
    return *out_arena ? tft_run_keep(run, *out_arena, destroy_arena) : tft_error_no_memory();
}

tft_error *matrix_create(tft_arena *arena, int64_t rows, int width, matrix *out)
{
    *out = (matrix){rows, width, tft_arena_array(arena, rows * width, sizeof(double))};
    return out->values ? NULL : tft_error_no_memory();
}

json_t *json_appended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

json_t *json_numbers(const double *values, int count)
{
    json_t *array = json_array();
    for (int i = 0; array && i < count; i++) array = json_appended(array, number_or_null(values[i]));
    return array;
}

json_t *json_names(const char *const *names, int count)
{
    json_t *array = json_array();
    for (int i = 0; array && i < count; i++) array = json_appended(array, json_string(names[i]));
    return array;
}

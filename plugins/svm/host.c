/* What the steps share: the CPU, the log and matrices. */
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

json_t *log_record(const char *stage)
{
    return json_pack("{s:s}", "stage", stage);
}

tft_error *host_log_counters(const host *h, int step)
{
    json_t *line = log_record("counters");
    put_count(&line, "step", step);
    return host_log(h, line);
}

tft_error *host_report(const host *h, const tft_similarity *kernel, json_t *facts)
{
    tft_device *device = h->device;
    tft_error *error = kernel->family == rbf_family.name ? NULL : tft_runtime_device(tft_run_runtime(h->run), &device);
    if (error) {
        json_decref(facts);
        return error;
    }
    json_t *whole = json_object();
    put_text(&whole, "backend", tft_device_backend_name(device));
    put_text(&whole, "precision", kernel->dtype == TFT_F32 ? "fp32" : "fp64");
    put_all(&whole, facts);
    return tft_node_set_report(h->node, "report", whole);
}

tft_error *matrix_create(tft_arena *arena, int64_t rows, int width, matrix *out)
{
    *out = (matrix){rows, width, tft_arena_array(arena, rows * width, sizeof(double))};
    return out->values ? NULL : tft_error_no_memory();
}

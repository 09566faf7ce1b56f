/* A feature map as a tft_similarity: the checks before a Gram matrix, the cache, and what is said of it afterwards. */
#include <string.h>
#include <tftrun/json.h>
#include <tftrun/ranks.h>

#include "gram.h"

/* Products of two angles must stay finite. */
#define LARGEST_ANGLE 1e100
/* The mean of the entries off the diagonal has collapsed when it is no further than the one above that of random
 * states, or than the other below 1. */
#define LEAST_LIKENESS 0.02
#define LEAST_CONTRAST 0.001

typedef struct gram_call {
    const quantum_map *map;
    const tft_gram_request *request;
    tft_run *run;
    const tft_node *node;
    tft_arena arena;
    gram_job job;
    gram_outcome outcome;
    tft_text key;
    const char *cache_use;
    double seconds;
} gram_call;

static tft_error *check_samples(const gram_call *call, const double *values, int64_t count, const char *which)
{
    int width = call->request->feature_count;
    if (count < 1 || count > INT32_MAX) return tft_bad_input("there are %lld samples%s", (long long)count, which);
    for (int64_t i = 0; values && i < count * width; i++) {
        if (isfinite(values[i]) && fabs(call->map->map.scale * values[i]) <= LARGEST_ANGLE) continue;
        return tft_bad_input("row %lld%s has %g as its feature %d, which %s", (long long)(i / width) + 1, which,
                             values[i], (int)(i % width) + 1,
                             isfinite(values[i]) ? "is too large for an angle" : "is not finite");
    }
    return NULL;
}

static tft_error *make_job(gram_call *call)
{
    const tft_gram_request *request = call->request;
    int64_t width = request->columns ? request->column_count : request->row_count;
    if (request->dtype != TFT_F32 && request->dtype != TFT_F64) return tft_bad_input("a Gram matrix is f32 or f64");
    call->job = (gram_job){.rows = request->rows,
                           .columns = request->columns,
                           .matrix = {request->out_matrix, request->dtype, request->row_count, width},
                           .repeats = call->map->repeats};
    TFT_TRY(circuit_make(&call->map->map, request->feature_count, &call->arena, &call->job.circuit));
    TFT_TRY(check_samples(call, request->rows, request->row_count, ""));
    return check_samples(call, request->columns, width, " of the second set");
}

static tft_error *append_json(json_t *json, tft_text *text)
{
    char *written = json ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    if (written) tft_text_append(text, written, strlen(written));
    free(written);
    return written && !text->failed ? NULL : tft_error_no_memory();
}

static tft_error *store(const tft_similarity *similarity, int feature_count, tft_text *text)
{
    json_t *json = NULL;
    TFT_TRY(feature_map_to_json(&((const quantum_map *)similarity)->map, feature_count, &json));
    return append_json(json, text);
}

static tft_error *make_key(gram_call *call)
{
    const gram_job *job = &call->job;
    size_t row_bytes = (size_t)job->circuit.qubits * sizeof(double);
    tft_text_format(&call->key, "tftrun gram 1: %s[%lld, %lld] of %d sets of %d features\n",
                    tft_dtype_name(job->matrix.dtype), (long long)job->matrix.height, (long long)job->matrix.width,
                    job->columns ? 2 : 1, job->circuit.qubits);
    TFT_TRY(store(&call->map->similarity, job->circuit.qubits, &call->key));
    tft_text_append(&call->key, job->rows, (size_t)job->matrix.height * row_bytes);
    if (job->columns) tft_text_append(&call->key, job->columns, (size_t)job->matrix.width * row_bytes);
    return call->key.failed ? tft_error_no_memory() : NULL;
}

/* Only the first rank has a cache, and it hands the others what it finds. */
static tft_error *read_cache(gram_call *call, const char *directory, bool *out_is_found)
{
    tft_runtime *runtime = tft_run_runtime(call->run);
    moments *off_diagonal = &call->outcome.off_diagonal;
    *out_is_found = directory && gram_cache_read(runtime, directory, &call->key, call->job.matrix, off_diagonal);
    TFT_TRY(tft_ranks_broadcast(runtime, out_is_found, sizeof *out_is_found));
    if (!*out_is_found) return NULL;
    TFT_TRY(tft_ranks_broadcast(runtime, off_diagonal, sizeof *off_diagonal));
    return tft_ranks_broadcast(runtime, call->job.matrix.values, (size_t)matrix_bytes(call->job.matrix));
}

/* A cache that cannot be written costs time, but not the result. */
static void write_cache(const gram_call *call, const char *directory)
{
    tft_error *error = gram_cache_write(directory, &call->key, call->job.matrix, call->outcome.off_diagonal);
    if (error) tft_run_notice(call->run, "the Gram matrix is not cached: %s", tft_error_message(error));
    tft_error_destroy(error);
}

static tft_error *find_matrix(gram_call *call)
{
    const gram_job *job = &call->job;
    call->cache_use = "off";
    if (tft_run_is_dry(call->run))
        return gram_compute(call->run, call->node, job, (gram_band){0, job->matrix.height}, &call->outcome);
    tft_runtime *runtime = tft_run_runtime(call->run);
    const char *directory = tft_runtime_rank(runtime) == 0 ? call->map->cache : NULL;
    bool is_cached = false;
    TFT_TRY(make_key(call));
    TFT_TRY(tft_ranks_agree(runtime, tft_ranks_checksum(0, call->key.data, call->key.size),
                            "the samples or the feature map"));
    TFT_TRY(read_cache(call, directory, &is_cached));
    if (call->map->cache) call->cache_use = is_cached ? "hit" : "miss";
    if (is_cached) return NULL;
    TFT_TRY(gram_compute_together(call->run, call->node, job, &call->outcome));
    if (directory) write_cache(call, directory);
    return NULL;
}

static double mean_of(moments m)
{
    return m.sum / m.count;
}

static void notice_shortcuts(const gram_call *call)
{
    const feature_map *map = &call->map->map;
    if (map->layers && !map->reupload) {
        tft_run_notice(call->run,
                       "without reupload the %d layers and their weights cancel, and do not change the kernel",
                       map->layers);
    }
    if (map->layers == 1 && map->reupload)
        tft_run_notice(call->run, "the last layer always cancels, so a single one does not change the kernel");
    if (call->job.circuit.is_product) {
        tft_run_notice(call->run,
                       "the map %s entangles no qubits here, so its kernel comes from a closed form, with no "
                       "state vectors",
                       map->name);
    }
}

/* Measured on three qubits, 100 repetitions of zz are off by 5e-5 on a card and by 1e-5 on the CPU. */
static void notice_depth(const gram_call *call)
{
    enum { SAFE_STAGES_IN_FP32 = 100 };
    const circuit *c = &call->job.circuit;
    if (c->precision != TFT_F32 || c->is_product || c->stages <= SAFE_STAGES_IN_FP32) return;
    tft_run_notice(
        call->run,
        "over %d repetitions or layers, the rounding of fp32 may add up to more than 1e-4; use precision=fp64",
        c->stages);
}

static void notice_collapse(const gram_call *call)
{
    const feature_map *map = &call->map->map;
    double mean = mean_of(call->outcome.off_diagonal);
    /* On one or two qubits, well-spread samples are as far apart as random states. */
    double of_random_states = call->job.circuit.qubits > 2 ? ldexp(1, -call->job.circuit.qubits) : 0;
    if (mean < of_random_states + LEAST_LIKENESS) {
        tft_run_notice(call->run,
                       "the kernel's off-diagonal entries have collapsed to 0 (their mean is %.2g), so samples "
                       "are no more alike than random states; lower scale, which is %g",
                       mean, map->scale);
    }
    if (mean > 1 - LEAST_CONTRAST) {
        const char *advice = call->job.circuit.embedding == EMBED_RZ && call->job.circuit.stages == 1
                                 ? "no scale helps, as a turn about the axis z leaves |0> as it is; scale is"
                                 : "raise scale, which is";
        tft_run_notice(call->run,
                       "the kernel's off-diagonal entries have collapsed to 1 (their mean is 1 - %.2g), so all "
                       "samples look alike; %s %g",
                       1 - mean, advice, map->scale);
    }
}

static tft_error *write_facts(const gram_call *call, tft_text *text)
{
    const gram_job *job = &call->job;
    const gram_outcome *outcome = &call->outcome;
    const moments m = outcome->off_diagonal;
    double variance = m.sum_of_squares / m.count - mean_of(m) * mean_of(m);
    json_int_t pairs =
        job->columns ? job->matrix.height * job->matrix.width : job->matrix.height * (job->matrix.height + 1) / 2;
    json_t *facts = json_pack(
        "{s:s, s:i, s:f, s:s, s:b, s:I, s:I, s:I, s:o, s:o, s:s, s:f, s:o, s:I, s:I, s:I, s:b}", "map",
        call->map->map.name, "qubits", job->circuit.qubits, "scale", job->circuit.scale, "precision",
        job->circuit.precision == TFT_F32 ? "fp32" : "fp64", "closed_form", job->circuit.is_product, "rows",
        (json_int_t)job->matrix.height, "columns", (json_int_t)job->matrix.width, "pairs", pairs, "off_diagonal_mean",
        tft_json_finite(mean_of(m)), "off_diagonal_spread", tft_json_finite(variance < 0 ? 0 : sqrt(variance)), "cache",
        call->cache_use, "seconds", call->seconds, "pairs_per_second", tft_json_finite((double)pairs / call->seconds),
        "state_tile", (json_int_t)outcome->tile, "blocks", (json_int_t)outcome->blocks, "states_prepared",
        (json_int_t)outcome->states_prepared, "states_resident", outcome->is_resident);
    if (outcome->warm_seconds) {
        facts = tft_json_with(facts, "warm_seconds", json_real(outcome->warm_seconds));
        facts = tft_json_with(facts, "warm_pairs_per_second", json_real((double)pairs / outcome->warm_seconds));
    }
    return append_json(facts, text);
}

static tft_error *answer(gram_call *call)
{
    tft_device *device = NULL;
    TFT_TRY(make_job(call));
    TFT_TRY(tft_runtime_device(tft_run_runtime(call->run), &device));
    double start = tft_seconds();
    TFT_TRY(find_matrix(call));
    call->seconds = tft_seconds() - start - call->outcome.repeat_seconds;
    if (!call->request->quiet && !tft_run_is_dry(call->run)) {
        notice_shortcuts(call);
        notice_depth(call);
        notice_collapse(call);
    }
    return call->request->facts ? write_facts(call, call->request->facts) : NULL;
}

static tft_error *gram(const tft_similarity *similarity, tft_run *run, const tft_node *node,
                       const tft_gram_request *request)
{
    gram_call call = {(const quantum_map *)similarity, request, run, node};
    tft_error *error = answer(&call);
    tft_arena_clear(&call.arena);
    tft_text_clear(&call.key);
    return error;
}

void quantum_map_finish(quantum_map *map)
{
    map->similarity = (tft_similarity){sizeof(tft_similarity), QUANTUM_FAMILY, map->map.precision, gram, store};
}

/* Measures one point, in a runtime of its own, so that its switches, its cap and its counters are its alone. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/random.h>

#include "sweeps.h"

typedef struct measurement {
    sweeps *sweeps;
    const point *point;
    tft_runtime *runtime;
    double *features;
    void *matrix;
    json_t *row;
} measurement;

static void pass_on_warning(void *self, tft_log_level level, const char *message)
{
    if (level <= TFT_LOG_WARN) tft_log(self, level, "%s", message);
}

static bool should_stop(void *self)
{
    tft_error *error = tft_runtime_poll(self);
    tft_error_destroy(error);
    return error != NULL;
}

static tft_error *make_runtime(measurement *m)
{
    tft_listener listener = {sizeof listener, m->sweeps->runtime, pass_on_warning, .should_stop = should_stop};
    TFT_TRY(tft_runtime_derive(m->sweeps->runtime, &listener, &m->runtime));
    for (const point_option *o = m->point->options; o < m->point->options + m->point->option_count; o++)
        TFT_TRY(tft_runtime_set_option(m->runtime, o->name, o->value));
    return NULL;
}

/* The samples lie close together. Far apart, their entries would all be 0, and agree whatever was computed. */
static tft_error *make_arrays(measurement *m)
{
    int64_t samples = m->point->samples;
    int64_t qubits = m->point->qubits;
    size_t entry_bytes = (size_t)tft_dtype_bytes(m->sweeps->similarity->dtype);
    tft_device *host = NULL;
    TFT_TRY(tft_runtime_host_device(m->sweeps->runtime, &host));
    if (samples * samples * (int64_t)entry_bytes <= tft_device_memory_left(host))
        m->matrix = calloc((size_t)(samples * samples), entry_bytes);
    m->features = malloc((size_t)(samples * qubits) * sizeof(double));
    if (!m->matrix || !m->features) {
        return tft_error_new(TFT_ERROR_NO_MEMORY, "the matrix needs %lld bytes, which the host does not have",
                             (long long)(samples * samples * (int64_t)entry_bytes));
    }
    for (int64_t i = 0; i < samples * qubits; i++) {
        tft_random_words words = tft_philox((tft_random_words){{(uint32_t)i}}, 0, TFT_DRAW_ROUNDS);
        m->features[i] = 1 + 0.1 * tft_random_unit(words.word[0]) / (double)qubits;
    }
    return NULL;
}

static tft_error *compute(const measurement *m, json_t **out_facts)
{
    const tft_similarity *similarity = m->sweeps->similarity;
    tft_text facts = {0};
    tft_gram_request request = {
        .struct_size = sizeof request,
        .feature_count = (int32_t)m->point->qubits,
        .rows = m->features,
        .row_count = m->point->samples,
        .dtype = similarity->dtype,
        .out_matrix = m->matrix,
        .quiet = true,
        .facts = &facts,
    };
    tft_run *run = NULL;
    tft_error *error = tft_run_create(m->runtime, TFT_RUN_EXECUTE, &run);
    if (!error) error = similarity->gram(similarity, run, m->sweeps->node, &request);
    *out_facts = error || !facts.data ? NULL : json_loads(facts.data, 0, NULL);
    tft_run_destroy(run);
    tft_text_clear(&facts);
    return error || *out_facts ? error : tft_error_no_memory();
}

static double counter(const measurement *m, const char *name)
{
    return *tft_runtime_counter(m->runtime, name);
}

static double sum_of_counters(const measurement *m, const char *prefix)
{
    double sum = 0;
    const char *name = NULL;
    for (int i = 0; (name = tft_runtime_counter_name(m->runtime, i)); i++)
        sum += strncmp(name, prefix, strlen(prefix)) == 0 ? counter(m, name) : 0;
    return sum;
}

static bool set_count(const measurement *m, const char *column, double count)
{
    return json_object_set_new(m->row, column, json_integer((json_int_t)count)) == 0;
}

static bool set_real(const measurement *m, const char *column, double value)
{
    return json_object_set_new(m->row, column, json_real(value)) == 0;
}

/* The counters are those of one matrix. */
static bool note_first_run(const measurement *m, const json_t *facts)
{
    static const char *const of_facts[] = {"map", "closed_form", "pairs", "state_tile", "blocks", "states_prepared"};
    static const char *const of_counters[] = {"streams",           "kernel_launches", "graph_captures", "graph_replays",
                                              "learnt_tilings",    "tile_shrinks",    "context_bytes",  "margin_bytes",
                                              "peak_device_bytes", "memory_cap_bytes"};
    bool whole = set_real(m, "first_seconds", tft_json_number_at(facts, "seconds"));
    for (int i = 0; i < TFT_COUNT(of_facts); i++) {
        json_t *fact = json_object_get(facts, of_facts[i]);
        whole &= !fact || json_object_set(m->row, of_facts[i], fact) == 0;
    }
    whole &= set_count(m, "profiled_bytes", sum_of_counters(m, "peak_bytes."));
    if (!m->sweeps->is_on_card) return whole;
    for (int i = 0; i < TFT_COUNT(of_counters); i++) whole &= set_count(m, of_counters[i], counter(m, of_counters[i]));
    whole &= set_count(m, "tuned_kernels", counter(m, "kernels_tuned") + counter(m, "tunings_recalled"));
    return whole && set_real(m, "vram_fraction", tft_runtime_number(m->runtime, "vram-fraction", 1));
}

/* The first run has added to the history, which might now favour another tiling. */
static tft_error *keep_learnt_tiling(const measurement *m)
{
    char tile[32];
    char streams[32];
    if (counter(m, "learnt_tilings") == 0) return NULL;
    snprintf(tile, sizeof tile, "%.0f", counter(m, "largest_tile"));
    snprintf(streams, sizeof streams, "%.0f", counter(m, "streams"));
    TFT_TRY(tft_runtime_set_option(m->runtime, "state-tile", tile));
    return tft_runtime_set_option(m->runtime, "num-streams", streams);
}

static tft_error *time_repeats(const measurement *m)
{
    int repeats = (int)tft_node_int(m->sweeps->node, "repeats");
    double seconds[MOST_REPEATS];
    double earlier_setup_seconds = counter(m, "setup_seconds");
    for (int i = 0; i < repeats; i++) {
        json_t *facts = NULL;
        TFT_TRY(compute(m, &facts));
        seconds[i] = tft_json_number_at(facts, "seconds");
        json_decref(facts);
    }
    summary time = summarise(seconds, repeats);
    bool whole = set_real(m, "seconds", time.median) && set_real(m, "spread", time.spread) &&
                 set_real(m, "setup_seconds", (counter(m, "setup_seconds") - earlier_setup_seconds) / repeats) &&
                 set_real(m, "pairs_per_second", tft_json_number_at(m->row, "pairs") / time.median);
    return whole ? NULL : tft_error_no_memory();
}

/* Infinite if an entry is no number. */
static double largest_difference(tft_dtype dtype, const void *first, const void *second, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double difference = dtype == TFT_F32 ? fabsf(((const float *)first)[i] - ((const float *)second)[i])
                                             : fabs(((const double *)first)[i] - ((const double *)second)[i]);
        if (!(difference <= largest)) largest = isnan(difference) ? INFINITY : difference;
    }
    return largest;
}

static tft_error *compare_with_base(measurement *m)
{
    sweeps *s = m->sweeps;
    tft_dtype dtype = s->similarity->dtype;
    if (!s->base_matrix) {
        s->base_matrix = m->matrix;
        m->matrix = NULL;
        return NULL;
    }
    if (m->point->qubits != s->base.qubits || m->point->samples != s->base.samples) return NULL;
    double difference = largest_difference(dtype, s->base_matrix, m->matrix, s->base.samples * s->base.samples);
    if (difference > (dtype == TFT_F32 ? 1e-4 : 1e-10))
        return tft_failure("an entry of the matrix changed by %.3g, which is more than rounding", difference);
    return set_real(m, "largest_difference", difference) ? NULL : tft_error_no_memory();
}

/* The tile and the streams that ran may be fewer. */
static bool note_given_tiling(const measurement *m)
{
    double tile = tft_runtime_number(m->runtime, "state-tile", -1);
    double streams = tft_runtime_number(m->runtime, "num-streams", -1);
    return (tile < 0 || set_count(m, "given_tile", tile)) && (streams < 0 || set_count(m, "given_streams", streams));
}

static tft_error *measure(measurement *m)
{
    json_t *facts = NULL;
    TFT_TRY(make_runtime(m));
    if (!note_given_tiling(m)) return tft_error_no_memory();
    TFT_TRY(make_arrays(m));
    TFT_TRY(compute(m, &facts));
    bool is_noted = note_first_run(m, facts);
    json_decref(facts);
    if (!is_noted) return tft_error_no_memory();
    TFT_TRY(keep_learnt_tiling(m));
    TFT_TRY(time_repeats(m));
    return compare_with_base(m);
}

/* That a point does not fit is a result like any other, once the base is known. Too many qubits are bad input. */
static tft_error *note_refusal(const measurement *m, tft_error *error)
{
    if (!error || !m->sweeps->base_matrix) return error;
    if (tft_error_get_kind(error) != TFT_ERROR_NO_MEMORY && tft_error_get_kind(error) != TFT_ERROR_INPUT) return error;
    bool is_noted = json_object_set_new(m->row, "refusal", json_string(tft_error_message(error))) == 0 &&
                    json_object_set_new(m->row, "effect", json_string("does not fit")) == 0;
    tft_error_destroy(error);
    return is_noted ? NULL : tft_error_no_memory();
}

tft_error *measure_point(sweeps *s, const point *measured, json_t **out_row)
{
    measurement m = {s, measured};
    m.row = json_pack("{s:s, s:s, s:I, s:I, s:n, s:n}", "study", s->study, "setting", measured->setting, "qubits",
                      (json_int_t)measured->qubits, "samples", (json_int_t)measured->samples, "seconds",
                      "pairs_per_second");
    tft_error *error = m.row ? note_refusal(&m, measure(&m)) : tft_error_no_memory();
    tft_runtime_destroy(m.runtime);
    free(m.features);
    free(m.matrix);
    if (error) json_decref(m.row);
    *out_row = error ? NULL : m.row;
    return tft_error_context(error, "%s, %s", s->study, measured->setting);
}

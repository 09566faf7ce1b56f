/* The points of each study. Those that the user has not listed lie around the base, so they suit any size and card. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "sweeps.h"

enum { MOST_VALUES = 64, CARD_QUBITS = 12, CARD_SAMPLES = 8192, CPU_QUBITS = 10, CPU_SAMPLES = 1024 };

typedef struct axis {
    double values[MOST_VALUES];
    int count;
} axis;

static TFT_PRINTF(2) point named(point base, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(base.setting, sizeof base.setting, format, args);
    va_end(args);
    return base;
}

static point with_text(point base, const char *option, const char *value)
{
    int index = 0;
    while (index < base.option_count && strcmp(base.options[index].name, option) != 0) index++;
    base.options[index].name = option;
    snprintf(base.options[index].value, sizeof base.options[index].value, "%s", value);
    base.option_count += index == base.option_count;
    return base;
}

static point with_number(point base, const char *option, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    return with_text(base, option, text);
}

static point with_switch(point base, const char *option, bool is_on)
{
    return with_text(base, option, is_on ? "true" : "false");
}

/* `out_row` may be NULL, and the row belongs to the sweeps. */
static tft_error *add_point(sweeps *s, point added, json_t **out_row)
{
    char detail[96];
    json_t *row = NULL;
    snprintf(detail, sizeof detail, "%s: %s", s->study, added.setting);
    tft_progress(s->runtime, "Study", s->studies_done, s->study_count, detail);
    TFT_TRY(measure_point(s, &added, &row));
    if (out_row) *out_row = row;
    return json_array_append_new(s->rows, row) == 0 ? NULL : tft_error_no_memory();
}

static axis given_axis(const sweeps *s, const char *attr)
{
    axis given = {0};
    int count = 0;
    const int64_t *whole = tft_node_ints(s->node, attr, &count);
    const double *real = whole ? NULL : tft_node_floats(s->node, attr, &count);
    for (; given.count < count; given.count++)
        given.values[given.count] = whole ? (double)whole[given.count] : real[given.count];
    return given;
}

/* The user's values, or else `centre` times the powers of two from `lowest` to `highest`, from 1 up to `most`. */
static axis doubling_axis(const sweeps *s, const char *attr, double centre, int lowest, int highest, double most)
{
    axis made = given_axis(s, attr);
    if (made.count) return made;
    for (int power = lowest; power <= highest; power++) {
        double value = floor(ldexp(centre, power));
        if (value >= 1 && value <= most) made.values[made.count++] = value;
    }
    return made;
}

static double usual_tile(const sweeps *s)
{
    return fmin(tft_json_number_at(s->base_row, "state_tile"), (double)s->base.samples);
}

static axis tile_axis(const sweeps *s)
{
    return doubling_axis(s, "tiles", usual_tile(s), -3, 2, (double)s->base.samples);
}

static axis stream_axis(const sweeps *s)
{
    return doubling_axis(s, "streams", 1, 0, 3, INFINITY);
}

/* A point whose tile is given takes nothing from the history, so it may add to it. */
static point at_tile(const sweeps *s, double tile)
{
    point tiled = with_number(s->base, "state-tile", tile);
    if (!s->is_on_card) return tiled;
    return with_switch(tiled, "learn-tiles", tft_runtime_number(s->runtime, "learn-tiles", 1) != 0);
}

/* The fraction of the card that leaves room for `share` of the buffers that `row` had. */
static double fraction_for(const json_t *row, double share)
{
    double context_bytes = tft_json_number_at(row, "context_bytes");
    double buffer_bytes = tft_json_number_at(row, "peak_device_bytes") - context_bytes;
    double bytes = context_bytes + tft_json_number_at(row, "margin_bytes") + share * buffer_bytes;
    double fraction = bytes / tft_json_number_at(row, "memory_cap_bytes") * tft_json_number_at(row, "vram_fraction");
    return fmin(ceil(1e4 * fraction) / 1e4, 1);
}

static tft_error *add_size(sweeps *s, int64_t setting, int64_t qubits, int64_t samples)
{
    point varied = named(s->base, "%lld", (long long)setting);
    varied.qubits = qubits;
    varied.samples = samples;
    return add_point(s, varied, NULL);
}

static tft_error *sweep_qubits(sweeps *s)
{
    axis counts = given_axis(s, "qubit_counts");
    bool is_given = counts.count > 0;
    for (int64_t qubits = s->base.qubits - 8; !is_given && qubits <= s->base.qubits + 4; qubits += 2) {
        if (qubits >= 1) counts.values[counts.count++] = (double)qubits;
    }
    for (int i = 0; i < counts.count; i++) {
        int64_t qubits = (int64_t)counts.values[i];
        TFT_TRY(add_size(s, qubits, qubits, s->base.samples));
    }
    return NULL;
}

static tft_error *sweep_samples(sweeps *s)
{
    axis counts = doubling_axis(s, "sample_counts", (double)s->base.samples, -4, 1, INFINITY);
    for (int i = 0; i < counts.count; i++) {
        int64_t samples = (int64_t)counts.values[i];
        TFT_TRY(add_size(s, samples, s->base.qubits, samples));
    }
    return NULL;
}

static tft_error *sweep_tile(sweeps *s)
{
    axis tiles = tile_axis(s);
    for (int i = 0; i < tiles.count; i++)
        TFT_TRY(add_point(s, named(at_tile(s, tiles.values[i]), "%.0f", tiles.values[i]), NULL));
    return NULL;
}

static tft_error *sweep_streams(sweeps *s)
{
    axis streams = stream_axis(s);
    for (int i = 0; i < streams.count; i++) {
        point varied = with_number(at_tile(s, usual_tile(s)), "num-streams", streams.values[i]);
        TFT_TRY(add_point(s, named(varied, "%.0f", streams.values[i]), NULL));
    }
    return NULL;
}

static tft_error *sweep_vram(sweeps *s)
{
    static const double shares[] = {0.25, 0.375, 0.5, 0.75, 1.5};
    axis fractions = given_axis(s, "fractions");
    if (!fractions.count) {
        for (; fractions.count < TFT_COUNT(shares); fractions.count++)
            fractions.values[fractions.count] = fraction_for(s->base_row, shares[fractions.count]);
        fractions.values[fractions.count++] = tft_json_number_at(s->base_row, "vram_fraction");
    }
    for (int i = 0; i < fractions.count; i++) {
        point varied = with_number(s->base, "vram-fraction", fractions.values[i]);
        TFT_TRY(add_point(s, named(varied, "%g", fractions.values[i]), NULL));
    }
    return NULL;
}

static tft_error *map_tiles_by_streams(sweeps *s)
{
    axis tiles = tile_axis(s);
    axis streams = stream_axis(s);
    for (int i = 0; i < tiles.count * streams.count; i++) {
        double tile = tiles.values[i / streams.count];
        double width = streams.values[i % streams.count];
        point varied = with_number(at_tile(s, tile), "num-streams", width);
        TFT_TRY(add_point(s, named(varied, "%.0f x %.0f", tile, width), NULL));
    }
    return NULL;
}

/* Measures a point, and notes how `column` differs from that of the row `before`. */
static tft_error *add_change(sweeps *s, const json_t *before, const char *column, point changed)
{
    json_t *row = NULL;
    TFT_TRY(add_point(s, changed, &row));
    if (json_object_get(row, "refusal")) return NULL;
    json_t *effect = json_sprintf("%s from %.0f to %.0f", column, tft_json_number_at(before, column),
                                  tft_json_number_at(row, column));
    return json_object_set_new(row, "effect", effect) == 0 ? NULL : tft_error_no_memory();
}

/* Dynamic batch shows only where a tile does not fit. */
static tft_error *ablate_memory(sweeps *s, const json_t *all_on, point fixed)
{
    double fraction = fraction_for(all_on, 0.5);
    point capped = with_number(fixed, "vram-fraction", fraction);
    point too_large = with_number(capped, "state-tile", (double)s->base.samples);
    TFT_TRY(add_change(s, all_on, "peak_device_bytes", named(capped, "vram_fraction %g", fraction)));
    TFT_TRY(add_change(s, all_on, "tile_shrinks",
                       named(with_switch(too_large, "dynamic-batch", true), "that cap, too large a tile")));
    return add_change(s, all_on, "tile_shrinks",
                      named(with_switch(too_large, "dynamic-batch", false), "the same, dynamic_batch off"));
}

static tft_error *ablate_card(sweeps *s, const json_t *all_on, point fixed)
{
    point unlearnt = with_switch(s->base, "autotune", true);
    TFT_TRY(add_change(s, all_on, "learnt_tilings", named(unlearnt, "learn_tiles off")));
    TFT_TRY(add_change(s, all_on, "tuned_kernels", named(with_switch(fixed, "autotune", false), "autotune off")));
    TFT_TRY(add_change(s, all_on, "streams", named(with_number(fixed, "num-streams", 1), "num_streams 1")));
    TFT_TRY(add_change(s, all_on, "graph_replays", named(with_switch(fixed, "cuda-graphs", false), "cuda_graphs off")));
    return ablate_memory(s, all_on, fixed);
}

/* The other points keep the tiling that the first has found, so that each differs from it in one switch. */
static tft_error *ablate(sweeps *s)
{
    json_t *all_on = NULL;
    point fixed = s->is_on_card ? with_switch(s->base, "autotune", true) : s->base;
    bool learns = s->is_on_card && tft_runtime_number(s->runtime, "learn-tiles", 1) != 0;
    TFT_TRY(add_point(s, named(learns ? with_switch(fixed, "learn-tiles", true) : fixed, "all on"), &all_on));
    if (json_object_get(all_on, "refusal")) return NULL;
    double tile = fmin(tft_json_number_at(all_on, "state_tile"), (double)s->base.samples);
    double quarter = ceil(tile / 4);
    fixed = with_number(fixed, "state-tile", tile);
    if (s->is_on_card) fixed = with_number(fixed, "num-streams", tft_json_number_at(all_on, "streams"));
    TFT_TRY(
        add_change(s, all_on, "blocks", named(with_number(fixed, "state-tile", quarter), "state_tile %.0f", quarter)));
    TFT_TRY(add_change(s, all_on, "states_prepared", named(with_switch(fixed, "precompute", false), "precompute off")));
    TFT_TRY(add_change(s, all_on, "profiled_bytes",
                       named(with_switch(fixed, "profile-memory", true), "profile_memory on")));
    return s->is_on_card ? ablate_card(s, all_on, fixed) : NULL;
}

/* The heat map comes before the ablation, whose first point learns from it. */
static const struct study {
    const char *name;
    tft_error *(*run)(sweeps *s);
    bool needs_card;
} studies[] = {
    {"qubits", sweep_qubits},   {"samples", sweep_samples},
    {"tile", sweep_tile},       {"streams", sweep_streams, true},
    {"vram", sweep_vram, true}, {"heatmap", map_tiles_by_streams, true},
    {"ablation", ablate},
};

static bool is_named(const sweeps *s, const char *study)
{
    int count = 0;
    const char *const *names = tft_node_strings(s->node, "studies", &count);
    for (int i = 0; i < count; i++) {
        if (strcmp(names[i], study) == 0) return true;
    }
    return false;
}

static bool is_wanted(const sweeps *s, const struct study *study)
{
    return tft_node_has(s->node, "studies") ? is_named(s, study->name) : s->is_on_card || !study->needs_card;
}

static int64_t size_or(const sweeps *s, const char *attr, int64_t fallback)
{
    return tft_node_has(s->node, attr) ? tft_node_int(s->node, attr) : fallback;
}

/* What earlier runs have tuned or learnt would favour some points, so the base takes neither, unless all are tuned. */
static tft_error *measure_base(sweeps *s)
{
    s->study = "base";
    s->base = (point){"as given", size_or(s, "qubits", s->is_on_card ? CARD_QUBITS : CPU_QUBITS),
                      size_or(s, "samples", s->is_on_card ? CARD_SAMPLES : CPU_SAMPLES)};
    if (s->is_on_card) {
        s->base = with_switch(s->base, "learn-tiles", false);
        s->base = with_switch(s->base, "autotune", tft_runtime_number(s->runtime, "autotune", 0) != 0);
    }
    return add_point(s, s->base, &s->base_row);
}

static tft_error *check_lists(const sweeps *s)
{
    for (const tft_attr *attr = tft_node_op(s->node)->attrs; attr->name; attr++) {
        int count = 0;
        if (attr->type == TFT_ATTR_INTS) tft_node_ints(s->node, attr->name, &count);
        if (attr->type == TFT_ATTR_FLOATS) tft_node_floats(s->node, attr->name, &count);
        if (count > MOST_VALUES)
            return tft_bad_input("%s has %d values, and may have %d", attr->name, count, MOST_VALUES);
    }
    return NULL;
}

tft_error *run_studies(sweeps *s)
{
    TFT_TRY(check_lists(s));
    for (const struct study *study = studies; study < studies + TFT_COUNT(studies); study++) {
        if (!is_wanted(s, study)) continue;
        if (study->needs_card && !s->is_on_card) return tft_bad_input("the study %s needs a GPU", study->name);
        s->study_count++;
    }
    TFT_TRY(measure_base(s));
    for (const struct study *study = studies; study < studies + TFT_COUNT(studies); study++) {
        if (!is_wanted(s, study)) continue;
        s->study = study->name;
        TFT_TRY(study->run(s));
        s->studies_done++;
    }
    tft_progress(s->runtime, "Study", s->studies_done, s->study_count, "");
    return NULL;
}

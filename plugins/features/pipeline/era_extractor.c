/* The tft_extractor of contracts/features.h. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cutter.h"
#include "operators.h"

typedef struct era_extractor {
    tft_extractor public;
    feature_layout layout;
    char fingerprint[64];

    /* These serve every round with one kind of time. */
    segment_batch *batch;
    tft_time_kind kind;
    cutter cut;

    /* The round. */
    tft_feature_reader *read;
    void *reader;
    int64_t done;
    int64_t last_time;
} era_extractor;

static tft_error *pass_features(void *self, const segment *segments TFT_UNUSED, int64_t count, const double *features)
{
    era_extractor *extractor = self;
    extractor->done += count;
    return extractor->read(extractor->reader, extractor->done - count, count, features);
}

static void drop_batch(era_extractor *extractor)
{
    cutter_clear(&extractor->cut);
    segment_batch_destroy(extractor->batch);
    extractor->batch = NULL;
}

static tft_error *begin(tft_extractor *public, const tft_era *eras, int64_t era_count, tft_time_kind kind,
                        tft_feature_reader *read, void *reader)
{
    era_extractor *extractor = (era_extractor *)public;
    for (int64_t i = 1; i < era_count; i++) {
        if (eras[i].start < eras[i - 1].start) return tft_failure("the eras do not rise by their start");
    }
    bool was_cut_short = extractor->done < extractor->cut.cuts.era_count || extractor->cut.has_started;
    if (was_cut_short || kind != extractor->kind) drop_batch(extractor);
    if (!extractor->batch)
        TFT_TRY(segment_batch_create(&extractor->layout, kind, pass_features, extractor, &extractor->batch));
    extractor->kind = kind;
    extractor->cut.batch = extractor->batch;
    extractor->cut.sensor_count = extractor->layout.sensor_count;
    extractor->cut.cuts = (cutting){.eras = eras, .era_count = era_count};
    extractor->read = read;
    extractor->reader = reader;
    extractor->done = 0;
    extractor->last_time = -FARTHEST_TIME;
    return NULL;
}

static bool is_dry(const era_extractor *extractor)
{
    return tft_run_is_dry(extractor->layout.settings->run);
}

static tft_error *add_rows(tft_extractor *public, const tft_batch *batch)
{
    era_extractor *extractor = (era_extractor *)public;
    const int64_t *times = batch->columns[0].cells;
    for (int64_t row = 0; row < batch->row_count; row++) {
        if (times[row] < extractor->last_time || times[row] >= FARTHEST_TIME)
            return tft_bad_input("a row's time is missing, infinite, or earlier than that of the row before");
        extractor->last_time = times[row];
    }
    if (is_dry(extractor)) return NULL;
    return cutter_add_rows(&extractor->cut, NULL, times, batch->columns + 1, 0, batch->row_count);
}

static tft_error *finish(tft_extractor *public)
{
    era_extractor *extractor = (era_extractor *)public;
    if (is_dry(extractor)) return NULL;
    TFT_TRY(cutter_end_series(&extractor->cut));
    return segment_batch_flush(extractor->batch);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return tft_hash(hash, text, strlen(text) + 1);
}

/* Databases keep it, so a set's fingerprint must stay the same from release to release. */
static void take_fingerprint(era_extractor *extractor, const tft_table *table)
{
    const feature_layout *layout = &extractor->layout;
    uint64_t hash = tft_hash(TFT_HASH_START, &layout->settings->thresholds, sizeof layout->settings->thresholds);
    for (int i = 0; i < layout->feature_count; i++) hash = hash_text(hash, layout->names[i]);
    for (int i = 0; i < layout->measure_count; i++) {
        const measure *planned = &layout->measures[i];
        for (int input = 0; input < planned->formula->input_count; input++)
            hash = hash_text(hash, table->column_names[layout->sensors[planned->sensors[input]]]);
    }
    snprintf(extractor->fingerprint, sizeof extractor->fingerprint, "%d features, %016" PRIx64, layout->feature_count,
             hash);
}

static void destroy(void *object)
{
    era_extractor *extractor = object;
    drop_batch(extractor);
    free(extractor);
}

tft_error *open_era_extractor(const tft_feature_set *set, const tft_table *table, const int32_t *reserved,
                              int reserved_count, tft_extractor **out_extractor)
{
    const feature_settings *settings = feature_settings_of(set);
    era_extractor *extractor = calloc(1, sizeof *extractor);
    if (!extractor) return tft_error_no_memory();
    TFT_TRY(tft_run_keep(settings->run, extractor, destroy));
    feature_layout *layout = &extractor->layout;
    TFT_TRY(layout_for_table(tft_run_arena(settings->run), settings, table, reserved, reserved_count, layout));
    take_fingerprint(extractor, table);
    extractor->public = (tft_extractor){
        .struct_size = sizeof extractor->public,
        .sensor_count = layout->sensor_count,
        .sensors = layout->sensors,
        .feature_count = layout->feature_count,
        .feature_names = layout->names,
        .fingerprint = extractor->fingerprint,
        .begin = begin,
        .add_rows = add_rows,
        .finish = finish,
    };
    *out_extractor = &extractor->public;
    return NULL;
}

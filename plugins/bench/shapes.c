/* The standard shapes of a TFT, and made-up tables for them. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <tftrun/random.h>

#include "bench.h"

enum { REAL = -1 };

static const model_shape shapes[] = {
    {"electricity", {370}, {REAL, REAL, REAL}, 0, 168, 160, 4, 64},
    {"electricity-large", {370}, {REAL, REAL, REAL}, 0, 168, 128, 4, 1024},
    {"wide", {100, 10, REAL}, {7, 24, REAL, REAL, REAL, REAL}, 12, 96, 256, 8, 64},
    {"wide-130", {100, 10, REAL}, {7, 24, REAL, REAL, REAL, REAL}, 120, 96, 256, 8, 64},
    {"odd", {370}, {REAL, REAL}, 0, 168, 50, 2, 7},
    {"even", {370}, {REAL, REAL, REAL}, 0, 168, 48, 2, 8},
    {"small", {8}, {7, REAL}, 1, 48, 16, 2, 8},
};

tft_error *find_shape(const char *name, const model_shape **out_shape)
{
    tft_hint hint = {.wrong = name};
    for (int i = 0; i < TFT_COUNT(shapes); i++) {
        *out_shape = &shapes[i];
        if (strcmp(shapes[i].name, name) == 0) return NULL;
        tft_hint_offer(&hint, shapes[i].name);
    }
    return tft_hint_error(&hint, "shape");
}

/* Evenly spread over -2 to 2. */
static double noise(int series, int time, int column)
{
    tft_random_words counter = {{(uint32_t)series, (uint32_t)time, (uint32_t)column}};
    return 4 * (double)tft_random_unit(tft_philox(counter, 0, TFT_DRAW_ROUNDS).word[0]) - 2;
}

static void write_inputs(FILE *file, const int *levels, int series, int time, int position)
{
    for (int i = 0; levels[i]; i++) {
        if (levels[i] == REAL) fprintf(file, ",%.3f", noise(series, time, i));
        if (levels[i] != REAL) fprintf(file, ",%d", position % levels[i]);
    }
}

/* The target follows a known input, so the loss must fall. Known inputs go on over the horizon. */
static void write_row(FILE *file, const model_shape *shape, int series, int time)
{
    int last_known = 0;
    while (shape->known[last_known + 1]) last_known++;
    fprintf(file, "%d,%d,", series, time);
    if (time < SERIES_STEPS)
        fprintf(file, "%.3f", noise(series, time, last_known) + sin(time / 4.0) + 0.1 * noise(series, time, -1));
    write_inputs(file, shape->statics, series, -1, series);
    write_inputs(file, shape->known, series, time, time);
    for (int i = 0; i < shape->observed; i++) fprintf(file, ",%.3f", noise(series, time, MOST_INPUTS + i));
    fputc('\n', file);
}

/* Categories and reals differ in the start of their names, so patterns can give the roles. */
tft_error *write_shape_table(const model_shape *shape, const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file) return tft_failure("cannot write %s: %s", path, strerror(errno));
    fputs("id,t,y", file);
    for (int i = 0; shape->statics[i]; i++)
        fprintf(file, ",%s_static%d", shape->statics[i] == REAL ? "real" : "kind", i);
    for (int i = 0; shape->known[i]; i++) fprintf(file, ",%s_known%d", shape->known[i] == REAL ? "real" : "kind", i);
    for (int i = 0; i < shape->observed; i++) fprintf(file, ",real_observed%d", i);
    fputc('\n', file);
    for (int series = 0; series < shape->statics[0]; series++) {
        for (int time = 0; time < SERIES_STEPS + HORIZON; time++) write_row(file, shape, series, time);
    }
    bool failed = ferror(file);
    return fclose(file) || failed ? tft_failure("cannot write %s: %s", path, strerror(errno)) : NULL;
}

bool add_shape_parameters(const model_shape *shape, tft_arena *arena, tft_list *parameters)
{
    const char *const all[] = {
        "series=id",
        "time=t",
        "target=y",
        "static=*_static*",
        "known=*_known*",
        "categorical=kind_*",
        "calendar=none",
        tft_arena_format(arena, "horizon=%d", HORIZON),
        tft_arena_format(arena, "lookback=%d", shape->lookback),
        tft_arena_format(arena, "hidden=%d", shape->hidden),
        tft_arena_format(arena, "heads=%d", shape->heads),
        tft_arena_format(arena, "batch=%d", shape->batch),
    };
    for (int i = 0; i < TFT_COUNT(all); i++) {
        if (!tft_list_push(arena, parameters, all[i])) return false;
    }
    return !shape->observed || tft_list_push(arena, parameters, "observed=*_observed*");
}

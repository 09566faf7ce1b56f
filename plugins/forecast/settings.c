/* The attributes of the windows operator that become part of a model. */
#include <stdlib.h>

#include "forecast.h"

const char *const filling_names[FILL_CONSTANT] = {"previous", "mean", "skip"};

/* Robust scaling is by series unless it says otherwise, since a window's own mean and deviation are not robust. */
static tft_error *read_scaling(const tft_node *node, fitting *fit)
{
    int count = 0;
    const char *const *words = tft_node_strings(node, "scaling", &count);
    fit->robust = name_index(words, count, "robust") >= 0;
    fit->method = fit->robust ? SCALING_SERIES : SCALING_WINDOW;
    int methods = 0;
    for (int method = 0; method < SCALING_COUNT; method++) {
        if (name_index(words, count, scaling_names[method]) < 0) continue;
        fit->method = (scaling)method;
        methods++;
    }
    fit->local_scale = fit->method == SCALING_WINDOW;
    return methods <= 1 ? NULL : tft_bad_input("scaling takes only one of window, series and global");
}

static tft_error *read_fill(const tft_node *node, fitting *fit)
{
    if (!tft_node_has(node, "fill")) return NULL;
    const char *text = tft_node_string(node, "fill");
    int way = name_index(filling_names, FILL_CONSTANT, text);
    char *end = NULL;
    fit->fill = way < 0 ? FILL_CONSTANT : (filling)way;
    fit->fill_value = way < 0 ? strtod(strcmp(text, "zero") == 0 ? "0" : text, &end) : 0;
    if (way >= 0 || (*text && !*end && isfinite(fit->fill_value))) return NULL;
    return tft_bad_input("fill is \"%.100s\", but must be previous, mean, skip or a number", text);
}

static tft_error *read_lower_bounds(tft_arena *arena, const tft_node *node, fitting *fit)
{
    int count = 0;
    const double *given = tft_node_floats(node, "lower_bound", &count);
    int targets = role_size(&fit->columns, ROLE_TARGET);
    if (!count) return NULL;
    if (count != 1 && is_wide(&fit->columns))
        return tft_bad_input("lower_bound has %d numbers, but the columns of a wide table share one", count);
    if (count != 1 && count != targets)
        return tft_bad_input("lower_bound has %d numbers, but must have one, or one for each of %d targets", count,
                             targets);
    fit->lower_bounds = tft_arena_array(arena, targets, sizeof *fit->lower_bounds);
    if (!fit->lower_bounds) return tft_error_no_memory();
    for (int i = 0; i < targets; i++) fit->lower_bounds[i] = given[count == 1 ? 0 : i];
    return NULL;
}

tft_error *read_window_settings(tft_arena *arena, const tft_node *node, const series_set *set, fitting *fit)
{
    *fit = (fitting){set->columns, .horizon = tft_node_int(node, "horizon"),
                     .season = tft_min(usual_season(&set->columns.step), INT32_MAX),
                     .scale_input = tft_node_int(node, "scale_input"), .trained_until = INT64_MIN};
    if (tft_node_has(node, "lookback")) fit->lookback = tft_node_int(node, "lookback");
    if (tft_node_has(node, "season")) fit->season = tft_node_int(node, "season");
    TFT_TRY(read_scaling(node, fit));
    TFT_TRY(read_fill(node, fit));
    return read_lower_bounds(arena, node, fit);
}

static void keep_setting(const tft_node *node, tft_run *run, const char *name, int64_t kept)
{
    if (tft_node_has(node, name) && tft_node_int(node, name) != kept)
        tft_run_notice(run, "the model that is trained further keeps its %s of %lld", name, (long long)kept);
}

static bool wants_other_inputs(const tft_node *node, const fitting *fit)
{
    int count = 0;
    const char *const *names = tft_node_strings(node, "calendar", &count);
    bool is_auto = name_index(names, count, "auto") >= 0;
    bool differs = tft_node_int(node, "scale_input") && !fit->scale_input;
    for (int input = 0; input < CALENDAR_COUNT; input++) {
        bool is_named = name_index(names, count, calendar_names[input]) >= 0;
        differs |= is_named ? !fit->calendar[input] : fit->calendar[input] && !is_auto;
    }
    const int64_t *cycles = tft_node_ints(node, "cycles", &count);
    return differs ||
           (count && (count != fit->cycle_count || memcmp(cycles, fit->cycles, (size_t)count * sizeof *cycles) != 0));
}

tft_error *adjust_window_settings(tft_arena *arena, const tft_node *node, tft_run *run, fitting *fit)
{
    fitting given = {0};
    int count = 0;
    const char *const *words = tft_node_strings(node, "scaling", &count);
    bool wants_log = name_index(words, count, "log") >= 0;
    TFT_TRY(read_scaling(node, &given));
    bool is_default = given.method == SCALING_WINDOW && !given.robust && !wants_log;
    if (!is_default && (given.method != fit->method || given.robust != fit->robust || wants_log != !!fit->log_shifts))
        tft_run_notice(run, "the model that is trained further keeps its scaling");
    if (wants_other_inputs(node, fit))
        tft_run_notice(run, "the model that is trained further keeps its calendar, cycles and scale_input");
    keep_setting(node, run, "horizon", fit->horizon);
    keep_setting(node, run, "lookback", fit->lookback);
    keep_setting(node, run, "season", fit->season);
    TFT_TRY(read_fill(node, fit));
    return read_lower_bounds(arena, node, fit);
}

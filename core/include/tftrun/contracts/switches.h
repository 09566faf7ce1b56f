/* The switches that steer how a device works, and the counters that show what they did, as JSON for a run's log and
 * metrics. Since 1.2. Each function gives a new object, or NULL when memory ran out. */
#ifndef TFTRUN_CONTRACTS_SWITCHES_H
#define TFTRUN_CONTRACTS_SWITCHES_H

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <tftrun/json.h>
#include <tftrun/runtime.h>

/* Null for an option that is unset, and so is left to the run. */
static inline json_t *tft_option_json(const tft_runtime *runtime, const char *name, tft_attr_type type)
{
    const char *text = tft_runtime_string(runtime, name);
    double number = tft_runtime_number(runtime, name, NAN);
    if (text) return json_string(text);
    if (!isfinite(number)) return json_null();
    if (type == TFT_ATTR_BOOL) return json_boolean(number != 0);
    return type == TFT_ATTR_INT && fabs(number) < 0x1p62 ? json_integer((json_int_t)number) : json_real(number);
}

static inline json_t *tft_switches_json(const tft_runtime *runtime)
{
    static const struct {
        const char *key, *option;
        tft_attr_type type;
    } switches[] = {
        {"kernel", "kernel", TFT_ATTR_STRING},
        {"state_tile", "state-tile", TFT_ATTR_INT},
        {"vram_fraction", "vram-fraction", TFT_ATTR_FLOAT},
        {"autotune", "autotune", TFT_ATTR_BOOL},
        {"precompute_all_states", "precompute", TFT_ATTR_BOOL},
        {"dynamic_batch", "dynamic-batch", TFT_ATTR_BOOL},
        {"num_streams", "num-streams", TFT_ATTR_INT},
        {"use_cuda_graphs", "cuda-graphs", TFT_ATTR_BOOL},
        {"learn_tiles", "learn-tiles", TFT_ATTR_BOOL},
        {"profile_memory", "profile-memory", TFT_ATTR_BOOL},
    };
    json_t *object = json_object();
    for (int i = 0; i < TFT_COUNT(switches); i++) {
        json_t *value = tft_option_json(runtime, switches[i].option, switches[i].type);
        if (json_object_set_new(object, switches[i].key, value) == 0) continue;
        json_decref(object);
        return NULL;
    }
    return object;
}

/* The counter GROUP.NAME goes into an object GROUP. */
static inline bool tft_add_counter_json(json_t *object, const char *name, double value)
{
    const char *dot = strchr(name, '.');
    if (dot) {
        char group[64];
        snprintf(group, sizeof group, "%.*s", (int)(dot - name), name);
        if (!json_object_get(object, group)) json_object_set_new(object, group, json_object());
        return tft_add_counter_json(json_object_get(object, group), dot + 1, value);
    }
    bool is_whole = fabs(value) < 0x1p62 && value == (double)(json_int_t)value;
    json_t *number = is_whole ? json_integer((json_int_t)value) : tft_json_finite(value);
    return json_object_set_new(object, name, number) == 0;
}

static inline json_t *tft_counters_json(tft_runtime *runtime)
{
    json_t *object = json_object();
    for (int i = 0; tft_runtime_counter_name(runtime, i); i++) {
        const char *name = tft_runtime_counter_name(runtime, i);
        if (tft_add_counter_json(object, name, *tft_runtime_counter(runtime, name))) continue;
        json_decref(object);
        return NULL;
    }
    return object;
}

#endif

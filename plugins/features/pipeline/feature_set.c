/* The operator feature_set. */
#include <strings.h>

#include "operators.h"

#define GREENHOUSE_SET "greenhouse"

typedef struct feature_set {
    tft_feature_set public;
    feature_settings settings;
} feature_set;

/* What the set greenhouse takes from tsfresh. */
static const char *const greenhouse_columns[] = {
    "length",
    "mean",
    "standard_deviation",
    "variance",
    "skewness",
    "kurtosis",
    "minimum",
    "maximum",
    "median",
    "quantile__q_0.[19]",
    "autocorrelation__lag_[123]",
    "partial_autocorrelation__lag_[123]",
};

static const char *const greenhouse_roles[] = {"temperature", "humidity", "par", "co2", "pipe", "actuators"};

static tft_error *add_to_choice(feature_settings *settings, const char *wanted)
{
    tft_hint hint = {.wrong = wanted};
    tft_hint_offer(&hint, GREENHOUSE_SET);
    if (strcasecmp(wanted, GREENHOUSE_SET) != 0)
        return hint.nearest && hint.distance <= 3 ? tft_hint_error(&hint, "set")
                                                  : feature_choice_add(&settings->choice, wanted);
    settings->has_greenhouse = true;
    for (int i = 0; i < TFT_COUNT(greenhouse_columns); i++)
        TFT_TRY(feature_choice_add(&settings->choice, greenhouse_columns[i]));
    return NULL;
}

static tft_error *read_greenhouse(const tft_node *node, feature_settings *settings)
{
    settings->thresholds = (greenhouse_thresholds){
        .max_gap = tft_node_float(node, "max_gap"),
        .growing_base = tft_node_float(node, "growing_base"),
        .growing_cap = tft_node_float(node, "growing_cap"),
        .heating_base = tft_node_float(node, "heating_base"),
        .cooling_base = tft_node_float(node, "cooling_base"),
        .least_move = tft_node_float(node, "least_move"),
    };
    if (settings->thresholds.growing_cap <= settings->thresholds.growing_base) {
        return tft_bad_input("growing_cap is %g, but must be above growing_base, which is %g",
                             settings->thresholds.growing_cap, settings->thresholds.growing_base);
    }
    name_list widths = names_of(node, "rolling");
    settings->rolling_count = widths.count;
    return rolling_widths_parse(tft_run_arena(settings->run), widths, &settings->rolling_widths);
}

static tft_error *read_settings(const tft_node *node, feature_settings *settings)
{
    int count = 0;
    const char *const *wanted = tft_node_strings(node, "set", &count);
    if (!count) return tft_bad_input("set is empty");
    for (int i = 0; i < count; i++) TFT_TRY(add_to_choice(settings, wanted[i]));
    settings->has_plain_names = tft_node_int(node, "plain_names");
    if (settings->has_greenhouse) return read_greenhouse(node, settings);
    for (int i = 0; i < TFT_COUNT(greenhouse_roles); i++) {
        if (tft_node_has(node, greenhouse_roles[i]))
            tft_run_notice(settings->run, "%s is given, but only set=greenhouse uses it", greenhouse_roles[i]);
    }
    return NULL;
}

const feature_settings *feature_settings_of(const tft_feature_set *set)
{
    return set->open == open_era_extractor ? &((const feature_set *)set)->settings : NULL;
}

static tft_error *run_feature_set(tft_node *node, tft_run *run)
{
    feature_set *set = tft_node_alloc(node, 1, sizeof *set);
    if (!set) return tft_error_no_memory();
    set->public = (tft_feature_set){sizeof set->public, open_era_extractor};
    set->settings.node = node;
    set->settings.run = run;
    TFT_TRY(tft_node_set_object(node, NULL, set, NULL));
    return read_settings(node, &set->settings);
}

const tft_op feature_set_op = {
    sizeof(tft_op),
    0,
    "feature_set",
    "A choice of features, and of the columns to compute them for\n"
    "A role that is not given falls to a column of its own name, or to the one named below; an empty one, to none.",
    NULL,
    TFT_PORTS({"set", .kind = TFT_KIND_FEATURE_SET}),
    TFT_ATTRS(
        {"set", TFT_ATTR_STRINGS, .fallback = "efficient",
         .doc = "Sets (minimal, efficient, comprehensive, greenhouse), calculators, or names in which * is any text"},
        {"columns", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "The sensors; by default all other columns"},
        {"exclude", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "Columns that are no sensors"},
        {"plain_names", TFT_ATTR_BOOL, .fallback = "false", .doc = "Name features with letters, digits and _ only"},
        {"batch_mb", TFT_ATTR_FLOAT, .fallback = "160", .limits = "0..1000000",
         .doc = "The most megabytes for a batch's rows and features, unless one segment needs more"},
        {"temperature", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "Of the air, in degrees Celsius: air_temp_c"},
        {"humidity", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "Relative, in percent: relative_humidity_percent"},
        {"par", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "Light in umol/m2/s: light_intensity_umol"},
        {"co2", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "In ppm: co2_measured_ppm"},
        {"pipe", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "The heating pipe's temperature: pipe_temp_1_c"},
        {"actuators", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL,
         .doc = "Positions that are compared in pairs: vent_pos_*_percent and curtain_*_percent"},
        {"rolling", TFT_ATTR_STRINGS, .fallback = "1min,5min,15min,1h", .doc = "The widths of the rolling windows"},
        {"max_gap", TFT_ATTR_FLOAT, .fallback = "900", .limits = "0..", .doc = "The most seconds that a row holds for"},
        {"growing_base", TFT_ATTR_FLOAT, .fallback = "10", .doc = "The temperature at which growth starts"},
        {"growing_cap", TFT_ATTR_FLOAT, .fallback = "30", .doc = "The temperature past which growth is no faster"},
        {"heating_base", TFT_ATTR_FLOAT, .fallback = "18", .doc = "Heating degree hours count below this"},
        {"cooling_base", TFT_ATTR_FLOAT, .fallback = "24", .doc = "Cooling degree hours count above this"},
        {"least_move", TFT_ATTR_FLOAT, .fallback = "1", .limits = "0..",
         .doc = "An actuator moves if it changes by more"}),
    .run = run_feature_set,
};

#include "layout.h"

#include <string.h>
#include <strings.h>

enum { MOST_FEATURES = 1 << 20, MOST_ACTUATORS = 64 };

/* A role that is not given falls to a column that is named after it, or to the usual column of a climate database. */
static const struct {
    const char *attr;
    const char *usual_column;
} roles[ROLE_COUNT] = {
    [ROLE_TEMPERATURE] = {"temperature", "air_temp_c"},
    [ROLE_HUMIDITY] = {"humidity", "relative_humidity_percent"},
    [ROLE_PAR] = {"par", "light_intensity_umol"},
    [ROLE_CO2] = {"co2", "co2_measured_ppm"},
    [ROLE_PIPE] = {"pipe", "pipe_temp_1_c"},
};

static const char *const usual_actuators[] = {"vent_pos_*_percent", "curtain_*_percent"};

typedef struct planner {
    tft_arena *arena;
    const tft_table *table;
    feature_layout *layout;
    int32_t role_sensors[ROLE_COUNT]; /* -1 for none */
    column_choice actuators;          /* until they are chosen, it has taken only the reserved columns */
} planner;

/* The column's place among the sensors, to which it is added if need be. */
static int32_t sensor_of(feature_layout *layout, int32_t column)
{
    int sensor = 0;
    while (sensor < layout->sensor_count && layout->sensors[sensor] != column) sensor++;
    if (sensor == layout->sensor_count) layout->sensors[layout->sensor_count++] = column;
    return sensor;
}

static int usual_column_for(const planner *p, sensor_role role)
{
    for (int i = 0; i < p->table->column_count; i++) {
        const char *name = p->table->column_names[i];
        if (p->actuators.is_taken[i]) continue;
        if (strcasecmp(name, roles[role].attr) == 0 || strcasecmp(name, roles[role].usual_column) == 0) return i;
    }
    return -1;
}

static tft_error *find_role(planner *p, sensor_role role)
{
    const char *name = tft_node_string(p->layout->settings->node, roles[role].attr);
    int column = name ? -1 : usual_column_for(p, role);
    if (name && *name)
        TFT_TRY(tft_error_context(tft_table_find_column(p->table, name, &column), "%s", roles[role].attr));
    p->role_sensors[role] = column < 0 ? -1 : sensor_of(p->layout, column);
    return NULL;
}

static void take_usual_actuators(planner *p)
{
    for (int i = 0; i < p->table->column_count; i++) {
        bool fits = false;
        for (int j = 0; j < TFT_COUNT(usual_actuators); j++)
            fits |= tft_table_column_fits(p->table, i, usual_actuators[j]);
        if (fits && !p->actuators.is_taken[i]) p->actuators.indices[p->actuators.count++] = i;
    }
}

static tft_error *find_actuators(planner *p)
{
    const tft_node *node = p->layout->settings->node;
    TFT_TRY(column_choice_take(&p->actuators, names_of(node, "actuators")));
    if (p->actuators.count == 1) return tft_bad_input("actuators names one column, but they are compared in pairs");
    if (!tft_node_has(node, "actuators")) take_usual_actuators(p);
    if (p->actuators.count > MOST_ACTUATORS)
        return tft_bad_input("there are %d actuators, and the limit is %d", p->actuators.count, MOST_ACTUATORS);
    return NULL;
}

static void notice_absent_roles(const planner *p)
{
    const feature_settings *settings = p->layout->settings;
    char list[64] = "";
    char *end = list;
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (p->role_sensors[role] >= 0 || tft_node_has(settings->node, roles[role].attr)) continue;
        end = stpcpy(stpcpy(end, end == list ? "" : ", "), roles[role].attr);
    }
    if (*list)
        tft_run_notice(settings->run, "no column is given as %s, so the features that need one are left out", list);
}

static int count_formulas(const formula *formulas)
{
    int count = 0;
    while (formulas[count].name) count++;
    return count;
}

static void plan_climate(const planner *p)
{
    for (const formula *climate = climate_formulas; climate->name; climate++) {
        measure planned = {climate};
        bool has_inputs = true;
        for (int i = 0; i < climate->input_count; i++) {
            planned.sensors[i] = p->role_sensors[climate->roles[i]];
            has_inputs &= planned.sensors[i] >= 0;
        }
        if (has_inputs) p->layout->measures[p->layout->measure_count++] = planned;
    }
}

static void plan_pair(feature_layout *layout, int32_t first_column, int32_t second_column)
{
    int32_t first = sensor_of(layout, first_column);
    int32_t second = sensor_of(layout, second_column);
    for (const formula *paired = actuator_formulas; paired->name; paired++)
        layout->measures[layout->measure_count++] = (measure){paired, {first, second}};
}

static tft_error *plan_measures(planner *p)
{
    for (int role = 0; role < ROLE_COUNT; role++) TFT_TRY(find_role(p, role));
    TFT_TRY(find_actuators(p));
    notice_absent_roles(p);
    const column_choice *actuators = &p->actuators;
    int pair_count = actuators->count * (actuators->count - 1) / 2;
    int most = count_formulas(climate_formulas) + pair_count * count_formulas(actuator_formulas);
    p->layout->measures = tft_arena_array(p->arena, most, sizeof *p->layout->measures);
    if (!p->layout->measures) return tft_error_no_memory();
    plan_climate(p);
    for (int a = 0; a < actuators->count; a++) {
        for (int b = a + 1; b < actuators->count; b++)
            plan_pair(p->layout, actuators->indices[a], actuators->indices[b]);
    }
    return NULL;
}

/* What follows a sensor's label, for one of its features. */
static const char *name_ending(tft_arena *arena, const feature_settings *settings, int feature)
{
    if (feature < settings->choice.count) {
        feature_name name = feature_name_of(settings->choice.columns[feature], settings->has_plain_names);
        return tft_arena_format(arena, "%s", name.text);
    }
    int rolling = feature - settings->choice.count;
    char *ending = tft_arena_format(arena, "rolling_%s__%s", settings->rolling_widths[rolling / ROLLING_SUMMARIES].text,
                                    rolling_summary_names[rolling % ROLLING_SUMMARIES]);
    if (ending && settings->has_plain_names) make_plain(ending);
    return ending;
}

static const char *measure_name(tft_arena *arena, const measure *planned, const char *const *labels)
{
    if (!planned->formula->takes_actuators) return planned->formula->name;
    return tft_arena_format(arena, "%s__%s__%s", labels[planned->sensors[0]], labels[planned->sensors[1]],
                            planned->formula->name);
}

static tft_error *name_features(tft_arena *arena, const char *const *labels, feature_layout *layout)
{
    const feature_settings *settings = layout->settings;
    int each = settings->choice.count + settings->rolling_count * ROLLING_SUMMARIES;
    int64_t count = (int64_t)each * layout->described_count + layout->measure_count;
    if (count > MOST_FEATURES) {
        return tft_bad_input("%d columns would have %lld features, and the limit is %d; choose some with columns, or "
                             "set layout=rows if each row is a series",
                             layout->described_count, (long long)count, MOST_FEATURES);
    }
    layout->features_per_sensor = each;
    layout->feature_count = (int)count;
    layout->names = tft_arena_array(arena, count, sizeof *layout->names);
    if (!labels || !layout->names) return tft_error_no_memory();
    for (int feature = 0; feature < each; feature++) {
        const char *ending = name_ending(arena, settings, feature);
        for (int sensor = 0; ending && sensor < layout->described_count; sensor++)
            layout->names[sensor * each + feature] = tft_arena_format(arena, "%s__%s", labels[sensor], ending);
    }
    for (int i = 0; i < layout->measure_count; i++)
        layout->names[each * layout->described_count + i] = measure_name(arena, &layout->measures[i], labels);
    for (int i = 0; i < layout->feature_count; i++) {
        if (!layout->names[i]) return tft_error_no_memory();
    }
    return NULL;
}

tft_error *layout_for_table(tft_arena *arena, const feature_settings *settings, const tft_table *table,
                            const int32_t *reserved, int reserved_count, feature_layout *out_layout)
{
    feature_layout *layout = out_layout;
    column_choice sensors;
    TFT_TRY(column_choice_init(&sensors, arena, table, reserved, reserved_count));
    TFT_TRY(column_choice_take_sensors(&sensors, settings->node, settings->run));
    *layout = (feature_layout){settings, sensors.indices, sensors.count, sensors.count};
    if (settings->has_greenhouse) {
        planner p = {arena, table, layout};
        TFT_TRY(column_choice_init(&p.actuators, arena, table, reserved, reserved_count));
        TFT_TRY(plan_measures(&p));
    }
    if (!layout->described_count && !layout->measure_count)
        return tft_bad_input("%s: no column is left to compute features of", table->name);
    const char **labels = label_columns(arena, table, layout->sensors, layout->sensor_count, settings->has_plain_names);
    return name_features(arena, labels, layout);
}

tft_error *layout_for_channels(tft_arena *arena, const feature_settings *settings, int count,
                               feature_layout *out_layout)
{
    *out_layout = (feature_layout){settings, .sensor_count = count, .described_count = count};
    const char **labels = tft_arena_array(arena, count, sizeof *labels);
    for (int i = 0; labels && i < count; i++) {
        labels[i] = count == 1 ? "value" : tft_arena_format(arena, "value_%d", i);
        if (!labels[i]) return tft_error_no_memory();
    }
    return name_features(arena, labels, out_layout);
}

/* Split conformal calibration. On the validation windows, each quantile's errors are measured in widths of the
 * model's own band. The quantile then moves by the error that leaves its share of them below it. */
#include <stdlib.h>

#include "facts.h"

#define CALIBRATION_NAME "calibration"

/* Keeps a band that has collapsed from making its errors infinite. In the model's units, where a deviation is 1. */
#define LEAST_WIDTH 0.01

/* Steps ahead are pooled into groups with enough values to place a tail quantile. */
enum { CALIBRATION_VERSION = 1, VALUES_PER_GROUP = 2000, MOST_GROUPS = 8 };

typedef struct calibrator {
    prediction scaled;
    int64_t windows, horizon, groups;
    int targets;
    double *errors;
    int64_t value_count, fewest; /* of all, and of the target that has the fewest */
} calibrator;

static double band_width(const double *values, int count)
{
    return count > 1 ? values[count - 1] - values[0] + LEAST_WIDTH : 1;
}

static int64_t group_of(int64_t step, int64_t groups, int64_t horizon)
{
    return step * groups / horizon;
}

/* A negative `group` takes all steps. Returns how many errors there are. */
static int64_t collect_errors(const calibrator *c, int target, int64_t group, int quantile)
{
    int64_t count = 0;
    for (int64_t at = 0; at < c->windows * c->horizon; at++) {
        double actual = c->scaled.targets[at * c->targets + target];
        const double *values = c->scaled.values + (at * c->targets + target) * c->scaled.quantile_count;
        if (isnan(actual) || (group >= 0 && group_of(at % c->horizon, c->groups, c->horizon) != group)) continue;
        c->errors[count++] = (actual - values[quantile]) / band_width(values, c->scaled.quantile_count);
    }
    return count;
}

/* The rank counts the value to come, and is rounded away from the median, so that a band errs on the wide side. */
static double shift_of(const calibrator *c, int target, int64_t group, int quantile)
{
    int64_t count = collect_errors(c, target, group, quantile);
    if (count < VALUES_PER_GROUP / 10) count = collect_errors(c, target, -1, quantile);
    if (!count) return 0;
    tft_sort_numbers(c->errors, count);
    double level = c->scaled.quantiles[quantile];
    double place = (double)(count + 1) * level;
    int64_t rank = (int64_t)(level < 0.5 ? floor(place + 1e-9) : ceil(place - 1e-9));
    return c->errors[tft_min(tft_max(rank, 1), count) - 1];
}

static json_t *shifts_json(calibrator *c)
{
    c->fewest = INT64_MAX;
    for (int target = 0; target < c->targets; target++) {
        int64_t count = collect_errors(c, target, -1, 0);
        c->value_count += count;
        c->fewest = tft_min(c->fewest, count);
    }
    c->groups = tft_max(tft_min(c->fewest / VALUES_PER_GROUP, tft_min(c->horizon, MOST_GROUPS)), 1);
    json_t *shifts = json_array();
    for (int target = 0; target < c->targets; target++) {
        for (int64_t group = 0; group < c->groups; group++) {
            for (int q = 0; q < c->scaled.quantile_count; q++)
                shifts = tft_json_appended(shifts, json_real(shift_of(c, target, group, q)));
        }
    }
    return shifts;
}

static void notice_few_values(tft_run *run, const calibrator *c)
{
    double tail = fmin(c->scaled.quantiles[0], 1 - c->scaled.quantiles[c->scaled.quantile_count - 1]);
    if ((double)c->fewest * tail >= 5) return;
    tft_run_notice(run,
                   "calibration has only %lld validation values for a target, which place its outer quantiles "
                   "poorly; a longer validation would give more",
                   (long long)c->fewest);
}

static tft_error *measure(tft_arena *arena, tft_node *node, tft_run *run, const tft_model *model,
                          const tft_source *source, tft_model **out_model)
{
    const encoded_series *data = source_data(source);
    const window_list *list = source_validation(source);
    calibrator c = {.windows = list->count, .horizon = data->fit->horizon, .targets = data->target_count};
    const tft_model *validated = model->before_refit ? model->before_refit : model;
    TFT_TRY(predict(arena, node, run, pass_of(node, run, validated, data, list), true, &c.scaled));
    if (!c.scaled.values) return NULL;
    c.errors = tft_arena_array(arena, c.windows * c.horizon, sizeof *c.errors);
    if (!c.errors) return tft_error_no_memory();
    json_t *shifts = shifts_json(&c);
    const char *text = tft_node_json_text(node, json_pack("{s:i, s:I, s:I, s:o}", "version", CALIBRATION_VERSION,
                                                          "values", (json_int_t)c.value_count, "groups",
                                                          (json_int_t)c.groups, "shifts", shifts));
    notice_few_values(run, &c);
    return text ? model->with_fitted(model, run, CALIBRATION_NAME, text, out_model) : tft_error_no_memory();
}

tft_error *calibrate_model(tft_node *node, tft_run *run, const tft_source *source, tft_model **model)
{
    if (!source_data(source) || !(*model)->with_fitted) {
        return tft_bad_input("node \"%s\": calibration needs a model from train, and the windows that trained it",
                             tft_node_name(node));
    }
    if (!source_validation(source)->count) {
        tft_run_notice(run, "there are no validation steps, so the quantiles are not calibrated");
        return NULL;
    }
    tft_arena arena = {0};
    tft_error *error = measure(&arena, node, run, *model, source, model);
    tft_arena_clear(&arena);
    return error;
}

bool is_calibrated(const tft_model *model)
{
    return model->fitted(model, CALIBRATION_NAME) != NULL;
}

static tft_error *shift_quantiles(const json_t *root, int64_t windows, int64_t horizon, int targets, prediction *scaled)
{
    const json_t *shifts = json_object_get(root, "shifts");
    int64_t groups = json_integer_value(json_object_get(root, "groups"));
    int count = scaled->quantile_count;
    if (json_integer_value(json_object_get(root, "version")) > CALIBRATION_VERSION)
        return tft_bad_input("its calibration needs a newer tftrun");
    bool fits = groups >= 1 && groups <= horizon && json_array_size(shifts) == (size_t)(targets * groups * count);
    for (size_t i = 0; fits && i < json_array_size(shifts); i++) fits = json_is_number(json_array_get(shifts, i));
    if (!fits) return tft_bad_input("its calibration does not fit its forecasts");
    for (int64_t cell = 0; cell < windows * horizon * targets; cell++) {
        double *values = scaled->values + cell * count;
        double width = band_width(values, count);
        int64_t first = (cell % targets * groups + group_of(cell / targets % horizon, groups, horizon)) * count;
        for (int q = 0; q < count; q++)
            values[q] += width * json_number_value(json_array_get(shifts, (size_t)(first + q)));
        sort_quantiles(values, count);
    }
    return NULL;
}

tft_error *apply_calibration(const tft_model *model, const encoded_series *data, int64_t windows, prediction *scaled)
{
    if (!is_calibrated(model)) return NULL;
    json_t *root = json_loads(model->fitted(model, CALIBRATION_NAME), 0, NULL);
    tft_error *error = shift_quantiles(root, windows, data->fit->horizon, data->target_count, scaled);
    json_decref(root);
    return tft_error_context(error, "%s", model->name);
}

static tft_error *run_calibrate(tft_node *node, tft_run *run)
{
    tft_model *model = tft_node_object(node, "model");
    if (tft_node_int(node, "enabled")) TFT_TRY(calibrate_model(node, run, tft_node_object(node, "source"), &model));
    const tft_model *saved = tft_node_object(node, "saved");
    if (saved && is_calibrated(saved) && !is_calibrated(model)) {
        tft_run_notice(run, "%s was calibrated, which does not carry over to new weights; calibrate=true does it again",
                       saved->name);
    }
    TFT_TRY(tft_node_set_object(node, "model", model, NULL));
    return tft_node_set_report(node, "report", json_pack("{s:b}", "calibrated", is_calibrated(model)));
}

const tft_op calibrate_op = {
    sizeof(tft_op),
    0,
    "calibrate",
    "Moves a model's quantiles so that they hold on the validation windows\nThe model keeps the calibration, and "
    "every forecast with it applies it.",
    TFT_PORTS({"model", .kind = TFT_KIND_MODEL},
              {"source", .doc = "The windows that trained the model", .kind = TFT_KIND_SOURCE},
              {"saved", TFT_PORT_OPTIONAL,
               "The model that was trained further, if any, to tell of a calibration that is lost", TFT_KIND_MODEL}),
    TFT_PORTS({"model", .kind = TFT_KIND_MODEL}, {"report", .kind = TFT_KIND_REPORT}),
    TFT_ATTRS({"enabled", TFT_ATTR_BOOL, .fallback = "true", .doc = "If false, the model passes unchanged"},
              PASS_ATTRS),
    .run = run_calibrate,
};

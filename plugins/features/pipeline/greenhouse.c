#include "greenhouse.h"

#include <math.h>
#include <stdlib.h>
#include <tftrun/support.h>

#define HOUR_SECONDS 3600.0
#define DAY_SECONDS 86400.0
#define MICROMOLES_IN_MOLE 1e6

/* The steps that decide for how long the last row of an open segment holds. */
enum { LAST_STEPS = 15 };

const char *const rolling_summary_names[ROLLING_SUMMARIES] = {"mean", "max_std", "max_range"};

static double ratio(double numerator, double divisor)
{
    return divisor == 0 ? NAN : numerator / divisor;
}

/* Summed as distances from the first value, so that a constant has no variance. */
static double mean(const double *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += values[i] - values[0];
    return values[0] + sum / (double)count;
}

/* The saturation curve of FAO-56, in kPa. */
#define SATURATION_AT_ZERO 0.6108
#define CURVE_SLOPE 17.27
#define CURVE_OFFSET 237.3

static double saturation_exponent(double celsius)
{
    return CURVE_SLOPE * celsius / (celsius + CURVE_OFFSET);
}

static double saturation_pressure(double celsius)
{
    return SATURATION_AT_ZERO * exp(saturation_exponent(celsius));
}

static double grams_per_cubic_metre(double kilopascals, double celsius)
{
    return 2166.8 * kilopascals / (celsius + 273.15);
}

static double pressure_deficit(double celsius, double percent)
{
    return saturation_pressure(celsius) * (1 - percent / 100);
}

static double dew_point(double celsius, double percent)
{
    if (percent <= 0) return NAN;
    double exponent = saturation_exponent(celsius) + log(percent / 100);
    return CURVE_OFFSET * exponent / (CURVE_SLOPE - exponent);
}

static double absolute_humidity(double celsius, double percent)
{
    return grams_per_cubic_metre(saturation_pressure(celsius) * percent / 100, celsius);
}

static double humidity_deficit(double celsius, double percent)
{
    return grams_per_cubic_metre(pressure_deficit(celsius, percent), celsius);
}

/* Rows for which the quantity is NaN do not count. */
static double mean_of_air(const formula_rows *rows, double (*quantity)(double celsius, double percent))
{
    double sum = 0;
    double count = 0;
    for (int64_t i = 0; i < rows->count; i++) {
        double value = quantity(rows->inputs[0][i], rows->inputs[1][i]);
        if (isnan(value)) continue;
        sum += value;
        count++;
    }
    return ratio(sum, count);
}

static double vpd_mean(const formula_rows *rows)
{
    return mean_of_air(rows, pressure_deficit);
}

static double dew_point_mean(const formula_rows *rows)
{
    return mean_of_air(rows, dew_point);
}

static double abs_humidity_mean(const formula_rows *rows)
{
    return mean_of_air(rows, absolute_humidity);
}

static double humidity_deficit_mean(const formula_rows *rows)
{
    return mean_of_air(rows, humidity_deficit);
}

static double moles_of(const formula_rows *rows, const double *light)
{
    double sum = 0;
    for (int64_t i = 0; i < rows->count; i++) sum += light[i] * rows->seconds[i];
    return sum / MICROMOLES_IN_MOLE;
}

static double light_integral(const formula_rows *rows)
{
    return moles_of(rows, rows->inputs[0]);
}

static double daily_light_integral(const formula_rows *rows)
{
    double seconds = 0;
    for (int64_t i = 0; i < rows->count; i++) seconds += rows->seconds[i];
    return ratio(light_integral(rows) * DAY_SECONDS, seconds);
}

/* The integral of sign (T - base), clamped to [0, most]. */
static double degree_seconds(const formula_rows *rows, double sign, double base, double most)
{
    double sum = 0;
    for (int64_t i = 0; i < rows->count; i++)
        sum += fmin(fmax(sign * (rows->inputs[0][i] - base), 0), most) * rows->seconds[i];
    return sum;
}

static double growing_degree_days(const formula_rows *rows)
{
    const greenhouse_thresholds *limits = rows->thresholds;
    return degree_seconds(rows, 1, limits->growing_base, limits->growing_cap - limits->growing_base) / DAY_SECONDS;
}

static double heating_degree_hours(const formula_rows *rows)
{
    return degree_seconds(rows, -1, rows->thresholds->heating_base, INFINITY) / HOUR_SECONDS;
}

static double cooling_degree_hours(const formula_rows *rows)
{
    return degree_seconds(rows, 1, rows->thresholds->cooling_base, INFINITY) / HOUR_SECONDS;
}

static double pipe_degree_hours(const formula_rows *rows)
{
    double sum = 0;
    for (int64_t i = 0; i < rows->count; i++)
        sum += fmax(rows->inputs[0][i] - rows->inputs[1][i], 0) * rows->seconds[i];
    return sum / HOUR_SECONDS;
}

static double light_per_heat(const formula_rows *rows)
{
    return ratio(moles_of(rows, rows->inputs[2]), pipe_degree_hours(rows));
}

static double ratio_of_means(const formula_rows *rows)
{
    return ratio(mean(rows->inputs[0], rows->count), mean(rows->inputs[1], rows->count));
}

typedef struct centred_products {
    double xx, xy, yy;
} centred_products;

static centred_products products_of(const formula_rows *rows)
{
    double x_mean = mean(rows->inputs[0], rows->count);
    double y_mean = mean(rows->inputs[1], rows->count);
    centred_products sums = {0};
    for (int64_t i = 0; i < rows->count; i++) {
        double x = rows->inputs[0][i] - x_mean;
        double y = rows->inputs[1][i] - y_mean;
        sums = (centred_products){sums.xx + x * x, sums.xy + x * y, sums.yy + y * y};
    }
    return sums;
}

static double correlation(const formula_rows *rows)
{
    centred_products sums = products_of(rows);
    double r = ratio(sums.xy, sqrt(sums.xx) * sqrt(sums.yy));
    return fabs(r) > 1 ? copysign(1, r) : r;
}

static double slope(const formula_rows *rows)
{
    centred_products sums = products_of(rows);
    return ratio(sums.xy, sums.xx);
}

static double co_move(const formula_rows *rows)
{
    double both = 0;
    double either = 0;
    for (int64_t i = 1; i < rows->count; i++) {
        bool a_moves = fabs(rows->inputs[0][i] - rows->inputs[0][i - 1]) > rows->thresholds->least_move;
        bool b_moves = fabs(rows->inputs[1][i] - rows->inputs[1][i - 1]) > rows->thresholds->least_move;
        both += a_moves && b_moves;
        either += a_moves || b_moves;
    }
    return ratio(both, either);
}

const formula climate_formulas[] = {
    {"vpd_mean", vpd_mean, 2, {ROLE_TEMPERATURE, ROLE_HUMIDITY}},
    {"dew_point_mean", dew_point_mean, 2, {ROLE_TEMPERATURE, ROLE_HUMIDITY}},
    {"abs_humidity_mean", abs_humidity_mean, 2, {ROLE_TEMPERATURE, ROLE_HUMIDITY}},
    {"humidity_deficit_mean", humidity_deficit_mean, 2, {ROLE_TEMPERATURE, ROLE_HUMIDITY}},
    {"light_integral", light_integral, 1, {ROLE_PAR}},
    {"dli", daily_light_integral, 1, {ROLE_PAR}},
    {"growing_degree_days", growing_degree_days, 1, {ROLE_TEMPERATURE}},
    {"heating_degree_hours", heating_degree_hours, 1, {ROLE_TEMPERATURE}},
    {"cooling_degree_hours", cooling_degree_hours, 1, {ROLE_TEMPERATURE}},
    {"pipe_degree_hours", pipe_degree_hours, 2, {ROLE_PIPE, ROLE_TEMPERATURE}},
    {"light_per_heat", light_per_heat, 3, {ROLE_PIPE, ROLE_TEMPERATURE, ROLE_PAR}},
    {"light_co2_efficiency", ratio_of_means, 2, {ROLE_PAR, ROLE_CO2}},
    {"light_co2_corr", correlation, 2, {ROLE_PAR, ROLE_CO2}},
    {"temp_humidity_corr", correlation, 2, {ROLE_TEMPERATURE, ROLE_HUMIDITY}},
    {"temp_humidity_slope", slope, 2, {ROLE_TEMPERATURE, ROLE_HUMIDITY}},
    {0},
};

const formula actuator_formulas[] = {
    {"sync", correlation, 2, .takes_actuators = true},
    {"co_move", co_move, 2, .takes_actuators = true},
    {0},
};

/* A segment with no end lasts one usual step past its last row: the median of its last steps. */
static int64_t last_step(const segment *rows)
{
    const int64_t *last = rows->times + rows->row_count - 1;
    if (rows->era.end != TFT_ERA_OPEN) return rows->era.end - *last;
    int64_t steps[LAST_STEPS] = {0};
    int64_t count = tft_min(rows->row_count - 1, LAST_STEPS);
    for (int64_t i = 0; i < count; i++) {
        int64_t step = last[-i] - last[-i - 1];
        int64_t place = i;
        for (; place > 0 && steps[place - 1] > step; place--) steps[place] = steps[place - 1];
        steps[place] = step;
    }
    return steps[(count - 1) / 2];
}

/* False if one of the values is infinite. */
static bool gather_rows(const measure *wanted, const segment *rows, tft_time_kind kind, formula_rows *out)
{
    double second = (double)ticks_in_second(kind);
    for (int64_t row = 0; row < rows->row_count; row++) {
        bool is_present = true;
        bool is_finite = true;
        for (int i = 0; i < wanted->formula->input_count; i++) {
            double value = segment_sensor(rows, wanted->sensors[i])[row];
            out->inputs[i][out->count] = value;
            is_present &= !isnan(value);
            is_finite &= !isinf(value);
        }
        if (!is_present) continue;
        if (!is_finite) return false;
        int64_t step = row + 1 < rows->row_count ? rows->times[row + 1] - rows->times[row] : last_step(rows);
        double seconds = (double)step / second;
        out->seconds[out->count++] = seconds < out->thresholds->max_gap ? seconds : out->thresholds->max_gap;
    }
    return true;
}

bool measure_compute(const measure *wanted, const greenhouse_thresholds *thresholds, const segment *rows,
                     tft_time_kind kind, greenhouse_scratch *scratch, double *out_value)
{
    *out_value = NAN;
    if (!rows->row_count) return true;
    if (rows->row_count > scratch->row_capacity) {
        double *doubles =
            reallocarray(scratch->doubles, (size_t)rows->row_count, (MOST_FORMULA_INPUTS + 1) * sizeof(double));
        if (!doubles) return false;
        scratch->doubles = doubles;
        scratch->row_capacity = rows->row_count;
    }
    formula_rows present = {thresholds, .seconds = scratch->doubles};
    for (int i = 0; i < MOST_FORMULA_INPUTS; i++) present.inputs[i] = scratch->doubles + (i + 1) * rows->row_count;
    if (gather_rows(wanted, rows, kind, &present) && present.count) *out_value = wanted->formula->compute(&present);
    if (isinf(*out_value)) *out_value = NAN;
    return true;
}

/* Whether the row shares no window with another, as is usual for widths up to the sensors' step. */
static bool stands_alone(const segment *rows, int64_t row, int64_t width)
{
    const int64_t *time = rows->times + row;
    return (row == 0 || time[0] - time[-1] >= width) && (row + 1 == rows->row_count || time[1] - time[0] >= width);
}

bool rolling_summarise(const segment *rows, int sensor, int64_t width, greenhouse_scratch *scratch,
                       double out_values[ROLLING_SUMMARIES])
{
    const double *values = segment_sensor(rows, sensor);
    double count = 0;
    double sum = 0;
    double variance = 0;
    double range = 0;
    rolling_window_restart(&scratch->window);
    for (int64_t row = 0; row < rows->row_count; row++) {
        if (isnan(values[row])) continue;
        rolling_summary window = {1, values[row], 0, values[row], values[row]};
        bool needs_window = isinf(values[row]) || !stands_alone(rows, row, width);
        if (needs_window && !rolling_window_advance(&scratch->window, width, rows->times[row], values[row], &window))
            return false;
        count++;
        sum += window.mean;
        if (window.squares > variance * window.count) variance = window.squares / window.count;
        if (window.greatest - window.least > range) range = window.greatest - window.least;
    }
    double mean_of_means = ratio(sum, count);
    out_values[0] = mean_of_means;
    out_values[1] = isnan(mean_of_means) ? NAN : sqrt(variance);
    out_values[2] = isnan(mean_of_means) ? NAN : range;
    return true;
}

void greenhouse_scratch_clear(greenhouse_scratch *scratch)
{
    free(scratch->doubles);
    rolling_window_clear(&scratch->window);
    *scratch = (greenhouse_scratch){0};
}

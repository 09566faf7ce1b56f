/* Features that know what a greenhouse's sensors measure, and when. docs/features.md has the formulas. */
#ifndef FEATURES_GREENHOUSE_H
#define FEATURES_GREENHOUSE_H

#include "rolling.h"
#include "segment.h"

typedef enum sensor_role { ROLE_TEMPERATURE, ROLE_HUMIDITY, ROLE_PAR, ROLE_CO2, ROLE_PIPE, ROLE_COUNT } sensor_role;

enum { MOST_FORMULA_INPUTS = 3, ROLLING_SUMMARIES = 3 };

/* Only doubles, so that its bytes can be hashed. */
typedef struct greenhouse_thresholds {
    double max_gap; /* seconds */
    double growing_base, growing_cap, heating_base, cooling_base;
    double least_move;
} greenhouse_thresholds;

/* The rows of a segment in which a formula's inputs are all present. */
typedef struct formula_rows {
    const greenhouse_thresholds *thresholds;
    int64_t count;
    double *inputs[MOST_FORMULA_INPUTS];
    double *seconds; /* for how long each row holds */
} formula_rows;

typedef struct formula {
    const char *name;
    double (*compute)(const formula_rows *rows);
    int input_count;
    sensor_role roles[MOST_FORMULA_INPUTS];
    bool takes_actuators; /* two of them, in place of roles */
} formula;

/* Each ends with a zeroed entry. */
extern const formula climate_formulas[];
extern const formula actuator_formulas[];

/* A formula, and the sensors that it is applied to. */
typedef struct measure {
    const formula *formula;
    int32_t sensors[MOST_FORMULA_INPUTS];
} measure;

/* One thread's memory. A zeroed one is empty. */
typedef struct greenhouse_scratch {
    double *doubles;
    int64_t row_capacity;
    rolling_window window;
} greenhouse_scratch;

void greenhouse_scratch_clear(greenhouse_scratch *scratch);

/* Both give false when out of memory. */
TFT_CHECKED bool measure_compute(const measure *wanted, const greenhouse_thresholds *thresholds, const segment *rows,
                                 tft_time_kind kind, greenhouse_scratch *scratch, double *out_value);
/* Over the windows that end at each of a sensor's values: the mean of their means, and their largest deviation and
 * range. */
TFT_CHECKED bool rolling_summarise(const segment *rows, int sensor, int64_t width, greenhouse_scratch *scratch,
                                   double out_values[ROLLING_SUMMARIES]);

extern const char *const rolling_summary_names[ROLLING_SUMMARIES];

#endif

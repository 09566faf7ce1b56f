/* The benchmarks of the device, of the Temporal Fusion Transformer and of Gram matrices. */
#ifndef BENCH_H
#define BENCH_H

#include <jansson.h>
#include <tftrun/contracts/benchmark.h>
#include <tftrun/json.h>

/* plugin.c */
typedef struct summary {
    double median;
    double spread; /* from the lowest to the highest, as a share of the median */
} summary;

enum { MOST_REPEATS = 99 };

/* Sorts `values`. */
summary summarise(double *values, int count);
int repeat_count(const tft_runtime *runtime);
/* What the user gave for a parameter, or NULL. `name` may be followed by "=" and a value. */
const char *given_value(const tft_benchmark_call *call, const char *name);

/* limits.c. The best that our own kernels reach on the device, each measured by one large node. */
typedef struct device_limits {
    summary flops_per_second;
    summary bytes_per_second;
} device_limits;

extern const tft_benchmark limits_benchmark;
tft_error *measure_limits(tft_runtime *runtime, bool mixed, device_limits *out_limits);

/* shapes.c */
enum { MOST_INPUTS = 8, HORIZON = 24, SERIES_STEPS = 400 };

/* `statics` and `known` hold the levels of each category and -1 for each real, and end at a 0. */
typedef struct model_shape {
    const char *name;
    int statics[MOST_INPUTS], known[MOST_INPUTS];
    int observed, lookback, hidden, heads, batch;
} model_shape;

tft_error *find_shape(const char *name, const model_shape **out_shape);
/* Writes a made-up table with a series for each level of the first static input. */
tft_error *write_shape_table(const model_shape *shape, const char *path);
/* Adds the parameters of forecast.yaml that describe the table and the model. False when out of memory. */
bool add_shape_parameters(const model_shape *shape, tft_arena *arena, tft_list *parameters);

/* tft.c */
extern const tft_benchmark tft_model_benchmark;

/* quantum.c, and sweeps.c */
extern const tft_benchmark quantum_benchmark;
extern const tft_op gram_sweeps_op;

#endif

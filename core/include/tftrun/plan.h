/* A plan is a builder's nodes made ready to run many times: unused nodes dropped, memory assigned, kernels
 * prepared. Running it parses nothing, allocates nothing and looks nothing up by name. One thread at a time. */
#ifndef TFTRUN_PLAN_H
#define TFTRUN_PLAN_H

#include <tftrun/builder.h>

typedef struct tft_plan tft_plan;

typedef struct tft_plan_options {
    uint32_t struct_size;
    bool describe_only;    /* neither allocate nor compile: the plan can be described but not run */
    int64_t expected_runs; /* lets a backend judge how much tuning would pay */
    /* NULL, or from tft_plan_write_tuning. The same plan on the same kind of device then keeps to those choices. */
    const char *tuning;
} tft_plan_options;

/* Fails with the builder's error, if it has one. The builder serves one plan, and must outlive it. */
TFT_API TFT_CHECKED tft_error *tft_plan_create(tft_builder *builder, const tft_plan_options *options,
                                               tft_plan **out_plan);
TFT_API void tft_plan_destroy(tft_plan *plan);

/* Queues one run. A fault on the device may surface only at the next read. */
TFT_API TFT_CHECKED tft_error *tft_plan_run(tft_plan *plan);

/* False while further runs may still change to kernels that round differently. */
TFT_API bool tft_plan_is_tuned(const tft_plan *plan);
/* Appends the tuning choices, as one printable line. */
TFT_API void tft_plan_write_tuning(const tft_plan *plan, tft_text *text);
/* Runs once, slowly. If a kept or stored value is then not finite, appends the node in which that began. */
TFT_API TFT_CHECKED tft_error *tft_plan_trace_non_finite(tft_plan *plan, tft_text *text);

/* A plan that does not train computes what depends on weights alone only once. Call this when they change. */
TFT_API void tft_plan_weights_changed(tft_plan *plan);

/* Copy a row-major input, weight, clock or kept value from or to the host, after all queued runs. */
TFT_API TFT_CHECKED tft_error *tft_plan_read(tft_plan *plan, const tft_value *value, void *out_data);
TFT_API TFT_CHECKED tft_error *tft_plan_write(tft_plan *plan, const tft_value *value, const void *data);

/* The device memory that the plan itself holds. */
TFT_API int64_t tft_plan_bytes(const tft_plan *plan);

/* What one run does: the operations of its products, and the least bytes that its steps read and write. */
TFT_API void tft_plan_cost(const tft_plan *plan, double *out_flops, double *out_bytes);

/* Appends the steps with their shapes, backends and kernels, then the rewrites and the memory. */
TFT_API void tft_plan_describe(const tft_plan *plan, tft_text *text);
/* Appends the steps as a Graphviz cluster. */
TFT_API void tft_plan_draw(const tft_plan *plan, const char *name, tft_text *text);
/* Under the option `verbose-profile`, appends when each step of the latest run started and how long it took. */
TFT_API TFT_CHECKED tft_error *tft_plan_profile(tft_plan *plan, tft_text *text);

#endif

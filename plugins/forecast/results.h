/* What is made with a trained model: forecasts, backtests and explanations. */
#ifndef RESULTS_H
#define RESULTS_H

#include "forecast.h"

/* predict.c. The forecasts of a list of windows, in the data's units, with quantiles that never cross. */
typedef struct prediction {
    int quantile_count;
    double *quantiles;
    double *values; /* [window, horizon, target, quantile]; NULL in a dry run */
    const char *backend;
    tft_dtype compute_type;
} prediction;

tft_error *predict(const tft_node *node, tft_run *run, const encoded_series *data, const window_list *list,
                   prediction *out);

/* scores.c. Scores a backtest beside the naive forecasts, as a report and as lines for the user. */
tft_error *report_scores(tft_node *node, tft_run *run, const encoded_series *data, const window_list *list,
                         const prediction *made);

extern const tft_op forecast_op;
extern const tft_op backtest_op;

#endif

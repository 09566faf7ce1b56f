/* Scores of a backtest, which docs/evaluation.md defines. */
#ifndef SCORES_H
#define SCORES_H

#include "facts.h"

enum { MODEL, SEASONAL, LAST_VALUE, CONTENDERS };

typedef enum score {
    SCORE_MAE,
    SCORE_RMSE,
    SCORE_MASE,
    SCORE_ND,
    SCORE_WQL,
    SCORE_SQL,
    SCORE_BIAS,
    SCORE_COVERAGE,
    SCORE_COUNT,
} score;

/* The sums over some values that each contender's scores follow from. */
typedef struct tally {
    int quantile_count;
    double *sums;
} tally;

double tally_values(tally sums);
/* NaN where a score is not defined. */
double tally_score(tally sums, int contender, score which);
double tally_risk(tally sums, int contender, int quantile);
/* The share of the values at or below a quantile. */
double tally_below(tally sums, int contender, int quantile);

typedef struct score_sheet {
    tally overall;
    tally *by_step;
    tally *by_target;
    int64_t scored, unscaled, unfounded; /* forecasts: all that count, those with no MASE, those with no history */
} score_sheet;

/* Is given the tally of each span and target in turn. */
typedef void series_reader(void *reader, int span, int target, tally sums);

/* The naive forecasts' deviation comes from the last `naive_history` steps before an origin, or with 0 from all. */
tft_error *score_backtest(tft_arena *arena, const forecasts *made, int64_t naive_history, series_reader *read,
                          void *reader, score_sheet *out_sheet);

/* score_report.c. Sets the ports `by_series`, `by_horizon` and `report`, which starts with `facts`, and tells the user.
 */
tft_error *report_scores(tft_node *node, tft_run *run, forecasts *made, json_t *facts);

#endif

/* The three explanations of Lim et al., section 7: variable importance, attention patterns and regimes. */
#ifndef EXPLAIN_H
#define EXPLAIN_H

#include "facts.h"
#include "statistics.h"

/* The paper takes an origin whose distance is above this for another regime. */
#define REGIME_DISTANCE 0.3

/* The model's outputs. The first three are selection weights. */
typedef enum aspect_kind { ASPECT_STATIC, ASPECT_PAST, ASPECT_FUTURE, ASPECT_ATTENTION, ASPECT_COUNT } aspect_kind;
extern const char *const aspect_names[ASPECT_COUNT];

/* An output as [batch, rows, slots]. A slot is a variable, or one cell of the attention. */
typedef struct aspect {
    int64_t rows;
    int64_t slots;      /* 0 when the model lacks the output */
    int64_t unit;       /* slots that must be gathered together */
    const char **names; /* of the variables */
    float *summaries;   /* [slot, SUMMARY_SIZE] */
} aspect;

typedef struct explanation {
    tft_arena arena;
    const series_set *set;
    fitting fit;
    origin_list origins;
    aspect aspects[ASPECT_COUNT];
    double *distances; /* for each origin; NULL when no series has two */
} explanation;

static inline int64_t window_length(const fitting *fit)
{
    return fit->lookback + fit->horizon;
}

/* explain_measure.c. Fills in the aspects and the distances. */
tft_error *measure_explanation(explanation *made, const tft_node *node, tft_run *run, const encoded_series *data,
                               const window_list *list);
/* explain_report.c. Sets the node's outputs. */
tft_error *publish_explanation(tft_node *node, const explanation *made);

#endif

/* What a train node was asked to do. A search may change the graph and the learning rate. */
#ifndef RECIPE_H
#define RECIPE_H

#include <tftrun/ranks.h>

#include "train.h"

/* The settings that are not here are the node's attributes. */
typedef struct recipe {
    const tft_node *node;
    const tft_graph *graph;
    const tft_model *start;           /* NULL to start from the seed */
    const tft_collective *collective; /* NULL for one rank */
    double learning_rate;
    int members;
    bool spreads; /* the collective joins the run's several ranks, so each may also train a job of its own */
} recipe;

static inline int recipe_ranks(const recipe *settings)
{
    return settings->collective ? settings->collective->rank_count : 1;
}

static inline int recipe_rank(const recipe *settings)
{
    return settings->collective ? settings->collective->rank : 0;
}

/* Where a rank's share of a batch starts. */
static inline int64_t recipe_first_sample(const recipe *settings, int rank)
{
    return tft_node_int(settings->node, "batch") * rank / recipe_ranks(settings);
}

static inline int64_t recipe_step_samples(const recipe *settings)
{
    return tft_node_int(settings->node, "batch") * tft_node_int(settings->node, "accumulate");
}

#endif

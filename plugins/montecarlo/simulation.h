/* The operators that simulate, as their kernels and their users see them. */
#ifndef SIMULATION_H
#define SIMULATION_H

#include <string.h>
#include <tftrun/plugin.h>

#include "paths/terms.h"

enum { MOST_BINS = 256 };

/* One warp runs all steps of its paths in one launch, so their number is what keeps a launch short. */
#define STEPS_ATTR                                                                                   \
    {                                                                                                \
        "steps", TFT_ATTR_INT, TFT_ATTR_OPTIONAL,                                                    \
            .limits = "1..100000",                                                                   \
            .doc = "Time steps in a path; by default 64, or 1 for a European payoff under log_euler" \
    }
#define SCHEME_ATTR                                                                                        \
    {                                                                                                      \
        "scheme", TFT_ATTR_STRING, .fallback = "log_euler", .limits = "log_euler|euler",                   \
                                   .doc = "log_euler is exact at any number of steps, and euler is biased" \
    }
#define PAYOFF_ATTR                                                                                              \
    {                                                                                                            \
        "payoff", TFT_ATTR_STRING,                                                                               \
            .fallback = "european", .limits = "european|asian|geometric",                                        \
            .doc = "On the last price, or on the arithmetic or the geometric mean of the prices after each step" \
    }
#define PRECISION_ATTR                                                                                          \
    {                                                                                                           \
        "precision", TFT_ATTR_STRING, .fallback = "fp32", .limits = "fp32|fp64", .doc = "The paths' arithmetic" \
    }
#define NORMALISE_ATTR                                                                                                 \
    {                                                                                                                  \
        "normalise", TFT_ATTR_BOOL, .fallback = "false",                                                               \
                                    .doc = "Rescale the paths so that their mean is the forward, which biases a price" \
    }
#define PATH_ATTRS STEPS_ATTR, SCHEME_ATTR, PAYOFF_ATTR, PRECISION_ATTR

static inline bool attr_is(const tft_node *node, const char *attr, const char *value)
{
    return tft_node_has(node, attr) && strcmp(tft_node_string(node, attr), value) == 0;
}

static inline bool wants_fp64(const tft_node *node)
{
    return attr_is(node, "precision", "fp64");
}

static inline int read_option(const tft_node *node)
{
    return attr_is(node, "option", "call") ? CALL : PUT;
}

/* A tile is about 256 steps of each lane, which hides the cost of joining its sums. */
static inline int tile_rounds(path_rules rules)
{
    int rounds = 32;
    while (rounds > 1 && rounds * rules.steps > 256) rounds /= 2;
    return rounds;
}

/* simulation.c. Attributes that the node's operator lacks read as their defaults. */
path_rules read_rules(const tft_node *node);

tft_error *check_normalising(const tft_node *node);

extern const char *const payoff_names[3];

/* The PATH_ATTRS of some rules, for TFT_EMIT. */
#define PATH_ARGS(rules, fp64)                                                                       \
    TFT_INT("steps", (rules).steps), TFT_STRING("scheme", (rules).is_euler ? "euler" : "log_euler"), \
        TFT_STRING("payoff", payoff_names[(rules).payoff]), TFT_STRING("precision", (fp64) ? "fp64" : "fp32")

tft_error *register_simulation(tft_registry *registry);
tft_error *register_recipes(tft_registry *registry);

/* cpu/kernels.c, compiled for each of these. */
tft_error *register_portable_32(tft_registry *registry);
tft_error *register_portable_64(tft_registry *registry);
tft_error *register_avx2_32(tft_registry *registry);
tft_error *register_avx2_64(tft_registry *registry);
tft_error *register_avx512_32(tft_registry *registry);
tft_error *register_avx512_64(tft_registry *registry);

#endif

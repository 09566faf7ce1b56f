/* Paths simulated one at a time in double precision, from the random numbers as docs/monte-carlo.md describes them. */
#ifndef TEST_PLAIN_PATHS_H
#define TEST_PLAIN_PATHS_H

#include <tftrun/random.h>

#include "support.h"

#define SEED INT64_C(0x123456789ABC)

typedef struct setting {
    const char *payoff, *scheme, *precision;
    int paths, steps;
    bool antithetic, control, greeks;
} setting;

typedef struct contract {
    double spot, strike, expiry, rate, dividend, volatility;
    uint32_t row;
} contract;

static inline double normal_at(uint32_t row, int path, int step)
{
    tft_random_words block = tft_philox((tft_random_words){{(uint32_t)path / 4, (uint32_t)step, row, 0}}, SEED, 10);
    double radius = sqrt(-2 * log(fabs((int32_t)block.word[path & 2] + 0.5) * 0x1p-31));
    double angle = M_PI * (int32_t)block.word[(path & 2) + 1] * 0x1p-31;
    return radius * (path % 2 ? sin(angle) : cos(angle));
}

static inline double underlying_of(setting how, contract c, int path, double side)
{
    double time = c.expiry / how.steps;
    double drift = (c.rate - c.dividend) * time;
    double spread = c.volatility * sqrt(time);
    double last = c.spot;
    double sum = 0;
    double log_sum = 0;
    for (int step = 0; step < how.steps; step++) {
        double noise = spread * side * normal_at(c.row, path, step);
        last *= strcmp(how.scheme, "euler") == 0 ? fabs(1 + drift + noise) : exp(drift - spread * spread / 2 + noise);
        sum += last;
        log_sum += log(last);
    }
    if (strcmp(how.payoff, "european") == 0) return last;
    return strcmp(how.payoff, "asian") == 0 ? sum / how.steps : exp(log_sum / how.steps);
}

/* Of a path, or the mean of a pair. The `sign` is 1 for a call, -1 for a put, and 0 for the underlying itself. */
static inline double sample_of(setting how, contract c, int path, int sign)
{
    double sum = 0;
    for (int side = 0; side <= how.antithetic; side++) {
        double underlying = underlying_of(how, c, path, side ? -1 : 1);
        sum += sign ? fmax(sign * (underlying - c.strike), 0) : underlying;
    }
    return exp(-c.rate * c.expiry) * sum / (1 + how.antithetic);
}

/* With the spot that makes the mean of the paths the forward. */
static inline contract normalised(setting how, contract c)
{
    double sum = 0;
    for (int path = 0; path < how.paths; path++) sum += sample_of(how, c, path, 0);
    c.spot *= c.spot * exp(-c.dividend * c.expiry) / (sum / how.paths);
    return c;
}

#endif

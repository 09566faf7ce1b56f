/* Prices in closed form. */
#include "montecarlo.h"

static double normal_share_below(double x)
{
    return erfc(-x * M_SQRT1_2) / 2;
}

double certain_growth(path_rules rules, const double *contract)
{
    double drift = (contract[RATE] - contract[DIVIDEND]) * contract[EXPIRY];
    double step = drift / rules.steps;
    if (rules.payoff == EUROPEAN || step == 0) return exp(drift);
    if (rules.payoff == GEOMETRIC) return exp((drift + step) / 2);
    return expm1(drift) / -expm1(-step) / rules.steps;
}

/* The mean of M logarithms drifts for (M + 1) / 2M of the time, and has (M + 1)(2M + 1) / 6M^2 of the variance. */
lognormal exact_law(path_rules rules, const double *contract)
{
    double steps = rules.payoff == EUROPEAN ? 1 : rules.steps;
    double drift_time = contract[EXPIRY] * (steps + 1) / (2 * steps);
    double variance_time = drift_time * ((2 * steps + 1) / (3 * steps));
    double variance_rate = contract[VOLATILITY] * contract[VOLATILITY];
    double growth =
        (contract[RATE] - contract[DIVIDEND]) * drift_time + variance_rate * (variance_time - drift_time) / 2;
    return (lognormal){contract[SPOT] * exp(growth), contract[VOLATILITY] * sqrt(variance_time)};
}

static bool is_settled(lognormal law, double strike)
{
    return law.deviation == 0 || law.mean == 0 || strike == 0;
}

/* The share of the mean of the underlying's `power` that comes from outcomes in the money. */
static double moment_share(lognormal law, double strike, int option, int power)
{
    double sign = option_sign(option);
    if (is_settled(law, strike)) return sign * (law.mean - strike) > 0;
    return normal_share_below(sign * (log(law.mean / strike) / law.deviation + (power - 0.5) * law.deviation));
}

payoff_law payoff_law_of(lognormal law, double strike, int option)
{
    double chance = moment_share(law, strike, option, 0);
    double share = moment_share(law, strike, option, 1);
    double mean = option_sign(option) * (law.mean * share - strike * chance);
    double second_moment = law.mean * law.mean * exp(law.deviation * law.deviation);
    double square =
        second_moment * moment_share(law, strike, option, 2) - strike * (2 * law.mean * share - strike * chance);
    double variance = square - mean * mean;
    return (payoff_law){chance, share, mean <= 0 ? 0 : mean, variance <= 0 ? 0 : sqrt(variance)};
}

double formula_price(path_rules rules, const double *contract, int option)
{
    return discount_of(contract) * payoff_law_of(exact_law(rules, contract), contract[STRIKE], option).mean;
}

/* From a contract to its terms, and from its sums to estimates. */
#include <float.h>

#include "pricer.h"

/* A payoff moves about one for one with its control. A steeper fit comes from a few paths in the money, and would
 * magnify their noise. */
#define STEEPEST_FIT 2.0
/* With fewer paths in the money to expect, their spread says little: most often none, and so a standard error of 0. */
#define FEWEST_HITS 30

/* An arithmetic mean has the tail of its last term. */
static lognormal tail_law(path_rules rules, const double *contract)
{
    if (rules.payoff == ASIAN) rules.payoff = EUROPEAN;
    return exact_law(rules, contract);
}

/* A lognormal's variance comes from outcomes 2 s deviations out, and n paths reach about the root of 2 ln n. */
static bool is_too_volatile(const pricing *settings, const double *contract)
{
    double deviation = tail_law(settings->rules, contract).deviation;
    return !is_certain(contract) && 2 * deviation * deviation > log((double)settings->paths);
}

static bool controls_by_underlying(path_rules rules)
{
    return rules.control && rules.payoff != ASIAN;
}

bool misses_the_tail(const pricing *settings, const double *contract)
{
    return is_too_volatile(settings, contract) && !controls_by_underlying(settings->rules);
}

double set_pricing_terms(const pricing *settings, const double *contract, double *out_terms)
{
    path_rules rules = settings->rules;
    double unit = set_path_terms(rules, contract, out_terms);
    double certain = contract[SPOT] * certain_growth(rules, contract) / unit;
    lognormal law = exact_law(rules, contract);
    for (int option = 0; option < OPTIONS; option++) {
        double gain = option_sign(option) * (certain - out_terms[TERM_STRIKE]);
        double control = rules.payoff == ASIAN ? payoff_law_of(law, contract[STRIKE], option).mean : law.mean;
        out_terms[TERM_VALUE_CENTRES + option] = fmax(gain, 0);
        out_terms[TERM_CONTROL_CENTRES + option] = control / unit;
        out_terms[TERM_DELTA_CENTRES + option] = gain > 0 ? certain : 0;
    }
    for (int i = 0; !settings->fp64 && i < TERM_SIZE; i++) out_terms[i] = (float)out_terms[i];
    return unit;
}

static double standard_error(double squares, double count, int fitted)
{
    return count > fitted ? sqrt((squares < 0 ? 0 : squares) / (count - fitted) / count) : NAN;
}

/* `sums` holds a sum, and then that of the squares. */
static double squares_about_mean(const double *sums, double count)
{
    return sums[1] - sums[0] * sums[0] / count;
}

static estimate mean_of(const double *sums, double count, double centre)
{
    return (estimate){centre + sums[0] / count, standard_error(squares_about_mean(sums, count), count, 1)};
}

static double control_products(const double *sums, double count)
{
    return sums[SUM_PRODUCTS] - sums[SUM_VALUE] * sums[SUM_CONTROL] / count;
}

/* By least squares. Where the paths miss the tail that would decide the fit, the call is taken as the put plus the
 * underlying, which leaves nothing of that tail in either. */
static double control_slope(const pricing *settings, const double *contract, int option, const double *sums)
{
    if (controls_by_underlying(settings->rules) && is_too_volatile(settings, contract)) return option == CALL;
    double count = (double)sample_count(settings);
    double squares = squares_about_mean(&sums[SUM_CONTROL], count);
    return squares > 0 ? fmax(-STEEPEST_FIT, fmin(control_products(sums, count) / squares, STEEPEST_FIT)) : 0;
}

/* A line through the samples, read where the control has its known mean, which is its centre. */
static estimate controlled_mean(const double *sums, double count, double centre, double slope)
{
    double explained =
        slope * (2 * control_products(sums, count) - slope * squares_about_mean(&sums[SUM_CONTROL], count));
    return (estimate){centre + (sums[SUM_VALUE] - slope * sums[SUM_CONTROL]) / count,
                      standard_error(squares_about_mean(&sums[SUM_VALUE], count) - explained, count, 2)};
}

/* Adding 0 turns -0 into 0. */
static estimate scaled(estimate given, double factor)
{
    return (estimate){given.value * factor + 0.0, given.error * fabs(factor)};
}

/* Rounding moves all paths alike, so no number of them averages it away, and the error never claims less. */
static double rounding_error(const pricing *settings, const double *contract, int option)
{
    lognormal law = exact_law(settings->rules, contract);
    return (settings->fp64 ? DBL_EPSILON : FLT_EPSILON) * discount_of(contract) * fmax(law.mean, contract[STRIKE]) *
           payoff_law_of(law, contract[STRIKE], option).share;
}

/* Where the paths cannot show a payoff's spread, the standard error that its law gives; otherwise 0. A put never pays
 * more than the strike, and a call is never worth more than the underlying. */
static double unseen_error(const pricing *settings, const double *contract, int option)
{
    bool is_volatile = is_too_volatile(settings, contract);
    lognormal law = is_volatile ? tail_law(settings->rules, contract) : exact_law(settings->rules, contract);
    payoff_law payoff = payoff_law_of(law, contract[STRIKE], option);
    double paths = (double)settings->paths;
    if (!is_volatile && paths * payoff.chance >= FEWEST_HITS) return 0;
    double most = option == CALL ? law.mean : contract[STRIKE] / sqrt(paths);
    return discount_of(contract) * fmin(payoff.deviation / sqrt(paths), most);
}

/* With the underlying as its control, what is left of one option is about the other. */
static double least_error(const pricing *settings, const double *contract, int option)
{
    if (!controls_by_underlying(settings->rules)) return unseen_error(settings, contract, option);
    double of_put = unseen_error(settings, contract, PUT);
    return is_too_volatile(settings, contract) ? of_put : fmax(of_put, unseen_error(settings, contract, CALL));
}

/* `worth` is that of the terms' unit. */
static estimate price_of(const pricing *settings, const double *contract, int option, const double *sums, double centre,
                         double worth)
{
    double count = (double)sample_count(settings);
    double slope = settings->rules.control ? control_slope(settings, contract, option, sums) : 0;
    estimate mean = settings->rules.control ? controlled_mean(sums, count, centre, slope)
                                            : mean_of(&sums[SUM_VALUE], count, centre);
    estimate price = scaled(mean, worth);
    double error = fmax(price.error, least_error(settings, contract, option));
    return (estimate){price.value < 0 ? 0 : price.value, hypot(error, rounding_error(settings, contract, option))};
}

static valuation value_certain(path_rules rules, const double *contract)
{
    valuation made = {0};
    double growth = certain_growth(rules, contract);
    for (int option = 0; option < OPTIONS; option++) {
        double gain = option_sign(option) * (contract[SPOT] * growth - contract[STRIKE]);
        if (gain <= 0) continue;
        made.of[PRICE][option].value = discount_of(contract) * gain;
        made.of[DELTA][option].value = discount_of(contract) * option_sign(option) * growth;
    }
    return made;
}

valuation value_contract(const pricing *settings, const double *contract, const double *sums)
{
    path_rules rules = settings->rules;
    if (is_certain(contract)) return value_certain(rules, contract);
    double terms[TERM_SIZE];
    double worth = set_pricing_terms(settings, contract, terms) * discount_of(contract);
    double count = (double)sample_count(settings);
    valuation made = {0};
    for (int option = 0; option < OPTIONS; option++) {
        const double *own = sums + option * OPTION_SUMS;
        made.of[PRICE][option] = price_of(settings, contract, option, own, terms[TERM_VALUE_CENTRES + option], worth);
        made.of[DELTA][option] = scaled(mean_of(&own[SUM_DELTA], count, terms[TERM_DELTA_CENTRES + option]),
                                        option_sign(option) * worth / contract[SPOT]);
        made.of[VEGA][option] = scaled(mean_of(&own[SUM_VEGA], count, 0),
                                       option_sign(option) * worth * sqrt(contract[EXPIRY] / rules.steps));
    }
    return made;
}

#include "catalogue.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calculators/columns.h"

_Static_assert((int)COLUMN_COUNT == (int)CATALOGUE_COLUMNS, "the calculators fill the whole catalogue");

typedef struct calculator {
    const char *name;
    int first;
    int count;
} calculator;

#define DESCRIBE(name, count, work) {#name, AT_##name, count},
static const calculator calculators[] = {CALCULATORS(DESCRIBE)};

static const calculator *calculator_of(int column)
{
    const calculator *found = calculators;
    while (column >= found->first + found->count) found++;
    return found;
}

/* The item at `index` of a list whose items are separated by bars. */
static feature_name item(const char *list, int index)
{
    feature_name found;
    for (int i = 0; i < index; i++) list += strcspn(list, "|") + 1;
    snprintf(found.text, sizeof found.text, "%.*s", (int)strcspn(list, "|"), list);
    return found;
}

static TFT_PRINTF(1) feature_name printed(const char *format, ...)
{
    feature_name name;
    va_list args;
    va_start(args, format);
    vsnprintf(name.text, sizeof name.text, format, args);
    va_end(args);
    return name;
}

/* As Python prints a float below 1. */
static feature_name fraction(double value)
{
    feature_name shortest = printed("%.1f", value);
    for (int digits = 2; strtod(shortest.text, NULL) != value; digits++) shortest = printed("%.*f", digits, value);
    return shortest;
}

static feature_name corridor_parameters(int index)
{
    int low = 0;
    int high = 1 + index / 4;
    while (high > CORRIDOR_STEPS) {
        low++;
        high -= CORRIDOR_STEPS - low;
    }
    return printed("f_agg_\"%s\"__isabs_%s__qh_%.1f__ql_%.1f", index % 2 ? "var" : "mean",
                   index / 2 % 2 ? "True" : "False", 0.2 * high, 0.2 * low);
}

/* The parameters of a calculator's column `i`. Empty for one that has none. */
static feature_name parameters(int first, int i)
{
    switch (first) {
    case AT_time_reversal_asymmetry_statistic:
    case AT_c3:
        return printed("lag_%d", i + 1);
    case AT_cid_ce:
        return item("normalize_True|normalize_False", i);
    case AT_symmetry_looking:
        return printed("r_%s", fraction(i * 0.05).text);
    case AT_large_standard_deviation:
        return printed("r_%s", fraction((i + 1) * 0.05).text);
    case AT_quantile:
    case AT_index_mass_quantile:
        return printed("q_0.%d", i + 1 + i / 4);
    case AT_autocorrelation:
    case AT_partial_autocorrelation:
        return printed("lag_%d", i);
    case AT_agg_autocorrelation:
        return printed("f_agg_\"%s\"__maxlag_40", item("mean|median|var", i).text);
    case AT_number_cwt_peaks:
        return item("n_1|n_5", i);
    case AT_number_peaks:
        return item("n_1|n_3|n_5|n_10|n_50", i);
    case AT_binned_entropy:
        return printed("max_bins_10");
    case AT_cwt_coefficients:
        return printed("coeff_%d__w_%s__widths_(2, 5, 10, 20)", i / 4, item("2|5|10|20", i % 4).text);
    case AT_spkt_welch_density:
        return printed("coeff_%d", 2 + 3 * i);
    case AT_ar_coefficient:
        return printed("coeff_%d__k_10", i);
    case AT_change_quantiles:
        return corridor_parameters(i);
    case AT_fft_coefficient:
        return printed("attr_\"%s\"__coeff_%d", item("real|imag|abs|angle", i / 100).text, i % 100);
    case AT_fft_aggregated:
        return printed("aggtype_\"%s\"", item("centroid|variance|skew|kurtosis", i).text);
    case AT_value_count:
        return item("value_0|value_1|value_-1", i);
    case AT_range_count:
        return item("max_1__min_-1|max_0__min_-1000000000000.0|max_1000000000000.0__min_0", i);
    case AT_approximate_entropy:
        return printed("m_2__r_0.%d", 2 * i + 1);
    case AT_friedrich_coefficients:
        return printed("coeff_%d__m_3__r_30", i);
    case AT_max_langevin_fixed_point:
        return printed("m_3__r_30");
    case AT_linear_trend:
        return printed("attr_\"%s\"", item("pvalue|rvalue|intercept|slope|stderr", i).text);
    case AT_agg_linear_trend:
        return printed("attr_\"%s\"__chunk_len_%s__f_agg_\"%s\"", item("rvalue|intercept|slope|stderr", i / 12).text,
                       item("5|10|50", i / 4 % 3).text, item("max|min|mean|var", i % 4).text);
    case AT_augmented_dickey_fuller:
        return printed("attr_\"%s\"__autolag_\"AIC\"", item("teststat|pvalue|usedlag", i).text);
    case AT_number_crossing_m:
        return item("m_0|m_-1|m_1", i);
    case AT_energy_ratio_by_chunks:
        return printed("num_segments_10__segment_focus_%d", i);
    case AT_ratio_beyond_r_sigma:
        return printed("r_%s", item("0.5|1|1.5|2|2.5|3|5|6|7|10", i).text);
    case AT_count_above:
    case AT_count_below:
        return printed("t_0");
    case AT_lempel_ziv_complexity:
    case AT_fourier_entropy:
        return printed("bins_%s", item("2|3|5|10|100", i).text);
    case AT_permutation_entropy:
        return printed("dimension_%d__tau_1", i + 3);
    case AT_query_similarity_count:
        return printed("query_None__threshold_0.0");
    case AT_mean_n_absolute_max:
        return printed("number_of_maxima_7");
    default:
        return (feature_name){""};
    }
}

static feature_name plain_spelling(const char *name)
{
    feature_name plain = {""};
    char *end = plain.text;
    for (; *name; name++) {
        if (isalnum((unsigned char)*name) || *name == '_') *end++ = *name;
        if (*name == '.' || *name == ',') *end++ = '_';
        if (*name == '-') end = stpcpy(end, "minus_");
    }
    return plain;
}

feature_name feature_name_of(int column, bool plain)
{
    const calculator *owner = calculator_of(column);
    feature_name rest = parameters(owner->first, column - owner->first);
    feature_name name = printed("%s%s%s", owner->name, rest.text[0] ? "__" : "", rest.text);
    return plain ? plain_spelling(name.text) : name;
}

static bool is_minimal(int column)
{
    static const int minimal[] = {AT_sum_values,         AT_median,   AT_mean,    AT_length,
                                  AT_standard_deviation, AT_variance, AT_maximum, AT_root_mean_square,
                                  AT_absolute_maximum,   AT_minimum};
    for (int i = 0; i < TFT_COUNT(minimal); i++) {
        if (column == minimal[i]) return true;
    }
    return false;
}

static bool means(const char *wanted, int column)
{
    const calculator *owner = calculator_of(column);
    if (strcmp(wanted, "comprehensive") == 0 || strcmp(wanted, owner->name) == 0) return true;
    if (strcmp(wanted, "efficient") == 0)
        return owner->first != AT_sample_entropy && owner->first != AT_approximate_entropy;
    if (strcmp(wanted, "minimal") == 0) return is_minimal(column);
    return fnmatch(wanted, feature_name_of(column, false).text, 0) == 0 ||
           fnmatch(wanted, feature_name_of(column, true).text, 0) == 0;
}

static bool means_any(const char *wanted)
{
    for (int column = 0; column < CATALOGUE_COLUMNS; column++) {
        if (means(wanted, column)) return true;
    }
    return false;
}

static tft_error *unknown_feature(const char *wanted)
{
    const char *rest = strstr(wanted, "__");
    if (rest && !strchr(rest, '*') && means_any(rest + 2))
        return tft_bad_input("unknown feature \"%s\"; name it without its sensor, as \"%s\"", wanted, rest + 2);
    tft_arena arena = {0};
    tft_hint hint = {.wrong = wanted};
    tft_hint_offer(&hint, "minimal");
    tft_hint_offer(&hint, "efficient");
    tft_hint_offer(&hint, "comprehensive");
    for (int i = 0; i < TFT_COUNT(calculators); i++) tft_hint_offer(&hint, calculators[i].name);
    for (int i = 0; i < 2 * CATALOGUE_COLUMNS; i++) {
        const char *name = tft_arena_format(&arena, "%s", feature_name_of(i / 2, i % 2).text);
        if (name) tft_hint_offer(&hint, name);
    }
    tft_error *error = tft_hint_error(&hint, "feature");
    tft_arena_clear(&arena);
    return error;
}

tft_error *feature_choice_add(feature_choice *choice, const char *wanted)
{
    if (!means_any(wanted)) return unknown_feature(wanted);
    bool is_chosen[CATALOGUE_COLUMNS] = {0};
    for (int i = 0; i < choice->count; i++) is_chosen[choice->columns[i]] = true;
    for (int column = 0; column < CATALOGUE_COLUMNS; column++) {
        if (!is_chosen[column] && means(wanted, column)) choice->columns[choice->count++] = column;
    }
    return NULL;
}

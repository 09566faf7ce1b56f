/* The catalogue's layout, for the host and for the device. */
#ifndef FEATURES_COLUMNS_H
#define FEATURES_COLUMNS_H

/* A piece of work fills the columns of a few related calculators, and is done only if one of those is chosen. */
enum {
    WORK_SUMMARY,
    WORK_SHAPE,
    WORK_EXTREMES,
    WORK_REPEATS,
    WORK_CHANGES,
    WORK_QUANTILES,
    WORK_STRIKES,
    WORK_COUNTS,
    WORK_CROSSINGS,
    WORK_SIGMAS,
    WORK_SAMPLE_ENTROPY,
    WORK_APPROXIMATE_ENTROPY,
    WORK_BENFORD,
    WORK_TRIPLES,
    WORK_AUTOCORRELATION,
    WORK_ALL_LAGS,
    WORK_RIDGES,
    WORK_PEAKS,
    WORK_BINNED_ENTROPY,
    WORK_MASS,
    WORK_WAVELETS,
    WORK_WELCH,
    WORK_AUTOREGRESSION,
    WORK_CORRIDORS,
    WORK_FOURIER,
    WORK_DRIFT,
    WORK_TREND,
    WORK_CHUNK_TRENDS,
    WORK_DICKEY_FULLER,
    WORK_ENERGY,
    WORK_LEMPEL_ZIV,
    WORK_PERMUTATIONS,
    WORK_COUNT,
};

/* Each calculator in tsfresh's order, with its number of columns and its work. */
#define CALCULATORS(X)                                                         \
    X(variance_larger_than_standard_deviation, 1, WORK_SUMMARY)                \
    X(has_duplicate_max, 1, WORK_EXTREMES)                                     \
    X(has_duplicate_min, 1, WORK_EXTREMES)                                     \
    X(has_duplicate, 1, WORK_REPEATS)                                          \
    X(sum_values, 1, WORK_SUMMARY)                                             \
    X(abs_energy, 1, WORK_SUMMARY)                                             \
    X(mean_abs_change, 1, WORK_CHANGES)                                        \
    X(mean_change, 1, WORK_SUMMARY)                                            \
    X(mean_second_derivative_central, 1, WORK_SUMMARY)                         \
    X(median, 1, WORK_QUANTILES)                                               \
    X(mean, 1, WORK_SUMMARY)                                                   \
    X(length, 1, WORK_SUMMARY)                                                 \
    X(standard_deviation, 1, WORK_SUMMARY)                                     \
    X(variation_coefficient, 1, WORK_SUMMARY)                                  \
    X(variance, 1, WORK_SUMMARY)                                               \
    X(skewness, 1, WORK_SHAPE)                                                 \
    X(kurtosis, 1, WORK_SHAPE)                                                 \
    X(root_mean_square, 1, WORK_SUMMARY)                                       \
    X(absolute_sum_of_changes, 1, WORK_CHANGES)                                \
    X(longest_strike_below_mean, 1, WORK_STRIKES)                              \
    X(longest_strike_above_mean, 1, WORK_STRIKES)                              \
    X(count_above_mean, 1, WORK_COUNTS)                                        \
    X(count_below_mean, 1, WORK_COUNTS)                                        \
    X(last_location_of_maximum, 1, WORK_EXTREMES)                              \
    X(first_location_of_maximum, 1, WORK_EXTREMES)                             \
    X(last_location_of_minimum, 1, WORK_EXTREMES)                              \
    X(first_location_of_minimum, 1, WORK_EXTREMES)                             \
    X(percentage_of_reoccurring_values_to_all_values, 1, WORK_REPEATS)         \
    X(percentage_of_reoccurring_datapoints_to_all_datapoints, 1, WORK_REPEATS) \
    X(sum_of_reoccurring_values, 1, WORK_REPEATS)                              \
    X(sum_of_reoccurring_data_points, 1, WORK_REPEATS)                         \
    X(ratio_value_number_to_time_series_length, 1, WORK_REPEATS)               \
    X(sample_entropy, 1, WORK_SAMPLE_ENTROPY)                                  \
    X(maximum, 1, WORK_SUMMARY)                                                \
    X(absolute_maximum, 1, WORK_SUMMARY)                                       \
    X(minimum, 1, WORK_SUMMARY)                                                \
    X(benford_correlation, 1, WORK_BENFORD)                                    \
    X(time_reversal_asymmetry_statistic, 3, WORK_TRIPLES)                      \
    X(c3, 3, WORK_TRIPLES)                                                     \
    X(cid_ce, 2, WORK_CHANGES)                                                 \
    X(symmetry_looking, 20, WORK_QUANTILES)                                    \
    X(large_standard_deviation, 19, WORK_SUMMARY)                              \
    X(quantile, 8, WORK_QUANTILES)                                             \
    X(autocorrelation, 10, WORK_AUTOCORRELATION)                               \
    X(agg_autocorrelation, 3, WORK_ALL_LAGS)                                   \
    X(partial_autocorrelation, 10, WORK_AUTOCORRELATION)                       \
    X(number_cwt_peaks, 2, WORK_RIDGES)                                        \
    X(number_peaks, 5, WORK_PEAKS)                                             \
    X(binned_entropy, 1, WORK_BINNED_ENTROPY)                                  \
    X(index_mass_quantile, 8, WORK_MASS)                                       \
    X(cwt_coefficients, 60, WORK_WAVELETS)                                     \
    X(spkt_welch_density, 3, WORK_WELCH)                                       \
    X(ar_coefficient, 11, WORK_AUTOREGRESSION)                                 \
    X(change_quantiles, 60, WORK_CORRIDORS)                                    \
    X(fft_coefficient, 400, WORK_FOURIER)                                      \
    X(fft_aggregated, 4, WORK_FOURIER)                                         \
    X(value_count, 3, WORK_COUNTS)                                             \
    X(range_count, 3, WORK_COUNTS)                                             \
    X(approximate_entropy, 5, WORK_APPROXIMATE_ENTROPY)                        \
    X(friedrich_coefficients, 4, WORK_DRIFT)                                   \
    X(max_langevin_fixed_point, 1, WORK_DRIFT)                                 \
    X(linear_trend, 5, WORK_TREND)                                             \
    X(agg_linear_trend, 48, WORK_CHUNK_TRENDS)                                 \
    X(augmented_dickey_fuller, 3, WORK_DICKEY_FULLER)                          \
    X(number_crossing_m, 3, WORK_CROSSINGS)                                    \
    X(energy_ratio_by_chunks, 10, WORK_ENERGY)                                 \
    X(ratio_beyond_r_sigma, 10, WORK_SIGMAS)                                   \
    X(count_above, 1, WORK_COUNTS)                                             \
    X(count_below, 1, WORK_COUNTS)                                             \
    X(lempel_ziv_complexity, 5, WORK_LEMPEL_ZIV)                               \
    X(fourier_entropy, 5, WORK_WELCH)                                          \
    X(permutation_entropy, 5, WORK_PERMUTATIONS)                               \
    X(query_similarity_count, 1, WORK_SUMMARY)                                 \
    X(mean_n_absolute_max, 1, WORK_QUANTILES)

/* AT_quantile is the first column of `quantile`. */
#define PLACE(name, count, work) AT_##name, LAST_OF_##name = AT_##name + (count)-1,
enum { CALCULATORS(PLACE) COLUMN_COUNT };

/* The corridors of change_quantiles lie between the quantiles 0, 1/5, ... 1. */
enum { CORRIDOR_STEPS = 5 };

#endif

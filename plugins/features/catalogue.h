/* The columns of tsfresh 0.21.2, and the choice among them. A column is its place in the Comprehensive set. */
#ifndef FEATURES_CATALOGUE_H
#define FEATURES_CATALOGUE_H

#include <tftrun/support.h>

enum { CATALOGUE_COLUMNS = 783 };

/* A zeroed choice is empty. */
typedef struct feature_choice {
    int32_t count;
    int32_t columns[CATALOGUE_COLUMNS];
} feature_choice;

/* Appends, in tsfresh's order, the columns that `wanted` means and that the choice lacks. It is a set (`minimal`,
 * `efficient`, `comprehensive`), a calculator (`quantile`), or a column's name (`quantile__q_0.1`) in either spelling,
 * in which `*` stands for any text. Bad input if it means none. */
TFT_CHECKED tft_error *feature_choice_add(feature_choice *choice, const char *wanted);

/* What follows `<sensor>__` in a column's name. Returned by value, so that it can stand in an argument list. */
typedef struct feature_name {
    char text[96];
} feature_name;

/* A plain name has only letters, digits and underscores. */
feature_name feature_name_of(int column, bool plain);

#endif

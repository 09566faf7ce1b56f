/* From a table's numbers to the kernel's features. Each row is done alone, so it gives the same bits in any company. */
#include "classifier.h"

static double projected(const transform *t, const double *inputs, int feature)
{
    if (!t->components) return inputs[feature];
    const double *component = t->components + (int64_t)feature * t->input_count;
    double sum = 0;
    for (int i = 0; i < t->input_count; i++) sum += (inputs[i] - t->means[i]) * component[i];
    return sum;
}

static void fit_range(const recipe *r, const matrix *x, int feature, transform *t)
{
    double least = INFINITY;
    double most = -INFINITY;
    for (int64_t row = 0; row < x->rows; row++) {
        double value = projected(t, row_of(x, row), feature);
        least = fmin(least, value);
        most = fmax(most, value);
    }
    t->minimums[feature] = least;
    t->factors[feature] = most > least ? (r->high - r->low) / (most - least) : 0;
}

tft_error *transform_fit(const host *h, const recipe *r, const matrix *x, tft_arena *arena, transform *out)
{
    *out = (transform){x->width, r->feature_count, .low = r->scales ? r->low : 0, .rank = r->feature_count};
    out->minimums = tft_arena_array(arena, r->feature_count, sizeof *out->minimums);
    out->factors = tft_arena_array(arena, r->feature_count, sizeof *out->factors);
    if (!out->minimums || !out->factors) return tft_error_no_memory();
    if (r->uses_pca) TFT_TRY(pca_fit(h, x, arena, out));
    for (int i = 0; i < r->feature_count; i++) {
        out->factors[i] = 1;
        if (r->scales) fit_range(r, x, i, out);
    }
    return NULL;
}

tft_error *transform_apply(const transform *t, const matrix *x, tft_arena *arena, matrix *out_features)
{
    TFT_TRY(matrix_create(arena, x->rows, t->feature_count, out_features));
    for (int64_t row = 0; row < x->rows; row++) {
        double *features = row_of(out_features, row);
        for (int i = 0; i < t->feature_count; i++) {
            features[i] = (projected(t, row_of(x, row), i) - t->minimums[i]) * t->factors[i] + t->low;
            if (!isfinite(features[i]))
                return tft_bad_input("row %lld: its values are too large to scale", (long long)row + 1);
        }
    }
    return NULL;
}

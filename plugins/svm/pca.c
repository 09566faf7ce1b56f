/* Principal components, from LAPACK's singular value decomposition of the centred rows. */
#include <errno.h>
#include <float.h>
#include <tftrun/ranks.h>

#include "classifier.h"

typedef void dgesdd_function(const char *job, const int *m, const int *n, double *a, const int *lda, double *s,
                             double *u, const int *ldu, double *vt, const int *ldvt, double *work, const int *lwork,
                             int *iwork, int *info, size_t job_length);

typedef struct decomposition {
    tft_arena arena;
    int count;
    double *values;
    matrix vectors; /* [count, inputs] */
} decomposition;

/* Rows are LAPACK's columns, so our right vectors are its left ones. It overwrites `centred`. */
static tft_error *decompose(const host *h, matrix *centred, decomposition *d)
{
    dgesdd_function *dgesdd = NULL;
    errno = 0;
    *(void **)&dgesdd = h->cpu->blas_symbol ? h->cpu->blas_symbol(h->handle, "dgesdd_") : NULL;
    if (!dgesdd && errno == ENOMEM) return tft_error_no_memory();
    if (!dgesdd) return tft_error_new(TFT_ERROR_UNSUPPORTED, "PCA needs LAPACK, which this OpenBLAS was built without");
    int m = centred->width;
    int n = (int)centred->rows;
    d->count = (int)tft_min(m, n);
    matrix others;
    TFT_TRY(matrix_create(&d->arena, d->count, m, &d->vectors));
    TFT_TRY(matrix_create(&d->arena, n, d->count, &others));
    d->values = tft_arena_array(&d->arena, d->count, sizeof *d->values);
    int *integers = tft_arena_array(&d->arena, 8 * (int64_t)d->count, sizeof *integers);
    if (!d->values || !integers) return tft_error_no_memory();
    double wanted = 0;
    int status = 0;
    dgesdd("S", &m, &n, centred->values, &m, d->values, d->vectors.values, &m, others.values, &d->count, &wanted,
           &(int){-1}, integers, &status, 1);
    double *work = tft_arena_array(&d->arena, (int64_t)wanted, sizeof *work);
    if (!work) return tft_error_no_memory();
    dgesdd("S", &m, &n, centred->values, &m, d->values, d->vectors.values, &m, others.values, &d->count, work,
           &(int){(int)wanted}, integers, &status, 1);
    return status ? tft_failure("PCA failed: LAPACK's dgesdd gave %d", status) : NULL;
}

/* *out_size is the largest magnitude among the columns that vary, which sets the size of rounding errors. */
static tft_error *centre(const matrix *x, double *means, matrix *centred, double *out_size)
{
    /* Summing the distances from the first row keeps a constant column at exactly 0. */
    const double *first = x->values;
    for (int64_t row = 0; row < x->rows; row++) {
        for (int i = 0; i < x->width; i++) means[i] += row_of(x, row)[i] - first[i];
    }
    for (int i = 0; i < x->width; i++) means[i] = first[i] + means[i] / (double)x->rows;
    for (int64_t row = 0; row < x->rows; row++) {
        for (int i = 0; i < x->width; i++) {
            double value = row_of(x, row)[i] - means[i];
            if (!(fabs(value) < 1e150))
                return tft_bad_input("input %d is too large for PCA, whose limit is 1e150", i + 1);
            row_of(centred, row)[i] = value;
            if (value != 0) *out_size = fmax(*out_size, fabs(row_of(x, row)[i]));
        }
    }
    return NULL;
}

/* Beyond the rank a component is rounding noise, which scaling would blow up. It stays zero. */
static void keep_components(const decomposition *d, const matrix *x, double size, transform *t)
{
    double noise =
        DBL_EPSILON * fmax(d->values[0] * (double)tft_max(x->rows, x->width), 2 * size * sqrt((double)x->rows));
    for (int i = 0; i < d->count; i++) t->total_variance += d->values[i] * d->values[i] / (double)(x->rows - 1);
    for (t->rank = 0; t->rank < tft_min(t->feature_count, d->count) && d->values[t->rank] > noise; t->rank++) {
        const double *vector = row_of(&d->vectors, t->rank);
        int largest = 0;
        for (int i = 0; i < x->width; i++) largest = fabs(vector[i]) > fabs(vector[largest]) ? i : largest;
        for (int i = 0; i < x->width; i++)
            t->components[(int64_t)t->rank * x->width + i] = vector[largest] < 0 ? -vector[i] : vector[i];
        t->variances[t->rank] = d->values[t->rank] * d->values[t->rank] / (double)(x->rows - 1);
    }
}

/* LAPACK's last bits depend on the processor. Ranks share one kernel matrix, so all take the first rank's components,
 * from which the same features and support rows follow. */
static tft_error *share_components(const host *h, transform *t)
{
    size_t size_bytes = (size_t)t->feature_count * (size_t)t->input_count * sizeof *t->components;
    return tft_ranks_broadcast(tft_run_runtime(h->run), t->components, size_bytes);
}

tft_error *pca_fit(const host *h, const matrix *x, tft_arena *arena, transform *t)
{
    /* LAPACK counts in 32 bits, and its workspace holds several squares of the shorter side. */
    int64_t side = tft_min(x->rows, x->width);
    if (x->rows * x->width > INT32_MAX || 6 * side * side > INT32_MAX)
        return tft_bad_input("%lld rows of %d inputs are too many for PCA", (long long)x->rows, x->width);
    t->means = tft_arena_array(arena, x->width, sizeof *t->means);
    t->components = tft_arena_array(arena, (int64_t)t->feature_count * x->width, sizeof *t->components);
    t->variances = tft_arena_array(arena, t->feature_count, sizeof *t->variances);
    if (!t->means || !t->components || !t->variances) return tft_error_no_memory();
    decomposition d = {0};
    matrix centred;
    double size = 0;
    tft_error *error = matrix_create(&d.arena, x->rows, x->width, &centred);
    if (!error) error = centre(x, t->means, &centred, &size);
    if (!error) error = decompose(h, &centred, &d);
    if (!error) keep_components(&d, x, size, t);
    if (!error) error = share_components(h, t);
    tft_arena_clear(&d.arena);
    return error;
}

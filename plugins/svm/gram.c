/* The training rows' kernel matrix. libsvm wants 16 bytes an entry, so the matrix is computed in the front half of that
 * memory, and then spread out where it lies. */
#include <stdlib.h>

#include "classifier.h"

tft_error *gram_reserve(const host *h, int64_t count, gram *out)
{
    *out = (gram){0};
    double bytes = (double)count * (double)(count + 1) * sizeof *out->entries;
    tft_error *error =
        bytes < 0x1p62 ? tft_device_allocate(h->device, (int64_t)bytes, (void **)&out->entries) : tft_error_no_memory();
    if (error) {
        tft_error_destroy(error);
        return tft_error_new(TFT_ERROR_NO_MEMORY,
                             "the kernel matrix of %lld training rows needs %.0f bytes of host memory, which is more "
                             "than there is; train on fewer rows",
                             (long long)count, bytes);
    }
    out->norms = calloc((size_t)count, sizeof *out->norms);
    out->column_means = calloc((size_t)count, sizeof *out->column_means);
    return out->norms && out->column_means ? NULL : tft_error_no_memory();
}

void gram_release(const host *h, gram *k)
{
    tft_device_release(h->device, k->entries);
    free(k->norms);
    free(k->column_means);
}

static tft_error *normalise(gram *k, double *values)
{
    for (int64_t i = 0; i < k->count; i++) {
        k->norms[i] = sqrt(values[i * k->count + i]);
        if (!(k->norms[i] > 0))
            return tft_bad_input("a row's kernel with itself is not positive, so it cannot be normalised");
    }
    for (int64_t i = 0; i < k->count; i++) {
        for (int64_t j = 0; j < k->count; j++) values[i * k->count + j] /= k->norms[i] * k->norms[j];
    }
    return NULL;
}

/* The matrix is symmetric, so a row's mean is its column's. */
static void center(gram *k, double *values)
{
    double mean = 0;
    for (int64_t i = 0; i < k->count; i++) {
        for (int64_t j = 0; j < k->count; j++) k->column_means[i] += values[i * k->count + j];
        k->column_means[i] /= (double)k->count;
        mean += k->column_means[i] / (double)k->count;
    }
    for (int64_t i = 0; i < k->count; i++) {
        for (int64_t j = 0; j < k->count; j++)
            values[i * k->count + j] += mean - (k->column_means[i] + k->column_means[j]);
    }
}

/* From the end, so that nothing is overwritten before it is read. */
static void spread_out(const gram *k)
{
    for (int64_t i = k->count - 1; i >= 0; i--) {
        libsvm_entry *row = k->entries + i * (k->count + 1);
        for (int64_t j = k->count; j > 0; j--) {
            libsvm_entry entry = {(int)j};
            memcpy(&entry.value, (const double *)k->entries + i * k->count + j - 1, sizeof entry.value);
            memcpy(&row[j], &entry, sizeof entry);
        }
        memcpy(row, &(libsvm_entry){0, (double)(i + 1)}, sizeof *row);
    }
}

static tft_gram_request own_matrix(const matrix *features)
{
    return (tft_gram_request){sizeof(tft_gram_request), features->width,  features->values,
                              features->rows,           .dtype = TFT_F64, .quiet = true};
}

tft_error *gram_rehearse(const host *h, const tft_similarity *kernel, const matrix *features)
{
    tft_run *dry = NULL;
    TFT_TRY(tft_run_create(tft_run_runtime(h->run), TFT_RUN_DESCRIBE, &dry));
    tft_gram_request request = own_matrix(features);
    tft_error *error = kernel->gram(kernel, dry, h->node, &request);
    tft_run_destroy(dry);
    return error;
}

tft_error *gram_fill(const host *h, const recipe *r, const tft_similarity *kernel, const matrix *features,
                     tft_text *facts, gram *k)
{
    double *values = (double *)k->entries;
    tft_gram_request request = own_matrix(features);
    request.out_matrix = values;
    request.quiet = !facts;
    request.facts = facts;
    TFT_TRY(kernel->gram(kernel, h->run, h->node, &request));
    if (tft_run_is_dry(h->run)) return NULL;
    k->count = features->rows;
    for (int64_t i = 0; i < k->count; i++) {
        k->norms[i] = 1;
        k->column_means[i] = 0;
    }
    if (r->normalises) TFT_TRY(normalise(k, values));
    if (r->centers) center(k, values);
    spread_out(k);
    return NULL;
}

/* The classical kernel, exp(-gamma |x - y|^2), on the CPU. */
#include "classifier.h"

typedef struct rbf {
    tft_similarity public;
    double gamma;
} rbf;

typedef struct filling {
    const tft_gram_request *request;
    double gamma;
    const double *columns;
    int64_t column_count;
} filling;

static void fill_row(const void *argument, int64_t row, int worker TFT_UNUSED)
{
    const filling *f = argument;
    int width = f->request->feature_count;
    const double *x = f->request->rows + row * width;
    for (int64_t column = 0; column < f->column_count; column++) {
        const double *y = f->columns + column * width;
        double distance = 0;
        for (int i = 0; i < width; i++) distance += (x[i] - y[i]) * (x[i] - y[i]);
        int64_t at = row * f->column_count + column;
        if (f->request->dtype == TFT_F32) ((float *)f->request->out_matrix)[at] = (float)exp(-f->gamma * distance);
        if (f->request->dtype == TFT_F64) ((double *)f->request->out_matrix)[at] = exp(-f->gamma * distance);
    }
}

static void append_facts(const filling *f)
{
    const tft_gram_request *request = f->request;
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (int64_t at = 0; at < request->row_count * f->column_count; at++) {
        if (!request->columns && at % (f->column_count + 1) == 0) continue;
        double value =
            request->dtype == TFT_F32 ? ((float *)request->out_matrix)[at] : ((double *)request->out_matrix)[at];
        count++;
        sum += value;
        squares += value * value;
    }
    double mean = sum / fmax(count, 1);
    tft_text_format(request->facts, "{\"gamma\":%.17g,\"off_diagonal_mean\":%.17g,\"off_diagonal_spread\":%.17g}",
                    f->gamma, mean, sqrt(fmax(squares / fmax(count, 1) - mean * mean, 0)));
}

static tft_error *fill(const tft_similarity *public, tft_run *run, const tft_node *node,
                       const tft_gram_request *request)
{
    if (tft_run_is_dry(run)) return NULL;
    host h;
    TFT_TRY(host_open(node, run, &h));
    filling f = {request, ((const rbf *)public)->gamma, request->columns ? request->columns : request->rows,
                 request->columns ? request->column_count : request->row_count};
    h.cpu->parallel(h.handle, request->row_count, fill_row, &f);
    if (request->facts) append_facts(&f);
    return NULL;
}

static tft_error *store(const tft_similarity *public, int feature_count TFT_UNUSED, tft_text *json)
{
    tft_text_format(json, "{\"gamma\":%.17g}", ((const rbf *)public)->gamma);
    return NULL;
}

/* NULL when out of memory. */
static tft_similarity *with_gamma(tft_arena *arena, double gamma)
{
    return tft_arena_copy(arena, &(rbf){{sizeof(tft_similarity), rbf_family.name, TFT_F64, fill, store}, gamma}, 1,
                          sizeof(rbf));
}

tft_error *rbf_create(const matrix *features, tft_arena *arena, const tft_similarity **out_kernel)
{
    int64_t count = features->rows * features->width;
    double mean = 0;
    double variance = 0;
    for (int64_t i = 0; i < count; i++) mean += features->values[i] / (double)count;
    for (int64_t i = 0; i < count; i++)
        variance += (features->values[i] - mean) * (features->values[i] - mean) / (double)count;
    if (!isfinite(variance)) return tft_bad_input("the features are too large for the RBF kernel; scale them");
    *out_kernel = with_gamma(arena, isnormal(variance) ? 1 / (features->width * variance) : 1);
    return *out_kernel ? NULL : tft_error_no_memory();
}

static tft_error *restore(tft_run *run, const char *text, tft_similarity **out_kernel)
{
    json_t *json = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    double gamma = json_number_value(json_object_get(json, "gamma"));
    json_decref(json);
    if (gamma <= 0) return tft_bad_input("the RBF kernel's gamma is missing or wrong");
    *out_kernel = with_gamma(tft_run_arena(run), gamma);
    return *out_kernel ? NULL : tft_error_no_memory();
}

const tft_similarity_family rbf_family = {sizeof rbf_family, "rbf", restore};

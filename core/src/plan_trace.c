/* Finds the node at which a plan's numbers stopped being finite.
 *
 * The first step that writes a NaN is often innocent: missing targets are NaN, and masks are infinite. So the
 * search starts at a bad result, and follows bad inputs back from there. */
#include <stdlib.h>
#include <tftrun/c_locale.h>

#include "plan.h"

/* Without its exponent's bits all set, a number is finite. */
static bool all_finite(tft_dtype dtype, const void *data, int64_t size_bytes)
{
    bool is_wide = dtype == TFT_F64 || dtype == TFT_C128;
    int64_t halves = is_wide ? 4 : dtype == TFT_F32 || dtype == TFT_C64 ? 2 : 1;
    uint16_t exponent = is_wide ? 0x7FF0 : dtype == TFT_F16 ? 0x7C00 : 0x7F80;
    for (int64_t i = halves - 1; i < size_bytes / 2; i += halves) {
        if ((((const uint16_t *)data)[i] & exponent) == exponent) return false;
    }
    return true;
}

static tft_error *check_value(const tft_value *value, bool *is_bad)
{
    if (!value->needed || value->tensor.dtype < TFT_F16) return NULL;
    int64_t size_bytes = tft_tensor_span_bytes(&value->tensor);
    void *data = malloc((size_t)size_bytes);
    if (!data) return tft_error_no_memory();
    tft_error *error = tft_device_download(value->device, &value->tensor, data);
    if (!error) is_bad[value->serial] = !all_finite(value->tensor.dtype, data, size_bytes);
    free(data);
    return error;
}

/* Runs the steps one by one. *first_result is the first bad value that the plan keeps or stores. */
static tft_error *check_phase(const tft_plan *plan, const phase *steps, bool *is_bad, const tft_value **first_result)
{
    for (int i = 0; i < steps->steps.count; i++) {
        const tft_node *node = steps->steps.items[i];
        TFT_TRY(plan_launch(plan, node));
        const tft_value *output = NULL;
        for (walk at = {0}; (output = next_output(node, &at));) {
            TFT_TRY(check_value(output, is_bad));
            if (!*first_result && output->kept && is_bad[output->serial]) *first_result = output;
        }
    }
    return NULL;
}

/* The latest of a node's bad inputs, since data, whose gaps may be meant, comes first. Only a graph's nodes have a
 * place, and what they are given from outside it is not followed. */
static const tft_node *bad_producer(const tft_node *node, const bool *is_bad)
{
    const tft_value *latest = NULL;
    const tft_value *input = NULL;
    for (walk at = {0}; (input = next_read(node, &at));) {
        const tft_value *root = value_root(input);
        if (is_bad[root->serial] && (!latest || root->serial > latest->serial)) latest = root;
    }
    return latest && (latest->producer->at.file || !node->at.file) ? latest->producer : NULL;
}

tft_error *tft_plan_trace_non_finite(tft_plan *plan, tft_text *text)
{
    TFT_USE_C_LOCALE();
    bool *is_bad = calloc((size_t)plan->builder->values.count, sizeof *is_bad);
    if (!is_bad) return tft_error_no_memory();
    const tft_value *result = NULL;
    tft_error *error = check_phase(plan, &plan->setup, is_bad, &result);
    if (!error) error = check_phase(plan, &plan->main, is_bad, &result);
    if (!error && result) {
        const tft_node *node = result->producer;
        while (bad_producer(node, is_bad)) node = bad_producer(node, is_bad);
        tft_text_format(text, "%snode \"%s\" (%s)", node->backward ? "the gradient of " : "", node->name,
                        node->op ? node->op->name : "a copy");
    }
    free(is_bad);
    return error ? error : text->failed ? tft_error_no_memory() : NULL;
}

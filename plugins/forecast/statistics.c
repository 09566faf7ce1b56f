/* The operators that reduce what explanations gather: exact percentiles, and each window's distance from the usual
 * attention of its series. */
#include "statistics.h"

#include <tftrun/dialects/cpu.h>
#include <tftrun/dialects/cuda.h>

#include "results.h"

extern const char statistics_source[];

enum { THREADS = 256, LONG_ROW = 4096, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static tft_error *infer_summary(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    if (x->shape[1] > INT32_MAX) return tft_bad_input("there are too many windows to explain; give fewer origins");
    return tft_node_set_output(node, NULL, TFT_TENSOR(TFT_F32, x->shape[0], SUMMARY_SIZE));
}

static tft_error *infer_distances(tft_node *node)
{
    const tft_tensor *attention = tft_input_tensor(node, "attention");
    return tft_node_set_output(node, NULL, TFT_TENSOR(TFT_F32, attention->shape[0], attention->shape[2]));
}

typedef struct summariser {
    const float *x;
    float *summary;
    int64_t width;
} summariser;

/* Settles the next digit of each percentile's key. `before` counts within the values that share the earlier digits. */
static void find_digits(const float *row, int64_t width, int shift, uint32_t *keys, int64_t *before)
{
    uint32_t counts[PERCENTILES][DIGITS] = {0};
    for (int64_t i = 0; i < width; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &row[i], sizeof bits);
        uint32_t key = isnan(row[i]) ? UINT32_MAX : key_of_bits(bits);
        for (int p = 0; p < PERCENTILES; p++) {
            uint32_t digit = (key ^ keys[p]) >> shift;
            if (digit < DIGITS) counts[p][digit]++;
        }
    }
    for (int p = 0; p < PERCENTILES; p++) {
        uint32_t digit = 0;
        for (; before[p] >= counts[p][digit]; digit++) before[p] -= counts[p][digit];
        keys[p] |= digit << shift;
    }
}

static void summarise_row(const void *argument, int64_t index, int worker TFT_UNUSED)
{
    const summariser *s = argument;
    const float *row = s->x + index * s->width;
    float *summary = s->summary + index * SUMMARY_SIZE;
    double sum = 0;
    int64_t count = 0;
    for (int64_t i = 0; i < s->width; i++) {
        sum += isnan(row[i]) ? 0 : row[i];
        count += !isnan(row[i]);
    }
    for (int i = 0; i < SUMMARY_SIZE; i++) summary[i] = NAN;
    if (!count) return;
    uint32_t keys[PERCENTILES] = {0};
    int64_t before[PERCENTILES];
    for (int p = 0; p < PERCENTILES; p++) before[p] = values_before(p, count);
    for (int shift = 32 - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) find_digits(row, s->width, shift, keys, before);
    for (int p = 0; p < PERCENTILES; p++) memcpy(&summary[p], &(uint32_t){bits_of_key(keys[p])}, sizeof(float));
    summary[SUMMARY_MEAN] = (float)(sum / (double)count);
}

static tft_error *launch_summary(const tft_call *call)
{
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    summariser s = {tft_tensor_data(x), tft_tensor_data(tft_output_tensor(call->node, NULL)), x->shape[1]};
    tft_cpu_parallel(call, x->shape[0], summarise_row, &s);
    return NULL;
}

typedef struct measurer {
    const float *attention;
    const int32_t *starts, *spans;
    float *roots, *distances;
    int64_t steps, positions, windows, span_count;
} measurer;

static measurer measurer_of(const tft_call *call)
{
    const tft_node *node = call->node;
    const tft_tensor *attention = tft_input_tensor(node, "attention");
    return (measurer){tft_tensor_data(attention),
                      tft_tensor_data(tft_input_tensor(node, "starts")),
                      tft_tensor_data(tft_input_tensor(node, "spans")),
                      tft_tensor_data(&call->workspace),
                      tft_tensor_data(tft_output_tensor(node, NULL)),
                      attention->shape[0],
                      attention->shape[1],
                      attention->shape[2],
                      tft_input_tensor(node, "starts")->shape[0] - 1};
}

static int64_t roots_bytes(const tft_call *call)
{
    measurer m = measurer_of(call);
    return m.steps * m.positions * m.span_count * (int64_t)sizeof(float);
}

static void measure_step(const void *argument, int64_t step, int worker TFT_UNUSED)
{
    const measurer *m = argument;
    for (int64_t cell = step * m->positions; cell < (step + 1) * m->positions; cell++) {
        for (int64_t span = 0; span < m->span_count; span++)
            m->roots[cell * m->span_count + span] = root_of_mean(m->attention, m->starts, m->windows, cell, span);
    }
    for (int64_t window = 0; window < m->windows; window++) {
        m->distances[step * m->windows + window] = row_distance(m->attention, m->roots, m->positions, m->windows,
                                                                m->span_count, step, window, m->spans[window]);
    }
}

static tft_error *launch_distances(const tft_call *call)
{
    measurer m = measurer_of(call);
    tft_cpu_parallel(call, m.steps, measure_step, &m);
    return NULL;
}

static bool describe_summary(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    int threads = x->shape[1] > LONG_ROW ? 1024 : 32;
    tft_cuda(call)->begin(recipe, "summarise_rows", statistics_source);
    tft_cuda_ports(call, recipe);
    tft_cuda_int(call, recipe, "STAGE", 0);
    tft_cuda(call)->shape(recipe, x->shape[0], threads, threads / 32 * (int64_t)sizeof(float), 1);
    return true;
}

static bool describe_distances(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    measurer m = measurer_of(call);
    tft_tensor roots = TFT_TENSOR(TFT_F32, m.steps * m.positions, m.span_count);
    tft_cuda(call)->scratch(recipe, &roots);
    for (int stage = 1; stage <= 2; stage++) {
        int64_t items = stage == 1 ? tft_tensor_count(&roots) : m.steps * m.windows;
        tft_cuda(call)->begin(recipe, stage == 1 ? "usual_attention" : "attention_distances", statistics_source);
        tft_cuda_ports(call, recipe);
        tft_cuda(call)->tensor(recipe, "roots", &roots);
        tft_cuda_int(call, recipe, "STAGE", stage);
        tft_cuda_int(call, recipe, "POSITIONS", m.positions);
        tft_cuda(call)->shape(recipe, tft_divide_up(items, THREADS), THREADS, 0, 1);
    }
    return true;
}

static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_INTERNAL, "summarise_rows", "Three percentiles and the mean of each row, without its NaNs",
     TFT_PORTS({"x"}), TFT_PORTS({"summary"}), .infer = infer_summary},
    {sizeof(tft_op), TFT_OP_INTERNAL, "attention_distances",
     "For each step and window, how far the attention is from its mean over the window's span",
     TFT_PORTS({"attention"}, {"starts", .doc = "Each span's first window, and the count of all"},
               {"spans", .doc = "Each window's span"}),
     TFT_PORTS({"distances"}), .infer = infer_distances},
};

tft_error *register_statistics(tft_registry *registry)
{
    static const tft_kernel cpu[] = {
        {sizeof(tft_kernel), 0, "portable", "summarise_rows", TFT_DIALECT_CPU, .launch = launch_summary},
        {sizeof(tft_kernel), 0, "portable", "attention_distances", TFT_DIALECT_CPU, .workspace_bytes = roots_bytes,
         .launch = launch_distances},
    };
    static const tft_cuda_kernel cuda[] = {{describe_summary, 1}, {describe_distances, 1}};
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    for (int i = 0; i < TFT_COUNT(ops); i++) {
        TFT_TRY(tft_registry_add_kernel(registry, &cpu[i]));
        TFT_TRY(tft_cuda_add_kernel(registry, ops[i].name, "plain", 0, &cuda[i]));
    }
    return NULL;
}

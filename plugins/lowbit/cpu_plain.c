/* The plain kernels of the CPU. */
#include <tftrun/dialects/cpu.h>

#include "panels.h"

enum { TASK_WEIGHTS = 1 << 15 };

/* A kernel's tensors, of which each operator has some. */
typedef struct job {
    packing form;
    rounding mode;
    bool as_pairs;
    const float *x, *bias;
    float *weight, *scale, *y;
    uint8_t *packed;
    uint32_t *arranged;
    int64_t batch, width; /* of x */
} job;

static void *port_data(const tft_node *node, const char *port)
{
    return tft_tensor_data(tft_node_input(node, port) ? tft_input_tensor(node, port) : tft_output_tensor(node, port));
}

static tft_error *prepare(tft_call *call)
{
    const tft_node *node = call->node;
    job *j = tft_node_alloc(node, 1, sizeof *j);
    if (!j) return tft_error_no_memory();
    const tft_tensor *x = tft_value_tensor(tft_node_input(node, "x"));
    *j = (job){.x = port_data(node, "x"),
               .bias = port_data(node, "bias"),
               .weight = port_data(node, "weight"),
               .scale = port_data(node, "scale"),
               .y = port_data(node, "y"),
               .packed = port_data(node, "packed"),
               .arranged = port_data(node, "arranged"),
               .batch = tft_tensor_rows(x),
               .width = tft_tensor_size(x, -1)};
    if (tft_node_has(node, "rule")) j->form = packing_of(node);
    if (tft_node_has(node, "activations")) j->mode = rounding_of(node);
    j->as_pairs = tft_node_has(node, "layout") && is_arranged_as(node, "pairs");
    call->state = j;
    return NULL;
}

typedef void range_function(const job *j, int64_t first, int64_t end);

typedef struct ranges {
    const job *j;
    range_function *function;
    int64_t count, size;
} ranges;

static void run_range(const void *argument, int64_t index, int worker TFT_UNUSED)
{
    const ranges *all = argument;
    all->function(all->j, index * all->size, tft_min((index + 1) * all->size, all->count));
}

/* Shares out `count` items, each of which touches `weights` weights. */
static tft_error *share(const tft_call *call, range_function *function, int64_t count, int64_t weights)
{
    ranges all = {call->state, function, count, tft_divide_up(TASK_WEIGHTS, weights)};
    tft_cpu_parallel(call, tft_divide_up(count, all.size), run_range, &all);
    return NULL;
}

static void scale_range(const job *j, int64_t first, int64_t end)
{
    find_scales(&j->form, j->weight, first, end, j->scale);
}

static void pack_range(const job *j, int64_t first, int64_t end)
{
    pack_rows(&j->form, j->weight, j->scale, first, end, j->packed);
}

static tft_error *launch_pack(const tft_call *call)
{
    const packing *form = &((const job *)call->state)->form;
    TFT_TRY(share(call, scale_range, tft_tensor_count(&form->scale), form->scale_rows * form->scale_columns));
    return share(call, pack_range, form->rows, form->columns);
}

static void unpack_range(const job *j, int64_t first, int64_t end)
{
    unpack_rows(&j->form, j->packed, j->scale, first, end, j->y);
}

static tft_error *launch_unpack(const tft_call *call)
{
    const packing *form = &((const job *)call->state)->form;
    return share(call, unpack_range, form->rows, form->columns);
}

/* Adding a number whose last place is that of the fp16 rounds the value there. */
static float nearest_fp16(float value)
{
    if (!(fabsf(value) < 65520)) return value * INFINITY;
    uint32_t bits = 0;
    float large = fmaxf(fabsf(value), 0x1p-14F) * 0x1p13F;
    memcpy(&bits, &large, sizeof bits);
    bits &= 0x7F800000U;
    memcpy(&large, &bits, sizeof bits);
    return copysignf(fabsf(value) + large - large, value);
}

static void round_range(const job *j, int64_t first, int64_t end)
{
    for (int64_t row = first; row < end; row++) {
        const float *x = j->x + row * j->width;
        float *y = j->y + row * j->width;
        float largest = 0;
        for (int64_t k = 0; k < j->width; k++) largest = larger_magnitude(largest, x[k]);
        float factor = int8_factor(largest);
        for (int64_t k = 0; k < j->width; k++)
            y[k] = j->mode == ROUND_INT8 ? int8_level(x[k], factor) / factor : nearest_fp16(x[k]);
    }
}

static tft_error *launch_round(const tft_call *call)
{
    const job *j = call->state;
    return share(call, round_range, j->batch, j->width);
}

/* As the reference of the other kernels, it sums in FP64. */
static void product_range(const job *j, int64_t first, int64_t end)
{
    const packing *form = &j->form;
    for (int64_t index = first; index < end; index++) {
        int64_t row = index % form->rows;
        const float *x = j->x + index / form->rows * form->columns;
        const uint8_t *bytes = j->packed + row * form->row_bytes;
        double total = j->bias ? j->bias[row] : 0;
        for (int64_t start = 0; start < form->columns; start += form->scale_columns) {
            double sum = 0;
            for (int64_t k = start; k < tft_min(start + form->scale_columns, form->columns); k++)
                sum += (double)x[k] * level_at(form->bits, bytes, k);
            total += sum * j->scale[scale_index(form, row, start)];
        }
        j->y[index] = (float)total;
    }
}

static tft_error *launch_product(const tft_call *call)
{
    const job *j = call->state;
    return share(call, product_range, j->batch * j->form.rows, j->form.columns);
}

static void arrange_range(const job *j, int64_t first, int64_t end)
{
    for (int64_t panel = first; panel < end; panel++)
        arrange_panel(&j->form, j->packed, j->scale, panel, j->as_pairs, j->arranged);
}

static tft_error *launch_arrange(const tft_call *call)
{
    const packing *form = &((const job *)call->state)->form;
    return share(call, arrange_range, tft_divide_up(form->rows, PANEL_ROWS), PANEL_ROWS * form->row_bytes);
}

static bool takes_f32(const tft_call *call)
{
    return tft_input_tensor(call->node, "x")->dtype == TFT_F32;
}

static bool makes_panels(const tft_call *call)
{
    return !is_arranged_as(call->node, "records");
}

tft_error *register_cpu_plain(tft_registry *registry)
{
    static const struct {
        const char *op;
        bool (*supports)(const tft_call *call);
        tft_error *(*launch)(const tft_call *call);
    } kernels[] = {
        {"lowbit_pack", NULL, launch_pack},
        {"lowbit_unpack", NULL, launch_unpack},
        {"lowbit_round", takes_f32, launch_round},
        {"lowbit_arrange", makes_panels, launch_arrange},
        {"packed_linear", is_exact_in_f32, launch_product},
    };
    for (int i = 0; i < TFT_COUNT(kernels); i++) {
        tft_kernel kernel = {sizeof kernel,
                             0,
                             "plain",
                             kernels[i].op,
                             TFT_DIALECT_CPU,
                             .supports = kernels[i].supports,
                             .prepare = prepare,
                             .launch = kernels[i].launch};
        TFT_TRY(tft_registry_add_kernel(registry, &kernel));
    }
    return NULL;
}

/* concat, gather and scatter_add. */
#include "kernels.h"

enum { ELEMENTS_PER_ITEM = 1 << 15 };

/* One part of a concat, and the view of the result that it fills. */
typedef struct part {
    tft_tensor pair[2];
    int64_t first_item;
    int64_t rows_per_item;
} part;

typedef struct concat_state {
    job work;
    part *parts;
    int part_count;
} concat_state;

static void concat_item(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const concat_state *s = argument;
    int index = (int)tft_min(item, s->part_count - 1);
    while (s->parts[index].first_item > item) index--;
    const part *own = &s->parts[index];
    const tft_tensor *from = &own->pair[0];
    const tft_tensor *to = &own->pair[1];
    int last = from->rank - 1;
    int64_t first = (item - own->first_item) * own->rows_per_item;
    int64_t end = tft_min(first + own->rows_per_item, tft_tensor_rows(from));
    for (int64_t row = first; row < end; row++) {
        const float *restrict source = row_of(from, row);
        float *restrict target = row_of(to, row);
        for (int64_t i = 0; i < from->shape[last]; i++) target[i * to->strides[last]] = source[i * from->strides[last]];
    }
}

static tft_error *prepare_concat(tft_call *call)
{
    concat_state s = {.work.task = concat_item};
    tft_value *const *inputs = tft_node_inputs(call->node, "x", &s.part_count);
    s.parts = tft_node_alloc(call->node, s.part_count, sizeof *s.parts);
    if (!s.parts) return tft_error_no_memory();
    tft_tensor view = *tft_output_tensor(call->node, NULL);
    int axis = tft_checked_axis(call->node, &view);
    for (int i = 0; i < s.part_count; i++) {
        part *next = &s.parts[i];
        view.shape[axis] = tft_size(inputs[i], axis);
        *next = (part){{*tft_value_tensor(inputs[i]), view}, s.work.count};
        tft_tensor_merge_axes(next->pair, 2);
        next->rows_per_item = tft_divide_up(ELEMENTS_PER_ITEM, tft_tensor_size(next->pair, -1));
        s.work.count += tft_divide_up(tft_tensor_rows(next->pair), next->rows_per_item);
        view.offset_bytes += view.shape[axis] * view.strides[axis] * (int64_t)sizeof(float);
    }
    return keep_job(call, &s, sizeof s);
}

typedef struct index_state {
    job work;
    const tft_tensor *index;
    const float *from;
    float *to;
    int64_t index_count, table_rows, width;
} index_state;

/* -1 for an index outside the table. */
static int64_t table_row(const index_state *s, int64_t position)
{
    const void *data = tft_tensor_data(s->index);
    double row = read_element(s->index, position);
    if (s->index->dtype == TFT_I64) row = (double)((const int64_t *)data)[position];
    if (s->index->dtype == TFT_I32) row = ((const int32_t *)data)[position];
    return row >= 0 && row < (double)s->table_rows ? (int64_t)row : -1;
}

static void gather_item(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const index_state *s = argument;
    size_t row_bytes = (size_t)s->width * sizeof(float);
    for (int64_t i = item * s->index_count / s->work.count; i < (item + 1) * s->index_count / s->work.count; i++) {
        int64_t row = table_row(s, i);
        if (row < 0) memset(s->to + i * s->width, 0, row_bytes);
        if (row >= 0) memcpy(s->to + i * s->width, s->from + row * s->width, row_bytes);
    }
}

/* Each item owns some of the table's rows, so that every sum is taken in the order of the indices. */
static void scatter_item(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const index_state *s = argument;
    int64_t first = item * s->table_rows / s->work.count;
    int64_t end = (item + 1) * s->table_rows / s->work.count;
    memset(s->to + first * s->width, 0, (size_t)((end - first) * s->width) * sizeof(float));
    for (int64_t i = 0; i < s->index_count; i++) {
        int64_t row = table_row(s, i);
        if (row < first || row >= end) continue;
        for (int64_t column = 0; column < s->width; column++)
            s->to[row * s->width + column] += s->from[i * s->width + column];
    }
}

static bool supports_index(const tft_call *call)
{
    return tft_input_tensor(call->node, NULL)->dtype == TFT_F32 && is_readable(tft_input_tensor(call->node, "index"));
}

static tft_error *prepare_indexed(tft_call *call)
{
    const tft_tensor *source = tft_input_tensor(call->node, NULL);
    bool scatters = tft_node_has(call->node, "rows");
    index_state s = {
        .index = tft_input_tensor(call->node, "index"), .from = tft_tensor_data(source), .to = output_data(call, NULL)};
    s.index_count = tft_tensor_count(s.index);
    s.table_rows = scatters ? tft_node_int(call->node, "rows") : source->shape[0];
    s.width = tft_tensor_size(source, -1);
    int64_t items = tft_min(tft_divide_up(s.index_count * s.width, ELEMENTS_PER_ITEM), tft_cpu_threads(call));
    s.work = (job){scatters ? scatter_item : gather_item, items};
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_movement)(tft_registry *registry)
{
    TFT_TRY(ADD_KERNEL(registry, .op = "concat", .flags = TFT_KERNEL_ANY_STRIDES, .prepare = prepare_concat));
    TFT_TRY(ADD_KERNEL(registry, .op = "gather", .supports = supports_index, .prepare = prepare_indexed));
    return ADD_KERNEL(registry, .op = "scatter_add", .supports = supports_index, .prepare = prepare_indexed);
}

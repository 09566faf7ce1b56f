/* Every primitive as the shortest loop that is right. `tftrun ops NAME` defines each. Only the elementwise ones take
 * any strides; for the others the planner copies inputs to row-major order, by the elementwise `copy`.
 *
 * For brevity these look their tensors up at each launch. A fast kernel does that once, in `prepare`. */
#include <math.h>
#include <tftrun/random.h>

#include "plain.h"

static float *floats(const tft_tensor *tensor)
{
    return (float *)((char *)tensor->buffer + tensor->offset_bytes);
}

static const float *input(const tft_call *call, const char *port)
{
    return floats(tft_input_tensor(call->node, port));
}

static float *output(const tft_call *call, const char *port)
{
    return floats(tft_output_tensor(call->node, port));
}

/* The number of elements in one step along an axis. */
static int64_t inner_count(const tft_tensor *tensor, int axis)
{
    int64_t count = 1;
    while (++axis < tensor->rank) count *= tensor->shape[axis];
    return count;
}

/* clang-format off */
#define FORMULAS(make) \
    make(copy, x) \
    make(exp, expf(x)) \
    make(log, logf(x)) \
    make(sqrt, sqrtf(x)) \
    make(tanh, tanhf(x)) \
    make(sigmoid, 1 / (1 + expf(-x))) \
    make(elu, x > 0 ? x : expm1f(x)) \
    make(relu, x < 0 ? 0 : x) \
    make(is_finite, isfinite(x) ? 1 : 0) \
    make(add, x + y) \
    make(subtract, x - y) \
    make(multiply, x * y) \
    make(divide, x / y) \
    make(maximum, y > x ? y : x) \
    make(greater, x > y ? 1 : 0) \
    make(select, x != 0 ? y : z) \
    make(multiply_add, x * y + z)

#define DEFINE_FORMULA(op, formula) \
    static float op##_of(float x, float y TFT_UNUSED, float z TFT_UNUSED) { return (formula); }
/* clang-format on */
FORMULAS(DEFINE_FORMULA)

typedef struct formula {
    const char *op;
    float (*of)(float x, float y, float z);
} formula;

#define LIST_FORMULA(op, formula) {#op, op##_of},
static const formula formulas[] = {FORMULAS(LIST_FORMULA)};

static tft_error *elementwise(const tft_call *call)
{
    static const char *const ports[] = {"x", "y", "z"};
    const formula *applied = call->kernel->data;
    const tft_tensor *shape = tft_output_tensor(call->node, NULL);
    tft_tensor operands[TFT_COUNT(ports)] = {0};
    int count = 0;
    for (; count < TFT_COUNT(ports) && tft_node_input(call->node, ports[count]); count++)
        tft_tensor_broadcast(tft_input_tensor(call->node, ports[count]), shape, &operands[count]);
    tft_tensor_merge_axes(operands, count);
    int last = operands[0].rank - 1;
    float *next = output(call, NULL);
    for (int64_t row = 0, end = tft_tensor_rows(operands); row < end; row++) {
        const float *starts[TFT_COUNT(ports)];
        for (int j = 0; j < count; j++) starts[j] = floats(&operands[j]) + tft_tensor_row_offset(&operands[j], row);
        for (int64_t i = 0; i < operands[0].shape[last]; i++) {
            float values[TFT_COUNT(ports)] = {0};
            for (int j = 0; j < count; j++) values[j] = starts[j][i * operands[j].strides[last]];
            *next++ = applied->of(values[0], values[1], values[2]);
        }
    }
    return NULL;
}

static tft_error *reduce(const tft_call *call)
{
    const tft_tensor *shape = tft_input_tensor(call->node, "x");
    int axis = tft_checked_axis(call->node, shape);
    int64_t length = shape->shape[axis];
    int64_t inner = inner_count(shape, axis);
    bool is_max = strcmp(call->kernel->op, "max") == 0;
    const float *x = input(call, "x");
    float *result = output(call, NULL);
    for (int64_t i = 0, end = tft_tensor_count(shape) / length; i < end; i++) {
        const float *first = x + i / inner * length * inner + i % inner;
        double total = first[0];
        for (int64_t j = 1; j < length; j++) total = is_max ? fmax(total, first[j * inner]) : total + first[j * inner];
        result[i] = (float)total;
    }
    return NULL;
}

/* One matrix of an operand, which repeats over the product's earlier axes. */
static const float *matrix(const tft_tensor *operand, const tft_tensor *product, int64_t batch)
{
    tft_tensor like = *product;
    tft_tensor repeated;
    like.shape[like.rank - 2] = tft_tensor_size(operand, -2);
    like.shape[like.rank - 1] = tft_tensor_size(operand, -1);
    tft_tensor_broadcast(operand, &like, &repeated);
    return floats(operand) + tft_tensor_row_offset(&repeated, batch * like.shape[like.rank - 2]);
}

static tft_error *matmul(const tft_call *call)
{
    const tft_tensor *shape = tft_output_tensor(call->node, "product");
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    const tft_tensor *y = tft_input_tensor(call->node, "y");
    int64_t m = tft_tensor_size(x, -2);
    int64_t k = tft_tensor_size(x, -1);
    int64_t n = tft_tensor_size(y, -1);
    float *product = output(call, "product");
    float *row_sum = tft_tensor_data(tft_output_tensor(call->node, "row_sum")); /* NULL when nothing reads it */
    for (int64_t row = 0, end = tft_tensor_rows(shape); row < end; row++) {
        const float *a = matrix(x, shape, row / m) + row % m * k;
        const float *b = matrix(y, shape, row / m);
        float *c = memset(product + row * n, 0, (size_t)n * sizeof *c);
        float sum = 0;
        for (int64_t i = 0; i < k; i++) {
            sum += a[i];
            for (int64_t j = 0; j < n; j++) c[j] += a[i] * b[i * n + j];
        }
        if (row_sum) row_sum[row] = sum;
    }
    return NULL;
}

static tft_error *concat(const tft_call *call)
{
    const tft_tensor *shape = tft_output_tensor(call->node, NULL);
    int axis = tft_checked_axis(call->node, shape);
    int count = 0;
    tft_value *const *parts = tft_node_inputs(call->node, "x", &count);
    float *next = output(call, NULL);
    for (int64_t outer = 0, end = tft_tensor_count(shape) / inner_count(shape, axis - 1); outer < end; outer++) {
        for (int i = 0; i < count; i++) {
            int64_t run = inner_count(tft_value_tensor(parts[i]), axis - 1);
            memcpy(next, floats(tft_value_tensor(parts[i])) + outer * run, (size_t)run * sizeof *next);
            next += run;
        }
    }
    return NULL;
}

/* gather and scatter_add move rows between a table and a list, in opposite directions. */
static tft_error *move_rows(const tft_call *call)
{
    const tft_tensor *source = tft_input_tensor(call->node, NULL);
    const tft_tensor *result = tft_output_tensor(call->node, NULL);
    bool gathers = strcmp(call->kernel->op, "gather") == 0;
    int64_t width = tft_tensor_size(result, -1);
    float table_rows = (float)tft_tensor_rows(gathers ? source : result);
    const float *index = input(call, "index");
    const float *from = floats(source);
    float *to = memset(floats(result), 0, (size_t)tft_tensor_span_bytes(result));
    for (int64_t i = 0, end = tft_tensor_rows(gathers ? result : source); i < end; i++) {
        if (!(index[i] >= 0 && index[i] < table_rows)) continue;
        int64_t row = (int64_t)index[i];
        for (int64_t j = 0; j < width; j++)
            to[(gathers ? i : row) * width + j] += from[(gathers ? row : i) * width + j];
    }
    return NULL;
}

static float normal_of(const tft_random_words *block, int place)
{
    float radius = sqrtf(-2 * logf(tft_random_unit(block->word[place & 2])));
    float angle = 6.28318531F * tft_random_unit(block->word[place | 1]);
    return radius * (place % 2 ? sinf(angle) : cosf(angle));
}

static tft_error *philox(const tft_call *call)
{
    const tft_tensor *shape = tft_output_tensor(call->node, NULL);
    const int64_t *clock = tft_tensor_data(tft_input_tensor(call->node, "clock"));
    bool keeps = strcmp(tft_node_string(call->node, "distribution"), "keep") == 0;
    bool is_normal = strcmp(tft_node_string(call->node, "distribution"), "normal") == 0;
    uint32_t stream = (uint32_t)tft_node_int(call->node, "stream");
    uint32_t threshold = tft_dropout_threshold(tft_node_float(call->node, "rate"));
    int64_t run = keeps ? 8 : 4;
    int64_t width = tft_tensor_size(shape, -1);
    int64_t sample_rows = tft_tensor_rows(shape) / shape->shape[0];
    float *result = output(call, NULL);
    for (int64_t i = 0, end = tft_tensor_count(shape); i < end; i++) {
        int64_t row = i / width;
        int64_t index = row % sample_rows * tft_divide_up(width, run) + i % width / run;
        int place = (int)(i % width % run);
        tft_random_words block = tft_random_draw(clock, stream, (uint32_t)(row / sample_rows), (uint32_t)index);
        if (keeps) {
            result[i] = tft_dropout_drops(&block, place, threshold) ? 0 : tft_dropout_scale(threshold);
        } else {
            result[i] = is_normal ? normal_of(&block, place) : tft_random_unit(block.word[place]);
        }
    }
    return NULL;
}

/* A node of other types is not ours, and runs on the CPU. */
static bool is_all_f32(const tft_call *call)
{
    for (const tft_port *port = tft_node_op(call->node)->inputs; port->name; port++) {
        const tft_tensor *tensor = tft_input_tensor(call->node, port->name);
        if (tensor->dtype != TFT_F32 && strcmp(port->name, "clock") != 0) return false;
    }
    return tft_output_tensor(call->node, NULL)->dtype == TFT_F32;
}

static tft_error *add_kernel(tft_registry *registry, const char *op, tft_error *(*launch)(const tft_call *call),
                             const formula *applied)
{
    tft_kernel kernel = {
        .struct_size = sizeof kernel,
        .flags = applied ? TFT_KERNEL_ANY_STRIDES : 0,
        .name = "loop",
        .op = op,
        .dialect = PLAIN_DIALECT,
        .data = applied,
        .supports = is_all_f32,
        .launch = launch,
    };
    return tft_registry_add_kernel(registry, &kernel);
}

tft_error *register_primitives(tft_registry *registry)
{
    for (int i = 0; i < TFT_COUNT(formulas); i++)
        TFT_TRY(add_kernel(registry, formulas[i].op, elementwise, &formulas[i]));
    TFT_TRY(add_kernel(registry, "sum", reduce, NULL));
    TFT_TRY(add_kernel(registry, "max", reduce, NULL));
    TFT_TRY(add_kernel(registry, "matmul", matmul, NULL));
    TFT_TRY(add_kernel(registry, "concat", concat, NULL));
    TFT_TRY(add_kernel(registry, "gather", move_rows, NULL));
    TFT_TRY(add_kernel(registry, "scatter_add", move_rows, NULL));
    return add_kernel(registry, "philox", philox, NULL);
}

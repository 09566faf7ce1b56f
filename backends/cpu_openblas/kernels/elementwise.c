/* Elementwise functions. Inputs of any strides are gathered a chunk at a time, so one loop serves all. */
#include "kernels.h"

enum { CHUNK = 512, CHUNKS_PER_ITEM = 32, MAX_INPUTS = 3 };

typedef void chunk_function(const float *const *inputs, float *out, int count);

static vector each_lane(vector x, float (*function)(float))
{
    for (int lane = 0; lane < LANES; lane++) x[lane] = function(x[lane]);
    return x;
}

static vector truth(vector_mask mask)
{
    return choose(mask, splat(1), splat(0));
}

static vector_mask is_finite(vector x)
{
    return ((vector_mask)x & 0x7F800000) != 0x7F800000;
}

static vector pinball_slope(vector x, vector y, vector z)
{
    return choose(is_finite(y), choose(x > y, 1 - z, -z), splat(0));
}

#define FUNCTIONS(make)                                                                                              \
    make(copy, x) make(exp, vector_exp(x)) make(log, each_lane(x, logf)) make(sqrt, each_lane(x, sqrtf))             \
        make(tanh, vector_tanh(x)) make(sigmoid, vector_sigmoid(x)) make(elu, vector_elu(x))                         \
            make(relu, choose(x < 0, splat(0), x)) make(is_finite, truth(is_finite(x))) make(add, x + y)             \
                make(subtract, x - y) make(multiply, (x * y)) make(divide, x / y) make(maximum, choose(y > x, y, x)) \
                    make(greater, truth(x > y)) make(select, choose(x != 0, y, z)) make(multiply_add, (x * y) + z)   \
                        make(encode, choose(y >= 0, truth(x == y), choose(y == -1, x, truth(y == -2))))              \
                            make(pinball, choose(is_finite(y), (x - y) * pinball_slope(x, y, z), splat(0)))          \
                                make(pinball_slope, pinball_slope(x, y, z))

#define DEFINE_FUNCTION(name, formula)                                          \
    static void apply_##name(const float *const *inputs, float *out, int count) \
    {                                                                           \
        for (int i = 0; i < count; i += LANES) {                                \
            vector x = load(inputs[0] + i);                                     \
            TFT_UNUSED vector y = load(inputs[1] + i);                          \
            TFT_UNUSED vector z = load(inputs[2] + i);                          \
            store(out + i, (formula));                                          \
        }                                                                       \
    }
FUNCTIONS(DEFINE_FUNCTION)

typedef struct function {
    const char *op;
    chunk_function *apply;
} function;

#define LIST_FUNCTION(name, formula) {#name, apply_##name},
static const function functions[] = {FUNCTIONS(LIST_FUNCTION)};

typedef struct state {
    job work;
    chunk_function *apply;
    tft_tensor inputs[MAX_INPUTS];
    int input_count;
    float *out;
    int64_t element_count;
} state;

static void gather_run(const tft_tensor *input, int64_t offset, int64_t count, float *restrict out)
{
    int64_t stride = input->strides[input->rank - 1];
    const float *from = input->dtype == TFT_F32 ? (const float *)tft_tensor_data(input) + offset : NULL;
    if (from && stride == 1) {
        for (int64_t i = 0; i < count; i++) out[i] = from[i];
    } else if (from && stride == 0) {
        for (int64_t i = 0; i < count; i++) out[i] = *from;
    } else {
        for (int64_t i = 0; i < count; i++) out[i] = read_element(input, offset + i * stride);
    }
}

/* A whole chunk that already lies in order is read where it is. */
static const float *gather(const tft_tensor *input, int64_t first, int count, float *buffer)
{
    int64_t width = input->shape[input->rank - 1];
    int64_t stride = input->strides[input->rank - 1];
    int64_t row = first / width;
    int64_t column = first % width;
    if (input->dtype == TFT_F32 && stride == 1 && count == CHUNK && column + count <= width)
        return row_of(input, row) + column;
    for (int64_t done = 0; done < count; row++, column = 0) {
        int64_t run = tft_min(width - column, count - done);
        gather_run(input, tft_tensor_row_offset(input, row) + column * stride, run, buffer + done);
        done += run;
    }
    memset(buffer + count, 0, (size_t)(tft_round_up(count, LANES) - count) * sizeof *buffer);
    return buffer;
}

static void run_item(const void *argument, int64_t item, int worker TFT_UNUSED)
{
    const state *s = argument;
    float buffers[MAX_INPUTS + 1][CHUNK];
    int64_t end = tft_min((item + 1) * CHUNK * CHUNKS_PER_ITEM, s->element_count);
    for (int64_t first = item * CHUNK * CHUNKS_PER_ITEM; first < end; first += CHUNK) {
        int count = (int)tft_min(CHUNK, end - first);
        const float *inputs[MAX_INPUTS] = {gather(&s->inputs[0], first, count, buffers[0])};
        for (int i = 1; i < MAX_INPUTS; i++)
            inputs[i] = i < s->input_count ? gather(&s->inputs[i], first, count, buffers[i]) : inputs[0];
        s->apply(inputs, count == CHUNK ? s->out + first : buffers[MAX_INPUTS], count);
        if (count < CHUNK) memcpy(s->out + first, buffers[MAX_INPUTS], (size_t)count * sizeof(float));
    }
}

static const char *const ports[MAX_INPUTS] = {"x", "y", "z"};

static bool supports(const tft_call *call)
{
    for (int i = 0; i < MAX_INPUTS; i++) {
        if (!is_readable(tft_input_tensor(call->node, ports[i]))) return false;
    }
    return tft_output_tensor(call->node, NULL)->dtype == TFT_F32;
}

static tft_error *prepare(tft_call *call)
{
    const tft_tensor *out = tft_output_tensor(call->node, NULL);
    state s = {.apply = ((const function *)call->kernel->data)->apply,
               .out = tft_tensor_data(out),
               .element_count = tft_tensor_count(out)};
    for (; s.input_count < MAX_INPUTS && tft_node_input(call->node, ports[s.input_count]); s.input_count++) {
        tft_tensor *input = &s.inputs[s.input_count];
        tft_tensor_broadcast(tft_input_tensor(call->node, ports[s.input_count]), out, input);
        tft_tensor_merge_axes(input, 1);
    }
    s.work = (job){run_item, tft_divide_up(s.element_count, (int64_t)CHUNK * CHUNKS_PER_ITEM)};
    return keep_job(call, &s, sizeof s);
}

tft_error *FOR_ISA(register_elementwise)(tft_registry *registry)
{
    for (int i = 0; i < TFT_COUNT(functions); i++) {
        TFT_TRY(ADD_KERNEL(registry, .op = functions[i].op, .flags = TFT_KERNEL_ANY_STRIDES, .data = &functions[i],
                           .supports = supports, .prepare = prepare));
    }
    return NULL;
}

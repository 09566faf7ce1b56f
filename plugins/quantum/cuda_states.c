/* The recipe of quantum_states: a launch of cuda/states.cu for each pass of each stage after the first. */
#include "cuda.h"

extern const char states_source[];

enum {
    MOST_LOCAL_BITS = 12,
    HELD_BITS = 4,
    /* A later pass keeps this many low qubits, so that it moves whole lines of memory. */
    LEAST_LOW_BITS = 4,
};

typedef struct pass {
    int stage;
    int local_bits, low_bits, high_first, first_gate;
    bool starts, ends_stage;
} pass;

/* At least the size of the text's `tables`. */
static int64_t table_bytes(const circuit *c)
{
    return tft_round_up((int64_t)c->qubits * (c->qubits + 11) * tft_dtype_bytes(c->precision) + 32, 16);
}

static int64_t shared_bytes(const circuit *c, int local_bits)
{
    int64_t amplitudes = (INT64_C(17) << local_bits) / 16;
    return table_bytes(c) + amplitudes * 2 * tft_dtype_bytes(c->precision);
}

static void add_table(const tft_call *call, tft_cuda_recipe *recipe, const circuit *c, const char *name, int stage)
{
    tft_tensor table = *tft_input_tensor(call->node, "table");
    if (c->embedding != EMBED_PHASES) {
        table.offset_bytes += stage * table.strides[0] * (int64_t)sizeof(double);
        table.shape[0] = 1;
    }
    tft_cuda(call)->tensor(recipe, name, &table);
}

static void add_circuit(const tft_call *call, tft_cuda_recipe *recipe, const circuit *c)
{
    tft_cuda(call)->tensor(recipe, "x", tft_input_tensor(call->node, "x"));
    tft_cuda(call)->tensor(recipe, "extent", tft_input_tensor(call->node, "extent"));
    tft_cuda(call)->tensor(recipe, "states", tft_output_tensor(call->node, "states"));
    tft_cuda(call)->define(recipe, "SCALAR", "%s", c->precision == TFT_F64 ? "double" : "float");
    tft_cuda_int(call, recipe, "IS_WIDE", c->precision == TFT_F64);
    tft_cuda_int(call, recipe, "QUBITS", c->qubits);
    tft_cuda_int(call, recipe, "EMBEDDING", c->embedding);
    tft_cuda_int(call, recipe, "TABLE_BYTES", table_bytes(c));
    tft_cuda_float(call, recipe, "SCALE", c->scale);
    tft_cuda_float(call, recipe, "FACTOR", c->factor);
    tft_cuda_float(call, recipe, "ORIGIN", c->origin);
    tft_cuda_float(call, recipe, "NORM", pow(2, -0.5 * c->qubits));
}

static void add_pass(const tft_call *call, tft_cuda_recipe *recipe, const circuit *c, pass p)
{
    const tft_tensor *states = tft_output_tensor(call->node, "states");
    bool is_last = p.stage == c->stages - 1 && (p.ends_stage || c->stages == 1);
    bool has_rounds = p.local_bits - p.first_gate > HELD_BITS;
    int threads = (int)tft_max((1 << p.local_bits) >> HELD_BITS, 32);
    tft_cuda(call)->begin(recipe, c->embedding == EMBED_PHASES ? "phase_states" : "rotated_states", states_source);
    add_circuit(call, recipe, c);
    add_table(call, recipe, c, "first", 0);
    add_table(call, recipe, c, "stage", p.stage);
    tft_cuda_int(call, recipe, "LOCAL_BITS", p.local_bits);
    tft_cuda_int(call, recipe, "LOW_BITS", p.low_bits);
    tft_cuda_int(call, recipe, "HIGH_FIRST", p.high_first);
    tft_cuda_int(call, recipe, "FIRST_GATE", p.first_gate);
    tft_cuda_int(call, recipe, "STARTS", p.starts);
    tft_cuda_int(call, recipe, "ENDS_STAGE", p.ends_stage);
    tft_cuda_int(call, recipe, "SPLITS", is_last && splits_states(call, states));
    tft_cuda_int(call, recipe, "RESIDENT_BLOCKS", 2);
    tft_cuda(call)->shape(recipe, states->shape[0] << (c->qubits - p.local_bits), threads,
                          has_rounds ? shared_bytes(c, p.local_bits) : table_bytes(c), 1);
}

/* The first pass takes the lowest qubits, and the later ones share the rest evenly. */
static void add_stage(const tft_call *call, tft_cuda_recipe *recipe, const circuit *c, int stage, int local)
{
    add_pass(call, recipe, c, (pass){stage, local, local, local, 0, stage == 1, local == c->qubits});
    for (int done = local; done < c->qubits;) {
        int left = c->qubits - done;
        int taken = (int)tft_divide_up(left, tft_divide_up(left, local - LEAST_LOW_BITS));
        add_pass(call, recipe, c, (pass){stage, local, local - taken, done, local - taken, false, taken == left});
        done += taken;
    }
}

static bool describe(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    circuit c = circuit_of_node(call->node);
    int local = (int)tft_min(c.qubits, MOST_LOCAL_BITS);
    while (shared_bytes(&c, local) > tft_cuda(call)->shared_limit_bytes) local--;
    if (c.stages == 1) add_pass(call, recipe, &c, (pass){0, local, local, local, local, .starts = true});
    for (int stage = 1; stage < c.stages; stage++) add_stage(call, recipe, &c, stage, local);
    return true;
}

static const tft_cuda_kernel kernel = {describe, .variant_count = 1};

tft_error *register_cuda_states(tft_registry *registry)
{
    TFT_TRY(tft_cuda_add_kernel(registry, "quantum_states", "fused", 0, &kernel));
    return tft_cuda_add_kernel(registry, "quantum_states", "fused_for_tiles", TFT_KERNEL_TUNED, &kernel);
}

/* The operators that let batches follow one another with no word from the host: one keeps a batch's outputs, and
 * one moves the clock on. */
#include "gather.h"

#include <tftrun/dialects/cpu.h>
#include <tftrun/dialects/cuda.h>
#include <tftrun/emit.h>

#include "results.h"

extern const char gather_source[];

enum { THREADS = 256, SLOTS_PER_TASK = 16 };

void emit_gather(const model_pass *pass, tft_value *x, tft_value *mask, int64_t first, int members, tft_tensor store)
{
    tft_builder *builder = pass->builder;
    tft_value *target = tft_builder_input(builder, store);
    tft_value *next = TFT_APPLY(builder, "gather_batch", TFT_IN("x", x), TFT_IN("mask", mask), TFT_INT("first", first),
                                TFT_IN("clock", tft_builder_clock(builder)), TFT_IN("store", target),
                                TFT_INT("windows", pass->list->count), TFT_INT("members", members));
    tft_builder_store(builder, next, target);
}

void emit_advance(tft_builder *builder)
{
    tft_value *clock = tft_builder_clock(builder);
    tft_builder_store(builder, TFT_APPLY(builder, "advance_clock", TFT_IN("clock", clock)), clock);
}

static tft_error *infer_gather(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    if (x->dtype != TFT_F32) return tft_bad_input("a model's output must be f32, not %s", tft_tensor_text(x).text);
    return tft_node_set_output(node, NULL, tft_tensor_like(tft_input_tensor(node, "store"), TFT_F32));
}

static tft_error *infer_advance(tft_node *node)
{
    return tft_node_set_output(node, NULL, tft_tensor_like(tft_input_tensor(node, "clock"), TFT_I64));
}

typedef struct gatherer {
    gather_shape shape;
    int64_t slots;
    const int64_t *clock;
    const float *x, *mask;
    const tft_tensor *store;
    float *next_store;
} gatherer;

static gatherer gatherer_of(const tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    const tft_tensor *store = tft_input_tensor(node, "store");
    return (gatherer){{x->shape[0], x->shape[1], x->shape[2], store->shape[1], tft_node_int(node, "first"),
                       tft_node_int(node, "windows"), tft_node_int(node, "members")},
                      store->shape[0],
                      tft_tensor_data(tft_input_tensor(node, "clock")),
                      tft_tensor_data(x),
                      tft_tensor_data(tft_input_tensor(node, "mask")),
                      store,
                      tft_tensor_data(tft_output_tensor(node, NULL))};
}

static void gather_slots(const void *argument, int64_t task, int worker TFT_UNUSED)
{
    const gatherer g = *(const gatherer *)argument;
    for (int64_t slot = task * SLOTS_PER_TASK; slot < tft_min((task + 1) * SLOTS_PER_TASK, g.slots); slot++) {
        for (int64_t sample = 0; sample < g.shape.batch; sample++) {
            for (int64_t row = 0; row < g.shape.rows; row++)
                gather_one(g.shape, g.clock, g.x, g.mask, slot, sample, row, NAN, g.next_store);
        }
    }
}

static tft_error *prepare_gather(tft_call *call)
{
    gatherer *g = tft_node_alloc(call->node, 1, sizeof *g);
    if (!g) return tft_error_no_memory();
    *g = gatherer_of(call->node);
    call->state = g;
    return NULL;
}

/* The two stores are one, unless this runs on the host for another device. */
static tft_error *launch_gather(const tft_call *call)
{
    const gatherer *g = call->state;
    if (g->next_store != tft_tensor_data(g->store))
        memmove(g->next_store, tft_tensor_data(g->store), (size_t)tft_tensor_span_bytes(g->store));
    tft_cpu_parallel(call, tft_divide_up(g->slots, SLOTS_PER_TASK), gather_slots, g);
    return NULL;
}

static tft_error *launch_advance(const tft_call *call)
{
    int64_t *next = tft_tensor_data(tft_output_tensor(call->node, NULL));
    memmove(next, tft_tensor_data(tft_input_tensor(call->node, NULL)), TFT_CLOCK_SIZE * sizeof *next);
    next[TFT_CLOCK_STEP]++;
    return NULL;
}

static bool describe_gather(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    gatherer g = gatherer_of(call->node);
    tft_cuda(call)->begin(recipe, "gather_batch", gather_source);
    tft_cuda_ports(call, recipe);
    tft_cuda_int(call, recipe, "ADVANCE", false);
    tft_cuda_int(call, recipe, "BATCH", g.shape.batch);
    tft_cuda_int(call, recipe, "CAPACITY", g.shape.capacity);
    tft_cuda_int(call, recipe, "FIRST", g.shape.first);
    tft_cuda_int(call, recipe, "WINDOWS", g.shape.windows);
    tft_cuda_int(call, recipe, "MEMBERS", g.shape.members);
    tft_cuda(call)->shape(recipe, tft_divide_up(g.slots * g.shape.batch * g.shape.rows, THREADS), THREADS, 0, 1);
    return true;
}

static bool describe_advance(const tft_call *call, int variant TFT_UNUSED, tft_cuda_recipe *recipe)
{
    tft_cuda(call)->begin(recipe, "advance_clock", gather_source);
    tft_cuda_ports(call, recipe);
    tft_cuda_int(call, recipe, "ADVANCE", true);
    tft_cuda(call)->shape(recipe, 1, 32, 0, 1);
    return true;
}

/* Each `next_` output is stored in its input. */
static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_INTERNAL, "gather_batch", "Keeps a batch's values beside those of the earlier batches",
     TFT_PORTS({"x"}, {"mask", TFT_PORT_OPTIONAL}, {"clock"}, {"store"}), TFT_PORTS({"next_store"}),
     TFT_ATTRS({"first", TFT_ATTR_INT}, {"windows", TFT_ATTR_INT}, {"members", TFT_ATTR_INT}), .infer = infer_gather},
    {sizeof(tft_op), TFT_OP_INTERNAL, "advance_clock", "The clock of the next batch", TFT_PORTS({"clock"}),
     TFT_PORTS({"next_clock"}), .infer = infer_advance},
};

tft_error *register_gather(tft_registry *registry)
{
    static const tft_kernel cpu[] = {
        {sizeof(tft_kernel), 0, "portable", "gather_batch", TFT_DIALECT_CPU, .prepare = prepare_gather,
         .launch = launch_gather},
        {sizeof(tft_kernel), 0, "portable", "advance_clock", TFT_DIALECT_CPU, .launch = launch_advance},
    };
    static const tft_cuda_kernel cuda[] = {{describe_gather, 1}, {describe_advance, 1}};
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    for (int i = 0; i < TFT_COUNT(ops); i++) {
        TFT_TRY(tft_registry_add_kernel(registry, &cpu[i]));
        TFT_TRY(tft_cuda_add_kernel(registry, ops[i].name, "thread_per_value", 0, &cuda[i]));
    }
    return NULL;
}

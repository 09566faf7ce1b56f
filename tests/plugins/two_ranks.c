/* A collective of two threads in one process. */
#include <pthread.h>
#include <tftrun/contracts/collective.h>
#include <tftrun/dialects/cpu.h>
#include <tftrun/run.h>

static pthread_barrier_t meeting;
static const float *offered[2];

typedef struct state {
    int64_t rank, count;
    const float *x;
    float *sum;
} state;

static tft_error *infer(tft_node *node)
{
    return tft_node_set_output(node, NULL, *tft_input_tensor(node, "x"));
}

static tft_error *prepare(tft_call *call)
{
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    state *s = tft_node_alloc(call->node, 1, sizeof *s);
    if (!s) return tft_error_no_memory();
    *s = (state){tft_node_int(call->node, "rank"), tft_tensor_count(x), tft_tensor_data(x),
                 tft_tensor_data(tft_output_tensor(call->node, NULL))};
    call->state = s;
    return NULL;
}

static tft_error *launch(const tft_call *call)
{
    const state *s = call->state;
    offered[s->rank] = s->x;
    pthread_barrier_wait(&meeting);
    for (int64_t i = 0; i < s->count; i++) s->sum[i] = offered[0][i] + offered[1][i];
    pthread_barrier_wait(&meeting);
    return NULL;
}

static tft_value *emit_sum(const tft_collective *collective, tft_builder *builder, tft_value *x)
{
    return TFT_APPLY(builder, "sum_of_two_ranks", TFT_IN("x", x), TFT_INT("rank", collective->rank));
}

static tft_error *run_rank(tft_node *node, tft_run *run TFT_UNUSED)
{
    tft_collective *collective = tft_node_alloc(node, 1, sizeof *collective);
    if (!collective) return tft_error_no_memory();
    *collective = (tft_collective){sizeof *collective, (int32_t)tft_node_int(node, "rank"), 2, emit_sum};
    return tft_node_set_object(node, NULL, collective, NULL);
}

#define RANK_ATTR TFT_ATTRS({"rank", TFT_ATTR_INT, .limits = "0..1", .doc = "Which of the two this is"})

static const tft_op ops[] = {
    {sizeof(tft_op), 0, "one_of_two_ranks", "Joins another thread", NULL,
     TFT_PORTS({"collective", .kind = TFT_KIND_COLLECTIVE}), RANK_ATTR, .run = run_rank},
    {sizeof(tft_op), TFT_OP_INTERNAL, "sum_of_two_ranks", "x plus the other rank's", TFT_PORTS({"x"}),
     TFT_PORTS({"sum"}), RANK_ATTR, .infer = infer},
};

static tft_error *load(tft_registry *registry)
{
    static const tft_kernel kernel = {
        sizeof kernel, 0, "barrier", "sum_of_two_ranks", TFT_DIALECT_CPU, .prepare = prepare, .launch = launch};
    pthread_barrier_init(&meeting, NULL, 2);
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    return tft_registry_add_kernel(registry, &kernel);
}

TFT_PLUGIN("test_two_ranks", load);

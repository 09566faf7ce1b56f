/* Chooses between MPI and NCCL for a device, and emits the nodes of a sum. */
#include "sums.h"

#include <limits.h>
#include <stddef.h>
#include <string.h>
#include <tftrun/dialects/cuda.h>
#include <tftrun/emit.h>

/* Only our own rules can emit these operators, so an attribute may hold an address. */
static tft_arg sum_attribute(shared_sum *const *sum)
{
    _Static_assert(sizeof(void *) == sizeof(int64_t), "an address fills an integer");
    return (tft_arg){"sum", TFT_ATTR_INT, 1, sum};
}

shared_sum *sum_of(const tft_node *node)
{
    int64_t address = tft_node_int(node, "sum");
    shared_sum *sum = NULL;
    memcpy(&sum, &address, sizeof address);
    return sum;
}

static tft_value *emit_start(world *w, const char *op, tft_builder *builder, tft_value *x, tft_value *after)
{
    int64_t count = tft_tensor_count(tft_value_tensor(x));
    if (count > INT_MAX) tft_builder_fail(builder, tft_bad_input("ranks can sum at most %d values at once", INT_MAX));
    shared_sum *sum = tft_builder_alloc(builder, 1, sizeof *sum);
    if (!sum) return NULL;
    *sum = (shared_sum){w, (int)count, .request = MPI_REQUEST_NULL};
    return TFT_APPLY(builder, op, TFT_IN("x", x), TFT_IN("after", after), sum_attribute(&sum));
}

static tft_value *start_by_mpi(const tft_collective *collective, tft_builder *builder, tft_value *x, tft_value *after)
{
    return emit_start((world *)((char *)collective - offsetof(world, by_mpi)), "mpi_start_sum", builder, x, after);
}

static tft_value *finish_by_mpi(const tft_collective *collective TFT_UNUSED, tft_builder *builder, tft_value *ticket)
{
    if (!ticket) return NULL;
    const tft_node *start = tft_value_origin(ticket);
    return TFT_APPLY(builder, "mpi_finish_sum", TFT_IN("ticket", ticket), TFT_IN("x", tft_node_input(start, "x")),
                     TFT_INT("sum", tft_node_int(start, "sum")));
}

/* A card runs NCCL's kernel beside the others by itself, so the ticket is already the sum. */
static tft_value *start_by_nccl(const tft_collective *collective, tft_builder *builder, tft_value *x, tft_value *after)
{
    return emit_start((world *)((char *)collective - offsetof(world, by_nccl)), "nccl_sum", builder, x, after);
}

static tft_value *finish_by_nccl(const tft_collective *collective TFT_UNUSED, tft_builder *builder TFT_UNUSED,
                                 tft_value *ticket)
{
    return ticket;
}

static tft_value *whole_sum(const tft_collective *collective, tft_builder *builder, tft_value *x)
{
    return collective->finish_sum(collective, builder, collective->start_sum(collective, builder, x, NULL));
}

static tft_error *have_own_cards(const world *w, const tft_device *device, tft_arena *arena, bool *out_have)
{
    uint64_t *cards = tft_arena_array(arena, w->public.count, sizeof *cards);
    if (!cards) return tft_error_no_memory();
    cards[w->public.rank] = card_identity(device);
    TFT_TRY(tft_ranks_merge(w->runtime, cards, sizeof *cards, NULL, w->public.count));
    *out_have = true;
    for (int i = 0; i < w->public.count; i++) {
        for (int k = 0; k < i; k++) *out_have &= cards[i] != cards[k];
    }
    return NULL;
}

/* Gives the complaint of the first rank that cannot open NCCL, or an empty text. */
static tft_error *open_nccl_everywhere(world *w, tft_arena *arena, const char **out_complaint)
{
    tft_error *failure = w->nccl ? NULL : nccl_open(&w->nccl);
    const char *own = failure ? tft_error_message(failure) : NULL;
    tft_gathered all = {0};
    tft_error *error = tft_ranks_gather(w->runtime, arena, own, own ? (int64_t)strlen(own) + 1 : 0, &all);
    tft_error_destroy(failure);
    *out_complaint = all.data;
    return error;
}

/* Leaves w->chosen as it is, unless NCCL is to be used. */
static tft_error *try_nccl(world *w, const tft_device *device, bool is_demanded, tft_arena *arena)
{
    bool is_fit = true;
    const char *complaint = NULL;
    if (!is_demanded) TFT_TRY(have_own_cards(w, device, arena, &is_fit));
    if (!is_fit) {
        tft_log(w->runtime, TFT_LOG_INFO, "some ranks share a card, which NCCL does not allow");
        return NULL;
    }
    TFT_TRY(open_nccl_everywhere(w, arena, &complaint));
    if (*complaint && is_demanded) return tft_failure("--transport nccl: %s", complaint);
    if (*complaint) {
        tft_log(w->runtime, w->public.count > 1 ? TFT_LOG_WARN : TFT_LOG_DEBUG, "NCCL is not used: %s", complaint);
        return NULL;
    }
    TFT_TRY(nccl_join(w->nccl, w->runtime));
    w->chosen = &w->by_nccl;
    return NULL;
}

static tft_error *choose(world *w, const tft_device *device)
{
    const char *wanted = tft_runtime_string(w->runtime, "transport");
    bool is_card = strcmp(tft_device_dialect(device), TFT_DIALECT_CUDA) == 0;
    bool is_demanded = strcmp(wanted, "nccl") == 0;
    TFT_TRY(tft_ranks_agree(w->runtime, tft_ranks_checksum(0, wanted, strlen(wanted)), "the option --transport"));
    if (is_demanded && !is_card)
        return tft_bad_input("--transport nccl needs CUDA, and the backend is %s", tft_device_backend_name(device));
    w->chosen = w->public.count > 1 ? &w->by_mpi : NULL;
    if (!is_card || strcmp(wanted, "mpi") == 0) return NULL;
    tft_arena arena = {0};
    tft_error *error = try_nccl(w, device, is_demanded, &arena);
    tft_arena_clear(&arena);
    return error;
}

tft_error *choose_collective(tft_ranks *ranks, tft_device *device, const tft_collective **out_collective)
{
    world *w = (world *)ranks;
    if (w->chosen_for && w->chosen_for != device) return tft_failure("ranks sum the tensors of one device only");
    if (!w->chosen_for) {
        w->by_mpi =
            (tft_collective){sizeof w->by_mpi, ranks->rank, ranks->count, whole_sum, start_by_mpi, finish_by_mpi};
        w->by_nccl = w->by_mpi;
        w->by_nccl.start_sum = start_by_nccl;
        w->by_nccl.finish_sum = finish_by_nccl;
        TFT_TRY(choose(w, device));
        w->chosen_for = device;
        int version = w->chosen == &w->by_nccl ? nccl_version(w->nccl) : 0;
        if (version) {
            tft_log(w->runtime, TFT_LOG_INFO, "gradients are summed by NCCL %d.%d.%d", version / 10000,
                    version / 100 % 100, version % 100);
        } else if (w->chosen) {
            tft_log(w->runtime, TFT_LOG_INFO, "gradients are summed by MPI");
        }
    }
    *out_collective = w->chosen;
    return NULL;
}

static tft_error *infer_sum(tft_node *node)
{
    const tft_tensor *x = tft_input_tensor(node, "x");
    if (x->dtype != TFT_F32) return tft_failure("ranks sum only f32, and not %s", tft_tensor_text(x).text);
    return tft_node_set_output(node, NULL, tft_tensor_like(x, TFT_F32));
}

static tft_error *infer_ticket(tft_node *node)
{
    return tft_node_set_output(node, NULL, TFT_TENSOR(TFT_I32, 1));
}

#define SUM_ATTRS TFT_ATTRS({"sum", TFT_ATTR_INT})

/* Nothing looks into `after` or a ticket: they only put the nodes in one order on all ranks. */
static const tft_op ops[] = {
    {sizeof(tft_op), TFT_OP_INTERNAL, "mpi_start_sum", "Hands x to MPI", TFT_PORTS({"x"}, {"after", TFT_PORT_OPTIONAL}),
     TFT_PORTS({"ticket"}), SUM_ATTRS, .infer = infer_ticket},
    {sizeof(tft_op), TFT_OP_INTERNAL, "mpi_finish_sum", "Waits for the sum of x over the ranks",
     TFT_PORTS({"ticket"}, {"x", TFT_PORT_UNREAD}), TFT_PORTS({"sum"}), SUM_ATTRS, .infer = infer_sum},
    {sizeof(tft_op), TFT_OP_INTERNAL, "nccl_sum", "The sum of x over the ranks' cards",
     TFT_PORTS({"x"}, {"after", TFT_PORT_OPTIONAL}), TFT_PORTS({"sum"}), SUM_ATTRS, .infer = infer_sum},
};

tft_error *register_sums(tft_registry *registry)
{
    TFT_TRY(TFT_REGISTRY_ADD_OPS(registry, ops));
    TFT_TRY(register_sums_cpu(registry));
    return register_sums_cuda(registry);
}

/* lstm_scan for fewer sequences than threads. The threads share out the units and meet after each step, so each reads a
 * small part of the weights, from its own cache. The bits are those of lstm.c.
 *
 * The pool does not promise that items run at once. So a part's step is done by whoever claims it, and a member that
 * has waited long for a part that nobody has claimed adopts it. */
#include <sched.h>
#include <stdatomic.h>

#include "lstm.h"

/* A meeting takes about as long as one sequence's step on 64 units. */
enum { LEAST_WIDTH = 80, MOST_SEQUENCES = 4, MOST_PARTS = 16, PATIENCE_SPINS = 500 };

typedef struct progress {
    _Alignas(2 * LINE_BYTES) _Atomic int64_t claimed; /* counts of steps */
    _Alignas(LINE_BYTES) _Atomic int64_t done;
} progress;

typedef struct team {
    scan scan;
    progress *parts;
    tile h[2]; /* before even steps and before odd ones */
    tile c;
} team;

static void step_panel(const team *t, multiplier *by, int64_t step, int64_t column)
{
    const scan *s = &t->scan;
    int64_t width = t->c.width;
    int64_t count = tft_min(PANEL, s->width - column);
    float gates[MOST_SEQUENCES][GATES * PANEL];
    row_finder projected = rows_in(s->projected);
    for (int64_t row = 0; row < s->batch; row++) {
        const float *from = find_row(&projected, row * s->steps + step) + column;
        for (int64_t g = 0; g < GATES; g++) {
            load_row(gates[row] + g * PANEL, PANEL, from + g * s->width, count);
            __builtin_prefetch(from + g * s->width + 2 * projected.stride);
        }
    }
    tile before = t->h[step % 2];
    operand weights = {(const float *)tft_tensor_data(s->packed) + column * width, width * width, true};
    int64_t columns = TFT_COUNT(gates[0]);
    multiply(by, &(product){
                     s->batch, columns, s->width, {before.data, width}, weights, gates[0], columns, gates[0], columns});
    for (int64_t row = 0; row < s->batch; row++) {
        float *h = tile_row(t->h[1 - step % 2], row) + column;
        if (is_padding(s, row, step)) {
            copy_floats(h, tile_row(before, row) + column, PANEL);
        } else {
            update_units(gates[row], tile_row(t->c, row) + column, h, PANEL);
        }
    }
}

/* False when another member has claimed it. */
static bool try_step(const team *t, multiplier *by, int64_t part, int64_t step)
{
    const scan *s = &t->scan;
    int64_t expected = step;
    if (!atomic_compare_exchange_strong(&t->parts[part].claimed, &expected, step + 1)) return false;
    int64_t panels = t->c.width / PANEL;
    int64_t first = part * panels / s->work.count * PANEL;
    int64_t end = (part + 1) * panels / s->work.count * PANEL;
    for (int64_t column = first; column < end; column += PANEL) step_panel(t, by, step, column);
    tile made = t->h[1 - step % 2];
    made.data += first;
    store_columns(s->y, first, tft_min(end, s->width) - first, made, (row_span){step, s->steps, s->batch});
    atomic_store_explicit(&t->parts[part].done, step + 1, memory_order_release);
    return true;
}

/* Returns whether it did the part's step itself. */
static bool await_step(const team *t, multiplier *by, int64_t part, int64_t step)
{
    for (int64_t spin = 0; t->parts[part].done <= step; spin++) {
        if (spin == PATIENCE_SPINS && try_step(t, by, part, step)) return true;
        if (spin > PATIENCE_SPINS) sched_yield();
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    return false;
}

static void run_member(const void *argument, int64_t own, int worker TFT_UNUSED)
{
    const team *t = argument;
    int64_t count = t->scan.work.count;
    bool adopted[MOST_PARTS] = {0};
    multiplier by;
    start_multiplier(&by, &t->scan.work);
    for (int64_t step = 0; step < t->scan.steps; step++) {
        try_step(t, &by, own, step);
        for (int64_t part = 0; part < count; part++) adopted[part] = adopted[part] && try_step(t, &by, part, step);
        for (int64_t part = 0; part < count; part++) adopted[part] |= await_step(t, &by, part, step);
    }
}

static tft_error *launch(const tft_call *call)
{
    const team *t = call->state;
    const scan *s = &t->scan;
    row_span sequences = {0, 1, s->batch};
    memset(t->parts, 0, MOST_PARTS * sizeof *t->parts);
    load_or_zero(t->h[0], s->h, sequences);
    load_or_zero(t->c, s->c, sequences);
    tft_cpu_parallel(call, s->work.count, run_member, t);
    store_tile(s->last_h, t->h[s->steps % 2], sequences);
    store_tile(s->last_c, t->c, sequences);
    return NULL;
}

static bool supports(const tft_call *call)
{
    scan s = describe_scan(call);
    bool trains = tft_builder_get_options(tft_node_builder(call->node))->training;
    return FOR_ISA(all_f32)(call) && !trains && s.width >= LEAST_WIDTH && s.batch <= MOST_SEQUENCES &&
           2 * s.batch <= tft_cpu_threads(call);
}

static int64_t workspace_bytes(const tft_call *call)
{
    scan s = describe_scan(call);
    return (MOST_PARTS + 1) * (int64_t)sizeof(progress) + 3 * s.batch * padded(s.width) * (int64_t)sizeof(float);
}

static tft_error *prepare(tft_call *call)
{
    team t = {describe_scan(call)};
    char *memory = tft_tensor_data(&call->workspace);
    t.parts = (progress *)(memory + -(uintptr_t)memory % sizeof(progress));
    float *scratch = (float *)(t.parts + MOST_PARTS);
    t.h[0] = take_tile(&scratch, t.scan.batch, t.scan.width);
    t.h[1] = take_tile(&scratch, t.scan.batch, t.scan.width);
    t.c = take_tile(&scratch, t.scan.batch, t.scan.width);
    int64_t panels = t.c.width / PANEL;
    int64_t panels_each = tft_divide_up(panels, tft_min(tft_cpu_threads(call), MOST_PARTS));
    t.scan.work.count = tft_divide_up(panels, panels_each);
    return keep_job(call, &t, sizeof t);
}

tft_error *FOR_ISA(register_lstm_team)(tft_registry *registry)
{
    return ADD_KERNEL(registry, .op = "lstm_scan", .flags = TFT_KERNEL_TUNED | TFT_KERNEL_ROW_STRIDES, .priority = 1,
                      .supports = supports, .workspace_bytes = workspace_bytes, .prepare = prepare, .launch = launch);
}

#ifndef CORE_PLAN_H
#define CORE_PLAN_H

#include "node.h"

/* Steps that run together: as one program of the backend when it can take them all, else one by one. */
typedef struct phase {
    tft_list steps;
    tft_schedule schedule;
    void *program;
    double *times; /* when each step started, then when each ended */
} phase;

/* The one allocation that a plan makes on a device. */
typedef struct pool {
    tft_device *device;
    int64_t size_bytes;
    void *buffer;
} pool;

/* What sets the plan of a job's block apart. */
typedef struct block_traits {
    const char *name;
    bool has_windows;
} block_traits;

struct tft_plan {
    const char *name; /* for the memory profile */
    bool runs_blocks;
    bool has_windows;
    tft_arena moved_arena; /* what kernels took when they were last prepared again */
    tft_builder *builder;
    tft_plan_options options;
    phase setup; /* what depends on weights and constants alone */
    phase main;
    int64_t runs;
    bool setup_is_current;
    bool profiling;
    bool has_separate_buffers;
    tft_list blocks; /* of memory, one for each value that the plan holds */
    pool pools[2];   /* the builder's device, and the host if nodes fall back to it */
};

/* plan.c. `traits` is NULL for an ordinary plan. */
tft_error *plan_create(tft_builder *builder, const tft_plan_options *options, const block_traits *traits,
                       tft_plan **out_plan);
/* Launches one step, outside any program. */
tft_error *plan_launch(const tft_plan *plan, const tft_node *node);

/* plan_windows.c. Gives an input another address, and then lets the kernels know of all such moves. */
void plan_move_input(tft_plan *plan, tft_value *input, void *buffer, int64_t offset_bytes);
tft_error *plan_finish_moves(tft_plan *plan);

/* memory.c. Decides where each value lies in its pool, and then gives values their addresses. */
tft_error *plan_lay_out(tft_plan *plan);
tft_error *plan_allocate(tft_plan *plan);
void plan_release_memory(tft_plan *plan);
/* Each input read once and each output written once: the least that a step can move. */
int64_t step_bytes(const tft_node *node);

/* schedule.c. Finds which steps must wait for which, from the memory that they touch. */
tft_error *phase_schedule(tft_arena *arena, phase *steps);

/* plan_tuning.c. Sets the choices of the steps before they are prepared. Text for another plan changes nothing. */
void plan_read_tuning(tft_plan *plan, const char *text);

#endif

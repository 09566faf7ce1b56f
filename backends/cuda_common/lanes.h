/* Orders a schedule for the card.
 *
 * The driver maps a graph's branches onto a few queues without knowing how long anything takes, and so
 * leaves the critical path waiting behind side work. Here the calls are laid out in lanes beforehand, with
 * the critical path alone in the first. No result depends on it. */
#ifndef CUDA_LANES_H
#define CUDA_LANES_H

#include <tftrun/backend.h>

enum { MOST_LANES = 8 };

typedef struct placed_call {
    int index;     /* in the schedule */
    int after;     /* the call before it in its lane, or -1 */
    bool can_wait; /* it is long, and has time to spare, so others should get the card first */
} placed_call;

/* `seconds` is how long each call takes. Returns the calls in an order that they may run in, or NULL when out of
 * memory. */
placed_call *place_in_lanes(tft_arena *arena, const tft_schedule *schedule, const double *seconds, int lane_count);

#endif

#include "lanes.h"

#include <math.h>

enum { MOST_PLACED_CALLS = 4096 };

/* A call shorter than this takes little from others, and one with less slack is as good as critical. */
#define BRIEF_SECONDS 8e-6

typedef struct timing {
    double earliest;  /* start, if nothing but its inputs held it up */
    double remaining; /* from its start to the end of the step */
    double end;       /* as placed */
    bool critical, placed;
    int lane;
} timing;

typedef struct layout {
    const tft_schedule *schedule;
    const double *seconds;
    timing *calls;
    int lane_count;
    int tails[MOST_LANES];
} layout;

/* Returns the length of the critical path. */
static double find_critical_path(const layout *l)
{
    const tft_schedule *s = l->schedule;
    timing *calls = l->calls;
    int last = 0;
    for (int i = 0; i < s->count; i++) {
        for (int w = s->wait_starts[i]; w < s->wait_starts[i + 1]; w++)
            calls[i].earliest = fmax(calls[i].earliest, calls[s->waits[w]].earliest + l->seconds[s->waits[w]]);
        if (calls[i].earliest + l->seconds[i] > calls[last].earliest + l->seconds[last]) last = i;
    }
    calls[last].critical = true;
    for (int i = s->count - 1; i >= 0; i--) {
        bool seeks = calls[i].critical;
        calls[i].remaining += l->seconds[i];
        for (int w = s->wait_starts[i]; w < s->wait_starts[i + 1]; w++) {
            timing *awaited = &calls[s->waits[w]];
            awaited->remaining = fmax(awaited->remaining, calls[i].remaining);
            if (!seeks || awaited->earliest + l->seconds[s->waits[w]] < calls[i].earliest) continue;
            awaited->critical = true;
            seeks = false;
        }
    }
    return calls[last].earliest + l->seconds[last];
}

/* Infinite until all that it waits for is placed. */
static double ready_time(const layout *l, int index)
{
    double ready = 0;
    for (int w = l->schedule->wait_starts[index]; w < l->schedule->wait_starts[index + 1]; w++) {
        const timing *awaited = &l->calls[l->schedule->waits[w]];
        ready = fmax(ready, awaited->placed ? awaited->end : INFINITY);
    }
    return ready;
}

static double lane_end(const layout *l, int lane)
{
    return l->tails[lane] < 0 ? 0 : l->calls[l->tails[lane]].end;
}

/* The side lane that is free just when the call is ready, which is usually that of its input; else the first to be
 * free. */
static int choose_lane(const layout *l, int index, double ready)
{
    if (l->calls[index].critical || l->lane_count == 1) return 0;
    int best = 1;
    for (int lane = 2; lane < l->lane_count; lane++) {
        if (lane_end(l, best) != ready && (lane_end(l, lane) == ready || lane_end(l, lane) < lane_end(l, best)))
            best = lane;
    }
    return best;
}

/* Places the call that can start first, and of several the one with the longest way to go. */
static placed_call place_next(layout *l)
{
    int best = -1;
    double best_start = INFINITY;
    for (int i = 0; i < l->schedule->count; i++) {
        double ready = l->calls[i].placed ? INFINITY : ready_time(l, i);
        if (isinf(ready)) continue;
        l->calls[i].lane = choose_lane(l, i, ready);
        double start = fmax(ready, lane_end(l, l->calls[i].lane));
        if (best >= 0 &&
            (start > best_start || (start == best_start && l->calls[i].remaining <= l->calls[best].remaining)))
            continue;
        best = i;
        best_start = start;
    }
    timing *chosen = &l->calls[best];
    placed_call placed = {best, l->tails[chosen->lane]};
    chosen->placed = true;
    chosen->end = best_start + l->seconds[best];
    l->tails[chosen->lane] = best;
    return placed;
}

placed_call *place_in_lanes(tft_arena *arena, const tft_schedule *schedule, const double *seconds, int lane_count)
{
    placed_call *order = tft_arena_array(arena, schedule->count, sizeof *order);
    layout l = {schedule, seconds, tft_arena_array(arena, schedule->count, sizeof(timing)), lane_count};
    if (!order || !l.calls) return NULL;
    for (int lane = 0; lane < MOST_LANES; lane++) l.tails[lane] = -1;
    double length = find_critical_path(&l);
    for (int i = 0; i < schedule->count; i++) {
        order[i] = schedule->count <= MOST_PLACED_CALLS ? place_next(&l) : (placed_call){i, -1};
        const timing *call = &l.calls[order[i].index];
        double own = seconds[order[i].index];
        order[i].can_wait = own > BRIEF_SECONDS && length - call->earliest - call->remaining > BRIEF_SECONDS;
    }
    return order;
}

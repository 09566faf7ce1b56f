/* A step waits for each earlier one that writes what it touches or reads what it writes. Judging by
 * addresses covers data flow, memory reuse and updates in place alike. */
#include "plan.h"

/* Beyond this the search would take longer than it saves, and the steps simply run in order. */
enum { MAX_OVERLAPPED_STEPS = 4096 };

typedef struct memory_range {
    const void *buffer;
    int64_t start;
    int64_t end;
    bool written;
} memory_range;

typedef struct footprint {
    memory_range *ranges;
    int count;
} footprint;

static void add_range(footprint *touched, const tft_value *value, bool written)
{
    const tft_tensor *tensor = &value->tensor;
    int64_t end = tensor->offset_bytes + tft_tensor_span_bytes(tensor);
    if (touched->ranges)
        touched->ranges[touched->count] = (memory_range){tensor->buffer, tensor->offset_bytes, end, written};
    touched->count++;
}

static void list_ranges(const tft_node *node, footprint *touched)
{
    const tft_value *value = NULL;
    touched->count = 0;
    for (walk at = {0}; (value = next_read(node, &at));) add_range(touched, value, false);
    for (walk at = {0}; (value = next_output(node, &at));) {
        if (value->needed) add_range(touched, value, true);
    }
    if (node->workspace) add_range(touched, node->workspace, true);
}

static bool conflict(const footprint *first, const footprint *second)
{
    for (int i = 0; i < first->count; i++) {
        const memory_range *a = &first->ranges[i];
        for (int j = 0; j < second->count; j++) {
            const memory_range *b = &second->ranges[j];
            if ((a->written || b->written) && a->buffer == b->buffer && a->start < b->end && b->start < a->end)
                return true;
        }
    }
    return false;
}

/* Looks from the nearest step back, and leaves out steps that are already waited for through another. */
static tft_error *find_waits(tft_arena *scratch, const phase *steps, int32_t *starts, tft_text *waits)
{
    int count = steps->steps.count;
    int64_t words = tft_divide_up(count, 64);
    footprint *touched = tft_arena_array(scratch, count, sizeof *touched);
    uint64_t *ancestors = tft_arena_array(scratch, count * words, sizeof *ancestors);
    if (!touched || !ancestors) return tft_error_no_memory();
    for (int32_t i = 0; i < count; i++) {
        list_ranges(steps->steps.items[i], &touched[i]);
        touched[i].ranges = tft_arena_array(scratch, touched[i].count, sizeof(memory_range));
        if (!touched[i].ranges) return tft_error_no_memory();
        list_ranges(steps->steps.items[i], &touched[i]);

        uint64_t *own = ancestors + i * words;
        for (int32_t j = i - 1; j >= 0; j--) {
            if ((own[j / 64] >> (j % 64) & 1) || !conflict(&touched[i], &touched[j])) continue;
            tft_text_append(waits, &j, sizeof j);
            own[j / 64] |= UINT64_C(1) << (j % 64);
            for (int64_t word = 0; word < words; word++) own[word] |= ancestors[j * words + word];
        }
        starts[i + 1] = (int32_t)(waits->size / sizeof(int32_t));
    }
    return NULL;
}

static void wait_in_order(int count, int32_t *starts, tft_text *waits)
{
    for (int32_t i = 0; i + 1 < count; i++) {
        tft_text_append(waits, &i, sizeof i);
        starts[i + 2] = i + 1;
    }
}

tft_error *phase_schedule(tft_arena *arena, phase *steps)
{
    int count = steps->steps.count;
    tft_call **calls = tft_arena_array(arena, count, sizeof(tft_call *));
    int32_t *starts = tft_arena_array(arena, count + 1, sizeof *starts);
    if (!calls || !starts) return tft_error_no_memory();
    for (int i = 0; i < count; i++) calls[i] = &((tft_node *)steps->steps.items[i])->call;

    tft_arena scratch = {0};
    tft_text waits = {0};
    tft_error *error = NULL;
    if (count <= MAX_OVERLAPPED_STEPS) {
        error = find_waits(&scratch, steps, starts, &waits);
    } else {
        wait_in_order(count, starts, &waits);
    }
    const int32_t *kept = waits.failed ? NULL : tft_arena_copy(arena, waits.data, (int64_t)waits.size, 1);
    if (!error && !kept) error = tft_error_no_memory();
    steps->schedule = (tft_schedule){sizeof(tft_schedule), count, calls, starts, kept};
    tft_text_clear(&waits);
    tft_arena_clear(&scratch);
    return error;
}

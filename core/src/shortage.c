#include "shortage.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { RESERVE_BYTES = 4 << 20 };

static _Thread_local shortage_state state;
/* Never touched, so it takes only address space. */
static _Atomic(void *) reserve;

shortage_state shortage_watch(void)
{
    if (!reserve) free(atomic_exchange(&reserve, malloc(RESERVE_BYTES)));
    shortage_state earlier = state;
    state = SHORTAGE_NONE;
    return earlier;
}

void shortage_restore(shortage_state earlier)
{
    state = earlier;
}

void shortage_note(void)
{
    if (state == SHORTAGE_NONE) state = SHORTAGE_NOTED;
}

tft_error *shortage_or(tft_error *error)
{
    if (state != SHORTAGE_NOTED || (error && tft_error_get_kind(error) == TFT_ERROR_NO_MEMORY)) return error;
    tft_error_destroy(error);
    return tft_error_no_memory();
}

void *tft_watched_malloc(size_t size_bytes)
{
    void *block = malloc(size_bytes);
    if (block) return block;
    shortage_note();
    free(atomic_exchange(&reserve, NULL));
    return malloc(size_bytes);
}

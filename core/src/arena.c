#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/c_locale.h>
#include <tftrun/support.h>

#include "shortage.h"

/* Each allocation is its own block, so that the sanitizers see every overrun. */
struct tft_arena_block {
    struct tft_arena_block *next;
    max_align_t data[];
};

void *tft_arena_array(tft_arena *arena, int64_t count, size_t item_bytes)
{
    size_t size = 0;
    if (count < 0 || __builtin_mul_overflow((size_t)count, item_bytes, &size) || size > PTRDIFF_MAX / 2) return NULL;
    struct tft_arena_block *block = calloc(1, sizeof *block + size);
    if (!block) return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *tft_arena_copy(tft_arena *arena, const void *items, int64_t count, size_t item_bytes)
{
    void *copy = tft_arena_array(arena, count, item_bytes);
    if (copy && count > 0) memcpy(copy, items, (size_t)count * item_bytes);
    return copy;
}

char *tft_arena_format(tft_arena *arena, const char *format, ...)
{
    TFT_USE_C_LOCALE();
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    char *copy = length < 0 ? NULL : tft_arena_copy(arena, text, (int64_t)length + 1, 1);
    if (length >= 0) free(text);
    if (!copy) shortage_note();
    return copy;
}

void tft_arena_clear(tft_arena *arena)
{
    while (arena->blocks) {
        struct tft_arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}

bool tft_list_push(tft_arena *arena, tft_list *list, const void *item)
{
    if (!item || list->count >= INT32_MAX / 2) return false;
    if (list->count == list->capacity) {
        int capacity = list->capacity ? 2 * list->capacity : 2;
        void **items = tft_arena_array(arena, capacity, sizeof *items);
        if (!items) return false;
        if (list->count) memcpy(items, list->items, (size_t)list->count * sizeof *items);
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = (void *)item;
    return true;
}

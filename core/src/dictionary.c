#include <stdlib.h>
#include <string.h>
#include <tftrun/support.h>

static int *slot_of(const tft_dictionary *known, const char *text)
{
    uint64_t index = tft_hash(TFT_HASH_START, text, strlen(text));
    for (index ^= index >> 32;; index++) {
        int *slot = &known->slots[index & (uint64_t)(known->slot_count - 1)];
        if (!*slot || strcmp(tft_dictionary_text(known, *slot - 1), text) == 0) return slot;
    }
}

static bool rebuild(tft_arena *arena, tft_dictionary *known, int slot_count)
{
    int *slots = tft_arena_array(arena, slot_count, sizeof *slots);
    if (!slots) return false;
    known->slots = slots;
    known->slot_count = slot_count;
    for (int i = 0; i < known->texts.count; i++) *slot_of(known, tft_dictionary_text(known, i)) = i + 1;
    return true;
}

int tft_dictionary_find(const tft_dictionary *known, const char *text)
{
    return known->slots ? *slot_of(known, text) - 1 : -1;
}

int tft_dictionary_add(tft_arena *arena, tft_dictionary *known, const char *text)
{
    if (known->texts.count >= known->slot_count / 2) {
        if (known->slot_count > INT32_MAX / 2 || !rebuild(arena, known, known->slot_count ? 2 * known->slot_count : 16))
            return -1;
    }
    int *slot = slot_of(known, text);
    if (!*slot && tft_list_push(arena, &known->texts, tft_arena_format(arena, "%s", text))) *slot = known->texts.count;
    return *slot - 1;
}

static int natural_order(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

int *tft_dictionary_sort(tft_arena *arena, tft_dictionary *known)
{
    int count = known->texts.count;
    const char **before = tft_arena_copy(arena, known->texts.items, count, sizeof *before);
    int *numbers = tft_arena_array(arena, count, sizeof *numbers);
    if (!before || !numbers || !count) return before ? numbers : NULL;
    qsort(known->texts.items, (size_t)count, sizeof *before, natural_order);
    if (!rebuild(arena, known, known->slot_count)) return NULL;
    for (int i = 0; i < count; i++) numbers[i] = tft_dictionary_find(known, before[i]);
    return numbers;
}

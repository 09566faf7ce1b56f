/* Numbers texts in the order in which they first come. A zeroed dictionary is empty. */
#ifndef DICTIONARY_H
#define DICTIONARY_H

#include <tftrun/support.h>

typedef struct dictionary {
    tft_list texts;
    int *slots; /* each holds a number plus 1, or 0 */
    int slot_count;
} dictionary;

/* -1 when it is not there. */
int dictionary_find(const dictionary *known, const char *text);
/* Copies a new text. -1 when out of memory. */
int dictionary_add(tft_arena *arena, dictionary *known, const char *text);
/* Renumbers in natural order, and returns each old number's new one. NULL when out of memory. */
int *dictionary_sort(tft_arena *arena, dictionary *known);

static inline const char *dictionary_text(const dictionary *known, int number)
{
    return known->texts.items[number];
}

#endif

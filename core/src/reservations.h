/* A run reserves the paths of its results, so that a second run with any of them is refused before it starts. */
#ifndef CORE_RESERVATIONS_H
#define CORE_RESERVATIONS_H

#include <tftrun/support.h>

typedef struct reservations {
    tft_arena arena;
    tft_list directories; /* open, and holding the locks */
    tft_list created;     /* the paths of the directories that were made in order to be locked */
} reservations;

/* The last part of `path` as a number, the same for every spelling of its directory. */
uint32_t name_hash(const char *path);
/* With a slash at its end. NULL if memory ran out. */
const char *directory_of(tft_arena *arena, const char *path);

tft_error *reservations_add(reservations *held, const char *path);
/* Makes the renaming of results outlast a loss of power. */
void reservations_sync(const reservations *held);
/* Also removes the directories that were made and have stayed empty. */
void reservations_clear(reservations *held);

#endif

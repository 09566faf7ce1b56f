/* Texts and libraries go on with a piece missing when they get no memory. Such a shortage is noted for its thread, and
 * the run there fails, whether or not their callers look. */
#ifndef CORE_SHORTAGE_H
#define CORE_SHORTAGE_H

#include <tftrun/support.h>

typedef enum shortage_state { SHORTAGE_UNWATCHED, SHORTAGE_NONE, SHORTAGE_NOTED } shortage_state;

/* These stand around a run. The second takes what the first gave. */
shortage_state shortage_watch(void);
void shortage_restore(shortage_state earlier);

void shortage_note(void);
/* Takes `error`, which may be NULL. After a shortage any other cause that it names is in doubt. */
tft_error *shortage_or(tft_error *error);

#endif

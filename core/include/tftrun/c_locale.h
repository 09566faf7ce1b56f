/* Since 1.2. The host may have any locale, but numbers and letter case in graphs, tables and kernel text are those of
 * the C locale. The core puts the calling thread in it before it calls a plugin. A plugin does so itself on a thread
 * of its own, and in a function that the host calls directly, such as a table's `scan`. */
#ifndef TFTRUN_C_LOCALE_H
#define TFTRUN_C_LOCALE_H

#include <tftrun/error.h>

/* Holds this thread in the C locale until the enclosing block ends. It nests, and no other thread is affected. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define TFT_USE_C_LOCALE() __attribute__((cleanup(tft_c_locale_leave), unused)) void *tft_earlier = tft_c_locale_enter()

/* The two halves of that. The second takes the address of what the first gave. */
TFT_API void *tft_c_locale_enter(void);
TFT_API void tft_c_locale_leave(void *const *earlier);

#endif

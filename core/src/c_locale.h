/* The way back out of the C locale, for the host's own callbacks. */
#ifndef CORE_C_LOCALE_H
#define CORE_C_LOCALE_H

#include <tftrun/c_locale.h>

/* Until the enclosing block ends, this thread has the locale with which it came into the library. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define USE_HOST_LOCALE() __attribute__((cleanup(host_locale_leave), unused)) void *ours = host_locale_enter()

void *host_locale_enter(void);
void host_locale_leave(void *const *earlier);

#endif

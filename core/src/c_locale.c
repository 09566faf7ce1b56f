#include "c_locale.h"

#include <locale.h>
#include <pthread.h>

static locale_t c_locale;
static _Thread_local int depth;
static _Thread_local locale_t host_locale; /* while `depth` is above 0 */

/* This allocates nothing in glibc or musl, which both hand out a constant. */
static void make_c_locale(void)
{
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

void *tft_c_locale_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    locale_t earlier = uselocale(c_locale);
    if (depth++ == 0) host_locale = earlier;
    return earlier;
}

void tft_c_locale_leave(void *const *earlier)
{
    depth--;
    uselocale(*earlier);
}

void *host_locale_enter(void)
{
    return uselocale(depth ? host_locale : (locale_t)0);
}

void host_locale_leave(void *const *earlier)
{
    uselocale(*earlier);
}

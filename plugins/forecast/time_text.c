/* Times in settings and in messages. */
#include <errno.h>
#include <stdlib.h>

#include "series.h"

int64_t rows_before(const series_set *set, const series *one, int64_t time)
{
    int64_t low = 0;
    for (int64_t high = one->history; low < high;) {
        int64_t middle = (low + high) / 2;
        if (series_time(set, one, middle) < time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

tft_error *parse_time_setting(const series_set *set, const char *name, const char *text, int64_t *out_time)
{
    char *end = NULL;
    *out_time = strtoll(text, &end, 10);
    if (set->columns.step.kind == TFT_TIME_INTEGER && end != text && !*end) return NULL;
    struct tm fields = {0};
    end = strptime(text, "%Y-%m-%d", &fields);
    if (end && *end) end = strptime(end + 1, "%H:%M:%S", &fields);
    *out_time = timegm(&fields) * TFT_SECOND;
    return end && !*end ? NULL : tft_bad_input("%s is \"%.100s\", which is no time", name, text);
}

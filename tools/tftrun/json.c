/* JSON on standard output. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

json_t *json_text(const char *text)
{
    if (!text) return json_null();
    json_t *made = json_string(text);
    char *plain = made ? NULL : strdup(text);
    if (!plain) return made;
    for (char *at = plain; *at; at++) {
        if (*at & 0x80) *at = '?';
    }
    made = json_string(plain);
    free(plain);
    return made;
}

tft_error *print_json(json_t *value)
{
    char *text = value ? json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) : NULL;
    json_decref(value);
    if (!text) return tft_error_no_memory();
    puts(text);
    free(text);
    return NULL;
}

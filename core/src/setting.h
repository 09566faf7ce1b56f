/* The value of an attribute, a parameter or an option, and how text is read as one. */
#ifndef CORE_SETTING_H
#define CORE_SETTING_H

#include <string.h>
#include <tftrun/op.h>

/* A scalar is a list of one. Only the array that fits the attribute's type is set. */
typedef struct setting {
    bool present;
    int count;
    int64_t *ints;
    double *floats;
    const char **strings;
    const tft_graph *graph;
    const struct place *at; /* where its text stood; NULL for a default, or what a rule set */
} setting;

static inline bool same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool attr_is_list(const tft_attr *attr);
int attr_count(const tft_attr *attrs);
int port_count(const tft_port *ports);
/* -1 when there is none. A NULL name finds the first port. */
int attr_index(const tft_attr *attrs, const char *name);
int port_index(const tft_port *ports, const char *name);
tft_error *unknown_port(const tft_port *ports, const char *name, const char *what);

/* Reads each item by the attribute's type, and holds it to the attribute's limits. */
tft_error *setting_parse(tft_arena *arena, const tft_attr *attr, const char *const *items, int count, setting *out);
/* The same for text as typed on a command line, where a list is `a,b` or `[a,b]`. */
tft_error *setting_parse_typed(tft_arena *arena, const tft_attr *attr, const char *text, setting *out);
tft_error *split_typed_list(tft_arena *arena, const char *text, tft_list *out_items);

#endif

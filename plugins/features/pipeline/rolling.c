/* A window is a queue made of two stacks, so a row costs the same at any width. Nothing is ever subtracted from a sum,
 * so a wild value leaves no rounding error behind once it has left the window. */
#include "rolling.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_ENTRIES = 64 };

/* Before `split`, a summary covers its own value and all that follow it up to there. From there on, its own alone. */
struct rolling_entry {
    int64_t time;
    rolling_summary summary;
};

tft_error *rolling_widths_parse(tft_arena *arena, name_list texts, const clock_length **out_widths)
{
    clock_length *widths = tft_arena_array(arena, texts.count, sizeof *widths);
    if (!widths) return tft_error_no_memory();
    *out_widths = widths;
    for (int i = 0; i < texts.count; i++) {
        const clock_length *width = &widths[i];
        TFT_TRY(clock_length_parse(texts.setting, texts.names[i], &widths[i]));
        if (width->unit == IN_MONTHS)
            return tft_bad_input("%s holds %s, but months differ in length; give days, such as 30d", texts.setting,
                                 width->text);
        for (const clock_length *earlier = widths; earlier < width; earlier++) {
            if (earlier->count == width->count && earlier->unit == width->unit)
                return tft_bad_input("%s holds one width twice: %s and %s", texts.setting, earlier->text, width->text);
        }
    }
    return NULL;
}

/* Chan, Golub and LeVeque's rule. Neither part is empty. */
static inline rolling_summary join(const rolling_summary *a, const rolling_summary *b)
{
    double count = a->count + b->count;
    double distance = b->mean - a->mean;
    double shift = distance * (b->count / count);
    return (rolling_summary){
        .count = count,
        .mean = a->mean + shift,
        .squares = a->squares + b->squares + distance * shift * a->count,
        .least = a->least < b->least ? a->least : b->least,
        .greatest = a->greatest > b->greatest ? a->greatest : b->greatest,
    };
}

/* Once the older stack is used up, the newer one takes its place. */
static void turn_over(rolling_window *window)
{
    struct rolling_entry *entries = window->entries;
    for (int64_t i = window->end - 2; i >= window->first; i--)
        entries[i].summary = join(&entries[i].summary, &entries[i + 1].summary);
    window->split = window->end;
}

/* Moves the entries to the front, and leaves at least half of the room free. */
static bool make_room(rolling_window *window)
{
    int64_t count = window->end - window->first;
    if (2 * count >= window->capacity) {
        int64_t capacity = 2 * window->capacity + LEAST_ENTRIES;
        struct rolling_entry *entries = reallocarray(window->entries, (size_t)capacity, sizeof *entries);
        if (!entries) return false;
        window->entries = entries;
        window->capacity = capacity;
    }
    memmove(window->entries, window->entries + window->first, (size_t)count * sizeof *window->entries);
    window->split -= window->first;
    window->end = count;
    window->first = 0;
    return true;
}

static bool push(rolling_window *window, int64_t time, double value)
{
    if (window->end == window->capacity && !make_room(window)) return false;
    rolling_summary alone = {1, value, 0, value, value};
    window->newer = window->split < window->end ? join(&window->newer, &alone) : alone;
    window->entries[window->end++] = (struct rolling_entry){time, alone};
    return true;
}

static rolling_summary summarise(const rolling_window *window)
{
    if (window->first == window->end) return (rolling_summary){0, NAN, NAN, NAN, NAN};
    const rolling_summary *older = &window->entries[window->first].summary;
    rolling_summary whole = window->split < window->end ? join(older, &window->newer) : *older;
    if (isinf(whole.least) || isinf(whole.greatest)) return (rolling_summary){whole.count, NAN, NAN, NAN, NAN};
    return whole;
}

bool rolling_window_advance(rolling_window *window, int64_t width, int64_t time, double value,
                            rolling_summary *out_summary)
{
    if (!isnan(value) && !push(window, time, value)) return false;
    while (window->first < window->end && time - window->entries[window->first].time >= width) window->first++;
    if (window->first >= window->split) turn_over(window);
    *out_summary = summarise(window);
    return true;
}

void rolling_window_restart(rolling_window *window)
{
    window->first = window->split = window->end = 0;
}

void rolling_window_clear(rolling_window *window)
{
    free(window->entries);
    *window = (rolling_window){0};
}

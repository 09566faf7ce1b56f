/* Labels are text. Where all are numbers, 3, +3 and 3.0 are one class, and 10 comes after 9. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "samples.h"

bool label_number(const char *label, double *out_number)
{
    const char *digits = label + (*label == '-' || *label == '+');
    bool is_code = digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9';
    if (is_code || label[strspn(label, "+-0123456789.,eE")]) return false;
    char *end = NULL;
    *out_number = strtod(label, &end) + 0.0; /* and so never -0 */
    if (end == label) return false;
    if (end[0] == ',' && end[1] == '0') end += 1 + strspn(end + 1, "0");
    return !*end && fabs(*out_number) < 1e15;
}

static bool means_missing(const char *label)
{
    static const char *const markers[] = {"NA", "N/A", "#N/A", "NaN", "null", "None", "?", "-"};
    for (int i = 0; i < TFT_COUNT(markers); i++) {
        if (strcasecmp(label, markers[i]) == 0) return true;
    }
    return false;
}

void labels_clear_missing(const char **labels, int64_t count)
{
    double number = 0;
    for (int64_t i = 0; i < count; i++) {
        if (labels[i] && !label_number(labels[i], &number) && !means_missing(labels[i])) return;
    }
    for (int64_t i = 0; i < count; i++) {
        if (labels[i] && means_missing(labels[i])) labels[i] = NULL;
    }
}

static int next_letter(const char **text)
{
    *text += strspn(*text, " \t\r\n");
    return **text && strcmp(*text, ".") != 0 ? tolower((unsigned char)*(*text)++) : 0;
}

bool labels_look_alike(const char *one, const char *other)
{
    for (;;) {
        int letter = next_letter(&one);
        if (letter != next_letter(&other)) return false;
        if (!letter) return true;
    }
}

/* Where the label stands among the classes, or would. */
static int place_of(const classes *known, const char *label, bool *out_is_there)
{
    double number = 0;
    int low = 0;
    int high = known->count;
    *out_is_there = false;
    if (known->are_numbers && !label_number(label, &number)) return high;
    while (low < high) {
        int middle = (low + high) / 2;
        double other = known->are_numbers ? strtod(known->names[middle], NULL) : 0;
        int order = known->are_numbers ? (number > other) - (number < other) : strcmp(label, known->names[middle]);
        *out_is_there = order == 0;
        if (order == 0) return middle;
        if (order < 0) high = middle;
        if (order > 0) low = middle + 1;
    }
    return low;
}

int class_of(const classes *known, const char *label)
{
    bool is_there = false;
    int place = place_of(known, label, &is_there);
    return is_there ? place : known->count;
}

static const char *number_name(tft_arena *arena, const char *label)
{
    double number = 0;
    label_number(label, &number);
    const char *name = tft_arena_format(arena, "%.15g", number);
    return name && strtod(name, NULL) != number ? tft_arena_format(arena, "%.17g", number) : name;
}

tft_error *classes_find(const char *const *labels, int64_t count, tft_arena *arena, classes *out)
{
    double number = 0;
    *out = (classes){0, tft_arena_array(arena, MAX_CLASSES, sizeof *out->names), true};
    if (!out->names) return tft_error_no_memory();
    for (int64_t i = 0; i < count; i++) out->are_numbers &= label_number(labels[i], &number);
    for (int64_t i = 0; i < count; i++) {
        bool is_there = false;
        int place = place_of(out, labels[i], &is_there);
        if (is_there) continue;
        if (out->count == MAX_CLASSES) {
            return tft_bad_input("the labels have more than the limit of %d classes; is the label a measurement, or "
                                 "another column?",
                                 MAX_CLASSES);
        }
        memmove(out->names + place + 1, out->names + place, (size_t)(out->count++ - place) * sizeof *out->names);
        out->names[place] = out->are_numbers ? number_name(arena, labels[i]) : labels[i];
        if (!out->names[place]) return tft_error_no_memory();
    }
    return NULL;
}

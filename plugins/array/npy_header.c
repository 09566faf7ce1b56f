/* A .npy header is a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), } */
#include <stdlib.h>
#include <string.h>

#include "array.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are written, and swapped, for a little-endian host");

enum { WORD_BYTES = 32, START_BYTES = 10, HEADER_ALIGNMENT = 64, MOST_DIGITS = 19 };

static tft_error *damaged(void)
{
    return tft_bad_input("the .npy header is damaged");
}

static bool take(const char **text, const char *expected)
{
    *text += strspn(*text, " \t\r\n");
    if (strncmp(*text, expected, strlen(expected)) != 0) return false;
    *text += strlen(expected);
    return true;
}

static bool take_quoted(const char **text, char out_word[WORD_BYTES])
{
    if (!take(text, "'") && !take(text, "\"")) return false;
    const char *end = strchr(*text, (*text)[-1]);
    if (!end || end - *text >= WORD_BYTES) return false;
    snprintf(out_word, WORD_BYTES, "%.*s", (int)(end - *text), *text);
    *text = end + 1;
    return true;
}

static tft_error *take_type(const char **text, npy_file *file)
{
    char word[WORD_BYTES];
    if (take(text, "["))
        return tft_bad_input("this is a structured array, with named fields; save plain numbers, or a CSV file");
    if (!take_quoted(text, word)) return damaged();
    const char *code = word + strspn(word, "<>|=");
    if (*code == 'O') {
        return tft_bad_input("this array holds pickled Python objects, which are never loaded; save it as numbers, "
                             "with astype(float)");
    }
    if (!*code || !strchr("biufcUSVMm", *code)) return damaged();
    char *end = NULL;
    file->type = (element){*code, (int)tft_min(tft_max(strtol(code + 1, &end, 10), 0), INT32_MAX)};
    file->swapped = *word == '>' && file->type.bytes > 1;
    if (!*end && element_dtype(file->type)) return NULL;
    const char *what = strchr("US", *code) ? "text" : strchr("Mm", *code) ? "times" : "elements";
    return tft_bad_input("this array holds %s of the type %s; only booleans, integers, and real and complex numbers "
                         "of up to 64 bits a part can be read",
                         what, word);
}

static tft_error *take_order(const char **text, npy_file *file)
{
    file->fortran_order = take(text, "True");
    return file->fortran_order || take(text, "False") ? NULL : damaged();
}

static tft_error *take_shape(const char **text, npy_file *file)
{
    tft_tensor *shape = &file->shape;
    if (!take(text, "(")) return damaged();
    while (!take(text, ")")) {
        size_t digits = strspn(*text, "0123456789");
        if (!digits || digits >= MOST_DIGITS) return damaged();
        if (shape->rank == TFT_MAX_RANK)
            return tft_bad_input("the array has more than the limit of %d axes", TFT_MAX_RANK);
        shape->shape[shape->rank++] = strtoll(*text, NULL, 10);
        *text += digits;
        take(text, "L"); /* Python 2's mark of a long integer */
        if (!take(text, ",") && **text != ')') return damaged();
    }
    return NULL;
}

tft_error *npy_parse_header(const char *text, npy_file *file)
{
    static const struct {
        const char *name;
        tft_error *(*take)(const char **text, npy_file *file);
    } keys[] = {{"descr", take_type}, {"fortran_order", take_order}, {"shape", take_shape}};
    unsigned seen = 0;
    if (!take(&text, "{")) return damaged();
    while (!take(&text, "}")) {
        char name[WORD_BYTES];
        if (!take_quoted(&text, name) || !take(&text, ":")) return damaged();
        int key = 0;
        while (key < TFT_COUNT(keys) && strcmp(keys[key].name, name) != 0) key++;
        if (key == TFT_COUNT(keys) || seen >> key & 1) return damaged();
        seen |= 1U << key;
        TFT_TRY(keys[key].take(&text, file));
        if (!take(&text, ",") && *text != '}') return damaged();
    }
    if (seen != (1U << TFT_COUNT(keys)) - 1) return damaged();
    file->shape = tft_tensor_make(element_dtype(file->type), file->shape.rank, file->shape.shape);
    return NULL;
}

void npy_write_header(FILE *file, const tft_tensor *tensor)
{
    enum { MOST_BYTES_BUT_SIZES = 72, SIZE_BYTES = MOST_DIGITS + 2 };
    int total = (int)tft_round_up(MOST_BYTES_BUT_SIZES + tensor->rank * SIZE_BYTES, HEADER_ALIGNMENT);
    int length = total - START_BYTES;
    element type = element_of(tensor->dtype);
    int written = fprintf(file, "\x93NUMPY%c%c%c%c{'descr': '%c%c%d', 'fortran_order': False, 'shape': (", 1, 0,
                          length & 255, length >> 8, type.bytes == 1 ? '|' : '<', type.kind, type.bytes);
    for (int axis = 0; axis < tensor->rank; axis++)
        written += fprintf(file, "%s%lld", axis ? ", " : "", (long long)tensor->shape[axis]);
    fprintf(file, "%-*s\n", total - written - 1, tensor->rank == 1 ? ",), }" : "), }");
}

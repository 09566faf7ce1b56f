#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tftrun/support.h>

#include "shortage.h"

void tft_text_append(tft_text *text, const void *bytes, size_t size_bytes)
{
    if (text->failed) return;
    if (text->size + size_bytes + 1 > text->capacity) {
        size_t capacity = 2 * text->capacity + size_bytes + 64;
        char *data = realloc(text->data, capacity);
        if (!data) {
            shortage_note();
            text->failed = true;
            return;
        }
        text->data = data;
        text->capacity = capacity;
    }
    if (size_bytes) memcpy(text->data + text->size, bytes, size_bytes);
    text->size += size_bytes;
    text->data[text->size] = 0;
}

void tft_text_format(tft_text *text, const char *format, ...)
{
    char *piece = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&piece, format, args);
    va_end(args);
    if (length < 0) {
        shortage_note();
        text->failed = true;
        return;
    }
    tft_text_append(text, piece, (size_t)length);
    free(piece);
}

tft_error *tft_text_read_file(tft_text *text, const char *path, size_t limit_bytes)
{
    FILE *file = fopen(path, "rbe");
    if (!file) return tft_error_context(tft_error_of_reading(errno), "%s", path);
    char block[1 << 14];
    struct stat status;
    bool is_too_large = fstat(fileno(file), &status) == 0 && (size_t)status.st_size > limit_bytes;
    for (size_t size = sizeof block, total = 0; size == sizeof block && !is_too_large && !text->failed;) {
        size = fread(block, 1, sizeof block, file);
        total += size;
        is_too_large = total > limit_bytes;
        tft_text_append(text, block, size);
    }
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause) return tft_error_context(tft_error_of_reading(cause), "%s", path);
    if (is_too_large) return tft_bad_input("%s: larger than the limit of %zu bytes", path, limit_bytes);
    return text->failed ? tft_error_no_memory() : NULL;
}

void tft_text_clear(tft_text *text)
{
    free(text->data);
    *text = (tft_text){0};
}

/* Levenshtein's distance over the first characters of each, ignoring case. */
static int edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 64 };
    int a_length = (int)strnlen(a, LONGEST);
    int b_length = (int)strnlen(b, LONGEST);
    int row[LONGEST + 1];
    for (int j = 0; j <= b_length; j++) row[j] = j;
    for (int i = 1; i <= a_length; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int replace = diagonal + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = (int)tft_min(replace, tft_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

void tft_hint_offer(tft_hint *hint, const char *valid)
{
    int distance = edit_distance(hint->wrong, valid);
    if (!*valid || (hint->nearest && distance >= hint->distance)) return;
    hint->nearest = valid;
    hint->distance = distance;
}

tft_error *tft_hint_error(const tft_hint *hint, const char *what)
{
    /* A name that differs in over two thirds of its letters would only mislead. */
    bool is_near = hint->nearest && 3 * (int64_t)hint->distance <=
                                        2 * tft_max((int64_t)strlen(hint->wrong), (int64_t)strlen(hint->nearest));
    if (!is_near) return tft_bad_input("unknown %s \"%.200s\"", what, hint->wrong);
    return tft_bad_input("unknown %s \"%.200s\"; the nearest is \"%s\"", what, hint->wrong, hint->nearest);
}

uint64_t tft_hash(uint64_t hash, const void *bytes, size_t size_bytes)
{
    const unsigned char *next = bytes;
    for (size_t i = 0; i < size_bytes; i++) hash = (hash ^ next[i]) * UINT64_C(0x100000001b3);
    return hash;
}

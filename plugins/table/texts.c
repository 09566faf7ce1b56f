/* A cell as text: its quotes and spaces, its encoding, and the guard against formulas. */
#include <stdlib.h>
#include <string.h>

#include "cells.h"

/* Blanks, the no-break spaces of UTF-8, a zero-width space, a byte-order mark where files were joined, and the Ctrl-Z
 * with which DOS programs end a file. Returns the bytes of the one at either end of [start, end), or 0. */
static size_t space_bytes(const char *start, const char *end, bool at_end)
{
    static const char *const spaces[] = {"\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x8B", "\xE3\x80\x80", "\xEF\xBB\xBF"};
    if (start == end) return 0;
    unsigned char edge = (unsigned char)(at_end ? end[-1] : *start);
    if (edge < 0x80) return edge == ' ' || edge == '\t' || edge == 0x1A;
    for (int i = 0; i < TFT_COUNT(spaces); i++) {
        size_t size = strlen(spaces[i]);
        if (size <= (size_t)(end - start) && memcmp(at_end ? end - size : start, spaces[i], size) == 0) return size;
    }
    return 0;
}

static char *past_spaces(char *start, const char *end)
{
    for (size_t size = 1; size; start += size) size = space_bytes(start, end, false);
    return start;
}

/* In place. Returns the new end. */
static char *unquote(char *start)
{
    char *out = start;
    const char *next = start + 1;
    for (; *next && (*next != '"' || *++next == '"'); next++) *out++ = *next;
    while (*next) *out++ = *next++;
    return out;
}

const char *cook_cell(raw_cell cell, tft_text *buffer)
{
    if (!cell.size) return "";
    buffer->size = 0;
    tft_text_append(buffer, cell.start, cell.size);
    if (buffer->failed) return "";
    char *end = buffer->data + cell.size;
    char *start = past_spaces(buffer->data, end);
    if (*start == '"') end = unquote(start);
    start = past_spaces(start, end);
    for (size_t size = 1; size; end -= size) size = space_bytes(start, end, true);
    /* ="007" is how exports keep a spreadsheet from dropping the zeros. */
    if (end - start >= 3 && start[0] == '=' && start[1] == '"' &&
        memchr(start + 2, '"', (size_t)(end - start - 2)) == end - 1) {
        start += 2;
        end--;
    }
    *end = 0;
    return start;
}

const char *trim_cell(const char *text, tft_text *buffer)
{
    buffer->size = 0;
    tft_text_append(buffer, text, strlen(text));
    if (buffer->failed) return "";
    char *end = buffer->data + buffer->size;
    char *start = past_spaces(buffer->data, end);
    for (size_t size = 1; size; end -= size) size = space_bytes(start, end, true);
    *end = 0;
    return start;
}

static bool is_utf8(const unsigned char *text)
{
    while (*text) {
        unsigned lead = *text++;
        if (lead < 0x80) continue;
        if (lead < 0xC2 || lead > 0xF4) return false;
        /* These ranges leave out overlong forms, surrogates and what lies past U+10FFFF. */
        unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
        unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
        if (*text < lowest || *text > highest) return false;
        for (int more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3; more > 0; more--) {
            if ((*text++ & 0xC0) != 0x80) return false;
        }
    }
    return true;
}

iconv_t converter_open(const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    return (intptr_t)converter == -1 ? NULL : converter;
}

void converter_close(iconv_t converter)
{
    if (converter) iconv_close(converter);
}

void append_utf8(tft_text *text, const char *cell, iconv_t *converter)
{
    size_t left = strlen(cell);
    if (is_utf8((const unsigned char *)cell)) {
        tft_text_append(text, cell, left + 1);
        return;
    }
    if (!*converter) *converter = converter_open("WINDOWS-1252");
    for (char *next = (char *)cell; left;) {
        char converted[256];
        char *out = converted;
        size_t room = sizeof converted;
        if (*converter) iconv(*converter, &next, &left, &out, &room);
        tft_text_append(text, converted, sizeof converted - room);
        if (room < sizeof converted) continue;
        tft_text_format(text, "\\x%02x", (unsigned char)*next++);
        left--;
    }
    tft_text_append(text, "", 1);
}

bool needs_formula_guard(const char *text)
{
    text += strspn(text, "'");
    text += strspn(text, " ");
    if (!*text || !strchr("=+-@\t\r", *text)) return false;
    if (*text != '+' && *text != '-') return true;
    char *end = NULL;
    (void)strtod(text, &end);
    return *end || text[strspn(text, "+-.0123456789eE")];
}

void append_label(tft_text *text, const char *cell, iconv_t *converter)
{
    size_t start = text->size;
    append_utf8(text, cell + (*cell == '\'' && needs_formula_guard(cell)), converter);
    if (!text->failed) text->size = start + compose_accents(text->data + start) + 1;
}

const char *keep_label(tft_arena *arena, const char *cell)
{
    tft_text name = {0};
    iconv_t converter = NULL;
    append_label(&name, cell, &converter);
    const char *kept = name.failed ? NULL : tft_arena_format(arena, "%s", name.data);
    converter_close(converter);
    tft_text_clear(&name);
    return kept;
}

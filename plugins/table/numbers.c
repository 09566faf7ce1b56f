/* Numbers as people write them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cells.h"

enum { LONGEST_NUMBER = 400 };

/* Here and below, a single high byte is the character in Windows-1252. */
static const char *const spaces[] = {" ", "\xC2\xA0", "\xA0", "\xE2\x80\xAF", "\xE2\x80\x89", NULL};
static const char *const group_marks[] = {",", ".", "'", "\xE2\x80\x99", "\x92", NULL};
static const char *const minus_signs[] = {"-", "\xE2\x88\x92", "\xE2\x80\x93", NULL};
static const char *const symbols[] = {"%",   "$",  "€",  "£",     "¥",    "₹",    "₩",   "₽", "R$",
                                      "kr.", "kr", "zł", "EUR",   "USD",  "GBP",  "CHF", "DKK", "SEK",
                                      "NOK", "°C", "°F", "\260C", "\x80", "\xA3", NULL};

/* The first of `words` that is at *text, which moves past it; or NULL. */
static const char *take_any(const char **text, const char *const *words)
{
    for (; *words; words++) {
        if (**text != **words || strncmp(*text, *words, strlen(*words)) != 0) continue;
        *text += strlen(*words);
        return *words;
    }
    return NULL;
}

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (is_digit(text[count])) count++;
    return count;
}

/* The number as strtod takes it. */
typedef struct plain_number {
    char text[LONGEST_NUMBER + 1];
    size_t length;
} plain_number;

static void copy_bytes(plain_number *plain, const char **text, size_t count)
{
    memcpy(plain->text + plain->length, *text, count);
    plain->length += count;
    *text += count;
}

/* Thousands come in groups of three with one kind of mark between them. India writes pairs before the last group. */
static bool take_whole_part(const char **text, char decimal, plain_number *plain)
{
    size_t group = count_digits(*text);
    bool may_group = group >= 1 && group <= 3 && **text != '0';
    bool may_pair = group <= 2;
    copy_bytes(plain, text, group);
    const char *first_mark = NULL;
    while (may_group && **text != decimal) {
        const char *next = *text;
        const char *mark = take_any(&next, group_marks);
        if (!mark) mark = take_any(&next, spaces);
        if (!mark || !is_digit(*next)) break;
        group = count_digits(next);
        if (first_mark && mark != first_mark) return false;
        if (group != 3 && !(group == 2 && may_pair && *mark == ',')) return false;
        may_pair = may_pair && group == 2;
        first_mark = mark;
        *text = next;
        copy_bytes(plain, text, group);
    }
    return !first_mark || group == 3;
}

static bool take_magnitude(const char **text, char decimal, double *out_value)
{
    plain_number plain;
    plain.length = 0;
    if (!take_whole_part(text, decimal, &plain)) return false;
    if (**text == decimal) {
        plain.text[plain.length++] = '.';
        ++*text;
        copy_bytes(&plain, text, count_digits(*text));
    }
    if (**text == 'e' || **text == 'E') {
        size_t before_digits = 1 + ((*text)[1] == '-' || (*text)[1] == '+');
        copy_bytes(&plain, text, before_digits + count_digits(*text + before_digits));
    }
    plain.text[plain.length] = 0;
    char *end = NULL;
    *out_value = strtod(plain.text, &end);
    return end != plain.text && !*end && isfinite(*out_value);
}

static const char *past_spaces(const char *text)
{
    while (take_any(&text, spaces)) continue;
    return text;
}

static void take_symbol(const char **text, const char **symbol)
{
    if (*symbol) return;
    const char *next = past_spaces(*text);
    *symbol = take_any(&next, symbols);
    if (!*symbol) return;
    *text = past_spaces(next);
}

/* Accounts write a negative number as (12) or as 12-, and zero as a dash beside the currency. */
bool parse_number(const char *text, char decimal, double *out_value, const char **out_symbol)
{
    *out_symbol = NULL;
    if (strnlen(text, LONGEST_NUMBER + 1) > LONGEST_NUMBER) return false;
    if (!is_digit(*text)) take_symbol(&text, out_symbol);
    bool in_brackets = *text == '(';
    bool has_plus = *text == '+';
    text += in_brackets || has_plus;
    bool negative = in_brackets || (!has_plus && take_any(&text, minus_signs));
    if (!is_digit(*text)) take_symbol(&text, out_symbol);
    *out_value = 0;
    if (!*text && negative && !in_brackets && *out_symbol) return true;
    if (!take_magnitude(&text, decimal, out_value)) return false;
    if (!negative && !has_plus && *text) negative = take_any(&text, minus_signs);
    if (*text) take_symbol(&text, out_symbol);
    if (in_brackets && *text++ != ')') return false;
    if (negative) *out_value = -*out_value;
    return !*text;
}

char decimal_shown_by(const char *text)
{
    if (!strpbrk(text, ".,")) return 0;
    double value = 0;
    const char *symbol = NULL;
    bool with_point = parse_number(text, '.', &value, &symbol);
    bool with_comma = parse_number(text, ',', &value, &symbol);
    if (with_point == with_comma) return 0;
    return with_point ? '.' : ',';
}

static int word_index(const char *text, const char *const *words, int count)
{
    for (int i = 0; i < count; i++) {
        if ((*text | 0x20) == (*words[i] | 0x20) && strcasecmp(text, words[i]) == 0) return i;
    }
    return -1;
}

bool parse_infinity(const char *text, double *out_value)
{
    static const char *const words[] = {"inf", "infinity", "∞", "1.#INF"};
    bool negative = take_any(&text, minus_signs) != NULL;
    if (word_index(text + (!negative && *text == '+'), words, TFT_COUNT(words)) < 0) return false;
    *out_value = negative ? -INFINITY : INFINITY;
    return true;
}

/* A spreadsheet saves these in its own language. */
bool parse_truth(const char *text, double *out_value)
{
    static const char *const words[] = {"false",  "true", "no",     "yes",  "f",      "t",    "n",     "y",
                                        "off",    "on",   "falsch", "wahr", "faux",   "vrai", "falso", "verdadero",
                                        "onwaar", "waar", "falsk",  "sand", "falskt", "sant", "falso", "vero"};
    int index = word_index(text, words, TFT_COUNT(words));
    *out_value = index % 2;
    return index >= 0;
}

bool is_missing_word(const char *text)
{
    static const char *const words[] = {"NA",     "NaN",  "-NaN", "N/A", "#N/A", "#NA", "<NA>", "n.a.", "null",
                                        "(null)", "None", "nil",  "NaT", "\\N",  "-",   "--",   "---",  "–",
                                        "—",      "\x96", "\x97", ".",   "..",   "?",   "#NV",  "#I/T", "missing"};
    return !*text || word_index(text, words, TFT_COUNT(words)) >= 0;
}

/* #DIV/0!, #VALUE!, #NAME? and their translations. */
bool is_spreadsheet_error(const char *text)
{
    size_t length = strlen(text);
    return length >= 4 && length <= 16 && text[0] == '#' && (text[length - 1] == '!' || text[length - 1] == '?');
}

/* Text and numbers for the page. */
#include "report.h"

/* The bytes of the UTF-8 character at `text`, or 0 when there is no valid one. */
static size_t character_bytes(const unsigned char *text)
{
    size_t length = text[0] < 0x80 ? 1 : text[0] < 0xC2 ? 0 : text[0] < 0xE0 ? 2 : text[0] < 0xF0 ? 3 : 4;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) return 0;
    }
    if (length < 3) return length;
    unsigned start = (unsigned)text[0] << 8 | text[1];
    bool is_overlong = start < 0xE0A0 || (start >= 0xF000 && start < 0xF090);
    return is_overlong || (start >= 0xEDA0 && start < 0xEE00) || start >= 0xF490 ? 0 : length;
}

void put_text(page *p, const char *text, size_t most_bytes)
{
    static const char *const entities[128] = {
        ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;", ['\''] = "&#39;"};
    const unsigned char *at = (const unsigned char *)(text ? text : "");
    for (size_t used = 0; *at && used < most_bytes;) {
        size_t length = character_bytes(at);
        if (!length || *at < ' ') {
            PUT(p, "%s", length ? " " : "\uFFFD");
        } else if (length == 1 && entities[*at]) {
            PUT(p, "%s", entities[*at]);
        } else {
            tft_text_append(&p->html, at, length);
        }
        used += length ? length : 1;
        at += length ? length : 1;
    }
    if (*at) PUT(p, "…");
}

void put_time(page *p, const char *text)
{
    char copy[64];
    snprintf(copy, sizeof copy, "%s", text ? text : "");
    char *clock = strchr(copy, 'T');
    if (clock) *clock = ' ';
    if (clock && strlen(clock) >= 9 && strncmp(clock + 6, ":00", 3) == 0 && clock[9] != '.')
        memmove(clock + 6, clock + 9, strlen(clock + 9) + 1);
    put_text(p, copy, sizeof copy);
}

void start_section(page *p, const char *id, const char *title)
{
    tft_text_format(&p->contents, "<a href=\"#%s\">%s</a>", id, title);
    PUT(p, "\n<section id=\"%s\"><h2>%s</h2>\n", id, title);
}

void start_figure(page *p, const char *title, const char *note)
{
    PUT(p, "<figure><figcaption><b>%s</b><span>%s</span></figcaption>", title, note);
}

void put_key(page *p, const char *kind, const char *label)
{
    PUT(p,
        "<span class=\"key\"><svg viewBox=\"0 0 22 10\" aria-hidden=\"true\"><path class=\"%s\" "
        "d=\"%s\"/></svg>%s</span>",
        kind, strstr(kind, "area") ? "M0 0H22V10H0Z" : "M1 5H21", label);
}

figure with_decimals(double value, int decimals)
{
    figure out = {"–"};
    if (!isfinite(value)) return out;
    if (fabs(value) >= 1e15 || decimals > 9) {
        snprintf(out.text, sizeof out.text, "%.3g", value);
        return out;
    }
    char digits[32];
    snprintf(digits, sizeof digits, "%.*f", decimals, fabs(value));
    size_t whole = strcspn(digits, ".");
    char *at = stpcpy(out.text, value < 0 && strpbrk(digits, "123456789") ? "−" : "");
    for (size_t i = 0; digits[i]; i++) {
        if (i && i < whole && (whole - i) % 3 == 0) *at++ = ',';
        *at++ = digits[i];
    }
    *at = 0;
    return out;
}

figure to_step(double value, double step)
{
    return with_decimals(value, step > 0 && step < 1 ? (int)ceil(-log10(step) - 1e-9) : 0);
}

figure rounded(double value)
{
    return to_step(value, fabs(value) / 100);
}

figure percent(double share)
{
    figure out = with_decimals(100 * share, fabs(share) < 0.0995 && share != 0 ? 1 : 0);
    size_t length = strlen(out.text);
    if (isfinite(share)) snprintf(out.text + length, sizeof out.text - length, "%%");
    return out;
}

const json_t *found_at(const json_t *json, const char *path)
{
    while (json && *path) {
        char key[64];
        size_t length = strcspn(path, "/");
        snprintf(key, sizeof key, "%.*s", (int)length, path);
        json = json_object_get(json, key);
        path += length + (path[length] == '/');
    }
    return json;
}

/* From a file's bytes, gzipped or not, to text. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "csv.h"

static tft_error *fill_pending(stream *in)
{
    int count = gzread(in->file, in->pending + in->pending_bytes, (unsigned)(sizeof in->pending - in->pending_bytes));
    int status = Z_OK;
    gzerror(in->file, &status);
    if (status == Z_ERRNO) return tft_failure("%s", strerror(errno));
    if (count < 0 || status != Z_OK) return tft_bad_input("the gzip data is damaged or cut short");
    in->pending_bytes += (size_t)count;
    return NULL;
}

static bool starts_with(const stream *in, const char *bytes)
{
    return in->pending_bytes >= strlen(bytes) && memcmp(in->pending, bytes, strlen(bytes)) == 0;
}

static const char *detect_encoding(const stream *in)
{
    if (in->pending_bytes < 4) return NULL;
    if (starts_with(in, "\xFF\xFE") || (in->pending[0] && !in->pending[1] && !in->pending[3])) return "UTF-16LE";
    if (starts_with(in, "\xFE\xFF") || (in->pending[1] && !in->pending[0] && !in->pending[2])) return "UTF-16BE";
    return NULL;
}

static iconv_t open_converter(const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    return (intptr_t)converter == -1 ? NULL : converter;
}

tft_error *stream_open(stream *in, const csv_table *table)
{
    int descriptor = lseek(table->descriptor, 0, SEEK_SET) == 0 ? dup(table->descriptor) : -1;
    if (descriptor < 0) return tft_failure("%s", strerror(errno));
    in->file = gzdopen(descriptor, "rb");
    if (!in->file) {
        close(descriptor);
        return tft_error_no_memory();
    }
    TFT_TRY(fill_pending(in));
    if (starts_with(in, "PK\x03\x04") || starts_with(in, "\xD0\xCF\x11\xE0") || starts_with(in, "PAR1\x15")) {
        return tft_bad_input("this is a spreadsheet, a zip archive or a Parquet file; save it as CSV");
    }
    const char *encoding = table->encoding ? table->encoding : detect_encoding(in);
    in->converter = encoding ? open_converter(encoding) : NULL;
    return encoding && !in->converter ? tft_bad_input("the encoding \"%s\" is not known", encoding) : NULL;
}

/* A character that the block cuts in two waits for the next block. */
static tft_error *convert_pending(stream *in, tft_text *text)
{
    char *next = in->pending;
    while (in->pending_bytes) {
        char converted[1 << 12];
        char *out = converted;
        size_t room = sizeof converted;
        int cause = iconv(in->converter, &next, &in->pending_bytes, &out, &room) == (size_t)-1 ? errno : 0;
        tft_text_append(text, converted, sizeof converted - room);
        if (cause == EINVAL && !in->ended) break;
        if (cause && cause != E2BIG) return tft_bad_input("the text is not valid in its encoding; set encoding");
    }
    memmove(in->pending, next, in->pending_bytes);
    return NULL;
}

tft_error *stream_read(stream *in, tft_text *text)
{
    TFT_TRY(fill_pending(in));
    in->ended = in->pending_bytes < sizeof in->pending;
    size_t before = text->size;
    if (in->converter) {
        TFT_TRY(convert_pending(in, text));
    } else {
        tft_text_append(text, in->pending, in->pending_bytes);
        in->pending_bytes = 0;
    }
    tft_text_append(text, "", 0);
    if (text->failed) return tft_error_no_memory();
    return memchr(text->data + before, 0, text->size - before)
               ? tft_bad_input("this is not a text file: it holds a zero byte")
               : NULL;
}

void stream_close(stream *in)
{
    if (in->file) gzclose(in->file);
    if (in->converter) iconv_close(in->converter);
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

void append_cell_text(tft_text *text, const char *cell)
{
    if (is_utf8((const unsigned char *)cell)) {
        tft_text_append(text, cell, strlen(cell) + 1);
        return;
    }
    iconv_t converter = open_converter("WINDOWS-1252");
    for (; *cell; cell++) {
        char converted[4];
        char *in = (char *)cell;
        char *out = converted;
        size_t left = 1;
        size_t room = sizeof converted;
        if (converter && iconv(converter, &in, &left, &out, &room) == 0) {
            tft_text_append(text, converted, sizeof converted - room);
        } else {
            tft_text_format(text, "\\x%02x", (unsigned char)*cell);
        }
    }
    tft_text_append(text, "", 1);
    if (converter) iconv_close(converter);
}

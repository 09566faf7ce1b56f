/* From a file's bytes, gzipped or not, to text. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "csv.h"

static tft_error *read_plain(stream *in, void *bytes, size_t room, size_t *out_bytes)
{
    for (*out_bytes = 0; *out_bytes < room;) {
        ssize_t count = pread(in->descriptor, (char *)bytes + *out_bytes, room - *out_bytes, in->offset);
        if (count == 0) break;
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return tft_failure("%s", strerror(errno));
        in->offset += count;
        *out_bytes += (size_t)count;
    }
    return NULL;
}

/* A gzip file may be several joined end to end, and may be padded with zeros. */
static tft_error *read_gzip(stream *in, char *bytes, size_t room, size_t *out_bytes)
{
    z_stream *inflater = &in->inflater;
    inflater->next_out = (Bytef *)bytes;
    inflater->avail_out = (uInt)room;
    while (inflater->avail_out) {
        if (!inflater->avail_in) {
            size_t count = 0;
            TFT_TRY(read_plain(in, in->packed, sizeof in->packed, &count));
            inflater->next_in = in->packed;
            inflater->avail_in = (uInt)count;
        }
        if (!in->within_member && (!inflater->avail_in || !*inflater->next_in)) break;
        int status = inflate(inflater, Z_NO_FLUSH);
        in->within_member = status != Z_STREAM_END;
        if (status == Z_STREAM_END) status = inflateReset(inflater);
        if (status == Z_MEM_ERROR) return tft_error_no_memory();
        if (status != Z_OK) return tft_bad_input("the gzip data is damaged or cut short");
    }
    *out_bytes = room - inflater->avail_out;
    return NULL;
}

/* Gives fewer bytes than there is room for only at the end. */
static tft_error *read_bytes(stream *in, char *bytes, size_t room, size_t *out_bytes)
{
    return in->is_gzip ? read_gzip(in, bytes, room, out_bytes) : read_plain(in, bytes, room, out_bytes);
}

static tft_error *fill_pending(stream *in)
{
    size_t count = 0;
    TFT_TRY(read_bytes(in, in->pending + in->pending_bytes, sizeof in->pending - in->pending_bytes, &count));
    in->pending_bytes += count;
    return NULL;
}

static bool starts_with(const stream *in, const char *bytes)
{
    return in->pending_bytes >= strlen(bytes) && memcmp(in->pending, bytes, strlen(bytes)) == 0;
}

static const char *detect_encoding(const stream *in)
{
    const char *first = in->pending;
    if (in->pending_bytes < 4) return NULL;
    if (memcmp(first, "\xFF\xFE\0\0", 4) == 0) return "UTF-32LE";
    if (memcmp(first, "\0\0\xFE\xFF", 4) == 0) return "UTF-32BE";
    if (starts_with(in, "\xFF\xFE") || (first[0] && !first[1] && first[2] && !first[3])) return "UTF-16LE";
    if (starts_with(in, "\xFE\xFF") || (!first[0] && first[1] && !first[2] && first[3])) return "UTF-16BE";
    return NULL;
}

static tft_error *refuse_other_formats(const stream *in)
{
    if (starts_with(in, "PK\x03\x04") || starts_with(in, "\xD0\xCF\x11\xE0"))
        return tft_bad_input("this is a spreadsheet or a zip archive; save it as CSV, or one array of a .npz as .npy");
    if (starts_with(in, "PAR1\x15"))
        return tft_bad_input("this is a Parquet file, which the plugin duckdb reads when its name ends in .parquet");
    if (starts_with(in, "\xFD\x37zXZ") || starts_with(in, "\x28\xB5\x2F\xFD") || starts_with(in, "BZh91AY"))
        return tft_bad_input(
            "of compressed files only gzip is read; unpack this one into a pipe, and give - as the path");
    if (starts_with(in, "<!DOCTYPE") || starts_with(in, "<!doctype") || starts_with(in, "<html") ||
        starts_with(in, "<?xml") || starts_with(in, "{\"") || starts_with(in, "[{")) {
        return tft_bad_input("this is HTML, XML or JSON; save it as CSV");
    }
    return NULL;
}

/* Fixed-width exports and loggers that lost power leave zero bytes in text, but no other control bytes with them. */
static bool is_binary(const stream *in)
{
    size_t zeros = 0;
    size_t controls = 0;
    for (size_t i = 0; i < in->pending_bytes; i++) {
        zeros += !in->pending[i];
        controls += in->pending[i] > 0 && in->pending[i] < '\b';
    }
    return zeros && (controls > in->pending_bytes / 1000 || zeros > in->pending_bytes / 10 * 9);
}

tft_error *stream_open(stream *in, const csv_file *file, const char *encoding)
{
    in->descriptor = file->kept >= 0 ? fcntl(file->kept, F_DUPFD_CLOEXEC, 0) : open(file->name, O_RDONLY | O_CLOEXEC);
    if (in->descriptor < 0) return tft_error_of_reading(errno);
    char magic[2] = {0};
    if (pread(in->descriptor, magic, sizeof magic, 0) == sizeof magic && memcmp(magic, "\x1F\x8B", 2) == 0) {
        if (inflateInit2(&in->inflater, 16 + MAX_WBITS) != Z_OK) return tft_error_no_memory();
        in->is_gzip = true;
    }
    TFT_TRY(fill_pending(in));
    TFT_TRY(refuse_other_formats(in));
    if (!encoding) encoding = detect_encoding(in);
    if (!encoding) return is_binary(in) ? tft_bad_input("this is not a text file: it holds a zero byte") : NULL;
    in->converter = converter_open(encoding);
    return in->converter ? NULL : tft_bad_input("the encoding \"%s\" is not known", encoding);
}

/* A character that the block cuts in two waits for the next block. */
static tft_error *read_converted(stream *in, char *text, size_t *out_bytes)
{
    TFT_TRY(fill_pending(in));
    bool is_last = in->pending_bytes < sizeof in->pending;
    char *next = in->pending;
    size_t room = BLOCK_BYTES;
    int cause = iconv(in->converter, &next, &in->pending_bytes, &text, &room) == (size_t)-1 ? errno : 0;
    *out_bytes = BLOCK_BYTES - room;
    /* The text before a fault is given first, so that the fault is reported at its own line. */
    if (cause && !*out_bytes) return tft_bad_input("the text is not valid in its encoding; set encoding");
    memmove(in->pending, next, in->pending_bytes);
    in->ended = is_last && !in->pending_bytes;
    return NULL;
}

static tft_error *read_unchanged(stream *in, char *text, size_t *out_bytes)
{
    memcpy(text, in->pending, in->pending_bytes);
    TFT_TRY(read_bytes(in, text + in->pending_bytes, BLOCK_BYTES - in->pending_bytes, out_bytes));
    *out_bytes += in->pending_bytes;
    in->pending_bytes = 0;
    in->ended = *out_bytes < BLOCK_BYTES;
    return NULL;
}

tft_error *stream_read(stream *in, char *text, size_t *out_bytes)
{
    TFT_TRY(in->converter ? read_converted(in, text, out_bytes) : read_unchanged(in, text, out_bytes));
    const char *end = text + *out_bytes;
    for (char *zero = memchr(text, 0, *out_bytes); zero; zero = memchr(zero, 0, (size_t)(end - zero))) *zero = ' ';
    return NULL;
}

void stream_close(stream *in)
{
    if (in->descriptor >= 0) close(in->descriptor);
    if (in->is_gzip) inflateEnd(&in->inflater);
    converter_close(in->converter);
}

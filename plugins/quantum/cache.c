/* Gram matrices on disk. A file is named by a hash of its key, and holds the whole key, so that no two inputs can be
 * mistaken for each other. After the key come the moments, the matrix, and a CRC-32 of those two. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "gram.h"

static void find_path(const char *directory, const tft_text *key, tft_text *path)
{
    tft_text_format(path, "%s/%016llx.gram", directory,
                    (unsigned long long)tft_hash(TFT_HASH_START, key->data, key->size));
}

static uint32_t checksum(gram_matrix matrix, const moments *off_diagonal)
{
    uLong start = crc32_z(0, (const Bytef *)off_diagonal, sizeof *off_diagonal);
    return (uint32_t)crc32_z(start, matrix.values, (size_t)matrix_bytes(matrix));
}

static bool read_entry(FILE *file, const tft_text *key, gram_matrix matrix, moments *out_moments)
{
    char *stored_key = malloc(key->size);
    bool has_key =
        stored_key && fread(stored_key, key->size, 1, file) == 1 && memcmp(stored_key, key->data, key->size) == 0;
    free(stored_key);
    uint32_t stored_sum = 0;
    return has_key && fread(out_moments, sizeof *out_moments, 1, file) == 1 &&
           fread(matrix.values, (size_t)matrix_bytes(matrix), 1, file) == 1 &&
           fread(&stored_sum, sizeof stored_sum, 1, file) == 1 && stored_sum == checksum(matrix, out_moments);
}

bool gram_cache_read(const tft_runtime *runtime, const char *directory, const tft_text *key, gram_matrix matrix,
                     moments *out_moments)
{
    tft_text path = {0};
    find_path(directory, key, &path);
    FILE *file = path.failed ? NULL : fopen(path.data, "rbe");
    bool is_whole = file && read_entry(file, key, matrix, out_moments);
    if (file && !is_whole) tft_log(runtime, TFT_LOG_WARN, "%s is damaged, so the matrix is computed again", path.data);
    if (file) fclose(file);
    tft_text_clear(&path);
    return is_whole;
}

static bool write_entry(FILE *file, const tft_text *key, gram_matrix matrix, const moments *off_diagonal)
{
    uint32_t sum = checksum(matrix, off_diagonal);
    return fwrite(key->data, key->size, 1, file) == 1 && fwrite(off_diagonal, sizeof *off_diagonal, 1, file) == 1 &&
           fwrite(matrix.values, (size_t)matrix_bytes(matrix), 1, file) == 1 && fwrite(&sum, sizeof sum, 1, file) == 1;
}

/* Under another name first, so that runs which share the directory see only whole entries. */
static tft_error *write_and_rename(const char *path, const char *temporary, const tft_text *key, gram_matrix matrix,
                                   const moments *off_diagonal)
{
    TFT_TRY(tft_make_parents(path));
    FILE *file = fopen(temporary, "wbe");
    bool written = file && write_entry(file, key, matrix, off_diagonal);
    if (file && fclose(file) != 0) written = false;
    if (written && rename(temporary, path) == 0) return NULL;
    tft_error *error = tft_failure("cannot write %s: %s", path, strerror(errno));
    unlink(temporary);
    return error;
}

tft_error *gram_cache_write(const char *directory, const tft_text *key, gram_matrix matrix, moments off_diagonal)
{
    tft_text path = {0};
    tft_text temporary = {0};
    find_path(directory, key, &path);
    find_path(directory, key, &temporary);
    tft_text_format(&temporary, ".%d", (int)gettid());
    tft_error *error = path.failed || temporary.failed
                           ? tft_error_no_memory()
                           : write_and_rename(path.data, temporary.data, key, matrix, &off_diagonal);
    tft_text_clear(&path);
    tft_text_clear(&temporary);
    return error;
}

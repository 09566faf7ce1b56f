/* From the path that a user gives to a list of files. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "csv.h"

static bool write_whole(int descriptor, const char *bytes, ssize_t count)
{
    for (ssize_t written = 0; count > 0; count -= written, bytes += written) {
        written = write(descriptor, bytes, (size_t)count);
        if (written < 0) return false;
    }
    return true;
}

/* A pipe can be read only once, so it is kept in a temporary file. */
static tft_error *keep_copy(const csv_table *table, csv_file *file, int source)
{
    file->kept = tft_open_scratch_file();
    while (file->kept >= 0) {
        char block[1 << 16];
        ssize_t count = read(source, block, sizeof block);
        int cause = errno;
        TFT_TRY(tft_runtime_poll(tft_run_runtime(table->run)));
        if (count == 0) return NULL;
        if (count < 0 && cause != EINTR) return tft_error_context(tft_error_of_reading(cause), "%s", file->name);
        if (!write_whole(file->kept, block, count)) break;
    }
    return tft_failure("cannot keep a copy of %s in the temporary directory (TMPDIR): %s", file->name, strerror(errno));
}

static tft_error *add_file(csv_table *table, const char *name, csv_file **out_file)
{
    csv_file file = {tft_arena_format(&table->arena, "%s", name), .kept = -1, .format = format_of(table->run, name)};
    *out_file = file.name ? tft_arena_copy(&table->arena, &file, 1, sizeof file) : NULL;
    return *out_file && tft_list_push(&table->arena, &table->files, *out_file) ? NULL : tft_error_no_memory();
}

static tft_error *add_pipe(csv_table *table, const char *path)
{
    csv_file *file = NULL;
    bool is_stdin = strcmp(path, "-") == 0;
    TFT_TRY(add_file(table, is_stdin ? "standard input" : path, &file));
    if (file->format) return tft_bad_input("%s: the format %s cannot be read from a pipe", path, file->format->name);
    int source = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (source < 0) return tft_error_context(tft_error_of_reading(errno), "%s", file->name);
    tft_error *error = keep_copy(table, file, source);
    close(source);
    return error;
}

/* The length of a path without .gz and one more extension. */
static size_t stem_length(const char *path)
{
    size_t length = strlen(path);
    if (length > 3 && strcasecmp(path + length - 3, ".gz") == 0) length -= 3;
    const char *point = memrchr(path, '.', length);
    return point && point > basename(path) && !is_digit(point[1]) ? (size_t)(point - path) : length;
}

static bool has_table_extension(const char *path)
{
    static const char *const extensions[] = {".csv",    ".tsv",    ".txt",    ".dat",
                                             ".csv.gz", ".tsv.gz", ".txt.gz", ".dat.gz"};
    for (int i = 0; i < TFT_COUNT(extensions); i++) {
        if (strcasecmp(path + stem_length(path), extensions[i]) == 0) return true;
    }
    return false;
}

static int natural_order(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static tft_error *add_folder_files(csv_table *table, const char *path);

/* Of a folder, those that are named key=value are parts of the table, as Spark and pyarrow write it. */
static tft_error *add_if_table(csv_table *table, const char *path)
{
    csv_file *file = NULL;
    if (*basename(path))
        return has_table_extension(path) || format_of(table->run, path) ? add_file(table, path, &file) : NULL;
    const char *slash = memrchr(path, '/', strlen(path) - 1);
    return strchr(slash ? slash : path, '=') ? add_folder_files(table, path) : NULL;
}

static tft_error *add_matches(csv_table *table, const char *pattern, bool tables_only)
{
    glob_t found = {0};
    tft_error *error = NULL;
    if (glob(pattern, GLOB_MARK | GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE, NULL, &found) == GLOB_NOSPACE)
        error = tft_error_no_memory();
    if (found.gl_pathc) qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, natural_order);
    for (size_t i = 0; !error && i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        csv_file *file = NULL;
        if (tables_only) {
            error = add_if_table(table, path);
        } else if (*basename(path)) {
            error = add_file(table, path, &file);
        }
    }
    globfree(&found);
    return error;
}

static tft_error *add_folder_files(csv_table *table, const char *path)
{
    tft_text pattern = {0};
    for (const char *next = path; *next; next++)
        tft_text_format(&pattern, strchr("*?[]{}\\~", *next) ? "\\%c" : "%c", *next);
    tft_text_format(&pattern, "%s*", *basename(path) ? "/" : "");
    tft_error *error = pattern.failed ? tft_error_no_memory() : add_matches(table, pattern.data, true);
    tft_text_clear(&pattern);
    return error;
}

static tft_error *add_folder(csv_table *table, const char *path)
{
    int before = table->files.count;
    TFT_TRY(add_folder_files(table, path));
    if (table->files.count > before) return NULL;
    return tft_bad_input("%s: this is a directory, and it holds no .csv, .tsv, .txt or .dat file, nor any other table",
                         path);
}

static tft_error *add_path(csv_table *table, const char *path)
{
    struct stat status;
    csv_file *file = NULL;
    if (strcmp(path, "-") == 0) return add_pipe(table, path);
    if (stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode)) return add_folder(table, path);
        return S_ISFIFO(status.st_mode) ? add_pipe(table, path) : add_file(table, path, &file);
    }
    int cause = errno;
    int before = table->files.count;
    TFT_TRY(add_matches(table, path, false));
    if (table->files.count > before) return NULL;
    return tft_bad_input("%s: %s", path, strpbrk(path, "*?") ? "no file matches this pattern" : strerror(cause));
}

static tft_error *add_list(csv_table *table, const char *list)
{
    size_t length = strlen(list);
    bool in_brackets = list[0] == '[' && list[length - 1] == ']';
    char *rest = tft_arena_format(&table->arena, "%.*s", (int)length - 2 * in_brackets, list + in_brackets);
    if (!rest) return tft_error_no_memory();
    while (rest) {
        const char *path = strsep(&rest, ",");
        path += strspn(path, " ");
        if (*path) TFT_TRY(add_path(table, path));
    }
    return table->files.count ? NULL : tft_bad_input("\"%s\" names no file", list);
}

static bool labels_differ(const csv_table *table, const char **sorted)
{
    for (int i = 0; i < table->files.count; i++) sorted[i] = file_at(table, i)->label;
    qsort(sorted, (size_t)table->files.count, sizeof *sorted, natural_order);
    for (int i = 1; i < table->files.count; i++) {
        if (strcmp(sorted[i - 1], sorted[i]) == 0) return false;
    }
    return true;
}

/* The length of the folders that all the paths start with. */
static size_t shared_folders(const csv_table *table)
{
    const char *first = file_at(table, 0)->name;
    size_t length = strlen(first);
    for (int i = 0; i < table->files.count; i++) {
        while (length && (first[length - 1] != '/' || strncmp(first, file_at(table, i)->name, length) != 0)) length--;
    }
    return length;
}

/* A file's label is its bare name. Where two would be the same, all get their folders too, and then their extensions.
 */
static tft_error *label_files(csv_table *table)
{
    enum { BARE, WITH_FOLDERS, WHOLE };
    const char **sorted = tft_arena_array(&table->arena, table->files.count, sizeof *sorted);
    if (!sorted) return tft_error_no_memory();
    size_t shared = shared_folders(table);
    for (int form = BARE; form <= WHOLE; form++) {
        for (int i = 0; i < table->files.count; i++) {
            csv_file *file = file_at(table, i);
            const char *start = form == BARE ? basename(file->name) : file->name + shared;
            size_t length = form == WHOLE ? strlen(start) : stem_length(start);
            const char *label = tft_arena_format(&table->arena, "%.*s", (int)length, start);
            file->label = label ? keep_label(&table->arena, label) : NULL;
            if (!file->label) return tft_error_no_memory();
        }
        if (labels_differ(table, sorted)) return NULL;
    }
    return tft_bad_input("%s: a file is named twice", table->public.name);
}

tft_error *files_find(csv_table *table, const char *path)
{
    table->public.name = path;
    csv_file *file = NULL;
    if (format_by_prefix(table->run, path)) {
        TFT_TRY(add_file(table, path, &file));
        return label_files(table);
    }
    bool is_list = strchr(path, ',') && !strchr(path, '{') && access(path, F_OK) != 0;
    TFT_TRY(is_list ? add_list(table, path) : add_path(table, path));
    if (table->files.count == 1) table->public.name = file_at(table, 0)->name;
    return label_files(table);
}

void file_notice(csv_table *table, csv_file *file, const char *format, ...)
{
    enum { MOST_FILES = 5 };
    if (!file->has_notices && table->files_with_notices == MOST_FILES) {
        tft_run_notice(table->run, "%s: more files have notices on their layout; --log debug shows them",
                       table->public.name);
    } else if (!file->has_notices) {
        file->has_notices = true;
        table->files_with_notices++;
    }
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (file->has_notices) {
        tft_run_notice(table->run, "%s%s", file->name, text);
    } else {
        tft_log(tft_run_runtime(table->run), TFT_LOG_DEBUG, "%s%s", file->name, text);
    }
}

void file_close(csv_file *file)
{
    if (file->kept >= 0) close(file->kept);
    file->kept = -1;
}

#include "results.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tftrun/run.h>
#include <unistd.h>

#include "reservations.h"
#include "shortage.h"

enum { BYTES_BETWEEN_WRITEBACKS = 32 << 20 };

typedef struct result {
    const char *path;
    const char *temporary; /* NULL for a file to remove */
    const char *earlier;   /* where the earlier run's file waits while the set is being put in place */
    FILE *file;
    bool is_unnamed; /* `temporary` comes into being only once the file is whole */
    bool is_seal;
    bool moved_aside;
    bool placed;

    /* A large file goes to the disk while the run goes on, so that syncing it at the end has little left to do. */
    size_t fresh_bytes;
    int descriptor;
    pthread_t writeback;
    bool has_writeback;
} result;

typedef struct claim {
    const char *path;
    tft_error *(*commit)(tft_run *run);
} claim;

bool is_same_file(const char *first, const char *second)
{
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

tft_error *tft_check_writable(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return tft_bad_input("cannot write %s: it is not a regular file", path);
    char *parent = strdup(path);
    if (!parent) return tft_error_no_memory();
    const char *nearest = ".";
    for (char *slash = strrchr(parent, '/'); slash; slash = strrchr(parent, '/')) {
        *slash = 0;
        if (*parent && stat(parent, &status) != 0) continue;
        nearest = *parent ? parent : "/";
        break;
    }
    tft_error *error = NULL;
    if (stat(nearest, &status) == 0 && !S_ISDIR(status.st_mode)) {
        error = tft_bad_input("cannot write %s: %s is not a directory", path, nearest);
    } else if (access(nearest, W_OK | X_OK) != 0) {
        error = tft_bad_input("cannot write %s: %s: %s", path, nearest, strerror(errno));
    }
    free(parent);
    return error;
}

static const char *hidden_name(results *set, const char *path, const char *suffix)
{
    const char *directory = directory_of(&set->arena, path);
    if (!directory) return NULL;
    uint64_t unique = tft_hash((uint64_t)getpid(), &(double){tft_seconds()}, sizeof(double));
    return tft_arena_format(&set->arena, "%s.tftrun-%08x-%016llx.%s", directory, name_hash(path),
                            (unsigned long long)unique, suffix);
}

/* A run that was killed may have left files under the hidden names of `path`. */
static void remove_leftovers(results *set, const char *path)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, ".tftrun-%08x-????????????????.???", name_hash(path));
    const char *directory = directory_of(&set->arena, path);
    DIR *listing = directory ? opendir(directory) : NULL;
    if (!listing) return;
    for (const struct dirent *entry = NULL; (entry = readdir(listing));) {
        if (fnmatch(pattern, entry->d_name, 0) == 0) unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
}

static result *find_result(const results *set, const char *path)
{
    for (int i = 0; i < set->files.count; i++) {
        result *known = set->files.items[i];
        if (strcmp(known->path, path) == 0) return known;
    }
    return NULL;
}

static tft_error *add_result(results *set, const char *path, result **out_result)
{
    if (find_result(set, path)) return tft_bad_input("two nodes write %s", path);
    result added = {.path = tft_arena_format(&set->arena, "%s", path), .earlier = hidden_name(set, path, "old")};
    *out_result = added.path && added.earlier ? tft_arena_copy(&set->arena, &added, 1, sizeof added) : NULL;
    return *out_result && tft_list_push(&set->arena, &set->files, *out_result) ? NULL : tft_error_no_memory();
}

/* A file without a name vanishes with the process, so not even a kill leaves half of one. NULL where the file system
 * has no such files, or where there is no /proc to name it through. */
static FILE *open_unnamed(results *set, const char *path)
{
    const char *directory = directory_of(&set->arena, path);
    if (!directory || access("/proc/self/fd", X_OK) != 0) return NULL;
    int descriptor = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (!file && descriptor >= 0) close(descriptor);
    return file;
}

static bool give_name(FILE *file, const char *name)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fileno(file));
    return linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

tft_error *results_stage(results *set, const char *path, FILE **out_file)
{
    result *staged = NULL;
    TFT_TRY(tft_make_parents(path));
    TFT_TRY(add_result(set, path, &staged));
    const char *temporary = hidden_name(set, path, "new");
    if (!temporary) return tft_error_no_memory();
    staged->file = open_unnamed(set, path);
    staged->is_unnamed = staged->file != NULL;
    if (!staged->file) staged->file = fopen(temporary, "wbxe");
    if (!staged->file) return tft_failure("cannot write %s: %s", path, strerror(errno));
    staged->temporary = temporary;
    staged->descriptor = fileno(staged->file);
    *out_file = staged->file;
    return NULL;
}

/* This waits while the disk's queue is full. A fault shows in the final sync. */
static void *write_back(void *self)
{
    sync_file_range(((const result *)self)->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    return NULL;
}

static void await_writeback(result *staged)
{
    if (staged->has_writeback) pthread_join(staged->writeback, NULL);
    staged->has_writeback = false;
}

tft_error *results_write(results *set, FILE *file, const void *bytes, size_t size_bytes)
{
    result *staged = NULL;
    for (int i = 0; i < set->files.count; i++) {
        if (((result *)set->files.items[i])->file == file) staged = set->files.items[i];
    }
    if (!staged) return tft_failure("a file was written that the run has not staged");
    if (size_bytes && fwrite(bytes, 1, size_bytes, file) != size_bytes)
        return tft_failure("cannot write %s: %s", staged->path, strerror(errno));
    staged->fresh_bytes += size_bytes;
    if (staged->fresh_bytes < BYTES_BETWEEN_WRITEBACKS) return NULL;
    staged->fresh_bytes = 0;
    if (staged->has_writeback && pthread_tryjoin_np(staged->writeback, NULL) != 0) return NULL;
    staged->has_writeback = pthread_create(&staged->writeback, NULL, write_back, staged) == 0;
    return NULL;
}

bool results_is_claimed(const results *set, const char *path)
{
    for (int i = 0; i < set->claims.count; i++) {
        if (strcmp(((const claim *)set->claims.items[i])->path, path) == 0) return true;
    }
    return false;
}

tft_error *results_claim(results *set, const char *path, tft_error *(*commit)(tft_run *run))
{
    claim added = {tft_arena_format(&set->arena, "%s", path), commit};
    const claim *kept = added.path ? tft_arena_copy(&set->arena, &added, 1, sizeof added) : NULL;
    return tft_list_push(&set->arena, &set->claims, kept) ? NULL : tft_error_no_memory();
}

tft_error *results_include(results *set, const char *path, bool is_seal)
{
    if (results_is_claimed(set, path)) return NULL;
    result *included = find_result(set, path);
    if (!included) TFT_TRY(add_result(set, path, &included));
    included->is_seal |= is_seal;
    return NULL;
}

static tft_error *finish_file(result *staged)
{
    await_writeback(staged);
    FILE *file = staged->file;
    staged->file = NULL;
    int cause = fflush(file) != 0 || fsync(fileno(file)) != 0 ? errno : 0;
    if (!cause && ferror(file)) cause = EIO;
    if (!cause && staged->is_unnamed && !give_name(file, staged->temporary)) cause = errno;
    if (fclose(file) != 0 && !cause) cause = errno;
    return cause ? tft_failure("cannot write %s: %s", staged->path, strerror(cause)) : NULL;
}

static void put_seals_last(result **files, int count)
{
    for (int i = count - 1, last = count - 1; i >= 0; i--) {
        result *file = files[i];
        if (!file->is_seal) continue;
        files[i] = files[last];
        files[last--] = file;
    }
}

/* All earlier files go first, so that at no moment do files of two runs stand side by side. A single file takes the
 * place of the earlier one in one step. */
static tft_error *swap_files(result **files, int count)
{
    bool is_one_step = count == 1 && files[0]->temporary;
    for (int i = count - 1; i >= 0 && !is_one_step; i--) {
        files[i]->moved_aside = rename(files[i]->path, files[i]->earlier) == 0;
        if (!files[i]->moved_aside && errno != ENOENT)
            return tft_failure("cannot replace %s: %s", files[i]->path, strerror(errno));
    }
    for (int i = 0; i < count; i++) {
        if (!files[i]->temporary) continue;
        files[i]->placed = rename(files[i]->temporary, files[i]->path) == 0;
        if (!files[i]->placed) return tft_failure("cannot write %s: %s", files[i]->path, strerror(errno));
    }
    return NULL;
}

static void swap_back(result **files, int count)
{
    for (int i = count - 1; i >= 0; i--) {
        if (files[i]->placed && unlink(files[i]->path) != 0) return;
    }
    for (int i = 0; i < count; i++) {
        /* The seal must not come back to a set that lacks a file. */
        if (files[i]->moved_aside && rename(files[i]->earlier, files[i]->path) != 0) return;
    }
}

tft_error *results_commit(results *set, tft_run *run)
{
    result **files = (result **)set->files.items;
    for (int i = 0; i < set->files.count; i++) {
        if (files[i]->file) TFT_TRY(finish_file(files[i]));
    }
    for (int i = 0; i < set->claims.count; i++) TFT_TRY(((const claim *)set->claims.items[i])->commit(run));
    put_seals_last(files, set->files.count);
    tft_error *error = swap_files(files, set->files.count);
    if (error) swap_back(files, set->files.count);
    for (int i = 0; !error && i < set->files.count; i++) {
        if (files[i]->moved_aside) unlink(files[i]->earlier);
        remove_leftovers(set, files[i]->path);
    }
    return error;
}

static tft_error *write_and_rename(results *set, const char *path, const tft_text *content)
{
    FILE *file = NULL;
    TFT_TRY(shortage_or(tft_check_writable(path)));
    TFT_TRY(results_stage(set, path, &file));
    TFT_TRY(results_write(set, file, content->data, content->size));
    return results_commit(set, NULL);
}

tft_error *tft_replace_file(const char *path, const tft_text *content)
{
    results set = {0};
    tft_error *error = write_and_rename(&set, path, content);
    results_clear(&set);
    return error;
}

void results_clear(results *set)
{
    for (int i = 0; i < set->files.count; i++) {
        result *staged = set->files.items[i];
        await_writeback(staged);
        if (staged->file) fclose(staged->file);
        if (staged->temporary && !staged->placed) unlink(staged->temporary);
    }
    tft_arena_clear(&set->arena);
    *set = (results){0};
}

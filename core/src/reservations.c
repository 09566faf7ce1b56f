/* A reservation is a lock on one byte of the result's directory, at the hash of the result's name. It needs no file,
 * and ends with the process however that ends. Where a directory cannot be locked, the run goes on without. */
#include "reservations.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <tftrun/run.h>
#include <unistd.h>

typedef struct directory {
    int descriptor;
    dev_t device;
    ino_t inode;
} directory;

uint32_t name_hash(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return (uint32_t)tft_hash(TFT_HASH_START, name, strlen(name));
}

const char *directory_of(tft_arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? tft_arena_format(arena, "%.*s/", (int)(slash - path), path) : "./";
}

static tft_error *create_parents(reservations *held, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *parent = tft_arena_format(&held->arena, "%.*s/", (int)(slash - path), path);
        if (!parent) return tft_error_no_memory();
        if (access(parent, F_OK) == 0) continue;
        if (!tft_list_push(&held->arena, &held->created, parent)) return tft_error_no_memory();
    }
    return tft_make_parents(path);
}

/* One descriptor serves each directory, as locks held through two would conflict. -1 if it cannot be opened. */
static tft_error *open_directory(reservations *held, const char *path, int *out_descriptor)
{
    struct stat status;
    *out_descriptor = -1;
    if (stat(path, &status) != 0) return NULL;
    for (int i = 0; i < held->directories.count; i++) {
        const directory *known = held->directories.items[i];
        if (known->device != status.st_dev || known->inode != status.st_ino) continue;
        *out_descriptor = known->descriptor;
        return NULL;
    }
    directory opened = {open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), status.st_dev, status.st_ino};
    if (opened.descriptor < 0) return NULL;
    if (!tft_list_push(&held->arena, &held->directories, tft_arena_copy(&held->arena, &opened, 1, sizeof opened))) {
        close(opened.descriptor);
        return tft_error_no_memory();
    }
    *out_descriptor = opened.descriptor;
    return NULL;
}

static bool is_locked_elsewhere(int descriptor, off_t first_byte, off_t size_bytes)
{
    struct flock other = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first_byte, .l_len = size_bytes};
    return fcntl(descriptor, F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK;
}

/* A directory takes only shared locks. So each run takes its own first, and then looks for another's. */
static bool is_held_by_another(int descriptor, off_t byte)
{
    struct flock own = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(descriptor, F_OFD_SETLK, &own) == 0 && is_locked_elsewhere(descriptor, byte, 1);
}

tft_error *reservations_add(reservations *held, const char *path)
{
    const char *parent = directory_of(&held->arena, path);
    if (!parent) return tft_error_no_memory();
    int descriptor = -1;
    TFT_TRY(create_parents(held, path));
    TFT_TRY(open_directory(held, parent, &descriptor));
    if (descriptor < 0 || !is_held_by_another(descriptor, name_hash(path))) return NULL;
    return tft_failure("another run is writing %s; wait for it, or put the results somewhere else", path);
}

/* The results are in place by now, and some file systems cannot sync a directory, so a fault here fails nothing. */
void reservations_sync(const reservations *held)
{
    for (int i = 0; i < held->directories.count; i++)
        fsync(((const directory *)held->directories.items[i])->descriptor);
}

/* Another run's results may be growing there without names. */
static void remove_if_unused(const char *path)
{
    enum { TO_THE_END = 0 };
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;
    if (!is_locked_elsewhere(descriptor, 0, TO_THE_END)) rmdir(path);
    close(descriptor);
}

void reservations_clear(reservations *held)
{
    for (int i = 0; i < held->directories.count; i++)
        close(((const directory *)held->directories.items[i])->descriptor);
    for (int i = held->created.count - 1; i >= 0; i--) remove_if_unused(held->created.items[i]);
    tft_arena_clear(&held->arena);
    *held = (reservations){0};
}

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tftrun/support.h>
#include <time.h>
#include <unistd.h>

double tft_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

tft_error *tft_make_parents(const char *path)
{
    char *copy = strdup(path);
    if (!copy) return tft_error_no_memory();
    tft_error *error = NULL;
    for (char *slash = *copy ? strchr(copy + 1, '/') : NULL; slash && !error; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (mkdir(copy, 0777) != 0 && errno != EEXIST) {
            error = tft_failure("cannot create the directory %s: %s", copy, strerror(errno));
        }
        *slash = '/';
    }
    free(copy);
    return error;
}

const char *tft_scratch_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

int tft_open_scratch_file(void)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/tftrun-XXXXXX", tft_scratch_directory());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0) unlink(path);
    return descriptor;
}

/* Damage inside a shared object can kill the process in the loader, where nothing can catch it. So a child process
 * loads the plugins first, and one that it does not survive is refused. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "registry.h"

enum { MOST_SECONDS_FOR_A_FILE = 20 };

/* After a fork, a lock that another thread held would never be released. */
static bool is_only_thread(void)
{
    struct stat status;
    return stat("/proc/self/task", &status) == 0 && status.st_nlink == 3;
}

/* The child must not run the host's handlers, write to its streams or leave a core file. */
static void isolate(void)
{
    static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGALRM};
    for (int i = 0; i < TFT_COUNT(fatal_signals); i++) signal(fatal_signals[i], SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0) return;
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
}

typedef void finaliser(void);

/* What the loader would call at exit. Exiting would also run the host's handlers, and dlclose may do nothing. */
static void run_finalisers(void *library)
{
    struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return;
    ElfW(Addr) values[DT_FINI_ARRAYSZ + 1] = {0};
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag > 0 && entry->d_tag < TFT_COUNT(values)) values[entry->d_tag] = entry->d_un.d_val;
    }
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    finaliser *const *array = (finaliser *const *)(map->l_addr + values[DT_FINI_ARRAY]);
    for (size_t i = values[DT_FINI_ARRAYSZ] / sizeof *array; i > 0; i--) array[i - 1]();
    if (values[DT_FINI]) ((finaliser *)(map->l_addr + values[DT_FINI]))();
    /* NOLINTEND(performance-no-int-to-ptr) */
}

static void read_text(const char *text)
{
    for (const volatile char *at = text; at && *at; at++) continue;
}

static void read_operator(const tft_op *op)
{
    read_text(op->name);
    read_text(op->doc);
    for (const tft_port *port = op->inputs; port->name; port++) read_text(port->name);
    for (const tft_port *port = op->outputs; port->name; port++) read_text(port->name);
    for (const tft_attr *attr = op->attrs; attr->name; attr++) read_text(attr->name);
}

/* Every run searches these names, whether it uses the plugin or not. */
static void read_names(const registry_entries *before, const registry_entries *after)
{
    for (int i = before->ops.count; i < after->ops.count; i++) read_operator(after->ops.items[i]);
    for (int i = before->kernels.count; i < after->kernels.count; i++) {
        const tft_kernel *kernel = after->kernels.items[i];
        read_text(kernel->op);
        read_text(kernel->dialect);
    }
}

static void rehearse_file(tft_registry *registry, tft_plugin_file *file)
{
    int known = registry->libraries.count;
    registry_entries before = registry->entries;
    tft_error_destroy(registry_load_file(registry, file));
    read_names(&before, &registry->entries);
    if (registry->libraries.count == known) return;
    void *library = registry->libraries.items[known];
    for (int i = 0; i < known; i++) {
        if (registry->libraries.items[i] == library) return;
    }
    run_finalisers(library);
}

/* Writes a byte before each file, and one after the last. */
static _Noreturn void rehearse(tft_registry *registry, int progress)
{
    progress = fcntl(progress, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    isolate();
    for (int i = 0; write(progress, "", 1) == 1 && i < registry->files.count; i++) {
        alarm(MOST_SECONDS_FOR_A_FILE);
        rehearse_file(registry, registry->files.items[i]);
    }
    _exit(0);
}

static int count_bytes(int descriptor, int most)
{
    int count = 0;
    for (ssize_t size = 1; count < most && (size > 0 || (size < 0 && errno == EINTR));) {
        char bytes[64];
        size = read(descriptor, bytes, sizeof bytes);
        if (size > 0) count += (int)size;
    }
    return count;
}

/* The file in which the child died, or NULL. With no child to be had, the plugins are simply trusted. */
static tft_plugin_file *find_fatal_file(tft_registry *registry)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return NULL;
    pid_t child = fork();
    if (child == 0) rehearse(registry, ends[1]);
    close(ends[1]);
    int started = child > 0 ? count_bytes(ends[0], registry->files.count + 1) : 0;
    close(ends[0]);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
    return started > 0 && started <= registry->files.count ? registry->files.items[started - 1] : NULL;
}

void registry_rehearse(tft_registry *registry)
{
    if (!is_only_thread()) return;
    for (tft_plugin_file *file = NULL; (file = find_fatal_file(registry)) && file->state == PLUGIN_UNTRIED;) {
        file->state = TFT_PLUGIN_REFUSED;
        file->reason = "loading or unloading it crashes or hangs, so it is damaged";
    }
}

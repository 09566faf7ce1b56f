/* NCCL, opened at run time. It works in the card's primary context, which is the backend's own. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "world.h"

/* From 2.9.6 on, its sums can be recorded into a CUDA graph. */
enum { OLDEST_VERSION = 20906, NCCL_FLOAT32 = 7, NCCL_SUM = 0 };

typedef struct nccl_id {
    char bytes[128];
} nccl_id;

typedef struct nccl {
    int (*get_version)(int *out_version);
    const char *(*error_string)(int status);
    int (*get_unique_id)(nccl_id *out_id);
    int (*init_rank)(void **out_communicator, int count, nccl_id id, int rank);
    int (*all_reduce)(const void *x, void *sum, size_t count, int type, int operation, void *communicator,
                      void *stream);
    int (*destroy)(void *communicator);
    int version;
    void *communicator;
} nccl;

static tft_error *nccl_error(const nccl *n, const char *what, int status)
{
    if (!status) return NULL;
    return tft_failure("%s: NCCL says \"%s\"; NCCL_DEBUG=WARN tells more, and --transport mpi does without it", what,
                       n->error_string(status));
}

static tft_error *find_functions(nccl *n, void *library, const char *path)
{
    const struct {
        const char *name;
        void *place;
    } functions[] = {{"ncclGetVersion", &n->get_version},    {"ncclGetErrorString", &n->error_string},
                     {"ncclGetUniqueId", &n->get_unique_id}, {"ncclCommInitRank", &n->init_rank},
                     {"ncclAllReduce", &n->all_reduce},      {"ncclCommDestroy", &n->destroy}};
    for (int i = 0; i < TFT_COUNT(functions); i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function) return tft_failure("%s has no %s", path, functions[i].name);
        *(void **)functions[i].place = function;
    }
    return NULL;
}

/* The library stays loaded, as its threads may outlive a communicator. */
tft_error *nccl_open(nccl **out_nccl)
{
    const char *named = getenv("TFTRUN_NCCL");
    const char *path = named && *named ? named : "libnccl.so.2";
    nccl *n = calloc(1, sizeof *n);
    *out_nccl = n;
    if (!n) return tft_error_no_memory();
    if (strchr(path, '/')) TFT_TRY(tft_error_context(tft_check_library_file(path), "TFTRUN_NCCL: %s", path));
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return tft_failure("%s; install NCCL, or name its library in TFTRUN_NCCL", dlerror());
    TFT_TRY(find_functions(n, library, path));
    TFT_TRY(nccl_error(n, "cannot read a version", n->get_version(&n->version)));
    return n->version >= OLDEST_VERSION ? NULL : tft_failure("%s is older than NCCL 2.9.6", path);
}

tft_error *nccl_join(nccl *n, const tft_runtime *runtime)
{
    nccl_id id = {0};
    int rank = tft_runtime_rank(runtime);
    if (rank == 0) TFT_TRY(nccl_error(n, "cannot join the cards", n->get_unique_id(&id)));
    TFT_TRY(tft_ranks_broadcast(runtime, &id, sizeof id));
    int status = n->init_rank(&n->communicator, tft_runtime_rank_count(runtime), id, rank);
    if (status) n->communicator = NULL;
    return nccl_error(n, "cannot join the cards", status);
}

int nccl_version(const nccl *n)
{
    return n->version;
}

tft_error *nccl_sum(const nccl *n, const tft_tensor *x, const tft_tensor *sum, void *stream)
{
    int status = n->all_reduce(tft_tensor_data(x), tft_tensor_data(sum), (size_t)tft_tensor_count(x), NCCL_FLOAT32,
                               NCCL_SUM, n->communicator, stream);
    return nccl_error(n, "cannot sum over the cards", status);
}

void nccl_close(nccl *n)
{
    if (n && n->communicator) n->destroy(n->communicator);
    free(n);
}

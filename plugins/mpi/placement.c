/* Which card and how many threads a rank takes. What the user has set stays. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "world.h"

/* Unless told otherwise, mpirun holds each of one or two ranks to a single core, which suits only programs without
 * threads. Such a rank takes back the cores that mpirun itself may use. */
static void undo_default_binding(const world *w)
{
    static const char *const choices[] = {"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_rmaps_base_mapping_policy",
                                          "OMPI_MCA_hwloc_base_cpu_list",       "OMPI_MCA_hwloc_base_cpu_set",
                                          "OMPI_MCA_rmaps_base_cpus_per_rank",  "OMPI_MCA_rmaps_rank_file_path"};
    if (w->public.count > 2 || !getenv("OMPI_MCA_orte_bound_at_launch")) return;
    for (int i = 0; i < TFT_COUNT(choices); i++) {
        if (getenv(choices[i])) return;
    }
    cpu_set_t cores;
    if (sched_getaffinity(getppid(), sizeof cores, &cores) == 0) sched_setaffinity(0, sizeof cores, &cores);
}

/* A core that several ranks may use counts in part for each. */
static tft_error *count_threads(MPI_Comm machine, int *out_threads)
{
    cpu_set_t cores;
    int users[CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) CPU_ZERO(&cores);
    for (int i = 0; i < CPU_SETSIZE; i++) users[i] = CPU_ISSET(i, &cores) != 0;
    int status = MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
    double share = 1e-6;
    for (int i = 0; i < CPU_SETSIZE; i++) share += CPU_ISSET(i, &cores) ? 1.0 / users[i] : 0;
    *out_threads = (int)tft_max((int64_t)share, 1);
    return mpi_error("the ranks cannot share out the cores", status);
}

static int count_cards(tft_runtime *runtime)
{
    const char *wanted = tft_runtime_string(runtime, "backend");
    const tft_backend *backend = NULL;
    int count = 0;
    for (int i = 0; (backend = tft_registry_backend(tft_runtime_registry(runtime), i)); i++) {
        bool may_run = strcmp(wanted, "auto") == 0 || strcmp(wanted, backend->name) == 0;
        if (may_run && backend->device_count) count = (int)tft_max(count, backend->device_count(runtime));
    }
    return count;
}

static tft_error *set_unless_given(tft_runtime *runtime, const char *option, int value)
{
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    return tft_runtime_number(runtime, option, -1) < 0 ? tft_runtime_set_option(runtime, option, text) : NULL;
}

tft_error *place_rank(world *w)
{
    MPI_Comm machine = MPI_COMM_NULL;
    int local_rank = 0;
    int local_count = 1;
    int threads = 1;
    undo_default_binding(w);
    TFT_TRY(mpi_error("the ranks cannot tell their machines apart",
                      MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine)));
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_size(machine, &local_count);
    tft_error *error = count_threads(machine, &threads);
    MPI_Comm_free(&machine);
    TFT_TRY(error);
    TFT_TRY(set_unless_given(w->runtime, "threads", threads));
    int cards = local_count > 1 ? count_cards(w->runtime) : 0;
    return cards > 1 ? set_unless_given(w->runtime, "device", local_rank % cards) : NULL;
}

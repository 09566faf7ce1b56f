/* Finds out from the environment whether a launcher started several processes, and joins them through a transport. */
#include <stdlib.h>

#include "command.h"

#define OPEN_MPI_SIZE "OMPI_COMM_WORLD_SIZE"

static const tft_transport *transport;
static tft_ranks *ranks; /* NULL until they are joined */

/* 0 without a launcher. A batch script of Slurm's has SLURM_NTASKS too, but only srun gives the size of a step. */
static long launched_count(void)
{
    static const char *const variables[] = {OPEN_MPI_SIZE, "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (int i = 0; i < TFT_COUNT(variables); i++) {
        const char *text = getenv(variables[i]);
        if (text) return strtol(text, NULL, 10);
    }
    return 0;
}

/* MPI may be unable to start under another launcher, which must not hold up a single process. */
bool is_launched(void)
{
    return launched_count() > (getenv(OPEN_MPI_SIZE) ? 0 : 1);
}

static tft_error *refuse_copies(const char *reason)
{
    return tft_bad_input("%ld processes were launched, but %s, so each would run the whole job over the same files; "
                         "--no-ranks allows that",
                         launched_count(), reason);
}

tft_error *launcher_join(tft_runtime *runtime)
{
    if (!is_launched() || tft_runtime_number(runtime, "ranks", 1) == 0) return NULL;
    transport = tft_registry_contract(tft_runtime_registry(runtime), TFT_CONTRACT_TRANSPORT, 0);
    if (!transport && launched_count() == 1) return NULL;
    if (!transport) return refuse_copies("the plugin mpi (package tftrun-mpi) is not loaded");
    tft_error *error = transport->join(runtime, &ranks);
    tft_runtime_set_ranks(runtime, ranks);
    TFT_TRY(error);
    if (ranks->count != launched_count())
        return refuse_copies("MPI cannot join them (use Open MPI's mpirun, or srun --mpi=pmix)");
    tft_log(runtime, TFT_LOG_INFO, "%d rank%s over %s", ranks->count, ranks->count == 1 ? "" : "s", transport->name);
    return NULL;
}

tft_error *launcher_settle(tft_error *error)
{
    return ranks && error ? transport->settle(ranks, error) : error;
}

void launcher_leave(tft_runtime *runtime, int status)
{
    if (!ranks) return;
    tft_runtime_set_ranks(runtime, NULL);
    transport->leave(ranks, status);
}

/* A stand-in for NCCL, on MPI and the emulated card, whose memory is the host's. It cannot be recorded into a graph. */
#include <mpi.h>
#include <string.h>
#include <tftrun/error.h>

enum { INVALID_USAGE = 5, FLOAT32 = 7, SUM = 0 };

typedef struct unique_id {
    char bytes[128];
} unique_id;

int cuStreamSynchronize(void *stream);

static const unique_id the_id = {"of the first rank"};
static int communicator;

TFT_API int ncclGetVersion(int *out_version)
{
    *out_version = 22105;
    return 0;
}

TFT_API const char *ncclGetErrorString(int status)
{
    return status ? "invalid usage" : "no error";
}

TFT_API int ncclGetUniqueId(unique_id *out_id)
{
    *out_id = the_id;
    return 0;
}

TFT_API int ncclCommInitRank(void **out_communicator, int count, unique_id id, int rank)
{
    int true_count = 0;
    int true_rank = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &true_count);
    MPI_Comm_rank(MPI_COMM_WORLD, &true_rank);
    *out_communicator = &communicator;
    return count == true_count && rank == true_rank && memcmp(&id, &the_id, sizeof id) == 0 ? 0 : INVALID_USAGE;
}

TFT_API int ncclAllReduce(const void *x, void *sum, size_t count, int type, int operation, void *given, void *stream)
{
    if (type != FLOAT32 || operation != SUM || given != &communicator || cuStreamSynchronize(stream))
        return INVALID_USAGE;
    return MPI_Allreduce(x == sum ? MPI_IN_PLACE : x, sum, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

TFT_API int ncclCommDestroy(void *given)
{
    return given == &communicator ? 0 : INVALID_USAGE;
}

/* A transport joins the processes that a launcher has started, so that they run one graph as ranks (ranks.h). Its
 * plugin belongs to the group TFT_TRANSPORT_GROUP, which is loaded only under a launcher. */
#ifndef TFTRUN_CONTRACTS_TRANSPORT_H
#define TFTRUN_CONTRACTS_TRANSPORT_H

#include <tftrun/ranks.h>

#define TFT_CONTRACT_TRANSPORT "transport"
#define TFT_TRANSPORT_GROUP "ranks"

typedef struct tft_transport {
    uint32_t struct_size;
    const char *name;
    /* Once a process. Sets the options `device` and `threads` to this rank's share of the machine, unless they are
     * set. `runtime` must outlive the ranks. */
    tft_error *(*join)(tft_runtime *runtime, tft_ranks **out_ranks);
    /* Takes the error that ended this rank's run, and gives the one to report: that of the rank which failed first.
     * A rank whose error another one reports does not return. */
    tft_error *(*settle)(tft_ranks *ranks, tft_error *error);
    /* With any status but 0, this ends all ranks with that status, and does not return. */
    void (*leave)(tft_ranks *ranks, int status);
} tft_transport;

#endif

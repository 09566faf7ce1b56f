/* The machine that the stand-in driver plays, which the environment describes:
 *
 *   EMULATED_COMPUTE          the cards, such as 52,89; one of 90 by default. CUDA_VISIBLE_DEVICES picks among them
 *   EMULATED_MULTIPROCESSORS  their sizes, such as 13,24; 8 by default
 *   EMULATED_MEMORY           the bytes of each card; 2 GiB by default
 *   EMULATED_WATCHDOG         if set, the cards drive a display, and each wave of blocks seems to take this many
 *                             milliseconds. A launch fails at half a second, well below a real watchdog's limit
 *   EMULATED_DRIVER           the driver's version; 13000 by default
 *   EMULATED_CONTEXT          the bytes that a context takes; 0 by default
 *   EMULATED_STACK            the local memory that every kernel claims for a thread; 0 by default
 *   EMULATED_NEIGHBOUR        BYTES[,FROM[,UNTIL]]. Another program holds so much, between those counts of launches
 *   EMULATED_FAIL             NAME[:STATUS[:SKIPPED[:TIMES]]]. After SKIPPED calls that function fails, with 999 by
 *                             default, so many times or for good. The name * stands for every function */
#ifndef EMULATOR_MACHINE_H
#define EMULATOR_MACHINE_H

#include <tftrun/support.h>

int64_t machine_number(const char *variable, int64_t fallback);
int64_t machine_neighbour_bytes(int64_t launches);
int machine_card_count(void);
int machine_compute(int device);
/* -1 for an attribute that the stand-in does not know. */
int machine_attribute(int device, int attribute);
/* The status with which this call must fail, or 0. */
int machine_failure(const char *function);

/* What the stand-in NVRTC makes: this, and then a shared object. */
typedef struct emulated_image {
    char magic[4];
    int32_t target;
    int32_t ptx_version; /* such as 12090; 0 for machine code */
    int32_t size_bytes;
} emulated_image;
#define EMULATED_MAGIC "emul"

/* The driver's answer to an image, real or emulated: 0 if this card could run it. */
int machine_check_image(int device, const char *image);
/* Of a real CUBIN; 0 for anything else. */
int machine_static_shared_bytes(int device, const char *image);

#endif

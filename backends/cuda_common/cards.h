/* The machine's cards, and which of them this backend would use. */
#ifndef CUDA_CARDS_H
#define CUDA_CARDS_H

#include <tftrun/runtime.h>

#include "compiler.h"
#include "driver.h"

/* Compute capabilities are numbers such as 75 for 7.5. */
enum { OLDEST_COMPUTE = 35 };

/* The cards that a backend is made for. */
typedef struct cuda_family {
    const char *name;
    int lowest_compute;
    int highest_compute; /* it runs on later cards too, but is not the best for them */
    int highest_generation;
    int generation_on_later_cards; /* unless the option cuda-generation names another */
    int shared_limit_bytes;
} cuda_family;

/* Each backend's own file defines this, and nothing else tells the backends apart. */
extern const cuda_family this_family;

typedef struct cuda_card {
    int index;   /* as the option `device` counts */
    int ordinal; /* the driver's handle */
    char name[96];
    int compute;
    int multiprocessors;
    int threads_per_multiprocessor;
    int kilohertz;
    int shared_limit_bytes;
    int has_watchdog;
    size_t memory_bytes;
} cuda_card;

tft_error *card_read(const cuda_driver *driver, int index, cuda_card *out_card);

typedef struct card_choice {
    cuda_driver driver;
    int card_count;
    cuda_card card;
    cuda_compiler compiler;
    int score;
} card_choice;

/* The card that the option `device` names, or else the one that scores highest, with its compiler. When `warns`, it
 * logs why any other card of the backend's own kind cannot be used. */
tft_error *cards_choose(const tft_runtime *runtime, bool warns, card_choice *out_choice);

#endif

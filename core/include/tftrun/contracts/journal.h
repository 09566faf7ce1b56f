/* A run's log, written as it goes: as JSON lines, and as TensorBoard events. The operator `journal` makes one. */
#ifndef TFTRUN_CONTRACTS_JOURNAL_H
#define TFTRUN_CONTRACTS_JOURNAL_H

#include <tftrun/error.h>

/* The kind of a port that passes a tft_journal. */
#define TFT_KIND_JOURNAL "journal"

typedef struct tft_journal {
    uint32_t struct_size;
    /* Adds one JSON object, with the time. Each number in it that has a decimal point becomes the scalar STAGE/NAME at
     * its `step`, where STAGE is its `stage`, followed by _N for the `fold` N. All that a record of the stage
     * "settings" holds is also given as text, and such a record gains the run's `switches`. A record of the stage
     * "counters" gains the run's counters so far. */
    tft_error *(*add)(struct tft_journal *journal, const char *json);
} tft_journal;

#endif

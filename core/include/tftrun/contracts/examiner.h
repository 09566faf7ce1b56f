/* An examiner tells `tftrun doctor` about what its plugin needs of the machine: drivers, libraries, directories. */
#ifndef TFTRUN_CONTRACTS_EXAMINER_H
#define TFTRUN_CONTRACTS_EXAMINER_H

#include <tftrun/runtime.h>

/* The name in the registry of each tft_examiner. */
#define TFT_CONTRACT_EXAMINER "examiner/1"

typedef enum tft_health {
    TFT_HEALTH_OK,
    TFT_HEALTH_NOTE,    /* nothing is wrong, as when there is no such hardware */
    TFT_HEALTH_WARNING, /* it works, but worse than it could */
    TFT_HEALTH_PROBLEM, /* something that is there cannot be used */
} tft_health;

typedef struct tft_finding {
    uint32_t struct_size;
    tft_health health;
    const char *topic; /* one word, such as "driver" */
    const char *text;
    const char *fix;          /* a shell command, or NULL */
    const char *const *facts; /* for programs: names and values in turn, then NULL. May be NULL */
} tft_finding;

#define TFT_FACTS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct tft_examination {
    uint32_t struct_size;
    tft_runtime *runtime;
    tft_arena *arena; /* for the examiner's texts */
    /* Copies the finding. One that repeats an earlier one is dropped, so siblings may report what they share. A finding
     * with no text stands for a lack of memory. */
    void (*add)(struct tft_examination *examination, const tft_finding *finding);
} tft_examination;

/* Adds a finding from its fields, starting with `health`. */
#define TFT_FIND(examination, ...) (examination)->add((examination), &(tft_finding){sizeof(tft_finding), __VA_ARGS__})

typedef struct tft_examiner {
    uint32_t struct_size;
    void (*examine)(tft_examination *examination);
} tft_examiner;

#endif

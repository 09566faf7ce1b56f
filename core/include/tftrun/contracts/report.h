/* Facts that a node reports about its work, for metrics.json. */
#ifndef TFTRUN_CONTRACTS_REPORT_H
#define TFTRUN_CONTRACTS_REPORT_H

#include <stdint.h>

/* The kind of a port that passes a tft_report. */
#define TFT_KIND_REPORT "report"

typedef struct tft_report {
    uint32_t struct_size;
    const char *json; /* one object. A number that is not finite is null */
} tft_report;

#endif

/* Facts that a node reports about its work, for metrics.json. */
#ifndef TFTRUN_CONTRACTS_REPORT_H
#define TFTRUN_CONTRACTS_REPORT_H

#include <tftrun/run.h>

/* The kind of a port that passes a tft_report. */
#define TFT_KIND_REPORT "report"

typedef struct tft_report {
    uint32_t struct_size;
    const char *json; /* one object. A number that is not finite is null */
} tft_report;

/* For plugins that include jansson.h first. Takes `facts`, which is NULL when memory ran out. */
#ifdef JANSSON_H
static inline tft_error *tft_node_set_report(tft_node *node, const char *port, json_t *facts)
{
    size_t length = json_dumpb(facts, NULL, 0, JSON_COMPACT);
    tft_report *report = length ? tft_node_alloc(node, 1, sizeof *report + length + 1) : NULL;
    bool written = report && json_dumpb(facts, (char *)(report + 1), length, JSON_COMPACT) == length;
    json_decref(facts);
    if (!written) return tft_error_no_memory();
    *report = (tft_report){sizeof *report, (const char *)(report + 1)};
    return tft_node_set_object(node, port, report, NULL);
}
#endif

#endif

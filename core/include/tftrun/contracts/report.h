/* What a node reports about its work, for metrics.json and report.html. */
#ifndef TFTRUN_CONTRACTS_REPORT_H
#define TFTRUN_CONTRACTS_REPORT_H

#include <tftrun/run.h>

/* The kind of a port that passes a tft_report. */
#define TFT_KIND_REPORT "report"

typedef struct tft_report {
    uint32_t struct_size;
    const char *json; /* the facts, as one object. A number that is not finite is null */
    /* NULL, or one more object with what only a chart needs, such as a loss curve. Read it with tft_report_details. */
    const char *details;
} tft_report;

static inline const char *tft_report_details(const tft_report *report)
{
    return report->struct_size > offsetof(tft_report, details) ? report->details : NULL;
}

/* For plugins that include jansson.h first. These take the JSON, which is NULL when memory ran out. */
#ifdef JANSSON_H
static inline const char *tft_node_json_text(tft_node *node, json_t *json)
{
    size_t length = json_dumpb(json, NULL, 0, JSON_COMPACT);
    char *text = length ? tft_node_alloc(node, 1, length + 1) : NULL;
    bool written = text && json_dumpb(json, text, length, JSON_COMPACT) == length;
    json_decref(json);
    return written ? text : NULL;
}

static inline tft_error *tft_node_set_report_text(tft_node *node, const char *port, const char *facts,
                                                  const char *details)
{
    tft_report *report = facts ? tft_node_alloc(node, 1, sizeof *report) : NULL;
    if (!report) return tft_error_no_memory();
    *report = (tft_report){sizeof *report, facts, details};
    return tft_node_set_object(node, port, report, NULL);
}

static inline tft_error *tft_node_set_report(tft_node *node, const char *port, json_t *facts)
{
    return tft_node_set_report_text(node, port, tft_node_json_text(node, facts), NULL);
}

static inline tft_error *tft_node_set_detailed_report(tft_node *node, const char *port, json_t *facts, json_t *details)
{
    const char *facts_text = tft_node_json_text(node, facts);
    const char *details_text = tft_node_json_text(node, details);
    return details_text ? tft_node_set_report_text(node, port, facts_text, details_text) : tft_error_no_memory();
}
#endif

#endif

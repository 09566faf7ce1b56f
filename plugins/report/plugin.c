/* The write_report operator. */

#include <tftrun/json.h>

#include "report.h"

extern const char style_source[];

static bool take_facts(page *p, const char *text)
{
    json_t *facts = text ? json_loads(text, 0, NULL) : json_object();
    bool taken = json_object_update_missing(p->facts, facts) == 0;
    json_decref(facts);
    return taken;
}

static void put_sections(page *p)
{
    if (is_classifier(p)) {
        put_classification(p);
        return;
    }
    put_overview(p);
    put_series(p);
    put_accuracy(p);
    put_calibration(p);
    put_importance(p);
    put_attention(p);
    put_regimes(p);
    put_training(p);
    put_sweeps(p);
}

/* Users' text is escaped, and the policy is a second line of defence: nothing may run or be fetched. */
static void put_head(page *p, const char *contents)
{
    PUT(p, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
           "<title>");
    put_title(p);
    PUT(p, "</title>\n<style>\n%s</style></head>\n<body><header><h1>", style_source);
    put_title(p);
    PUT(p, "</h1>");
    put_subtitle(p);
    PUT(p, "<nav>%s</nav></header>\n<main>", contents);
}

static tft_error *write_page(const tft_node *node, tft_run *run, page *head, page *body)
{
    int count = 0;
    tft_value *const *values = tft_node_inputs(node, "reports", &count);
    for (int i = 0; i < count; i++) {
        const tft_report *report = tft_value_object(values[i]);
        if (!take_facts(body, report->json) || !take_facts(body, tft_report_details(report)))
            return tft_failure("node \"%s\": a report could not be read as a JSON object", tft_node_name(node));
    }
    put_sections(body);
    PUT(body, "</main>\n<footer>Made by tftrun %s</footer></body></html>\n", tft_version());
    put_head(head, body->contents.data ? body->contents.data : "");
    if (head->html.failed || body->html.failed || body->contents.failed) return tft_error_no_memory();
    FILE *file = NULL;
    TFT_TRY(tft_run_stage(run, tft_node_string(node, "path"), &file));
    TFT_TRY(tft_run_write(run, file, head->html.data, head->html.size));
    return tft_run_write(run, file, body->html.data, body->html.size);
}

static tft_error *run_write_report(tft_node *node, tft_run *run)
{
    page body = {.facts = json_object(), .run = run};
    page head = body;
    tft_error *error = write_page(node, run, &head, &body);
    tft_text_clear(&head.html);
    tft_text_clear(&body.html);
    tft_text_clear(&body.contents);
    json_decref(body.facts);
    return error;
}

static const tft_op op = {
    sizeof op,
    TFT_OP_EFFECT,
    "write_report",
    "Writes reports and the run's notices so far as one HTML file\nIt draws what train, backtest, explain, "
    "chart_series, fit_svm, classify and gram_sweeps report. Of two facts with one name, the first is kept.",
    TFT_PORTS({"reports", TFT_PORT_LIST, .kind = TFT_KIND_REPORT}),
    NULL,
    TFT_ATTRS({"path", TFT_ATTR_PATH, TFT_ATTR_RESULT, .doc = "The file to write"}),
    .run = run_write_report,
};

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    return tft_registry_add_op(registry, &op);
}

TFT_PLUGIN("report", load);

/* The top of the page: what was forecast, whether to trust it, and the run's notices. */
#include "report.h"

enum { MOST_TARGETS_NAMED = 4, MOST_NOTICES = 50, NOTICES_SHOWN_OPEN = 5 };

void put_title(page *p)
{
    if (has_sweeps(p)) {
        PUT(p, "Benchmark of Gram matrices");
        return;
    }
    const json_t *targets = found_at(p->facts, "subject/targets");
    size_t count = json_array_size(targets);
    bool is_forecast = found_at(p->facts, "series_forecast") != NULL;
    bool is_trained = found_at(p->facts, "losses") != NULL;
    PUT(p, "%s",
        is_classifier(p)               ? "Classifier"
        : is_forecast                  ? "Forecast"
        : found_at(p->facts, "scores") ? "Evaluation"
        : is_trained                   ? "Model"
                                       : "Report");
    if (count > MOST_TARGETS_NAMED) PUT(p, " of %zu variables", count);
    for (size_t i = 0; count <= MOST_TARGETS_NAMED && i < count; i++) {
        PUT(p, "%s", !i ? " of " : i + 1 < count ? ", " : " and ");
        put_text(p, json_string_value(json_array_get(targets, i)), NAME_BYTES);
    }
}

void put_subtitle(page *p)
{
    PUT(p, "<p class=\"subtitle\">");
    if (has_sweeps(p)) put_sweeps_subtitle(p);
    if (text_at(p->facts, "subject/table")) {
        PUT(p, "<span>");
        put_text(p, text_at(p->facts, "subject/table"), NAME_BYTES);
        PUT(p, "</span> ");
    }
    if (found_at(p->facts, "subject")) {
        double horizon = number_at(p->facts, "horizon");
        PUT(p, "<span>%s series</span> <span>%s step%s of ",
            with_decimals(number_at(p->facts, "subject/series"), 0).text, with_decimals(horizon, 0).text,
            horizon == 1 ? "" : "s");
        put_text(p, text_at(p->facts, "subject/step"), NAME_BYTES);
        PUT(p, " ahead</span> ");
    }
    if (is_classifier(p)) {
        PUT(p, "<span>%zu classes</span> <span>support vector machine</span> <span>",
            json_array_size(found_at(p->facts, "classes")));
        put_text(p, text_at(p->facts, "kernel_family"), NAME_BYTES);
        PUT(p, " kernel</span>");
    }
    if (text_at(p->facts, "trained_until")) {
        PUT(p, "<span>trained on data up to ");
        put_time(p, text_at(p->facts, "trained_until"));
        PUT(p, "</span>");
    }
    PUT(p, "</p>");
}

static double error_ratio(const page *p, const char *contender, const char *score)
{
    return number_at(found_at(p->facts, "scores"), score) / number_at(found_at(p->facts, contender), score);
}

static void put_comparison(page *p, double ratio)
{
    if (ratio >= 2) PUT(p, "%s times as large", with_decimals(ratio, 1).text);
    if (ratio < 2) PUT(p, "%s %s", percent(fabs(1 - ratio)).text, ratio > 1 ? "higher" : "lower");
}

static void put_verdict(page *p)
{
    double by_mae = error_ratio(p, "naive", "mae");
    double by_mase = error_ratio(p, "naive", "mase");
    bool loses = by_mae > 1 || by_mase > 1;
    bool wins = by_mae < 1 || by_mase < 1;
    bool loses_to_last = error_ratio(p, "last_value", "mae") > 1 || error_ratio(p, "last_value", "mase") > 1;
    const char *kind = loses && !wins ? "bad" : wins && !loses && !loses_to_last ? "good" : "mixed";
    const char *verb = loses && wins ? "partly loses to" : loses ? "loses to" : wins ? "beats" : "does as well as";
    double season = number_at(p->facts, "season");
    PUT(p, "<div class=\"verdict %s\"><h2>The model %s the seasonal naive forecast%s</h2><p>", kind, verb,
        !loses && loses_to_last ? ", but loses to the last value" : "");
    PUT(p, "It was tested on %s past values, against repeating the last ",
        with_decimals(number_at(p->facts, "values_scored"), 0).text);
    if (season > 1) PUT(p, "%s steps. ", with_decimals(season, 0).text);
    if (!(season > 1)) PUT(p, "value. ");
    if (isfinite(by_mae)) {
        PUT(p, "Its mean error is <b>");
        put_comparison(p, by_mae);
        PUT(p, "</b>");
        if (isfinite(by_mase) && number_at(p->facts, "series_scored") > 1) {
            PUT(p, ", and ");
            put_comparison(p, by_mase);
            PUT(p, " when small series count as much as large ones");
        }
        PUT(p, ". ");
    }
    if (loses_to_last && season > 1) PUT(p, "Simply repeating the last value does better.");
    PUT(p, "</p></div>\n");
}

static void put_card(page *p, const char *label, const char *value, const char *comparison, const char *other)
{
    PUT(p, "<div class=\"card\"><span>%s</span><b>%s</b><span>%s %s</span></div>", label, value, comparison, other);
}

static void put_cards(page *p)
{
    const json_t *facts = p->facts;
    PUT(p, "<div class=\"cards\">");
    if (isfinite(number_at(facts, "scores/nd"))) {
        put_card(p, "Error as a share of actuals", percent(number_at(facts, "scores/nd")).text,
                 "seasonal naive:", percent(number_at(facts, "naive/nd")).text);
    }
    put_card(p, "Mean error (MAE)", rounded(number_at(facts, "scores/mae")).text,
             "seasonal naive:", rounded(number_at(facts, "naive/mae")).text);
    if (band_share(p) > 0) {
        put_card(p, "Actuals inside the band", percent(number_at(facts, "scores/coverage")).text,
                 "intended:", percent(band_share(p)).text);
    }
    if (number_at(facts, "series_scored") > 1) {
        put_card(p, "Series that beat the naive", with_decimals(number_at(facts, "series_beating_naive"), 0).text,
                 "out of", with_decimals(number_at(facts, "series_scored"), 0).text);
    }
    PUT(p, "</div>\n");
}

void put_notices(page *p)
{
    int count = 0;
    while (tft_run_get_notice(p->run, count)) count++;
    if (!count) return;
    PUT(p, "<details class=\"notices\"%s><summary>%d notice%s about the data and the run</summary><ul>",
        count <= NOTICES_SHOWN_OPEN ? " open" : "", count, count == 1 ? "" : "s");
    for (int i = 0; i < count && i < MOST_NOTICES; i++) {
        PUT(p, "<li>");
        put_text(p, tft_run_get_notice(p->run, i), SENTENCE_BYTES);
        PUT(p, "</li>");
    }
    if (count > MOST_NOTICES) PUT(p, "<li>The others are in metrics.json.</li>");
    PUT(p, "</ul></details>\n");
}

void put_overview(page *p)
{
    if (number_at(p->facts, "values_scored") > 0) {
        put_verdict(p);
        put_cards(p);
    } else if (has_sweeps(p)) {
        put_sweeps_overview(p);
    } else {
        PUT(p, "<div class=\"verdict\"><h2>The model has not been tested</h2><p>No past values were kept back to score "
               "it on. Run with <code>holdout=N</code> to compare it with a naive forecast on the last N steps of each "
               "series.</p></div>\n");
    }
    put_notices(p);
}

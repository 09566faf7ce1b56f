/* The page of a classifier: how it did beside its baseline, its mistakes, and how C was chosen. */
#include "report.h"

enum { MOST_CLASSES_SHOWN = 20, CLASS_BYTES = 24, MOST_C_LABELS = 7 };

/* McNemar's exact test: the chance of so uneven a split, were each kernel as likely as the other to be right alone. */
static double chance_of_split(double first, double second)
{
    double count = first + second;
    double term = -count * M_LN2;
    double sum = 0;
    for (int64_t i = 0; i <= (int64_t)fmin(first, second); i++) {
        sum += exp(term);
        term += log((count - (double)i) / (double)(i + 1));
    }
    return fmin(2 * sum, 1);
}

static void put_verdict(page *p)
{
    double own = number_at(p->facts, "right_alone/model");
    double other = number_at(p->facts, "right_alone/baseline");
    double chance = isfinite(own + other) ? chance_of_split(own, other) : NAN;
    figure correct = with_decimals(number_at(p->facts, "scores/correct"), 0);
    figure rows = with_decimals(number_at(p->facts, "scores/rows"), 0);
    if (!isfinite(number_at(p->facts, "scores/rows"))) {
        PUT(p, "<div class=\"verdict\"><h2>The model has not been tested</h2><p>There were no test rows with labels to "
               "score it on.</p></div>\n");
    } else if (isnan(chance)) {
        PUT(p, "<div class=\"verdict\"><h2>The model labels %s of %s rows correctly</h2></div>\n", correct.text,
            rows.text);
    } else {
        bool is_clear = chance < 0.05;
        PUT(p, "<div class=\"verdict %s\"><h2>The model %s the RBF baseline</h2>",
            !is_clear     ? "mixed"
            : own > other ? "good"
                          : "bad",
            own == other  ? "does as well as"
            : own > other ? (is_clear ? "beats" : "is slightly ahead of")
                          : (is_clear ? "loses to" : "is slightly behind"));
        PUT(p, "<p>It labels <b>%s</b> of %s test rows correctly, and the baseline <b>%s</b>. ", correct.text,
            rows.text, with_decimals(number_at(p->facts, "baseline_scores/correct"), 0).text);
        if (own != other) {
            PUT(p, "That %s chance (McNemar's test, p %s %s).", is_clear ? "is unlikely to be" : "could be",
                chance < 0.001 ? "&lt;" : "=", with_decimals(fmax(chance, 0.001), 3).text);
        }
        PUT(p, "</p></div>\n");
    }
}

static void put_class(page *p, size_t index)
{
    const char *name = json_string_value(json_array_get(found_at(p->facts, "classes"), index));
    put_text(p, name ? name : "any other", CLASS_BYTES);
}

static void put_scores(page *p)
{
    static const char *const rows[][2] = {{"accuracy", "Accuracy"},
                                          {"balanced_accuracy", "Balanced accuracy"},
                                          {"precision", "Precision"},
                                          {"recall", "Recall"},
                                          {"f1", "F1"},
                                          {"roc_auc", "ROC AUC"}};
    const json_t *baseline = found_at(p->facts, "baseline_scores");
    PUT(p, "<div class=\"panel\"><table><tr><th>Score</th><th>Model</th>%s</tr>",
        json_is_object(baseline) ? "<th>RBF baseline</th>" : "");
    for (int i = 0; i < TFT_COUNT(rows); i++) {
        double own = number_at(found_at(p->facts, "scores"), rows[i][0]);
        double other = number_at(baseline, rows[i][0]);
        PUT(p, "<tr><td>%s</td><td%s>%s</td>", rows[i][1], own > other ? " class=\"best\"" : "",
            with_decimals(own, 3).text);
        if (json_is_object(baseline))
            PUT(p, "<td%s>%s</td>", other > own ? " class=\"best\"" : "", with_decimals(other, 3).text);
        PUT(p, "</tr>");
    }
    PUT(p, "</table><p class=\"note\">Precision, recall, F1 and ROC AUC are ");
    if (json_array_size(found_at(p->facts, "classes")) == 2) {
        PUT(p, "those of the class <b>");
        put_class(p, 1);
        PUT(p, "</b>.</p></div>");
    } else {
        PUT(p, "means over the classes.</p></div>");
    }
}

static void put_confusion(page *p)
{
    const json_t *rows = found_at(p->facts, "confusion");
    size_t count = json_array_size(json_array_get(rows, 0));
    if (count > MOST_CLASSES_SHOWN) return;
    start_figure(p, "Rows by actual and predicted label", "actual down, predicted across");
    PUT(p, "<div class=\"scroll\"><table><tr><th></th>");
    for (size_t i = 0; i < count; i++) {
        PUT(p, "<th>");
        put_class(p, i);
        PUT(p, "</th>");
    }
    for (size_t actual = 0; actual < json_array_size(rows) && actual <= count; actual++) {
        PUT(p, "</tr><tr><th>");
        put_class(p, actual);
        PUT(p, "</th>");
        for (size_t i = 0; i < count; i++) {
            double cell = number_in(json_array_get(rows, actual), i);
            if (cell == 0) PUT(p, "<td>·</td>");
            if (cell != 0)
                PUT(p, "<td><strong class=\"%s\">%s</strong></td>", i == actual ? "good" : "bad",
                    with_decimals(cell, 0).text);
        }
    }
    PUT(p, "</tr></table></div></figure>");
}

static void put_trials(const chart *c, const char *kind, const json_t *trials)
{
    for (size_t i = 1; i < json_array_size(trials); i++) {
        chart_segment(c, kind, (double)i - 1, number_at(json_array_get(trials, i - 1), "f1"), (double)i,
                      number_at(json_array_get(trials, i), "f1"));
    }
}

static void put_selection(page *p, const json_t *trials)
{
    const json_t *baseline = found_at(p->facts, "baseline/cross_validation");
    size_t count = json_array_size(trials);
    range y = EMPTY_RANGE;
    for (size_t i = 0; i < count; i++) {
        widen_by_all(&y, found_at(json_array_get(trials, i), "f1_by_fold"));
        widen(&y, number_at(json_array_get(baseline, i), "f1"));
    }
    start_figure(p, "F1 in cross-validation", "on the training rows; a dot for each fold");
    chart c = chart_start(p, "Cross-validated F1 by C", (range){-0.3, (double)count - 0.7}, y, "");
    put_trials(&c, "naive", baseline);
    put_trials(&c, "model", trials);
    for (size_t i = 0; i < count; i++) {
        const json_t *folds = found_at(json_array_get(trials, i), "f1_by_fold");
        double x = (double)i;
        if (number_at(json_array_get(trials, i), "c") == number_at(p->facts, "c"))
            chart_segment(&c, "mark", x, c.y.low, x, c.y.high);
        for (size_t j = 0; j < json_array_size(folds) && j < MOST_CLASSES_SHOWN; j++)
            chart_segment(&c, "model point", x, number_in(folds, j), x, number_in(folds, j));
    }
    chart_end_shapes(&c);
    for (size_t i = 0; i < count; i += count / MOST_C_LABELS + 1) {
        char label[32];
        snprintf(label, sizeof label, "%.3g", number_at(json_array_get(trials, i), "c"));
        chart_label(&c, (double)i, label);
    }
    chart_end(&c, "C");
    PUT(p, "<p class=\"legend\">");
    put_key(p, "model", "Model");
    if (json_array_size(baseline)) put_key(p, "naive", "RBF baseline");
    put_key(p, "mark", "Chosen");
    PUT(p, "</p></figure>\n");
}

static void put_facts(page *p)
{
    static const struct {
        const char *path, *title;
        figure (*shown)(double value); /* NULL for text or a count */
    } rows[] = {
        {"training_rows", "Training rows"},
        {"inputs", "Inputs"},
        {"qubits", "Qubits"},
        {"variance_kept", "Variance that PCA keeps", percent},
        {"kernel/map", "Feature map"},
        {"kernel/scale", "Angle scale", rounded},
        {"off_diagonal_mean", "Mean kernel entry off the diagonal", rounded},
        {"off_diagonal_spread", "Spread of those entries", rounded},
        {"c", "C", rounded},
        {"support_vectors", "Support vectors"},
        {"support_share", "Their share of the rows", percent},
        {"training_seconds", "Seconds of training", rounded},
        {"backend", "Backend"},
        {"precision", "Precision"},
    };
    PUT(p, "<div class=\"panel\"><table>");
    for (int i = 0; i < TFT_COUNT(rows); i++) {
        const json_t *value = found_at(p->facts, rows[i].path);
        if (!json_is_string(value) && !json_is_number(value)) continue;
        PUT(p, "<tr><td>%s</td><td>", rows[i].title);
        put_text(p, json_string_value(value), NAME_BYTES);
        if (json_is_number(value))
            PUT(p, "%s",
                (rows[i].shown ? rows[i].shown(tft_json_number(value)) : with_decimals(tft_json_number(value), 0))
                    .text);
        PUT(p, "</td></tr>");
    }
    PUT(p, "</table></div>");
}

void put_classification(page *p)
{
    put_verdict(p);
    put_notices(p);
    if (json_is_object(found_at(p->facts, "scores"))) {
        start_section(p, "scores", "Test scores");
        PUT(p, "<div class=\"grid\">");
        put_scores(p);
        put_confusion(p);
        PUT(p, "</div></section>");
    }
    const json_t *trials = found_at(p->facts, "cross_validation");
    start_section(p, "model", "Model");
    PUT(p, "<div class=\"grid\">");
    if (json_array_size(trials)) put_selection(p, trials);
    put_facts(p);
    PUT(p, "</div></section>");
}

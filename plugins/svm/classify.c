/* classify: a classifier's predictions, and their scores where the rows have labels. */
#include <stdlib.h>
#include <tftrun/memory_table.h>

#include "classifier.h"

typedef struct outcome {
    verdicts verdicts;
    scores scores;
} outcome;

static tft_error *predict(const host *h, const classifier *model, const samples *rows, tft_arena *arena, outcome *out)
{
    bool is_alike = rows->x.width == model->transform.input_count && rows->classes.count == model->classes.count;
    for (int i = 0; is_alike && i < model->classes.count; i++)
        is_alike = strcmp(rows->classes.names[i], model->classes.names[i]) == 0;
    if (!is_alike) {
        return tft_bad_input(
            "it has %d inputs and %d classes, which are not the model's %d and %d; read it with \"like\" or \"model\"",
            rows->x.width, rows->classes.count, model->transform.input_count, model->classes.count);
    }
    matrix features;
    TFT_TRY(transform_apply(&model->transform, &rows->x, arena, &features));
    TFT_TRY(decide(h, &model->support, &features, &model->machine, 1, arena, &out->verdicts));
    if (tft_run_is_dry(h->run)) return NULL;
    for (int64_t row = 0; row < rows->x.rows; row++) {
        if (!isfinite(out->verdicts.decisions[row]))
            return tft_bad_input("row %lld: the decision is not finite", (long long)row + 1);
    }
    return rows->labels ? scores_compute(&out->verdicts, rows->y, arena, &out->scores) : NULL;
}

/* Labels that are numbers are written as such, and so they reach a .npy file or a database as numbers. */
static tft_error *add_labels(tft_node *node, tft_memory_table *table, const char *name, bool are_numbers,
                             const char **labels)
{
    double number = 0;
    for (int64_t row = 0; row < table->row_count; row++)
        are_numbers &= !labels[row] || label_number(labels[row], &number);
    void *cells = tft_memory_table_add(node, table, name, are_numbers ? TFT_COLUMN_NUMBER : TFT_COLUMN_TEXT);
    if (!cells) return tft_error_no_memory();
    for (int64_t row = 0; row < table->row_count; row++) {
        if (!are_numbers) ((const char **)cells)[row] = labels[row];
        if (are_numbers) ((double *)cells)[row] = labels[row] && label_number(labels[row], &number) ? number : NAN;
    }
    return NULL;
}

static tft_error *make_table(tft_node *node, const samples *rows, const verdicts *given, tft_arena *arena)
{
    const classes *known = &rows->classes;
    tft_memory_table *table = NULL;
    TFT_TRY(tft_memory_table_create(node, "the predictions", 3 + known->count, rows->x.rows, &table));
    double *decisions = tft_memory_table_add(node, table, "decision", TFT_COLUMN_NUMBER);
    const char **labels = tft_arena_array(arena, rows->x.rows, sizeof *labels);
    if (!decisions || !labels) return tft_error_no_memory();
    memcpy(decisions, given->decisions, (size_t)rows->x.rows * sizeof *decisions);
    for (int64_t row = 0; row < rows->x.rows; row++) labels[row] = known->names[given->classes[row]];
    TFT_TRY(add_labels(node, table, "label", known->are_numbers, labels));
    if (rows->labels) TFT_TRY(add_labels(node, table, "actual", known->are_numbers, rows->labels));
    for (int i = 0; known->count > 2 && i < known->count; i++) {
        double *cells =
            tft_memory_table_add(node, table, tft_arena_format(arena, "score_%s", known->names[i]), TFT_COLUMN_NUMBER);
        if (!cells) return tft_error_no_memory();
        for (int64_t row = 0; row < rows->x.rows; row++) cells[row] = row_of(&given->scores, row)[i];
    }
    return tft_node_set_object(node, "predictions", table, NULL);
}

static json_t *score_facts(const outcome *got)
{
    if (!got->scores.count) return json_null();
    json_t *facts = json_object();
    put_count(&facts, "rows", got->scores.count);
    put_count(&facts, "correct", got->scores.correct);
    put_scores(&facts, got->scores.values);
    return facts;
}

/* The row of labels that training did not see is there only if there are any. */
static json_t *confusion_facts(const scores *got, int class_count)
{
    if (!got->count) return json_null();
    json_t *facts = json_array();
    int64_t left = got->count;
    for (int actual = 0; actual < class_count || left; actual++) {
        json_t *counts = json_array();
        for (int i = 0; i < class_count; i++) {
            append(&counts, json_integer(got->confusion[actual * class_count + i]));
            left -= got->confusion[actual * class_count + i];
        }
        append(&facts, counts);
    }
    return facts;
}

static tft_error *tell_scores(const host *h, const char *stage, const char *title, const outcome *got)
{
    const scores *s = &got->scores;
    if (!s->count) return NULL;
    tft_text *text = tft_run_text(h->run);
    tft_text_format(text, "%-14s %lld of %lld correct: accuracy %.4f, F1 %.4f", title, (long long)s->correct,
                    (long long)s->count, s->values[ACCURACY], s->values[F1]);
    if (isfinite(s->values[ROC_AUC])) tft_text_format(text, ", ROC AUC %.4f", s->values[ROC_AUC]);
    tft_text_format(text, "\n");
    json_t *line = log_record(stage);
    put_all(&line, score_facts(got));
    return host_log(h, line);
}

/* The rows that only the model, and only the baseline, has right: they show whether a lead could be chance. */
static json_t *disagreements(const samples *rows, const outcome *own, const outcome *baseline)
{
    if (!baseline->scores.count) return json_null();
    json_int_t only[2] = {0};
    for (int64_t row = 0; row < rows->x.rows; row++) {
        bool baseline_is_right = baseline->verdicts.classes[row] == rows->y[row];
        only[baseline_is_right] += (own->verdicts.classes[row] == rows->y[row]) != baseline_is_right;
    }
    return json_pack("{s:I, s:I}", "model", only[0], "baseline", only[1]);
}

static tft_error *report(const host *h, const classifier *model, const samples *rows, const outcome *own,
                         const outcome *baseline)
{
    json_t *facts = json_object();
    put(&facts, "classes", list_of_names(model->classes.names, model->classes.count));
    put_count(&facts, "qubits", model->transform.feature_count);
    put_number(&facts, "c", model->c);
    put_count(&facts, "support_vectors", model->support.features.rows);
    put_text(&facts, "kernel_family", model->support.kernel->family);
    put_count(&facts, "rows_predicted", rows->x.rows);
    put(&facts, "scores", score_facts(own));
    put(&facts, "baseline_scores", score_facts(baseline));
    put(&facts, "right_alone", disagreements(rows, own, baseline));
    put(&facts, "confusion", confusion_facts(&own->scores, model->classes.count));
    return host_report(h, model->support.kernel, facts);
}

static tft_error *run_classify(tft_node *node, tft_run *run)
{
    const samples *rows = tft_node_object(node, "samples");
    const classifier *model = tft_node_object(node, "model");
    const classifier *baseline = tft_node_object(node, "baseline");
    host h;
    tft_arena *arena = tft_run_arena(run);
    TFT_TRY(host_open(node, run, &h));
    h.journal = tft_node_object(node, "journal");
    outcome own = {0};
    outcome other = {0};
    tft_error *error = predict(&h, model, rows, arena, &own);
    if (!error && baseline && rows->labels) error = predict(&h, baseline, rows, arena, &other);
    if (error || tft_run_is_dry(run)) return tft_error_context(error, "%s", rows->name);
    if (!rows->labels)
        tft_text_format(tft_run_text(run), "Classified %lld rows, which have no labels to score\n",
                        (long long)rows->x.rows);
    TFT_TRY(tell_scores(&h, "test", "Model:", &own));
    TFT_TRY(tell_scores(&h, "baseline_test", "RBF baseline:", &other));
    TFT_TRY(make_table(node, rows, &own.verdicts, arena));
    TFT_TRY(host_log_counters(&h, 2));
    return report(&h, model, rows, &own, &other);
}

const tft_op classify_op = {
    sizeof(tft_op),
    0,
    "classify",
    "Predicts each row's label with a classifier, and scores those rows that have one",
    TFT_PORTS({"samples", .kind = KIND_SAMPLES}, {"model", .kind = KIND_CLASSIFIER},
              {"baseline", TFT_PORT_OPTIONAL, "Another classifier, to score beside it", KIND_CLASSIFIER},
              {"journal", TFT_PORT_OPTIONAL, .kind = TFT_KIND_JOURNAL}),
    TFT_PORTS({"predictions", .kind = TFT_KIND_TABLE}, {"report", .kind = TFT_KIND_REPORT}),
    NULL,
    .run = run_classify,
};

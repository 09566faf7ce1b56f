/* fit_svm: chooses C, fits on all the training rows, and does the same for the baseline. */
#include "classifier.h"

enum { OWN, BASELINE, CONTENDER_COUNT };

typedef struct fitting {
    host host;
    recipe recipe;
    const samples *training;
    tft_arena *arena;
    gram gram;
    transform transform;
    matrix features;
    tft_text text; /* for what a kernel tells */
    const classifier *models[CONTENDER_COUNT];
    json_t *facts[CONTENDER_COUNT];
} fitting;

static json_t *parsed(const tft_text *text)
{
    if (text->failed) return NULL;
    return text->size ? json_loads(text->data, 0, NULL) : json_null();
}

static tft_error *log_settings(fitting *f, const tft_similarity *kernel)
{
    const recipe *r = &f->recipe;
    const classes *known = &f->training->classes;
    tft_text_clear(&f->text);
    if (kernel) TFT_TRY(kernel->store(kernel, r->feature_count, &f->text));
    json_t *line = log_record("settings");
    put_count(&line, "rows", f->training->x.rows);
    put_count(&line, "inputs", f->training->x.width);
    put(&line, "classes", list_of_names(known->names, known->count));
    put_count(&line, "qubits", r->feature_count);
    put_truth(&line, "pca", r->uses_pca);
    put(&line, "range", r->scales ? list_of_numbers((double[]){r->low, r->high}, 2) : json_null());
    put_text(&line, "kernel_family", kernel ? kernel->family : rbf_family.name);
    put(&line, "kernel", parsed(&f->text));
    put_truth(&line, "normalize", r->normalises);
    put_truth(&line, "center", r->centers);
    put(&line, "class_weight", r->balances ? json_string("balanced") : list_of_numbers(r->class_weights, known->count));
    put(&line, "c", list_of_numbers(r->cs, r->c_count));
    put_count(&line, "folds", r->folds);
    put_number(&line, "tolerance", r->tolerance);
    return host_log(&f->host, line);
}

static bool is_support(const machine *solved, int others, int64_t row)
{
    for (int i = 0; i < others; i++) {
        if (solved->coefficients[row * others + i] != 0) return true;
    }
    return false;
}

/* Moves the coefficients of the rows that have any to the front, and copies those rows. */
static tft_error *keep_support(const fitting *f, classifier *model)
{
    support *kept = &model->support;
    int others = kept->class_count - 1;
    double *coefficients = model->machine.coefficients;
    TFT_TRY(matrix_create(f->arena, f->features.rows, f->features.width, &kept->features));
    kept->y = tft_arena_array(f->arena, f->features.rows, sizeof *kept->y);
    if (!kept->y) return tft_error_no_memory();
    int64_t count = 0;
    for (int64_t row = 0; row < f->features.rows; row++) {
        if (!is_support(&model->machine, others, row)) continue;
        memmove(coefficients + count * others, coefficients + row * others, (size_t)others * sizeof(double));
        memcpy(row_of(&kept->features, count), row_of(&f->features, row), (size_t)f->features.width * sizeof(double));
        kept->y[count++] = f->training->y[row];
    }
    kept->features.rows = count;
    return count ? NULL : tft_bad_input("the solver found no support vector; lower the tolerance");
}

/* `f->text` holds what the kernel told of its matrix. */
static json_t *contender_facts(const fitting *f, const classifier *model)
{
    json_t *kernel = parsed(&f->text);
    int64_t count = model->support.features.rows;
    json_t *facts = json_object();
    put_number(&facts, "c", model->c);
    put_count(&facts, "support_vectors", count);
    put_number(&facts, "support_share", (double)count / (double)f->features.rows);
    put_number(&facts, "bias", model->classes.count == 2 ? model->machine.biases[0] : NAN);
    put_number(&facts, "dual_objective", model->machine.objective);
    put_number(&facts, "off_diagonal_mean", tft_json_number_at(kernel, "off_diagonal_mean"));
    put_number(&facts, "off_diagonal_spread", tft_json_number_at(kernel, "off_diagonal_spread"));
    put_text(&facts, "kernel_family", model->support.kernel->family);
    put(&facts, "kernel", kernel);
    return facts;
}

static tft_error *fit_contender(fitting *f, const contender *tried, int which)
{
    const samples *training = f->training;
    classifier *model = tft_arena_array(f->arena, 1, sizeof *model);
    if (!model) return tft_error_no_memory();
    *model = (classifier){training->columns,
                          training->classes,
                          f->transform,
                          {tried->kernel, f->recipe.normalises, training->classes.count},
                          .c = tried->c};
    if (!tried->kernel) TFT_TRY(rbf_create(&f->features, f->arena, &model->support.kernel));
    tft_text_clear(&f->text);
    TFT_TRY(gram_fill(&f->host, &f->recipe, model->support.kernel, &f->features, &f->text, &f->gram));
    if (tft_run_is_dry(f->host.run)) return NULL;
    TFT_TRY(solve(&f->host, &f->recipe, &f->gram, training->y, training->classes.count, &tried->c, 1, f->arena,
                  &model->machine));
    TFT_TRY(keep_support(f, model));
    f->models[which] = model;
    f->facts[which] = contender_facts(f, model);
    json_t *line = log_record(which == BASELINE ? "baseline_fit" : "fit");
    put_all(&line, json_incref(f->facts[which]));
    TFT_TRY(host_log(&f->host, line));
    put(&f->facts[which], "cross_validation", cross_validation_facts(&f->recipe, tried));
    return tft_node_set_object(f->host.node, which == BASELINE ? "baseline" : "model", model, NULL);
}

static tft_error *report(fitting *f, double seconds)
{
    const classifier *model = f->models[OWN];
    const transform *t = &f->transform;
    tft_text_format(tft_run_text(f->host.run),
                    "Trained on %lld rows of %d classes, as %d features: C = %g, %lld support vectors\n",
                    (long long)f->features.rows, model->classes.count, t->feature_count, model->c,
                    (long long)model->support.features.rows);
    double kept = 0;
    for (int i = 0; t->variances && i < t->feature_count; i++) kept += t->variances[i];
    json_t *facts = json_object();
    put(&facts, "classes", list_of_names(model->classes.names, model->classes.count));
    put_count(&facts, "training_rows", f->features.rows);
    put_count(&facts, "inputs", t->input_count);
    put_count(&facts, "qubits", t->feature_count);
    put(&facts, "pca_variances", t->variances ? list_of_numbers(t->variances, t->feature_count) : json_null());
    put_number(&facts, "variance_kept", t->variances ? kept / t->total_variance : NAN);
    put_number(&facts, "training_seconds", seconds);
    put_all(&facts, json_incref(f->facts[OWN]));
    put(&facts, "baseline", f->models[BASELINE] ? json_incref(f->facts[BASELINE]) : json_null());
    return host_report(&f->host, model->support.kernel, facts);
}

static tft_error *make_features(fitting *f)
{
    const samples *training = f->training;
    TFT_TRY(transform_fit(&f->host, &f->recipe, &training->x, f->arena, &f->transform));
    if (!f->transform.rank) return tft_bad_input("all rows have the same inputs");
    if (f->transform.rank < f->recipe.feature_count) {
        tft_run_notice(f->host.run,
                       "%s: the rows vary in only %d direction%s, so the rest of the %d qubits are constant",
                       training->name, f->transform.rank, f->transform.rank == 1 ? "" : "s", f->recipe.feature_count);
    }
    return transform_apply(&f->transform, &training->x, f->arena, &f->features);
}

static tft_error *fit(fitting *f)
{
    const host *h = &f->host;
    const tft_similarity *kernel = tft_node_object(h->node, "kernel");
    double start = tft_seconds();
    TFT_TRY(recipe_read(h->node, f->training, &f->recipe));
    contender contenders[] = {{"validation", kernel, f->recipe.cs[0]}, {"baseline_validation", NULL, f->recipe.cs[0]}};
    int count = kernel && tft_node_int(h->node, "baseline") ? CONTENDER_COUNT : 1;
    if (!tft_run_is_dry(h->run)) TFT_TRY(libsvm_open(tft_run_runtime(h->run), f->arena, &f->host.solver));
    TFT_TRY(gram_reserve(h, f->training->x.rows, &f->gram));
    TFT_TRY(tft_error_context(make_features(f), "%s", f->training->name));
    if (tft_run_is_dry(h->run)) return fit_contender(f, contenders, OWN);
    if (kernel) TFT_TRY(gram_rehearse(h, kernel, &f->features));
    TFT_TRY(log_settings(f, kernel));
    if (f->recipe.folds) TFT_TRY(cross_validate(h, &f->recipe, f->training, &f->gram, f->arena, contenders, count));
    for (int i = 0; i < count; i++) TFT_TRY(fit_contender(f, &contenders[i], i));
    TFT_TRY(host_log_counters(h, 1));
    return report(f, tft_seconds() - start);
}

/* Samples that were read like others may lack labels, or have new ones. */
static tft_error *check_labels(const samples *training)
{
    for (int64_t row = 0; row < training->x.rows; row++) {
        if (!training->labels || training->y[row] == NO_LABEL || training->y[row] == training->classes.count)
            return tft_bad_input("%s: row %lld has no label to train on", training->name, (long long)row + 1);
    }
    return NULL;
}

static tft_error *run_fit(tft_node *node, tft_run *run)
{
    fitting f = {.training = tft_node_object(node, "samples"), .arena = tft_run_arena(run)};
    TFT_TRY(check_labels(f.training));
    TFT_TRY(host_open(node, run, &f.host));
    f.host.journal = tft_node_object(node, "journal");
    tft_error *error = fit(&f);
    gram_release(&f.host, &f.gram);
    tft_text_clear(&f.text);
    for (int i = 0; i < TFT_COUNT(f.facts); i++) json_decref(f.facts[i]);
    return error;
}

const tft_op fit_op = {
    sizeof(tft_op),
    0,
    "fit_svm",
    "Fits PCA, scaling and a support vector classifier, with C chosen by cross-validation",
    TFT_PORTS({"samples", .kind = KIND_SAMPLES}, {"kernel", TFT_PORT_OPTIONAL, "By default RBF", TFT_KIND_SIMILARITY},
              {"journal", TFT_PORT_OPTIONAL, .kind = TFT_KIND_JOURNAL}),
    TFT_PORTS({"model", .kind = KIND_CLASSIFIER}, {"baseline", 0, "The same with an RBF kernel", KIND_CLASSIFIER},
              {"report", .kind = TFT_KIND_REPORT}),
    TFT_ATTRS(
        {"qubits", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..100000",
         .doc = "The features that the kernel gets; by default 8, or all the inputs if they are fewer or PCA is off"},
        {"pca", TFT_ATTR_BOOL, .fallback = "true", .doc = "Make the features by PCA"},
        {"range", TFT_ATTR_STRINGS, .fallback = "0,1",
         .doc = "To which the features are scaled, such as 0,pi; or none"},
        {"normalize", TFT_ATTR_BOOL, .fallback = "false", .doc = "Divide k(x, y) by sqrt(k(x, x) k(y, y))"},
        {"center", TFT_ATTR_BOOL, .fallback = "false", .doc = "Center the kernel matrix"},
        {"class_weight", TFT_ATTR_STRINGS, .fallback = "none",
         .doc = "none, balanced, or LABEL:WEIGHT for some classes"},
        {"c", TFT_ATTR_FLOATS, .fallback = "0.1,0.31622776601683794,1,3.1622776601683795,10",
         .doc = "The cost of a margin error; of several, the one with the best F1 is taken"},
        {"folds", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "2..1000", .doc = "By default 3, or none for a single c"},
        {"tolerance", TFT_ATTR_FLOAT, .fallback = "1e-5", .limits = "1e-12..1", .doc = "The largest KKT violation"},
        {"baseline", TFT_ATTR_BOOL, .fallback = "true", .doc = "Also fit an RBF kernel to the same features"}),
    .run = run_fit,
};

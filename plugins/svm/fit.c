/* fit_svm: chooses C, fits on all the training rows, and does the same for the baseline. */
#include "classifier.h"

typedef struct fitting {
    host host;
    recipe recipe;
    const samples *training;
    tft_arena *arena;
    gram gram;
    transform transform;
    matrix features;
    tft_text text;
    json_t *facts[2]; /* of each contender */
} fitting;

static json_t *parsed(const tft_text *text)
{
    return text->failed || !text->data ? NULL : json_loads(text->data, 0, NULL);
}

static json_t *option_values(const tft_runtime *runtime)
{
    json_t *values = json_object();
    const tft_option *option = NULL;
    for (int i = 0; (option = tft_registry_option(tft_runtime_registry(runtime), i)); i++) {
        /* One that is unset, or not UTF-8, is left out. */
        json_object_set_new(values, option->attr.name, json_string(tft_runtime_string(runtime, option->attr.name)));
    }
    return values;
}

static tft_error *log_settings(fitting *f, const tft_similarity *kernel)
{
    const recipe *r = &f->recipe;
    tft_text_clear(&f->text);
    if (kernel) TFT_TRY(kernel->store(kernel, r->feature_count, &f->text));
    json_t *line =
        json_pack("{s:s, s:I, s:i, s:i, s:b, s:o, s:s, s:o?, s:b, s:b, s:o, s:o, s:i, s:f, s:o}", "stage", "settings",
                  "rows", (json_int_t)f->training->x.rows, "inputs", f->training->x.width, "qubits", r->feature_count,
                  "pca", r->uses_pca, "range", r->scales ? json_pack("[f,f]", r->low, r->high) : json_null(),
                  "kernel_family", kernel ? kernel->family : rbf_family.name, "kernel", parsed(&f->text), "normalize",
                  r->normalises, "center", r->centers, "class_weight",
                  r->balances ? json_string("balanced") : json_numbers(r->class_weights, f->training->classes.count),
                  "c", json_numbers(r->cs, r->c_count), "folds", r->folds, "tolerance", r->tolerance, "options",
                  option_values(tft_run_runtime(f->host.run)));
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
    return json_pack("{s:f, s:I, s:f, s:o, s:o, s:O?, s:O?, s:s, s:o?}", "c", model->c, "support_vectors",
                     (json_int_t)count, "support_share", (double)count / (double)f->features.rows, "bias",
                     number_or_null(model->classes.count == 2 ? model->machine.biases[0] : NAN), "dual_objective",
                     number_or_null(model->machine.objective), "off_diagonal_mean",
                     json_object_get(kernel, "off_diagonal_mean"), "off_diagonal_spread",
                     json_object_get(kernel, "off_diagonal_spread"), "kernel_family", model->support.kernel->family,
                     "kernel", kernel);
}

static tft_error *fit_contender(fitting *f, const contender *tried, bool is_baseline)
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
    TFT_TRY(solve(&f->host, &f->recipe, &f->gram, training->y, training->classes.count, &model->c, 1, f->arena,
                  &model->machine));
    TFT_TRY(keep_support(f, model));
    json_t *facts = f->facts[is_baseline] = contender_facts(f, model);
    json_t *line = json_pack("{s:s}", "stage", is_baseline ? "baseline_fit" : "fit");
    json_object_update(line, facts);
    TFT_TRY(host_log(&f->host, line));
    if (json_object_set_new(facts, "cross_validation", cross_validation_facts(&f->recipe, tried)))
        return tft_error_no_memory();
    return tft_node_set_object(f->host.node, is_baseline ? "baseline" : "model", model, NULL);
}

static tft_error *report(fitting *f, const tft_similarity *kernel, double seconds)
{
    const transform *t = &f->transform;
    const classes *known = &f->training->classes;
    tft_device *device = f->host.device;
    if (kernel) TFT_TRY(tft_runtime_device(tft_run_runtime(f->host.run), &device));
    double kept = 0;
    for (int i = 0; t->variances && i < t->feature_count; i++) kept += t->variances[i];
    json_t *facts = json_pack(
        "{s:s, s:s, s:o, s:I, s:i, s:i, s:o, s:o, s:f}", "backend", tft_device_backend_name(device), "precision",
        kernel && kernel->dtype == TFT_F32 ? "fp32" : "fp64", "classes", json_names(known->names, known->count),
        "training_rows", (json_int_t)f->features.rows, "inputs", t->input_count, "qubits", t->feature_count,
        "pca_variances", t->variances ? json_numbers(t->variances, t->feature_count) : json_null(), "variance_kept",
        number_or_null(t->variances ? kept / t->total_variance : NAN), "training_seconds", seconds);
    bool whole = json_object_update(facts, f->facts[0]) == 0 &&
                 json_object_set(facts, "baseline", f->facts[1] ? f->facts[1] : json_null()) == 0;
    tft_error *error = tft_node_set_report(f->host.node, "report", facts);
    return error || whole ? error : tft_error_no_memory();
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
    int count = kernel && tft_node_int(h->node, "baseline") ? 2 : 1;
    TFT_TRY(gram_reserve(h, f->training->x.rows, &f->gram));
    TFT_TRY(tft_error_context(make_features(f), "%s", f->training->name));
    if (tft_run_is_dry(h->run)) return fit_contender(f, contenders, false);
    TFT_TRY(log_settings(f, kernel));
    if (f->recipe.folds) TFT_TRY(cross_validate(h, &f->recipe, f->training, &f->gram, f->arena, contenders, count));
    for (int i = 0; i < count; i++) TFT_TRY(fit_contender(f, &contenders[i], i == 1));
    tft_text_format(tft_run_text(h->run),
                    "Trained on %lld rows of %d classes, as %d features: C = %g, %lld support vectors\n",
                    (long long)f->features.rows, f->training->classes.count, f->features.width, contenders[0].c,
                    (long long)json_integer_value(json_object_get(f->facts[0], "support_vectors")));
    return report(f, kernel, tft_seconds() - start);
}

static tft_error *run_fit(tft_node *node, tft_run *run)
{
    fitting f = {.training = tft_node_object(node, "samples")};
    for (int64_t row = 0; row < f.training->x.rows; row++) {
        if (f.training->labels && f.training->y[row] != NO_LABEL && f.training->y[row] < f.training->classes.count)
            continue;
        return tft_bad_input("%s: row %lld has no label to train on", f.training->name, (long long)row + 1);
    }
    TFT_TRY(host_open(node, run, &f.host));
    TFT_TRY(lasting_arena(run, &f.arena));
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

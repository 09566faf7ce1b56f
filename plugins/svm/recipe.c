/* Reads and checks the settings of fit_svm. */
#include <stdlib.h>

#include "classifier.h"

enum { DEFAULT_FEATURES = 8, DEFAULT_FOLDS = 3, MAX_CS = 1000 };

static tft_error *read_features(const tft_node *node, const samples *training, recipe *r)
{
    int inputs = training->x.width;
    r->uses_pca = tft_node_int(node, "pca");
    int64_t fallback = r->uses_pca ? tft_min(DEFAULT_FEATURES, inputs) : inputs;
    r->feature_count = (int)(tft_node_has(node, "qubits") ? tft_node_int(node, "qubits") : fallback);
    if (r->feature_count > inputs)
        return tft_bad_input("qubits is %d, and %s has only %d columns of inputs", r->feature_count, training->name,
                             inputs);
    if (r->uses_pca || r->feature_count == inputs) return NULL;
    return tft_bad_input("qubits is %d, and %s has %d columns of inputs; without PCA they must be equal",
                         r->feature_count, training->name, inputs);
}

static tft_error *read_range(const tft_node *node, recipe *r)
{
    int count = 0;
    const char *const *texts = tft_node_strings(node, "range", &count);
    if (count == 1 && strcmp(texts[0], "none") == 0) return NULL;
    double ends[2] = {NAN, NAN};
    for (int i = 0; count == 2 && i < 2; i++) {
        char *end = NULL;
        double number = strtod(texts[i], &end);
        if (end != texts[i] && !*end) ends[i] = number;
        if (end != texts[i] && strcmp(end, "pi") == 0) ends[i] = number * M_PI;
        if (strcmp(texts[i], "pi") == 0) ends[i] = M_PI;
        if (strcmp(texts[i], "-pi") == 0) ends[i] = -M_PI;
    }
    r->scales = true;
    r->low = ends[0];
    r->high = ends[1];
    if (r->low < r->high && isfinite(r->high - r->low)) return NULL;
    return tft_bad_input("range must be two rising numbers, such as 0,1 or 0,pi; or none");
}

static tft_error *read_class_weight(const char *text, const classes *known, recipe *r)
{
    const char *sign = strrchr(text, ':');
    char *end = NULL;
    double weight = sign ? strtod(sign + 1, &end) : 0;
    if (!sign || *end || !(weight >= 1e-12 && weight <= 1e12))
        return tft_bad_input(
            "class_weight must be none, balanced, or a list of LABEL:WEIGHT with weights above 0, not \"%s\"", text);
    char label[512];
    snprintf(label, sizeof label, "%.*s", (int)(sign - text), text);
    int class = class_of(known, label);
    if (class < known->count) {
        r->class_weights[class] = weight;
        return NULL;
    }
    tft_hint hint = {.wrong = label};
    for (int i = 0; i < known->count; i++) tft_hint_offer(&hint, known->names[i]);
    return tft_error_context(tft_hint_error(&hint, "label"), "class_weight");
}

static tft_error *read_class_weights(const tft_node *node, const classes *known, recipe *r)
{
    int count = 0;
    const char *const *texts = tft_node_strings(node, "class_weight", &count);
    for (int i = 0; i < known->count; i++) r->class_weights[i] = 1;
    r->balances = count == 1 && strcmp(texts[0], "balanced") == 0;
    if (r->balances || (count == 1 && strcmp(texts[0], "none") == 0)) return NULL;
    for (int i = 0; i < count; i++) TFT_TRY(read_class_weight(texts[i], known, r));
    return NULL;
}

static tft_error *read_selection(const tft_node *node, const samples *training, recipe *r)
{
    r->cs = tft_node_floats(node, "c", &r->c_count);
    if (r->c_count < 1 || r->c_count > MAX_CS)
        return tft_bad_input("c takes 1 to %d values, not %d", MAX_CS, r->c_count);
    for (int i = 0; i < r->c_count; i++) {
        if (!(r->cs[i] > 0 && r->cs[i] <= 1e12))
            return tft_bad_input("c must be above 0 and at most 1e12, not %g", r->cs[i]);
    }
    r->folds = tft_node_has(node, "folds") ? (int)tft_node_int(node, "folds") : r->c_count > 1 ? DEFAULT_FOLDS : 0;
    if (r->folds < training->x.rows || (r->folds == training->x.rows && r->folds > 2)) return NULL;
    return tft_bad_input("%s has %lld rows, too few for %d folds; give one value of c, and no folds", training->name,
                         (long long)training->x.rows, r->folds);
}

tft_error *recipe_read(const tft_node *node, const samples *training, recipe *out)
{
    *out = (recipe){.normalises = tft_node_int(node, "normalize"),
                    .centers = tft_node_int(node, "center"),
                    .tolerance = tft_node_float(node, "tolerance")};
    TFT_TRY(read_features(node, training, out));
    TFT_TRY(read_range(node, out));
    TFT_TRY(read_class_weights(node, &training->classes, out));
    return read_selection(node, training, out);
}

/* The operator gram_matrix. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/contracts/array.h>
#include <tftrun/contracts/report.h>
#include <tftrun/json.h>

#include "gram.h"
#include "quantum.h"

typedef struct gram_node {
    tft_node *node;
    tft_run *run;
    tft_device *host;
    const tft_similarity *similarity;
    const tft_array *rows, *columns;
    tft_text facts;
} gram_node;

static tft_error *check_samples(const tft_array *samples)
{
    const tft_tensor *tensor = &samples->tensor;
    if (tensor->rank != 2 || tensor->dtype != TFT_F64 || tensor->shape[1] > INT32_MAX)
        return tft_bad_input("%s must be a matrix of f64, but is %s", samples->name, tft_tensor_text(tensor).text);
    return NULL;
}

/* Columns are matched by position, so the same names in another order are a mistake. */
static tft_error *check_columns(const tft_array *rows, const tft_array *columns)
{
    int64_t count = rows->tensor.shape[1];
    if (count != columns->tensor.shape[1]) {
        return tft_bad_input("%s has %lld columns, but %s has %lld", rows->name, (long long)count, columns->name,
                             (long long)columns->tensor.shape[1]);
    }
    for (int64_t i = 0; rows->column_names && columns->column_names && i < count; i++) {
        const char *name = rows->column_names[i];
        for (int64_t j = 0; strcmp(name, columns->column_names[i]) != 0 && j < count; j++) {
            if (strcmp(name, columns->column_names[j]) != 0) continue;
            return tft_bad_input("\"%s\" is column %lld of %s, but column %lld of %s; name the columns in one order",
                                 name, (long long)i + 1, rows->name, (long long)j + 1, columns->name);
        }
    }
    return NULL;
}

static tft_error *check_room(const gram_node *g, int64_t height, int64_t width)
{
    double needed = (double)height * (double)width * tft_dtype_bytes(g->similarity->dtype);
    int64_t left = tft_max(tft_device_memory_left(g->host), 0);
    if (needed <= (double)left) return NULL;
    return tft_error_new(TFT_ERROR_NO_MEMORY,
                         "a Gram matrix of %lld x %lld needs %.0f bytes (%.1f GB), and %lld bytes are left on the host",
                         (long long)height, (long long)width, needed, 1e-9 * needed, (long long)left);
}

static tft_error *ask(gram_node *g, const tft_array *rows, const tft_array *columns, void *out_matrix, tft_text *facts)
{
    tft_gram_request request = {
        .struct_size = sizeof request,
        .feature_count = (int32_t)rows->tensor.shape[1],
        .rows = tft_tensor_data(&rows->tensor),
        .row_count = rows->tensor.shape[0],
        .columns = columns ? tft_tensor_data(&columns->tensor) : NULL,
        .column_count = columns ? columns->tensor.shape[0] : 0,
        .dtype = g->similarity->dtype,
        .out_matrix = out_matrix,
        .quiet = !facts,
        .facts = facts,
    };
    return g->similarity->gram(g->similarity, g->run, g->node, &request);
}

/* K(X, Y) is centred on Y, which takes the means of K(Y, Y). */
static tft_error *find_means_of_columns(gram_node *g, double *out_means)
{
    int64_t count = g->columns->tensor.shape[0];
    tft_dtype dtype = g->similarity->dtype;
    TFT_TRY(check_room(g, count, count));
    gram_matrix own = {malloc((size_t)(count * count * tft_dtype_bytes(dtype))), dtype, count, count};
    tft_error *error = own.values ? ask(g, g->columns, NULL, own.values, NULL) : tft_error_no_memory();
    if (!error) matrix_column_means(own, out_means);
    free(own.values);
    return error;
}

static tft_error *compute(gram_node *g)
{
    gram_matrix matrix = {NULL, g->similarity->dtype, g->rows->tensor.shape[0],
                          (g->columns ? g->columns : g->rows)->tensor.shape[0]};
    TFT_TRY(check_room(g, matrix.height, matrix.width));
    if (tft_run_is_dry(g->run)) return ask(g, g->rows, g->columns, NULL, NULL);
    bool centers = tft_node_int(g->node, "center");
    double *means = tft_node_alloc(g->node, matrix.width, sizeof *means);
    if (!means) return tft_error_no_memory();
    if (centers && g->columns) TFT_TRY(find_means_of_columns(g, means));
    tft_array *array = NULL;
    TFT_TRY(tft_node_new_array(g->node, "matrix", TFT_TENSOR(matrix.dtype, matrix.height, matrix.width), &array));
    matrix.values = tft_tensor_data(&array->tensor);
    TFT_TRY(ask(g, g->rows, g->columns, matrix.values, &g->facts));
    if (centers && !g->columns) matrix_column_means(matrix, means);
    if (centers) matrix_center(g->host, matrix, means);
    return NULL;
}

static void summarise(const gram_node *g, const json_t *facts)
{
    tft_text *text = tft_run_text(g->run);
    const char *cache = json_string_value(json_object_get(facts, "cache"));
    const json_t *mean = json_object_get(facts, "off_diagonal_mean");
    tft_text_format(text, "Gram matrix of %lld x %lld on %lld qubits%s in %.3g s", (long long)g->rows->tensor.shape[0],
                    (long long)(g->columns ? g->columns : g->rows)->tensor.shape[0],
                    (long long)g->rows->tensor.shape[1], cache && strcmp(cache, "hit") == 0 ? ", from the cache," : "",
                    json_number_value(json_object_get(facts, "seconds")));
    if (json_is_number(mean)) {
        tft_text_format(text, "; off the diagonal, mean %.4g and spread %.3g", json_number_value(mean),
                        json_number_value(json_object_get(facts, "off_diagonal_spread")));
    }
    tft_text_format(text, "\n");
}

static tft_error *report(const gram_node *g)
{
    tft_device *device = NULL;
    TFT_TRY(tft_runtime_device(tft_run_runtime(g->run), &device));
    json_t *facts = g->facts.failed || !g->facts.data ? NULL : json_loads(g->facts.data, 0, NULL);
    facts = tft_json_with(facts, "backend", json_string(tft_device_backend_name(device)));
    facts = tft_json_with(facts, "centered", json_boolean(tft_node_int(g->node, "center")));
    if (!facts) return tft_error_no_memory();
    summarise(g, facts);
    return tft_node_set_report(g->node, "report", facts);
}

static tft_error *run_gram(tft_node *node, tft_run *run)
{
    gram_node g = {node,
                   run,
                   NULL,
                   tft_node_object(node, "similarity"),
                   tft_node_object(node, "rows"),
                   tft_node_object(node, "columns")};
    TFT_TRY(check_samples(g.rows));
    if (g.columns) TFT_TRY(check_samples(g.columns));
    if (g.columns) TFT_TRY(check_columns(g.rows, g.columns));
    TFT_TRY(tft_runtime_host_device(tft_run_runtime(run), &g.host));
    tft_error *error = compute(&g);
    if (!error && !tft_run_is_dry(run)) error = report(&g);
    tft_text_clear(&g.facts);
    return error;
}

static const tft_op op = {
    sizeof op,
    0,
    "gram_matrix",
    "The kernel between all rows of one matrix and those of another, or of itself\n"
    "It is f32 or f64, as the precision of the similarity.",
    TFT_PORTS({"similarity", .kind = TFT_KIND_SIMILARITY}, {"rows", .doc = "X, f64 [n, features]", TFT_KIND_ARRAY},
              {"columns", TFT_PORT_OPTIONAL, "Y, f64 [m, features]; by default X", TFT_KIND_ARRAY}),
    TFT_PORTS({"matrix", .doc = "[n, m]", TFT_KIND_ARRAY}, {"report", .kind = TFT_KIND_REPORT}),
    TFT_ATTRS({"center", TFT_ATTR_BOOL, .fallback = "false", .doc = "Centre in feature space, on the mean of Y"}),
    .run = run_gram,
};

tft_error *register_gram(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

/* labelled_rows: a source that draws the rows of a matrix at random, each with its class. */
#include <jansson.h>
#include <math.h>
#include <tftrun/contracts/array.h>
#include <tftrun/contracts/report.h>
#include <tftrun/emit.h>

#include "classes.h"

/* A uniform random value has 23 bits. */
enum { MOST_ROWS = 1 << 23 };

static tft_value *gather_rows(tft_builder *builder, tft_tensor shape, const float *values, tft_value *index)
{
    return TFT_APPLY(builder, "gather", TFT_IN("table", tft_builder_constant(builder, shape, values)),
                     TFT_IN("index", index));
}

/* Numbers of classes are whole, so only the label's own is less than 1 away. */
static tft_value *one_hot(tft_builder *builder, tft_value *label, int64_t class_count)
{
    float *numbers = tft_builder_alloc(builder, class_count, sizeof *numbers);
    if (!numbers) return NULL;
    for (int64_t i = 0; i < class_count; i++) numbers[i] = (float)i;
    tft_value *gap = tft_binary(builder, "subtract",
                                tft_builder_constant(builder, TFT_TENSOR(TFT_F32, class_count), numbers), label);
    return tft_binary(builder, "greater", tft_scalar(builder, 1), tft_multiply(builder, gap, gap));
}

static int emit(tft_source *source, tft_builder *builder, tft_device *device TFT_UNUSED, tft_split split TFT_UNUSED,
                tft_binding *out_values)
{
    const labelled_rows *all = (const labelled_rows *)source;
    const row_set *set = &all->training;
    const int64_t shape[] = {tft_builder_get_options(builder)->batch, 1};
    tft_value *draws = TFT_APPLY(builder, "random", TFT_INTS("shape", shape, 2));
    tft_value *index = TFT_RESHAPE(builder, tft_scale(builder, draws, (double)set->count), shape[0]);
    tft_value *label = gather_rows(builder, TFT_TENSOR(TFT_F32, set->count, 1), set->labels, index);
    out_values[0] =
        (tft_binding){"x", gather_rows(builder, TFT_TENSOR(TFT_F32, set->count, all->width), set->x, index)};
    out_values[1] = (tft_binding){"label", one_hot(builder, label, all->class_count)};
    return 2;
}

const labelled_rows *rows_of_source(const tft_source *source)
{
    return source->emit == emit ? (const labelled_rows *)source : NULL;
}

static tft_error *check_arrays(const tft_array *x, const tft_array *labels, int64_t class_count)
{
    int64_t count = tft_tensor_size(&x->tensor, 0);
    if (x->tensor.dtype != TFT_F32 || labels->tensor.dtype != TFT_F32 || x->tensor.rank != 2 ||
        tft_tensor_count(&labels->tensor) != count) {
        return tft_bad_input("x is %s and the labels are %s, but they must be f32[rows,inputs] and f32[rows]",
                             tft_tensor_text(&x->tensor).text, tft_tensor_text(&labels->tensor).text);
    }
    if (count > MOST_ROWS)
        return tft_bad_input("%s has %lld rows, and the limit is %d", x->name, (long long)count, MOST_ROWS);
    const float *values = tft_tensor_data(&labels->tensor);
    for (int64_t row = 0; row < count; row++) {
        if (values[row] >= 0 && values[row] < (float)class_count && values[row] == floorf(values[row])) continue;
        return tft_bad_input("%s: the label is %g, but with classes=%lld it must be a whole number from 0 to %lld",
                             tft_array_place(labels, row).text, values[row], (long long)class_count,
                             (long long)class_count - 1);
    }
    return NULL;
}

static int64_t held_among(int64_t row_count, double share)
{
    return (int64_t)((double)row_count * share + 1e-9);
}

static tft_error *make_room(const tft_node *node, int64_t count, int64_t width, row_set *set)
{
    *set = (row_set){0, tft_node_alloc(node, count * width, sizeof(float)), tft_node_alloc(node, count, sizeof(float)),
                     tft_node_alloc(node, count, sizeof(int64_t))};
    return set->x && set->labels && set->rows ? NULL : tft_error_no_memory();
}

static tft_error *split_rows(const tft_node *node, const tft_array *x, const float *labels, labelled_rows *all)
{
    const float *values = tft_tensor_data(&x->tensor);
    int64_t count = x->tensor.shape[0];
    double share = tft_node_float(node, "holdout");
    if (held_among(count, share) == count)
        return tft_bad_input("holdout=%g leaves no row of %s to train on", share, x->name);
    TFT_TRY(make_room(node, count - held_among(count, share), all->width, &all->training));
    TFT_TRY(make_room(node, held_among(count, share), all->width, &all->held));
    for (int64_t row = 0; row < count; row++) {
        row_set *set = held_among(row + 1, share) > held_among(row, share) ? &all->held : &all->training;
        memcpy(set->x + set->count * all->width, values + row * all->width, (size_t)all->width * sizeof *values);
        set->labels[set->count] = labels[row];
        set->rows[set->count++] = row;
    }
    return NULL;
}

/* Returns the column's centre and scale. A column that never changes keeps its scale. */
static json_t *standardise(labelled_rows *all, int64_t column)
{
    const row_set *training = &all->training;
    double mean = 0;
    double variance = 0;
    for (int64_t row = 0; row < training->count; row++) mean += training->x[row * all->width + column];
    mean /= (double)training->count;
    for (int64_t row = 0; row < training->count; row++)
        variance += pow(training->x[row * all->width + column] - mean, 2);
    double scale = variance > 0 ? sqrt(variance / (double)training->count) : 1;
    const row_set *sets[] = {training, &all->held};
    for (int i = 0; i < TFT_COUNT(sets); i++) {
        float *x = sets[i]->x + column;
        for (int64_t row = 0; row < sets[i]->count; row++)
            x[row * all->width] = (float)((x[row * all->width] - mean) / scale);
    }
    return json_pack("{s:f, s:f}", "centre", mean, "scale", scale);
}

static tft_error *fit_inputs(tft_node *node, const tft_array *x, labelled_rows *all)
{
    json_t *inputs = json_array();
    bool is_whole = true;
    for (int64_t column = 0; column < all->width; column++) {
        json_t *input = standardise(all, column);
        if (x->column_names) json_object_set_new(input, "name", json_string(x->column_names[column]));
        is_whole &= !json_array_append_new(inputs, input);
    }
    all->source.fitted_json = tft_node_json_text(node, json_pack("{s:i, s:o}", "version", 1, "inputs", inputs));
    if (!is_whole) return tft_bad_input("%s has values that are not finite", x->name);
    return all->source.fitted_json ? NULL : tft_error_no_memory();
}

static tft_error *run_rows(tft_node *node, tft_run *run TFT_UNUSED)
{
    const tft_array *x = tft_node_object(node, "x");
    const tft_array *labels = tft_node_object(node, "labels");
    TFT_TRY(check_arrays(x, labels, tft_node_int(node, "classes")));
    labelled_rows *all = tft_node_alloc(node, 1, sizeof *all);
    if (!all) return tft_error_no_memory();
    *all = (labelled_rows){
        {sizeof all->source, .fitted_name = "rows", .emit = emit}, x->tensor.shape[1], tft_node_int(node, "classes")};
    TFT_TRY(split_rows(node, x, tft_tensor_data(&labels->tensor), all));
    TFT_TRY(fit_inputs(node, x, all));
    const row_set *set = &all->training;
    uint64_t hash = tft_hash(TFT_HASH_START, set->labels, (size_t)set->count * sizeof(float));
    all->source.checksum = tft_hash(hash, set->x, (size_t)(set->count * all->width) * sizeof(float));
    return tft_node_set_object(node, NULL, all, NULL);
}

static const tft_op op = {
    sizeof op,
    0,
    "labelled_rows",
    "A source of rows drawn at random, as the model inputs x and label\n"
    "Each column of x has the mean 0 and the variance 1 over the training rows, and label is one-hot.",
    TFT_PORTS({"x", .doc = "f32[rows, inputs]", .kind = TFT_KIND_ARRAY},
              {"labels", .doc = "f32[rows], the classes' numbers from 0", .kind = TFT_KIND_ARRAY}),
    TFT_PORTS({"source", .kind = TFT_KIND_SOURCE}),
    TFT_ATTRS({"classes", TFT_ATTR_INT, .limits = "2..100000", .doc = "How many there may be"},
              {"holdout", TFT_ATTR_FLOAT, .fallback = "0", .limits = "0..1",
               .doc = "The share of the rows, evenly spread, to keep for score_rows"}),
    .run = run_rows,
};

tft_error *register_rows(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

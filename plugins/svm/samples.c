/* svm_samples: reads a table's inputs and labels. */
#include "classifier.h"

typedef struct reading {
    samples public;
    tft_arena *arena;
    tft_text values, labels; /* growing arrays of numbers and of texts */
    const tft_table *table;  /* the one that is being scanned */
    const layout *columns;
    bool is_training;
    int64_t row; /* the next of this scan */
} reading;

static void destroy(void *object)
{
    reading *r = object;
    tft_text_clear(&r->values);
    tft_text_clear(&r->labels);
}

static tft_place_text place_of(const reading *r, const tft_batch *batch, int64_t index)
{
    tft_place_text place;
    bool has_line = batch->lines && batch->lines[index] != r->row + 1;
    snprintf(place.text, sizeof place.text, "%.290s: row %lld",
             has_line ? tft_table_place(r->table, batch->lines[index]).text : r->table->name, (long long)r->row + 1);
    return place;
}

static tft_error *take_row(reading *r, const tft_batch *batch, int64_t index)
{
    const layout *columns = r->columns;
    for (int i = 0; i < columns->input_count; i++) {
        const double *value = (const double *)batch->columns[i].cells + index;
        if (!isfinite(*value)) {
            return tft_bad_input("%s, column \"%s\": the value is missing or not finite",
                                 place_of(r, batch, index).text, columns->names[columns->inputs[i]]);
        }
        tft_text_append(&r->values, value, sizeof *value);
    }
    if (columns->label == NO_LABEL) return NULL;
    const char *text = ((const char *const *)batch->columns[columns->input_count].cells)[index];
    if (!text && r->is_training) return tft_bad_input("%s: the label is missing", place_of(r, batch, index).text);
    const char *label = text ? tft_arena_format(r->arena, "%s", text) : NULL;
    tft_text_append(&r->labels, &label, sizeof label);
    return text && !label ? tft_error_no_memory() : NULL;
}

static tft_error *take_batch(void *self, const tft_batch *batch)
{
    reading *r = self;
    for (int64_t i = 0; i < batch->row_count; i++, r->row++) TFT_TRY(take_row(r, batch, i));
    return r->values.failed || r->labels.failed ? tft_error_no_memory() : NULL;
}

static tft_error *scan(reading *r, const tft_table *table, const layout *columns)
{
    tft_column *asked = tft_arena_array(r->arena, columns->input_count + 1, sizeof *asked);
    if (!asked) return tft_error_no_memory();
    for (int i = 0; i < columns->input_count; i++) asked[i] = (tft_column){columns->inputs[i], TFT_COLUMN_NUMBER};
    asked[columns->input_count] = (tft_column){columns->label, TFT_COLUMN_TEXT};
    r->table = table;
    r->columns = columns;
    r->row = 0;
    TFT_TRY(table->scan(table, asked, columns->input_count + (columns->label != NO_LABEL), take_batch, r));
    return r->row ? NULL : tft_bad_input("%s: the table has no rows", table->name);
}

static tft_error *scan_labels(const tft_node *node, reading *r, const tft_table *table)
{
    layout columns = {.label = tft_table_has_row_names(table)};
    int width = 0;
    TFT_TRY(tft_table_count_filled_columns(table, &width));
    if (tft_node_has(node, "label") && width > 1) {
        TFT_TRY(tft_table_find_column(table, tft_node_string(node, "label"), &columns.label));
    } else if (width > columns.label + 1) {
        return tft_bad_input("%s has %d columns; set label to name the one with the labels", table->name, width);
    }
    TFT_TRY(scan(r, table, &columns));
    if (r->row == r->public.x.rows) return NULL;
    return tft_bad_input("%s has %lld labels, and %s has %lld rows", table->name, (long long)r->row, r->public.name,
                         (long long)r->public.x.rows);
}

static void notice_lookalikes(tft_run *run, const char *table_name, const classes *known)
{
    for (int i = 0; !known->are_numbers && i < known->count; i++) {
        for (int j = 0; j < i; j++) {
            if (!labels_look_alike(known->names[j], known->names[i])) continue;
            tft_run_notice(run,
                           "%s: \"%.200s\" and \"%.200s\" are taken as two classes; if they are one, spell them alike",
                           table_name, known->names[j], known->names[i]);
            return;
        }
    }
}

static tft_error *find_classes(reading *r)
{
    samples *s = &r->public;
    for (int64_t row = 0; row < s->x.rows; row++) {
        if (!s->labels[row]) return tft_bad_input("row %lld: the label is missing", (long long)row + 1);
    }
    TFT_TRY(classes_find(s->labels, s->x.rows, r->arena, &s->classes));
    if (s->classes.count > 1) return NULL;
    return tft_bad_input("all %lld rows have the label \"%.200s\": there is 1 class, and a classifier needs at least 2",
                         (long long)s->x.rows, s->classes.names[0]);
}

static tft_error *number_labels(tft_run *run, reading *r)
{
    samples *s = &r->public;
    if (r->is_training || s->classes.are_numbers) labels_clear_missing(s->labels, s->x.rows);
    if (r->is_training) TFT_TRY(tft_error_context(find_classes(r), "%s", r->table->name));
    if (r->is_training) notice_lookalikes(run, r->table->name, &s->classes);
    s->y = tft_arena_array(r->arena, s->x.rows, sizeof *s->y);
    if (!s->y) return tft_error_no_memory();
    long long missing = 0;
    long long unknown = 0;
    int64_t first_unknown = 0;
    for (int64_t row = 0; row < s->x.rows; row++) {
        s->y[row] = s->labels[row] ? class_of(&s->classes, s->labels[row]) : NO_LABEL;
        missing += s->y[row] == NO_LABEL;
        if (s->y[row] == s->classes.count && !unknown++) first_unknown = row;
    }
    if (missing == s->x.rows) s->labels = NULL;
    if (!s->labels) return NULL;
    if (missing) tft_run_notice(run, "%s: rows with no label are not scored (%lld of them)", r->table->name, missing);
    if (unknown) {
        tft_run_notice(run,
                       "%s: rows with a label that training did not see count as wrong (%lld of them, first \"%.200s\" "
                       "in row %lld)",
                       r->table->name, unknown, s->labels[first_unknown], (long long)first_unknown + 1);
    }
    return NULL;
}

static tft_error *run_samples(tft_node *node, tft_run *run)
{
    const tft_table *table = tft_node_object(node, "table");
    const tft_table *labels = tft_node_object(node, "labels");
    const samples *like = tft_node_object(node, "like");
    const classifier *model = tft_node_object(node, "model");
    reading *r = tft_node_alloc(node, 1, sizeof *r);
    if (!r) return tft_error_no_memory();
    TFT_TRY(tft_node_set_object(node, NULL, r, destroy));
    r->arena = tft_run_arena(run);
    samples *s = &r->public;
    layout columns = {0};
    r->is_training = !like && !model;
    if (r->is_training) {
        TFT_TRY(layout_choose(node, run, table, labels, r->arena, &columns));
        s->columns = columns;
        /* A hidden column, such as "file", is no part of how the table lies. */
        if (columns.label >= columns.width) s->columns.label = NO_LABEL;
    } else {
        s->columns = like ? like->columns : model->columns;
        s->classes = like ? like->classes : model->classes;
        TFT_TRY(layout_match(node, run, table, labels, &s->columns, r->arena, &columns));
    }
    TFT_TRY(scan(r, table, &columns));
    s->name = table->name;
    s->x = (matrix){r->row, columns.input_count, (void *)r->values.data};
    if (labels) TFT_TRY(scan_labels(node, r, labels));
    s->labels = (void *)r->labels.data;
    return s->labels ? number_labels(run, r) : NULL;
}

const tft_op samples_op = {
    sizeof(tft_op),
    0,
    "svm_samples",
    "Reads a table's inputs and labels for a classifier\n"
    "With `like` or `model`, it finds the columns that training used, and labels are optional.",
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE},
              {"labels", TFT_PORT_OPTIONAL, "The labels, when they are kept apart", TFT_KIND_TABLE},
              {"like", TFT_PORT_OPTIONAL, "The training samples", KIND_SAMPLES},
              {"model", TFT_PORT_OPTIONAL, .kind = KIND_CLASSIFIER}),
    TFT_PORTS({"samples", .kind = KIND_SAMPLES}),
    TFT_ATTRS(
        {"label", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL,
         .doc = "The column of labels; by default as in training, or else label, or else the last"},
        {"columns", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "For training, the inputs; by default all others"},
        {"exclude", TFT_ATTR_STRINGS, TFT_ATTR_OPTIONAL, .doc = "Columns to leave out"},
        {"need_labels", TFT_ATTR_BOOL, .fallback = "false",
         .doc = "A table without column names must have its labels, so that a lost column is noticed"}),
    .run = run_samples,
};

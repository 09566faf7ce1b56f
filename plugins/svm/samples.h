/* Rows of numbers with their labels, read whole from a table. */
#ifndef SAMPLES_H
#define SAMPLES_H

#include <math.h>
#include <string.h>
#include <tftrun/contracts/table.h>
#include <tftrun/run.h>

#define KIND_SAMPLES "svm_samples"
#define KIND_CLASSIFIER "svm"

enum { MAX_CLASSES = 256, NO_LABEL = -1 };

typedef struct matrix {
    int64_t rows;
    int width;
    double *values;
} matrix;

static inline double *row_of(const matrix *m, int64_t row)
{
    return m->values + row * m->width;
}

/* What the columns of a table are. The training table's is kept, to find the same columns in other tables. */
typedef struct layout {
    int width;
    const char **names; /* of all columns, as tft_table_lasting_name gives them */
    bool has_names;
    int input_count;
    int32_t *inputs;
    bool were_chosen; /* the user listed the inputs, so other tables may have further columns */
    int label;        /* or NO_LABEL */
} layout;

/* layout.c. Both read the node's attributes. With `labels_apart` no column is looked for as the label. */
tft_error *layout_choose(const tft_node *node, tft_run *run, const tft_table *table, bool labels_apart,
                         tft_arena *arena, layout *out);
tft_error *layout_match(const tft_node *node, tft_run *run, const tft_table *table, bool labels_apart,
                        const layout *trained, tft_arena *arena, layout *out);

/* In rising order: of their values if all are numbers, or else of their bytes. */
typedef struct classes {
    int count;
    const char **names;
    bool are_numbers;
} classes;

/* labels.c. A label is NULL when it is missing. */
bool label_number(const char *label, double *out_number);
/* Sets to NULL the labels such as "NA", if all others are numbers. */
void labels_clear_missing(const char **labels, int64_t count);
/* Whether two differ at most in the case of ASCII letters, in spaces, and in a full stop at the end. */
bool labels_look_alike(const char *one, const char *other);
tft_error *classes_find(const char *const *labels, int64_t count, tft_arena *arena, classes *out);
/* `known->count` for a label that is none of them. */
int class_of(const classes *known, const char *label);

typedef struct samples {
    const char *name;
    layout columns; /* of the training table */
    classes classes;
    matrix x;
    const char **labels; /* NULL when there are none */
    int32_t *y;          /* each row's class_of, or NO_LABEL */
} samples;

#endif

/* The classes plugin: what `train` needs to fit a classifier to the rows of a table. */
#ifndef CLASSES_H
#define CLASSES_H

#include <tftrun/contracts/source.h>
#include <tftrun/run.h>

/* Rows whose inputs are standardised by the training rows. */
typedef struct row_set {
    int64_t count;
    float *x;      /* [count, width] */
    float *labels; /* the classes' numbers */
    int64_t *rows; /* in the data, from 0 */
} row_set;

typedef struct labelled_rows {
    tft_source source;
    int64_t width, class_count;
    row_set training, held;
} labelled_rows;

/* NULL for another kind of source. */
const labelled_rows *rows_of_source(const tft_source *source);

tft_error *register_rows(tft_registry *registry);
tft_error *register_scores(tft_registry *registry);
tft_error *register_loss(tft_registry *registry);

#endif

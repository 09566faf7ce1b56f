/* The first records of a file, and what each of their columns holds. */
#ifndef SAMPLE_H
#define SAMPLE_H

#include "csv.h"

enum { SAMPLE_RECORDS = 400 };

typedef enum cell_class { CELL_EMPTY, CELL_TEXT, CELL_NUMBER, CELL_TIME, CELL_CLASSES } cell_class;

typedef struct sampled {
    int64_t line;
    bool follows_blank;
    bool is_quoted; /* its first field */
    int count;
    int used; /* fields up to the last that is filled */
    const char **fields;
    cell_class *classes;
} sampled;

typedef struct sample {
    tft_arena arena;
    int count;
    sampled records[SAMPLE_RECORDS];
    int width;         /* the usual count of fields */
    int used;          /* how many of them the data fills */
    cell_class *holds; /* for each column */
    int probe;
} sample;

static inline cell_class class_at(const sampled *record, int field)
{
    return field < record->count ? record->classes[field] : CELL_EMPTY;
}

/* Also sets the file's separator. `seen` starts zeroed, and the caller clears its arena whether or not this fails. */
tft_error *sample_read(const csv_table *table, csv_file *file, sample *seen);

#endif

/* The log of a training: JSON objects that are kept, and written as JSON lines and as TensorBoard events. */
#ifndef JOURNAL_H
#define JOURNAL_H

#include "train.h"

typedef struct journal {
    json_t *records;
    const char *log_path;        /* NULL for no such file */
    const char *event_directory; /* the same */
    tft_text event_path;
    size_t written; /* records that the files have */
} journal;

/* Takes `record`, which is NULL when memory ran out, and adds the time. The first call replaces the files of an
 * earlier run, with all records so far. */
tft_error *journal_add(journal *log, json_t *record);
void journal_clear(journal *log);

/* tensorboard.c. These append to the content of an event file. */
void tensorboard_start(tft_text *file, double time);
void tensorboard_scalar(tft_text *file, double time, int64_t step, const char *tag, double value);
void tensorboard_text(tft_text *file, double time, const char *tag, const char *text);

#endif

/* Result files are written under temporary names, and put in place together once all are whole. */
#ifndef CORE_RESULTS_H
#define CORE_RESULTS_H

#include <stdio.h>
#include <tftrun/support.h>

typedef struct results {
    tft_arena arena;
    tft_list files;
} results;

bool is_same_file(const char *first, const char *second);
tft_error *results_stage(results *set, const char *path, FILE **out_file);
/* An earlier run's file at `path` is removed when the others are put in place. */
tft_error *results_retire(results *set, const char *path);
tft_error *results_commit(results *set);
void results_clear(results *set);

#endif

/* Result files are written under temporary names, and put in place together once all are whole. */
#ifndef CORE_RESULTS_H
#define CORE_RESULTS_H

#include <stdio.h>
#include <tftrun/run.h>

typedef struct results {
    tft_arena arena;
    tft_list files;
    tft_list claims; /* the results that are no files */
} results;

bool is_same_file(const char *first, const char *second);
tft_error *results_stage(results *set, const char *path, FILE **out_file);
tft_error *results_write(results *set, FILE *file, const void *bytes, size_t size_bytes);
/* If nothing was staged for `path`, an earlier run's file there is removed when the others are put in place. */
tft_error *results_include(results *set, const char *path, bool is_seal);
tft_error *results_claim(results *set, const char *path, tft_error *(*commit)(tft_run *run));
bool results_is_claimed(const results *set, const char *path);
tft_error *results_commit(results *set, tft_run *run);
void results_clear(results *set);

#endif

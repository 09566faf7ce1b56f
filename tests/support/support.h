/* What the suites share. Each suite runs on the backend that TFTRUN_BACKEND names, the CPU by default. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include <check.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/emit.h>
#include <tftrun/run.h>

/* The status with which a suite says that it cannot run here. */
enum { SKIPPED = 77 };

/* Each suite defines this. */
void add_tests(TCase *tests);

/* Each test has its own registry, and an empty working directory. */
extern tft_registry *registry;
/* Freed after each test. */
extern tft_arena scratch;

#define MUST(call) must_succeed((call), __FILE__, __LINE__)
void must_succeed(tft_error *error, const char *file, int line);
/* Takes the error. It must be bad input whose message holds `expected`. */
void must_refuse(tft_error *error, const char *expected);

/* `backend` is NULL for the one under test. */
tft_runtime *make_runtime(const char *backend, const char *kernel);
bool tests_cpu(void);

void write_file(const char *path, const char *text);
/* NULL when there is no such file. */
char *read_file(const char *path);

/* The path of a file in tests/fixtures. */
const char *fixture(const char *name);
/* `text` with the first `old` replaced, which must be there. */
char *replaced(const char *text, const char *old, const char *replacement);

/* In [-1, 1), from a sequence that each test starts anew. */
float next_random(void);
int random_below(int count);

/* Runs a pipeline. `assignments` are separated by spaces, and those like --name=value are options. With `out_run`, the
 * run lives until the test ends. */
tft_error *run_pipeline(const char *path, const char *assignments, tft_run **out_run);

#endif

/* Each target gives one parser an input, as a user's run would. libfuzzer.c makes a fuzzer of it, and replay.c a test.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdlib.h>
#include <string.h>
#include <tftrun/embed.h>

/* Each target defines this. A zero byte follows the input. It may fail, but never crash, leak or hang. */
tft_error *fuzz_one(const char *input, size_t size_bytes);

extern tft_registry *registry;
/* On the CPU with one thread, so that a finding repeats. */
extern tft_runtime *runtime;

/* Moves to a directory of its own, in which `fixtures` leads to tests/fixtures. It is removed at exit. */
void fuzz_start(void);
tft_error *fuzz_bytes(const void *bytes, size_t size_bytes);

/* Ends the process if something that the target needs is not so. */
void require(bool holds, const char *what);
void write_input(const char *path, const void *bytes, size_t size_bytes);

/* `assignments` are separated by spaces. */
tft_error *run_shipped(const char *path, const char *assignments);
/* Writes the input to `path` and runs `graph`. A first line such as "#! separator=;" sets its parameters instead. */
tft_error *run_on_input(const char *graph, const char *path, const char *input, size_t size_bytes);

/* An input that starts with a brace is a header, a newline and the tensors' bytes, of which trailing zeros may be left
 * out. It gets the length and the checksum that no mutation would hit on. Any other is the file as it is. */
void write_tensor_file(const char *path, const char *input, size_t size_bytes);

#endif

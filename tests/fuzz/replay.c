/* Gives a target each file that is named. One called good-* must be accepted, so the fuzzer's seeds still reach far.
 * One called bad-* must be refused as bad input. */
#include "fuzz.h"

static bool replay(const char *path)
{
    tft_text input = {0};
    require(!tft_text_read_file(&input, path, 1 << 24), "the input can be read, by its absolute path");
    tft_error *error = fuzz_bytes(input.data, input.size);
    const char *name = basename(path);
    bool passed = true;
    if (strncmp(name, "good-", 5) == 0) passed = !error;
    if (strncmp(name, "bad-", 4) == 0) passed = error && tft_error_get_kind(error) == TFT_ERROR_INPUT;
    printf("%s%s: %s\n", passed ? "" : "FAILED: ", name, error ? tft_error_message(error) : "accepted");
    fflush(stdout);
    tft_error_destroy(error);
    tft_text_clear(&input);
    return passed;
}

int main(int argc, char **argv)
{
    fuzz_start();
    bool passed = argc > 1;
    for (int i = 1; i < argc; i++) passed &= replay(argv[i]);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* libFuzzer's entry points. Its own mutations mostly break a text's syntax, so ours replace whole words and numbers. */
#include <ctype.h>

#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

int LLVMFuzzerInitialize(const int *argc TFT_UNUSED, char ***argv TFT_UNUSED)
{
    fuzz_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tft_error_destroy(fuzz_bytes(data, size));
    return 0;
}

typedef struct token {
    const uint8_t *start;
    size_t length;
} token;

static bool is_in_token(uint8_t byte)
{
    return isalnum(byte) || byte == '_' || byte == '.';
}

/* The first one at or after a random place. It is empty at the end. */
static token random_token(const uint8_t *data, size_t size, unsigned *seed)
{
    size_t start = (size_t)rand_r(seed) % size;
    while (start < size && !is_in_token(data[start])) start++;
    size_t end = start;
    while (start > 0 && is_in_token(data[start - 1])) start--;
    while (end < size && is_in_token(data[end])) end++;
    return (token){data + start, end - start};
}

static const char *random_operator(unsigned *seed)
{
    int count = 1;
    while (tft_registry_op(registry, count)) count++;
    return tft_registry_op(registry, rand_r(seed) % count)->name;
}

static const char *random_edge(unsigned *seed)
{
    static const char *const edges[] = {"0",
                                        "1",
                                        "2",
                                        "3",
                                        "7",
                                        "-1",
                                        "-2",
                                        "0.5",
                                        "0.0",
                                        "1e-320",
                                        "1e308",
                                        "-1e308",
                                        "255",
                                        "65536",
                                        "1000000",
                                        "2147483647",
                                        "2147483648",
                                        "-2147483648",
                                        "4294967297",
                                        "1099511627776",
                                        "4611686018427387904",
                                        "9223372036854775807",
                                        "-9223372036854775808",
                                        "null",
                                        "true",
                                        "false",
                                        "[]",
                                        "{}",
                                        "",
                                        "9999",
                                        "0001"};
    return edges[rand_r(seed) % TFT_COUNT(edges)];
}

static bool is_value(token t)
{
    return t.length &&
           (isdigit(*t.start) || (t.length > 3 && (!memcmp(t.start, "null", 4) || !memcmp(t.start, "true", 4) ||
                                                   !memcmp(t.start, "fals", 4))));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    if (!size || rand_r(&seed) % 3 == 0) return LLVMFuzzerMutate(data, size, most);
    token old = random_token(data, size, &seed);
    bool wants_value = rand_r(&seed) % 2;
    for (int tries = 0; wants_value && !is_value(old) && tries < 20; tries++) old = random_token(data, size, &seed);
    token other = random_token(data, size, &seed);
    char text[64];
    snprintf(text, sizeof text, "%.*s", (int)other.length, (const char *)other.start);
    if (rand_r(&seed) % 4 < (is_value(old) ? 3 : 1))
        snprintf(text, sizeof text, "%s", is_value(old) ? random_edge(&seed) : random_operator(&seed));
    size_t length = strlen(text);
    size_t at = (size_t)(old.start - data);
    if (size - old.length + length > most) return LLVMFuzzerMutate(data, size, most);
    memmove(data + at + length, old.start + old.length, size - at - old.length);
    memcpy(data + at, text, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return size - old.length + length;
}

/* Prints, for the build, the files that describe the plugins. */
#include <stdio.h>
#include <string.h>
#include <tftrun/contracts/transport.h>

#include "describe.h"

static tft_error *describe(const tft_registry *registry, char **words, int count)
{
    if (count > 0 && strcmp(words[0], "packages") == 0) return print_packages(registry, words + 1, count - 1);
    if (count > 1 && strcmp(words[0], "manual") == 0) return print_manual(registry, words[1], words + 2, count - 2);
    if (count != 1 || strcmp(words[0], "operators") != 0)
        return tft_bad_input("usage: describe packages PLUGIN=PACKAGE... | manual TEMPLATE GRAPH... | operators");
    print_operator_reference(registry);
    return NULL;
}

int main(int argc, char **argv)
{
    tft_registry *registry = NULL;
    tft_error *error = tft_registry_create_with(TFT_TRANSPORT_GROUP, &registry);
    if (!error) error = describe(registry, argv + 1, argc - 1);
    if (!error && (fflush(stdout) != 0 || ferror(stdout))) error = tft_failure("cannot write to standard output");
    if (error) fprintf(stderr, "describe: %s\n", tft_error_message(error));
    int status = error != NULL;
    tft_error_destroy(error);
    tft_registry_destroy(registry);
    return status;
}

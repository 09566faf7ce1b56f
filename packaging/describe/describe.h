#ifndef DESCRIBE_H
#define DESCRIBE_H

#include <tftrun/plugin.h>

/* Prints packages.txt. Each of `assignments` is PLUGIN=PACKAGE. */
tft_error *print_packages(const tft_registry *registry, char **assignments, int count);
/* Prints the man page at `template`, with its lines @OPTIONS@, @VARIABLES@, @GRAPHS@ and @OPERATORS@ filled in. */
tft_error *print_manual(const tft_registry *registry, const char *template, char **graphs, int graph_count);
/* Prints docs/operators.md. */
void print_operator_reference(const tft_registry *registry);

#endif

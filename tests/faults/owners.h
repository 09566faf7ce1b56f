/* Whose code asks for memory. */
#ifndef FAULTS_OWNERS_H
#define FAULTS_OWNERS_H

#include <stdbool.h>

/* The allocations of FOREIGN libraries are never failed. Those of OURS include libyaml's, Jansson's and libpq's. */
typedef enum owner { OURS, CORE, C_LIBRARY, LOADER, FOREIGN, OWNER_COUNT } owner;

owner owner_of(const void *code);
/* Foreign code also allocates through the C library and the loader, and the stand-in driver through the core. */
bool is_for_foreign_code(void *const *callers, int depth);

#endif

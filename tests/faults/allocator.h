/* The program's malloc, which libraries call too. It counts, fails on request, and knows what is not yet freed. */
#ifndef FAULTS_ALLOCATOR_H
#define FAULTS_ALLOCATOR_H

#include <stdbool.h>
#include <stdint.h>

/* Numbers allocations from 0, and notes each that is the first from its chain of `depth` callers. */
void allocator_survey(int depth);
/* -1 past the last that the survey noted. */
int64_t allocator_noted(int index);

/* Numbers them from 0 again, and fails that one. A process may do this once. */
void allocator_fail_at(int64_t number);
/* Ends either, and returns the number of allocations. */
int64_t allocator_stop(void);

/* Whether blocks that were allocated since then are still held: any of ours, or more than so many of libsvm's and
 * DuckDB's. DuckDB keeps a few from its latest use. */
bool allocator_has_leaked(int foreign_blocks);
int allocator_foreign_blocks(void);
/* Prints the callers of the failed allocation. It is safe in a signal handler. */
void allocator_print_failure(void);
/* Prints what asked for each block that is still held. */
void allocator_print_leaks(void);

#endif

/* The failing allocator for a whole program, through LD_PRELOAD.
 * FAIL_ALLOCATION=N fails that one. SURVEY_DEPTH=N prints, at exit, those to fail; see allocations.c. */
#include <stdio.h>
#include <stdlib.h>

#include "allocator.h"

static int depth = -1;

__attribute__((constructor)) static void start(void)
{
    const char *number = getenv("FAIL_ALLOCATION");
    const char *survey = getenv("SURVEY_DEPTH");
    if (survey) depth = (int)strtol(survey, NULL, 10);
    if (survey) allocator_survey(depth);
    if (number) allocator_fail_at(strtoll(number, NULL, 10));
}

__attribute__((destructor)) static void end(void)
{
    int64_t all = allocator_stop();
    if (depth < 0) allocator_print_failure();
    for (int i = 0; depth >= 0 && (depth ? allocator_noted(i) >= 0 : i < all); i++)
        printf("allocation %lld\n", depth ? (long long)allocator_noted(i) : i);
}

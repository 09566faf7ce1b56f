#include "allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <tftrun/support.h>
#include <unistd.h>

enum { SLOTS = 1 << 18, MOST_DEPTH = 16, OWN_FRAMES = 2 };

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

/* AddressSanitizer's, where the build has it. */
__attribute__((weak)) void *__interceptor_malloc(size_t size);
__attribute__((weak)) void *__interceptor_calloc(size_t count, size_t size);
__attribute__((weak)) void *__interceptor_realloc(void *old, size_t size);
__attribute__((weak)) void *__interceptor_memalign(size_t alignment, size_t size);
__attribute__((weak)) void __interceptor_free(void *block);
#define REAL(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)
/* NOLINTEND(bugprone-reserved-identifier) */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum { IDLE, SURVEYING, FAILING } mode;
static int64_t allocations;

static int survey_depth;
static uint64_t chains[SLOTS];
static int64_t noted[SLOTS / 2];
static int noted_count;

static int64_t fated;
static void *failed_callers[MOST_DEPTH];
static int failed_depth;

/* The blocks that are held, newest last. Most are freed soon, so the search from the end is short. */
static void *held[SLOTS * 4];
static int held_count;

/* libsvm checks none of its allocations, as docs/reliability.md says. It may ask through operator new. */
static bool is_for_libsvm(void *const *callers, int depth)
{
    for (int i = OWN_FRAMES; i < depth && i < OWN_FRAMES + 2; i++) {
        Dl_info place;
        if (dladdr(callers[i], &place) && strstr(place.dli_fname, "libsvm.so")) return true;
    }
    return false;
}

static void note_if_new(void *const *callers, int depth)
{
    uint64_t chain = tft_hash(TFT_HASH_START, callers, (size_t)depth * sizeof *callers);
    size_t slot = chain % SLOTS;
    while (chains[slot] && chains[slot] != chain) slot = (slot + 1) % SLOTS;
    if (chains[slot] || noted_count == TFT_COUNT(noted)) return;
    chains[slot] = chain;
    if (!is_for_libsvm(callers, depth)) noted[noted_count++] = allocations;
}

static __attribute__((noinline)) bool must_fail(void)
{
    if (mode == IDLE) return false;
    pthread_mutex_lock(&lock);
    void *callers[OWN_FRAMES + MOST_DEPTH];
    if (mode == SURVEYING) note_if_new(callers, backtrace(callers, OWN_FRAMES + survey_depth));
    bool fails = allocations++ == fated && mode == FAILING;
    if (fails) failed_depth = backtrace(failed_callers, MOST_DEPTH);
    fails = fails && !is_for_libsvm(failed_callers, failed_depth);
    pthread_mutex_unlock(&lock);
    if (fails) errno = ENOMEM;
    return fails;
}

static void *hold(void *block)
{
    if (mode != FAILING || !block) return block;
    pthread_mutex_lock(&lock);
    if (held_count < TFT_COUNT(held)) held[held_count++] = block;
    pthread_mutex_unlock(&lock);
    return block;
}

static void let_go(void *block)
{
    if (mode != FAILING || !block) return;
    pthread_mutex_lock(&lock);
    int at = held_count - 1;
    while (at >= 0 && held[at] != block) at--;
    if (at >= 0) held[at] = held[--held_count];
    pthread_mutex_unlock(&lock);
}

TFT_API void *malloc(size_t size)
{
    return must_fail() ? NULL : hold(REAL(malloc)(size));
}

TFT_API void *calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : hold(REAL(calloc)(count, size));
}

TFT_API void *realloc(void *old, size_t size)
{
    if (must_fail()) return NULL;
    let_go(old);
    return hold(REAL(realloc)(old, size));
}

TFT_API void *aligned_alloc(size_t alignment, size_t size)
{
    return must_fail() ? NULL : hold(REAL(memalign)(alignment, size));
}

TFT_API int posix_memalign(void **out_block, size_t alignment, size_t size)
{
    void *block = aligned_alloc(alignment, size);
    if (block) *out_block = block;
    return block ? 0 : ENOMEM;
}

TFT_API void free(void *block)
{
    let_go(block);
    REAL(free)(block);
}

void allocator_survey(int depth)
{
    /* The first backtrace loads a library, and allocates. */
    backtrace(failed_callers, 1);
    survey_depth = (int)tft_min(depth, MOST_DEPTH);
    allocations = 0;
    mode = SURVEYING;
}

int64_t allocator_noted(int index)
{
    return index < noted_count ? noted[index] : -1;
}

void allocator_fail_at(int64_t number)
{
    fated = number;
    allocations = 0;
    held_count = 0;
    mode = FAILING;
}

int64_t allocator_stop(void)
{
    mode = IDLE;
    return allocations;
}

bool allocator_has_leaked(void)
{
    return held_count > 0;
}

void allocator_print_failure(void)
{
    if (failed_depth > OWN_FRAMES)
        backtrace_symbols_fd(failed_callers + OWN_FRAMES, failed_depth - OWN_FRAMES, STDOUT_FILENO);
}

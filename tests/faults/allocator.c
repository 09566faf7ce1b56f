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

/* The blocks that are held, in a hash table. A slot that was given up keeps a mark, so that searches go past it. */
static void *held[SLOTS * 8];
static const void *askers[TFT_COUNT(held)];
static char given_up;

static bool is_in(const void *code, const char *library)
{
    Dl_info place;
    return dladdr(code, &place) && strstr(place.dli_fname, library);
}

/* libsvm checks none of its allocations. Those of DuckDB, its ICU, the Fortran library under OpenBLAS and the stand-in
 * driver are their own affair. */
typedef enum owner { OURS, C_LIBRARY, LOADER, FOREIGN } owner;
static int held_counts[FOREIGN + 1];

static owner find_owner(const void *code)
{
    static const char *const foreign[] = {"/libsvm.so",      "/libduckdb.so", "/libicu",
                                          "/libgfortran.so", "/libstdc++.so", "/emulator/"};
    for (int i = 0; i < TFT_COUNT(foreign); i++) {
        if (is_in(code, foreign[i])) return FOREIGN;
    }
    if (is_in(code, "/ld-linux")) return LOADER;
    return is_in(code, "/libc.so") ? C_LIBRARY : OURS;
}

/* Call it under the lock. */
static owner owner_of(const void *code)
{
    static struct {
        const void *code;
        owner owner;
    } known[SLOTS];
    size_t slot = (uintptr_t)code % SLOTS;
    if (known[slot].code != code) {
        known[slot].code = code;
        known[slot].owner = find_owner(code);
    }
    return known[slot].owner;
}

/* They also allocate through the C library, the loader and our own helpers. */
static bool is_for_foreign_code(void *const *callers, int depth)
{
    for (int i = OWN_FRAMES; i < depth; i++) {
        if (owner_of(callers[i]) == FOREIGN) return true;
        if (owner_of(callers[i]) == OURS && !is_in(callers[i], "/libtftrun.so")) return false;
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
    noted[noted_count++] = allocations;
}

static __attribute__((noinline)) bool must_fail(const void *caller)
{
    if (mode == IDLE) return false;
    pthread_mutex_lock(&lock);
    bool counts = owner_of(caller) != FOREIGN;
    void *callers[OWN_FRAMES + MOST_DEPTH];
    if (counts && mode == SURVEYING) note_if_new(callers, backtrace(callers, OWN_FRAMES + survey_depth));
    bool fails = counts && allocations++ == fated && mode == FAILING;
    if (fails) failed_depth = backtrace(failed_callers, MOST_DEPTH);
    fails = fails && !is_for_foreign_code(failed_callers, failed_depth);
    pthread_mutex_unlock(&lock);
    if (fails) errno = ENOMEM;
    return fails;
}

/* The first slot, from the block's own, that holds `wanted` or was never used. */
static void **slot_of(const void *block, const void *wanted)
{
    size_t slot = (uintptr_t)block / 16 % TFT_COUNT(held);
    while (held[slot] && held[slot] != wanted) slot = (slot + 1) % TFT_COUNT(held);
    return &held[slot];
}

static void *hold(void *block, const void *caller)
{
    if (mode != FAILING || !block) return block;
    pthread_mutex_lock(&lock);
    void **slot = slot_of(block, &given_up);
    *slot = block;
    askers[slot - held] = caller;
    held_counts[owner_of(caller)]++;
    pthread_mutex_unlock(&lock);
    return block;
}

static void let_go(void *block)
{
    if (mode != FAILING || !block) return;
    pthread_mutex_lock(&lock);
    void **slot = slot_of(block, block);
    if (*slot) {
        *slot = &given_up;
        held_counts[owner_of(askers[slot - held])]--;
    }
    pthread_mutex_unlock(&lock);
}

#define CALLER __builtin_return_address(0)

TFT_API void *malloc(size_t size)
{
    return must_fail(CALLER) ? NULL : hold(REAL(malloc)(size), CALLER);
}

TFT_API void *calloc(size_t count, size_t size)
{
    return must_fail(CALLER) ? NULL : hold(REAL(calloc)(count, size), CALLER);
}

TFT_API void *realloc(void *old, size_t size)
{
    if (must_fail(CALLER)) return NULL;
    let_go(old);
    return hold(REAL(realloc)(old, size), CALLER);
}

TFT_API void *aligned_alloc(size_t alignment, size_t size)
{
    return must_fail(CALLER) ? NULL : hold(REAL(memalign)(alignment, size), CALLER);
}

TFT_API int posix_memalign(void **out_block, size_t alignment, size_t size)
{
    void *block = must_fail(CALLER) ? NULL : hold(REAL(memalign)(alignment, size), CALLER);
    if (block) *out_block = block;
    return block ? 0 : ENOMEM;
}

TFT_API void free(void *block)
{
    let_go(block);
    REAL(free)(block);
}

/* The first backtrace loads a library, and allocates. */
static void load_unwinder(void)
{
    backtrace(failed_callers, 1);
}

void allocator_survey(int depth)
{
    load_unwinder();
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
    load_unwinder();
    fated = number;
    allocations = 0;
    mode = FAILING;
}

int64_t allocator_stop(void)
{
    mode = IDLE;
    return allocations;
}

/* The loader keeps the local storage of a thread that has ended, for the next. */
bool allocator_has_leaked(int foreign_blocks)
{
    return held_counts[OURS] + held_counts[C_LIBRARY] > 0 || held_counts[FOREIGN] > foreign_blocks;
}

int allocator_foreign_blocks(void)
{
    return held_counts[FOREIGN];
}

void allocator_print_failure(void)
{
    if (failed_depth > OWN_FRAMES)
        backtrace_symbols_fd(failed_callers + OWN_FRAMES, failed_depth - OWN_FRAMES, STDOUT_FILENO);
}

void allocator_print_leaks(void)
{
    for (int i = 0; i < TFT_COUNT(held); i++) {
        if (held[i] && held[i] != &given_up) backtrace_symbols_fd((void *const *)&askers[i], 1, STDOUT_FILENO);
    }
}

#include "allocator.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stddef.h>
#include <tftrun/support.h>
#include <unistd.h>

#include "owners.h"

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
static struct {
    const void *code;
    owner owner;
} askers[TFT_COUNT(held)];
static int held_counts[OWNER_COUNT];
static char given_up;

static void note_if_new(void *const *callers, int depth)
{
    uint64_t chain = tft_hash(TFT_HASH_START, callers, (size_t)depth * sizeof *callers);
    size_t slot = chain % SLOTS;
    while (chains[slot] && chains[slot] != chain) slot = (slot + 1) % SLOTS;
    if (chains[slot] || noted_count == TFT_COUNT(noted)) return;
    chains[slot] = chain;
    noted[noted_count++] = allocations;
}

/* The loader has a lock of its own, and allocates under it. So nothing here asks it anything under ours. */
static __attribute__((noinline)) bool must_fail(const void *caller)
{
    if (mode == IDLE || owner_of(caller) == FOREIGN) return false;
    void *frames[OWN_FRAMES + MOST_DEPTH];
    void **callers = frames + OWN_FRAMES;
    bool wants_callers = mode == SURVEYING || owner_of(caller) == C_LIBRARY || owner_of(caller) == LOADER;
    int depth = wants_callers ? backtrace(frames, TFT_COUNT(frames)) - OWN_FRAMES : 0;
    if (owner_of(caller) != CORE && is_for_foreign_code(callers, depth)) return false;
    pthread_mutex_lock(&lock);
    if (mode == SURVEYING) note_if_new(callers, (int)tft_min(depth, survey_depth));
    bool fails = allocations++ == fated && mode == FAILING;
    pthread_mutex_unlock(&lock);
    if (!fails) return false;
    failed_depth = backtrace(failed_callers, MOST_DEPTH);
    if (is_for_foreign_code(failed_callers + OWN_FRAMES, failed_depth - OWN_FRAMES)) return false;
    errno = ENOMEM;
    return true;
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
    owner asker = owner_of(caller);
    pthread_mutex_lock(&lock);
    void **slot = slot_of(block, &given_up);
    *slot = block;
    askers[slot - held].code = caller;
    askers[slot - held].owner = asker;
    held_counts[asker]++;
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
        held_counts[askers[slot - held].owner]--;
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
    return held_counts[OURS] + held_counts[CORE] + held_counts[C_LIBRARY] > 0 || held_counts[FOREIGN] > foreign_blocks;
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
        if (held[i] && held[i] != &given_up) backtrace_symbols_fd((void *const *)&askers[i].code, 1, STDOUT_FILENO);
    }
}

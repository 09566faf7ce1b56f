/* Runs a launch. A warp goes as far as it can before the next one starts, and every other launch takes
 * blocks, warps and lanes in reverse, so that a missing barrier shows as a wrong result. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#include "emulator.h"

enum { MOST_BLOCKS = 8, MOST_THREADS = 1024, STACK_BYTES = 128 << 10, PAGE_BYTES = 1 << 16, MOST_COPIES = 512 };

typedef struct barrier {
    unsigned generation;
    int arrived;
    int members;
} barrier;

typedef struct pending_copy {
    void *to;
    const void *from;
    int bytes, group;
} pending_copy;

typedef struct fiber {
    void *context[5];
    bool started, running;
    const unsigned *awaited;
    unsigned awaited_value;
    int copy_count, group;
    pending_copy copies[MOST_COPIES];
} fiber;

typedef struct warp_state {
    barrier gate;
    emulated_share shares[2][32];
} warp_state;

emulated_index threadIdx, blockIdx;

static struct {
    fiber *fibers[MOST_BLOCKS * MOST_THREADS];
    warp_state warps[MOST_BLOCKS * MOST_THREADS / 32];
    barrier warpgroups[MOST_BLOCKS * MOST_THREADS / 128];
    barrier blocks[MOST_BLOCKS];
    barrier cluster;
    char *shared[MOST_BLOCKS];
    void *scheduler[5];
    const emulated_kernel *kernel;
    const void *arguments;
    int current;
    bool reversed;
} machine;

void *guarded_allocate(unsigned long size_bytes, unsigned long alignment)
{
    size_bytes = (size_bytes + alignment - 1) / alignment * alignment;
    size_t usable = (size_bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    char *start = mmap(NULL, usable + PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    mprotect(start + usable, PAGE_BYTES, PROT_NONE);
    return memset(start + usable - size_bytes, 0xFF, size_bytes);
}

/* `size_bytes` is a multiple of the alignment. */
void guarded_free(void *memory, unsigned long size_bytes)
{
    size_t usable = (size_bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    munmap((char *)memory + size_bytes - usable, usable + PAGE_BYTES);
}

static __attribute__((noinline)) void jump(void **context)
{
    __builtin_longjmp(context, 1);
}

/* These built-ins save three words, where swapcontext would make a system call. */
static __attribute__((noinline)) void switch_to(void **from, void **to)
{
    if (!__builtin_setjmp(from)) jump(to);
}

void emulated_wait(const unsigned *word, unsigned value)
{
    fiber *self = machine.fibers[machine.current];
    self->awaited = word;
    self->awaited_value = value;
    switch_to(self->context, machine.scheduler);
}

static void release_if_full(barrier *gate)
{
    if (gate->arrived < gate->members) return;
    gate->arrived = 0;
    gate->generation++;
}

static void arrive_and_wait(barrier *gate)
{
    unsigned generation = gate->generation;
    gate->arrived++;
    release_if_full(gate);
    emulated_wait(&gate->generation, generation);
}

static int own_block(void)
{
    return machine.current / machine.kernel->threads;
}

void emulated_barrier(emulated_scope scope)
{
    barrier *const gates[] = {&machine.blocks[own_block()], &machine.cluster,
                              &machine.warpgroups[machine.current / 128]};
    arrive_and_wait(gates[scope]);
}

const emulated_share *emulated_gather(emulated_share own)
{
    warp_state *warp = &machine.warps[machine.current / 32];
    emulated_share *shares = warp->shares[warp->gate.generation % 2];
    shares[machine.current % 32] = own;
    arrive_and_wait(&warp->gate);
    return shares;
}

char *emulated_shared_memory(int block_in_cluster)
{
    return machine.shared[block_in_cluster < 0 ? own_block() : block_in_cluster];
}

void emulated_copy(void *to, const void *from, int bytes)
{
    fiber *self = machine.fibers[machine.current];
    if (self->copy_count == MOST_COPIES || ((uintptr_t)to | (uintptr_t)from) % (unsigned)bytes) abort();
    memset(to, 0xFF, (size_t)bytes);
    self->copies[self->copy_count++] = (pending_copy){to, from, bytes, self->group};
}

void emulated_commit(void)
{
    machine.fibers[machine.current]->group++;
}

void emulated_wait_copies(int pending_groups)
{
    static const char zeros[16];
    fiber *self = machine.fibers[machine.current];
    int kept = 0;
    for (int i = 0; i < self->copy_count; i++) {
        pending_copy copy = self->copies[i];
        if (copy.group >= self->group - pending_groups) self->copies[kept++] = copy;
        if (copy.group < self->group - pending_groups)
            memcpy(copy.to, copy.from ? copy.from : zeros, (size_t)copy.bytes);
    }
    self->copy_count = kept;
}

unsigned long long emulated_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (unsigned long long)now.tv_sec * 1000000000 + (unsigned long long)now.tv_nsec;
}

/* A fiber serves one thread after another. A thread that has ended no longer counts at a block's barrier. */
static void serve(void)
{
    while (true) {
        machine.kernel->entry(machine.arguments);
        fiber *self = machine.fibers[machine.current];
        self->running = false;
        machine.blocks[own_block()].members--;
        release_if_full(&machine.blocks[own_block()]);
        switch_to(self->context, machine.scheduler);
    }
}

static __attribute__((noinline)) void start(fiber *next)
{
    static ucontext_t context;
    next->started = true;
    getcontext(&context);
    context.uc_stack.ss_sp = (char *)next - STACK_BYTES;
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, serve, 0);
    if (!__builtin_setjmp(machine.scheduler)) setcontext(&context);
}

static int in_order(int index, int count)
{
    return machine.reversed ? count - 1 - index : index;
}

static bool step_warp(int warp, unsigned first_block)
{
    bool moved = false;
    for (int lane = 0; lane < 32; lane++) {
        machine.current = 32 * warp + in_order(lane, 32);
        fiber *next = machine.fibers[machine.current];
        if (!next->running || (next->awaited && *next->awaited == next->awaited_value)) continue;
        next->awaited = NULL;
        threadIdx.x = (unsigned)(machine.current % machine.kernel->threads);
        blockIdx.x = first_block + (unsigned)own_block();
        if (next->started) {
            switch_to(machine.scheduler, next->context);
        } else {
            start(next);
        }
        moved = true;
    }
    return moved;
}

static void reset_cluster(int count, unsigned shared_bytes)
{
    for (int i = 0; i < count; i++) {
        if (!machine.fibers[i]) {
            char *memory =
                mmap(NULL, STACK_BYTES + sizeof(fiber), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (memory == MAP_FAILED) abort();
            machine.fibers[i] = (fiber *)(memory + STACK_BYTES);
        }
        machine.fibers[i]->running = true;
        machine.fibers[i]->copy_count = 0;
        machine.warps[i / 32].gate = (barrier){.members = 32};
        machine.warpgroups[i / 128] = (barrier){.members = 128};
    }
    machine.cluster = (barrier){.members = count};
    for (int block = 0; block < machine.kernel->cluster; block++) {
        machine.blocks[block] = (barrier){.members = machine.kernel->threads};
        memset(machine.shared[block], 0xFF, shared_bytes);
    }
}

static bool run_cluster(unsigned first_block, unsigned shared_bytes)
{
    int count = machine.kernel->threads * machine.kernel->cluster;
    reset_cluster(count, shared_bytes);
    for (bool moved = true; moved;) {
        moved = false;
        for (int warp = 0; warp < count / 32; warp++) {
            while (step_warp(in_order(warp, count / 32), first_block)) moved = true;
        }
    }
    bool ended = true;
    for (int i = 0; i < count; i++) {
        if (!machine.fibers[i]->running) continue;
        *machine.fibers[i] = (fiber){0};
        ended = false;
    }
    return ended;
}

const char *emulated_launch(const emulated_kernel *kernel, const void *arguments, unsigned blocks,
                            unsigned shared_bytes)
{
    if (kernel->threads % 32 || kernel->cluster > MOST_BLOCKS || blocks % (unsigned)kernel->cluster)
        return "the launch shape is invalid";
    machine.kernel = kernel;
    machine.arguments = arguments;
    machine.reversed = !machine.reversed;
    shared_bytes = (shared_bytes + 15) / 16 * 16;
    for (int block = 0; block < kernel->cluster; block++) machine.shared[block] = guarded_allocate(shared_bytes, 16);
    int clusters = (int)blocks / kernel->cluster;
    bool ended = true;
    for (int i = 0; i < clusters && ended; i++)
        ended = run_cluster((unsigned)(in_order(i, clusters) * kernel->cluster), shared_bytes);
    for (int block = 0; block < kernel->cluster; block++) guarded_free(machine.shared[block], shared_bytes);
    return ended ? NULL : "some threads wait for ever";
}

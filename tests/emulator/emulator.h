/* What an emulated kernel asks of the stand-in driver. Each GPU thread is a fiber, and one runs at a time. */
#ifndef EMULATOR_H
#define EMULATOR_H

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct emulated_index {
    unsigned x;
} emulated_index;

extern emulated_index threadIdx, blockIdx;

typedef enum emulated_scope { EMULATED_BLOCK, EMULATED_CLUSTER, EMULATED_WARPGROUP } emulated_scope;

typedef struct emulated_share {
    unsigned long long words[3];
} emulated_share;

typedef struct emulated_operand {
    unsigned long long descriptor;
    int is_turned;
} emulated_operand;

char *emulated_shared_memory(int block_in_cluster); /* -1 for the thread's own block */
void emulated_barrier(emulated_scope scope);
/* Waits for the whole warp, and returns what each of its lanes gave. */
const emulated_share *emulated_gather(emulated_share own);
/* Lets other threads run for as long as `word` holds `value`. */
void emulated_wait(const unsigned *word, unsigned value);
/* A copy happens as late as it may: when its group is waited for. `from` is NULL for zeros. */
void emulated_copy(void *to, const void *from, int bytes);
void emulated_commit(void);
void emulated_wait_copies(int pending_groups);
/* sums += A B by the layout of mma.m16n8k16. `operands` holds a lane's four words of A and two of B. */
void emulated_multiply(float *sums, const unsigned *operands, int is_bf16);
/* One wgmma of bf16. A is a lane's four `words`, or in shared memory when that is NULL. */
void emulated_warpgroup_multiply(float *sums, int columns, const unsigned *words, emulated_operand a,
                                 emulated_operand b, int adds);
float emulated_f16_value(unsigned short bits);
unsigned short emulated_f16_bits(float value);
unsigned long long emulated_nanoseconds(void);

#pragma GCC visibility pop

typedef struct emulated_kernel {
    void (*entry)(const void *arguments);
    int argument_bytes, threads, cluster;
} emulated_kernel;

/* NULL, or what went wrong. */
const char *emulated_launch(const emulated_kernel *kernel, const void *arguments, unsigned blocks,
                            unsigned shared_bytes);
/* Memory that starts as NaN and ends at a page which cannot be touched. */
void *guarded_allocate(unsigned long size_bytes, unsigned long alignment);
void guarded_free(void *memory, unsigned long size_bytes);

#ifdef __cplusplus
}
#endif

#endif

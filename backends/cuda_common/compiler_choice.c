/* Which NVRTC serves a card. The one that matches the driver is often wrong: 13 no longer compiles for Maxwell, Pascal
 * and Volta, though the driver that reports CUDA 13 still runs them. */
#include <stdio.h>
#include <string.h>

#include "compiler.h"
#include "nvrtc_places.h"

enum { LATEST_KNOWN_COMPUTE = 121 };

typedef enum fit { FIT_NONE, FIT_PTX, FIT_MACHINE_CODE, FIT_IN_FULL } fit;

/* The instructions that send between the blocks of a cluster came with 12.1. */
bool compiler_has_clusters(const cuda_compiler *compiler)
{
    return compiler->major > 12 || (compiler->major == 12 && compiler->minor >= 1);
}

/* Machine code runs on its own major at the same or a later minor, under a driver of the compiler's major or later.
 * PTX runs on any later card, but only under a driver that is no older than the compiler. */
static tft_error *aim(cuda_compiler *compiler, int compute, int driver_version, fit *out_fit)
{
    int lowest = compiler->targets[0];
    int highest = compiler->targets[compiler->target_count - 1];
    for (int i = 0; i < compiler->target_count; i++) {
        if (compiler->targets[i] / 10 == compute / 10 && compiler->targets[i] <= compute)
            compiler->target = compiler->targets[i];
    }
    compiler->makes_ptx = !compiler->target && compute > highest;
    if (compiler->makes_ptx) compiler->target = highest;
    if (!compiler->target) {
        return tft_failure("%d.%d compiles for %d.%d to %d.%d only", compiler->major, compiler->minor, lowest / 10,
                           lowest % 10, highest / 10, highest % 10);
    }
    if (1000 * compiler->major + (compiler->makes_ptx ? 10 * compiler->minor : 0) > driver_version)
        return tft_failure("%d.%d needs a newer driver", compiler->major, compiler->minor);
    compiler->is_specific = compute == 90 && compiler->target == 90 && compiler->major >= 12;
    bool is_full = compiler->target == compute && (compute < 90 || compiler_has_clusters(compiler));
    *out_fit = compiler->makes_ptx ? FIT_PTX : is_full ? FIT_IN_FULL : FIT_MACHINE_CODE;
    return NULL;
}

typedef struct choice {
    int compute, driver_version;
    cuda_compiler *best;
    fit best_fit;
    tft_text refusals;
} choice;

static tft_error *consider(choice *c, cuda_compiler *compiler)
{
    fit found = FIT_NONE;
    TFT_TRY(aim(compiler, c->compute, c->driver_version, &found));
    if (found < c->best_fit || (found == c->best_fit && compiler->target <= c->best->target)) return NULL;
    if (!compiler_load_builtins(compiler)) TFT_TRY(compiler_try(compiler));
    *c->best = *compiler;
    c->best_fit = found;
    return NULL;
}

static bool visit_for_choice(void *self, cuda_compiler *compiler, const tft_error *unusable)
{
    choice *c = self;
    tft_error *error = unusable ? NULL : consider(c, compiler);
    if (unusable || error)
        tft_text_format(&c->refusals, "%s: %.300s; ", compiler->path, tft_error_message(error ? error : unusable));
    tft_error_destroy(error);
    return c->best_fit != FIT_IN_FULL;
}

static bool is_listed(const tft_list *list, const void *item)
{
    for (int i = 0; i < list->count; i++) {
        if (list->items[i] == item) return true;
    }
    return false;
}

tft_error *compilers_visit(compiler_visitor *visit, void *self)
{
    tft_arena arena = {0};
    tft_list candidates = {0};
    tft_list visited = {0};
    tft_error *error = nvrtc_candidates(&arena, &candidates);
    bool goes_on = true;
    for (int i = 0; !error && goes_on && i < candidates.count; i++) {
        cuda_compiler compiler;
        tft_error *unusable = compiler_load(candidates.items[i], &compiler);
        bool was_a_guess = !compiler.library && !strchr(compiler.path, '/') && !nvrtc_is_named();
        if (!was_a_guess && !is_listed(&visited, compiler.library)) goes_on = visit(self, &compiler, unusable);
        if (compiler.library && !tft_list_push(&arena, &visited, compiler.library)) error = tft_error_no_memory();
        tft_error_destroy(unusable);
    }
    tft_arena_clear(&arena);
    return error;
}

/* A card that no release of ours has seen may need PTX, for which the compiler must be no newer than the driver. */
compiler_fix_text compiler_fix(int compute, int driver_version)
{
    int major = compute < 50 || driver_version < 12000 ? 11 : 12;
    char package[64];
    snprintf(package, sizeof package, "nvidia-cuda-nvrtc-cu%d", major);
    if (compute > LATEST_KNOWN_COMPUTE && driver_version >= 13000) {
        major = driver_version / 1000;
        snprintf(package, sizeof package, "'nvidia-cuda-nvrtc==%d.%d.*'", major, driver_version % 1000 / 10);
    }
    compiler_fix_text fix;
    snprintf(fix.text, sizeof fix.text, "%spython3 -m pip install --upgrade --target ~/" NVRTC_OWN_PLACE "/nvrtc-%d %s",
             nvrtc_is_named() ? "unset TFTRUN_NVRTC; " : "", major, package);
    return fix;
}

tft_error *compiler_open(int compute, int driver_version, cuda_compiler *out_compiler)
{
    choice c = {compute, driver_version, out_compiler};
    tft_error *error = compilers_visit(visit_for_choice, &c);
    if (!error && c.best_fit == FIT_NONE) {
        error = tft_failure("no NVRTC was found for compute %d.%d under a driver of CUDA %d.%d; %sto install one: %s",
                            compute / 10, compute % 10, driver_version / 1000, driver_version % 1000 / 10,
                            c.refusals.data ? c.refusals.data : "", compiler_fix(compute, driver_version).text);
    }
    tft_text_clear(&c.refusals);
    return error;
}

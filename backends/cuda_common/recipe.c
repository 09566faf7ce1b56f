/* Turns a recipe into CUDA text in which every size and stride is a constant. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <tftrun/c_locale.h>

#include "device.h"

extern const char cuda_header_source[], warpgroup_source[];

/* NULL once memory has run out, which the recipe remembers so that a describer need not check. */
static cuda_launch *current(tft_cuda_recipe *recipe)
{
    return recipe->failed || !recipe->launches.count ? NULL : recipe->launches.items[recipe->launches.count - 1];
}

static void begin(tft_cuda_recipe *recipe, const char *name, const char *source)
{
    cuda_launch launch = {.name = name, .source = source};
    recipe->failed |=
        !tft_list_push(&recipe->arena, &recipe->launches, tft_arena_copy(&recipe->arena, &launch, 1, sizeof launch));
}

static TFT_PRINTF(3) void define(tft_cuda_recipe *recipe, const char *name, const char *format, ...)
{
    cuda_launch *launch = current(recipe);
    char *value = NULL;
    va_list args;
    va_start(args, format);
    if (vasprintf(&value, format, args) < 0) value = NULL;
    va_end(args);
    recipe->failed |= !value;
    if (launch && value) tft_text_format(&launch->defines, "#define %s %s\n", name, value);
    free(value);
}

static const char *element_name(tft_dtype dtype)
{
    static const char *const names[] = {"",    "uint8_t", "uint8_t", "int8_t", "int32_t", "int64_t",
                                        "f16", "bf16",    "float",   "double", "float2",  "double2"};
    return names[dtype];
}

/* The power of two, up to 16 bytes, that divides the address of every row. */
static int row_alignment(const tft_tensor *tensor)
{
    uint64_t bits = 16 | (uint64_t)tensor->offset_bytes | (uintptr_t)tensor->buffer;
    for (int axis = 0; axis + 1 < tensor->rank; axis++) {
        if (tensor->shape[axis] > 1) bits |= (uint64_t)(tensor->strides[axis] * tft_dtype_bytes(tensor->dtype));
    }
    return (int)(bits & -bits);
}

static void write_row_offset(tft_text *text, const tft_tensor *tensor)
{
    tft_tensor rows = *tensor;
    rows.rank = (int)tft_max(rows.rank - 1, 0);
    tft_tensor_merge_axes(&rows, 1);
    int64_t inner = 1;
    for (int axis = rows.rank - 1; axis > 0; axis--) {
        tft_text_format(text, "r / %lldU %% %lldU * %lldU + ", (long long)inner, (long long)rows.shape[axis],
                        (long long)rows.strides[axis]);
        inner *= rows.shape[axis];
    }
    tft_text_format(text, "r / %lldU * %lldU", (long long)inner, (long long)rows.strides[0]);
}

static void add_tensor(tft_cuda_recipe *recipe, const char *name, const tft_tensor *tensor)
{
    static const tft_tensor absent = {.dtype = TFT_F32};
    cuda_launch *launch = current(recipe);
    recipe->failed |= launch && launch->tensor_count == MAX_ARGUMENTS;
    if (!launch || recipe->failed) return;
    const tft_tensor *shown = tensor ? tensor : &absent;
    int64_t width = tft_tensor_size(shown, -1);
    launch->arguments.tensors[launch->tensor_count++] = tft_tensor_data(tensor);
    launch->is_large |=
        tft_max(tft_tensor_span_bytes(shown) / tft_dtype_bytes(shown->dtype), tft_tensor_count(shown)) >= 1 << 30;
    tft_text_format(&launch->members, "    %s_type %s;\n", name, name);
    tft_text_format(&launch->types,
                    "struct %s_type : tensor_of<%s, %d, %lld, %lld, %lld, %d> { static DEVICE index_t "
                    "row(unsigned_index_t r) { return ",
                    name, element_name(shown->dtype), tensor != NULL, (long long)tft_tensor_rows(shown),
                    (long long)width, width > 1 ? (long long)shown->strides[shown->rank - 1] : 1, row_alignment(shown));
    write_row_offset(&launch->types, shown);
    tft_text_format(&launch->types, "; } };\n");
}

static void add_scratch(tft_cuda_recipe *recipe, tft_tensor *tensor)
{
    tensor->buffer = recipe->call->workspace.buffer;
    tensor->offset_bytes = recipe->call->workspace.offset_bytes + recipe->scratch_bytes;
    recipe->scratch_bytes += tft_round_up(tft_tensor_span_bytes(tensor), 256);
}

static void set_shape(tft_cuda_recipe *recipe, int64_t blocks, int threads, int64_t shared_bytes, int cluster)
{
    cuda_launch *launch = current(recipe);
    if (!launch) return;
    launch->blocks = blocks;
    launch->threads = threads;
    launch->shared_bytes = shared_bytes;
    launch->cluster = cluster;
}

static void use_warpgroups(tft_cuda_recipe *recipe)
{
    cuda_launch *launch = current(recipe);
    if (launch) launch->uses_warpgroups = true;
}

void recipe_fill_services(tft_cuda_services *services)
{
    services->begin = begin;
    services->define = define;
    services->tensor = add_tensor;
    services->scratch = add_scratch;
    services->shape = set_shape;
    services->use_warpgroups = use_warpgroups;
}

bool recipe_describe(const tft_call *call, int variant, tft_cuda_recipe *out_recipe)
{
    TFT_USE_C_LOCALE();
    const tft_cuda_services *services = tft_cuda(call);
    *out_recipe = (tft_cuda_recipe){.call = call};
    bool fits = ((const tft_cuda_kernel *)call->kernel->data)->describe(call, variant, out_recipe);
    for (int i = 0; i < out_recipe->launches.count; i++) {
        const cuda_launch *launch = out_recipe->launches.items[i];
        out_recipe->failed |= launch->defines.failed || launch->types.failed || launch->members.failed;
        fits = fits && launch->shared_bytes <= services->shared_limit_bytes && launch->threads <= 1024 &&
               launch->blocks <= INT32_MAX;
        fits = fits && (launch->cluster == 1 || (services->features & TFT_CUDA_CLUSTERS));
    }
    return fits && !out_recipe->failed;
}

void recipe_clear(tft_cuda_recipe *recipe)
{
    for (int i = 0; i < recipe->launches.count; i++) {
        cuda_launch *launch = recipe->launches.items[i];
        tft_text_clear(&launch->defines);
        tft_text_clear(&launch->types);
        tft_text_clear(&launch->members);
    }
    tft_arena_clear(&recipe->arena);
    recipe->launches = (tft_list){0};
}

static const char *text_of(const tft_text *text)
{
    return text->data ? text->data : "";
}

static void write_source(const tft_call *call, const cuda_launch *launch, bool profiling, tft_text *source)
{
    tft_dtype compute_type = tft_node_compute_type(call->node);
    tft_text_format(
        source, "#define GENERATION %d\n#define REAL %s\n#define MIXED %d\n#define LARGE %d\n#define PROFILING %d\n",
        tft_cuda(call)->compute, element_name(compute_type), compute_type != TFT_F32, launch->is_large, profiling);
    tft_text_format(source, "#define SLICED %d\n", ((const cuda_device *)call->device)->has_watchdog);
    tft_text_format(source, "#define BLOCKS %lld\n#define THREADS %d\n#define CLUSTER %d\n#define SHARED_BYTES %lld\n",
                    (long long)launch->blocks, launch->threads, launch->cluster, (long long)launch->shared_bytes);
    tft_text_format(source, "%s%sstruct Args {\n    unsigned long long *times;\n    int64_t first_block;\n%s};\n",
                    cuda_header_source, text_of(&launch->types), text_of(&launch->members));
    if (launch->uses_warpgroups) tft_text_format(source, "%s", warpgroup_source);
    tft_text_format(source, "%s#ifndef RESIDENT_BLOCKS\n#define RESIDENT_BLOCKS 1\n#endif\n%s\nENTRY(%s)\n",
                    text_of(&launch->defines), launch->source, launch->name);
}

tft_error *recipe_request(tft_cuda_recipe *recipe)
{
    cuda_device *device = recipe->call->device;
    for (int i = 0; i < recipe->launches.count; i++) {
        cuda_launch *launch = recipe->launches.items[i];
        tft_text source = {0};
        write_source(recipe->call, launch, device->profiling, &source);
        TFT_TRY(module_request(device, launch->name, &source, (int)launch->shared_bytes, &launch->module));
    }
    return NULL;
}

cache_key recipe_key(const tft_cuda_recipe *recipe)
{
    cache_key key = cache_key_add((cache_key){0}, ((const cuda_device *)recipe->call->device)->description);
    for (int i = 0; i < recipe->launches.count; i++) {
        tft_text source = {0};
        write_source(recipe->call, recipe->launches.items[i], false, &source);
        key = cache_key_add(key, text_of(&source));
        tft_text_clear(&source);
    }
    return key;
}

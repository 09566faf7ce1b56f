/* Every CUDA kernel and each of its variants, compiled to machine code by a real NVRTC for the card that the stand-in
 * driver plays. That driver refuses a kernel whose static and dynamic shared memory exceed the card's limit.
 *
 * The calls come from the conformance cases and from the shipped graphs. Each variant is compiled once for each compute
 * type, at the first shape that it fits, and the smallest cases come first. */
#include <glob.h>

#include "device.h"

#include "cases.h"

/* The backends are plugins, and this copy of their code only describes and compiles. */
const cuda_family this_family;

static struct {
    bool compiles;
    tft_list variants; /* a name for each that has been seen */
    int64_t (*workspace_bytes)(const tft_call *call);
} seen;

static bool is_seen(const char *start)
{
    for (int i = 0; i < seen.variants.count; i++) {
        if (strncmp(seen.variants.items[i], start, strlen(start)) == 0) return true;
    }
    return false;
}

static const char *kernel_name(const tft_kernel *kernel)
{
    return tft_arena_format(&scratch, "%s by %s,", kernel->op, kernel->name);
}

/* A kernel's first variant may choose among several texts, so the names of its launches count too. */
static const char *variant_name(const tft_cuda_recipe *recipe, int variant)
{
    const tft_call *call = recipe->call;
    bool is_tiled = call->kernel->flags & TFT_KERNEL_TUNED;
    const char *name = tft_arena_format(&scratch, "%s variant %d, %s:", kernel_name(call->kernel), variant,
                                        is_tiled ? tft_dtype_name(tft_node_compute_type(call->node)) : "any type");
    for (int i = 0; i < recipe->launches.count; i++)
        name = tft_arena_format(&scratch, "%s %s", name, ((const cuda_launch *)recipe->launches.items[i])->name);
    return tft_arena_format(&scratch, "%s.", name);
}

/* The planner asks this of each call that it keeps, even in a plan that is only described. */
static int64_t take_variants(const tft_call *call)
{
    for (int variant = 0; variant < call_variant_count(call); variant++) {
        tft_cuda_recipe recipe;
        const char *name = recipe_describe(call, variant, &recipe) ? variant_name(&recipe, variant) : NULL;
        if (name && !is_seen(name)) {
            ck_assert(tft_list_push(&scratch, &seen.variants, name));
            if (seen.compiles) MUST(recipe_request(&recipe));
        }
        recipe_clear(&recipe);
    }
    return seen.workspace_bytes(call);
}

static int64_t case_size(const tft_case *tested)
{
    int64_t size = 0;
    for (int i = 0; i < TFT_CASE_MOST_INPUTS && tested->inputs[i].name; i++) {
        int64_t count = 1;
        for (int axis = 0; axis < TFT_MAX_RANK && tested->inputs[i].shape[axis]; axis++)
            count *= tested->inputs[i].shape[axis];
        size += count;
    }
    return size;
}

static int compare_sizes(const void *a, const void *b)
{
    int64_t difference = case_size(*(const tft_case *const *)a) - case_size(*(const tft_case *const *)b);
    return (difference > 0) - (difference < 0);
}

static void plan_case(tft_runtime *runtime, const tft_case *tested, bool mixed)
{
    trial planned;
    MUST(trial_open(&planned, tested, runtime, (trial_options){true, mixed, .describe_only = true}));
    trial_close(&planned);
}

static void plan_cases(tft_runtime *runtime)
{
    tft_list cases = {0};
    for (int i = 0; case_at(i); i++) ck_assert(tft_list_push(&scratch, &cases, case_at(i)));
    ck_assert_ptr_nonnull(cases.items);
    qsort(cases.items, (size_t)cases.count, sizeof *cases.items, compare_sizes);
    for (int i = 0; i < cases.count; i++) {
        const tft_case *tested = cases.items[i];
        MUST(tft_runtime_set_option(runtime, "kernel", "baseline"));
        if (!(tested->flags & TFT_CASE_LARGE)) plan_case(runtime, tested, false);
        MUST(tft_runtime_set_option(runtime, "kernel", "tiled"));
        plan_case(runtime, tested, false);
        plan_case(runtime, tested, true);
    }
}

/* A graph that needs another's results cannot be planned here. If it has kernels of its own, they need cases. */
static void plan_graph(tft_runtime *runtime, const char *path, const tft_graph_options *options)
{
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    tft_error *error = tft_graph_load(registry, path, options, &graph);
    if (!error) error = tft_run_create(runtime, TFT_RUN_DESCRIBE, &run);
    if (!error) error = tft_run_graph(run, graph);
    tft_error_destroy(error);
    tft_run_destroy(run);
    tft_graph_destroy(graph);
}

/* Backtests and explanations are planned only once there is a model. */
static void plan_graphs(tft_runtime *runtime)
{
    glob_t found;
    ck_assert_int_eq(
        glob(tft_arena_format(&scratch, "%s/*.yaml", tft_registry_graph_directory(registry)), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) plan_graph(runtime, found.gl_pathv[i], NULL);
    globfree(&found);
    const char *settings[] = {tft_arena_format(&scratch, "model=%s", fixture("model_format_1.safetensors")),
                              tft_arena_format(&scratch, "data=%s", fixture("shops.csv")), "from=2024-01-20",
                              "batch=2"};
    plan_graph(runtime, "evaluate.yaml",
               &(tft_graph_options){sizeof(tft_graph_options), TFT_COUNT(settings), settings});
}

static cuda_device *plan_everything(void)
{
    tft_runtime *runtime = make_runtime("auto", NULL);
    tft_device *device = NULL;
    MUST(tft_runtime_device(runtime, &device));
    ck_assert_msg(strncmp(tft_device_backend_name(device), "cuda_", 5) == 0, "no CUDA backend took the card");
    cuda_device *card = tft_device_get_info(device)->handle;
    seen.workspace_bytes = card->services.workspace_bytes;
    card->services.workspace_bytes = take_variants;
    plan_cases(runtime);
    plan_graphs(runtime);
    return card;
}

START_TEST(every_variant_compiles_and_fits)
{
    seen.compiles = true;
    cuda_device *card = plan_everything();
    const char *target = getenv("EMULATED_COMPUTE");
    ck_assert(target && card->compiler.target == strtol(target, NULL, 10));
    MUST(modules_commit(card));
    for (int i = 0; getenv("TFTRUN_LOG") && i < seen.variants.count; i++) puts(seen.variants.items[i]);
    printf("%s: %d variants in %d kernels\n", card->description, seen.variants.count, card->loaded_count);
    fflush(stdout);
}
END_TEST

START_TEST(every_kernel_is_reached_on_some_card)
{
    static const char *const cards[] = {"52", "75", "90"};
    for (int i = 0; i < TFT_COUNT(cards); i++) {
        setenv("EMULATED_COMPUTE", cards[i], 1);
        plan_everything();
    }
    const tft_kernel *kernel = NULL;
    for (int i = 0; (kernel = tft_registry_kernel(registry, i)); i++) {
        if (strcmp(kernel->dialect, TFT_DIALECT_CUDA) != 0 || !(kernel->features & TFT_CUDA_RECIPES)) continue;
        ck_assert_msg(is_seen(kernel_name(kernel)),
                      "no conformance case or shipped graph reaches %s so it is never compiled", kernel_name(kernel));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests,
                   getenv("EMULATED_COMPUTE") ? every_variant_compiles_and_fits : every_kernel_is_reached_on_some_card);
}

/* Tuning. A call's variants run on the real data of a step, and each must give the default's result before
 * its time counts. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

/* What tuning usually gains over the guesses, and what compiling one variant costs a core. */
#define USUAL_GAIN 0.03
#define COMPILE_SECONDS 1.0

typedef struct choice {
    cache_key key;
    int variant;
} choice;

/* With no memory for this, the call is only considered again. */
static void keep_for_this_run(cuda_device *device, cache_key key, int variant)
{
    choice kept = {key, variant};
    (void)!tft_list_push(&device->arena, &device->choices, tft_arena_copy(&device->arena, &kept, 1, sizeof kept));
}

int tuner_recall(const tft_call *call, cache_key key)
{
    cuda_device *device = call->device;
    for (int i = 0; i < device->choices.count; i++) {
        const choice *kept = device->choices.items[i];
        if (memcmp(&kept->key, &key, sizeof key) == 0) return kept->variant;
    }
    tft_text content = {0};
    int32_t variant = -1;
    if (cache_read("tuning", key, &content) && content.size == sizeof variant)
        memcpy(&variant, content.data, sizeof variant);
    tft_text_clear(&content);
    if (variant < 0 || variant >= call_variant_count(call)) return -1;
    cuda_count(device, "tunings_recalled", 1);
    keep_for_this_run(device, key, variant);
    return variant;
}

static tft_error *time_recipe(const tft_cuda_recipe *recipe, int repeats, double *out_seconds)
{
    const cuda_device *device = recipe->call->device;
    TFT_TRY(recipe_launch(recipe));
    TFT_TRY(cuda_timer_start(device));
    for (int i = 0; i < repeats; i++) TFT_TRY(recipe_launch(recipe));
    TFT_TRY(cuda_timer_stop(device, out_seconds));
    *out_seconds /= repeats;
    return NULL;
}

static bool tunes_all(const cuda_device *device)
{
    return tft_runtime_number(device->runtime, "autotune", 0) != 0;
}

static bool tuning_pays(const tft_call *call, double seconds)
{
    const cuda_device *device = call->device;
    int64_t turns = tft_divide_up(call_variant_count(call), tft_runtime_threads(device->runtime));
    return USUAL_GAIN * seconds > COMPILE_SECONDS * (double)turns;
}

static tft_error *request_variants(const tft_call *call)
{
    tft_error *error = NULL;
    for (int variant = 0; !error && variant < call_variant_count(call); variant++) {
        tft_cuda_recipe recipe;
        if (recipe_describe(call, variant, &recipe)) error = recipe_request(&recipe);
        recipe_clear(&recipe);
    }
    return error;
}

tft_error *tuner_consider(const tft_call *call, int64_t expected_runs)
{
    cuda_call *state = call_state(call);
    if (!state || !state->may_tune) return NULL;
    if (!tunes_all(call->device)) {
        double seconds = 0;
        TFT_TRY(time_recipe(&state->recipe, 1, &seconds));
        state->may_tune = tuning_pays(call, seconds * (double)expected_runs);
    }
    return state->may_tune ? request_variants(call) : NULL;
}

static float half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    float magnitude =
        exponent == 31 ? NAN : ldexpf((float)((bits & 1023) + (exponent ? 1024 : 0)), (exponent ? exponent : 1) - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static double element_value(tft_dtype dtype, const void *data, int64_t index)
{
    if (dtype == TFT_F16) return half_value(((const uint16_t *)data)[index]);
    if (dtype == TFT_F32 || dtype == TFT_C64) return ((const float *)data)[index];
    if (dtype == TFT_F64 || dtype == TFT_C128) return ((const double *)data)[index];
    uint32_t bits = (uint32_t)((const uint16_t *)data)[index] << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Variants differ in the order of their sums, and so in how they round. */
static bool agrees(const tft_call *call, const tft_tensor *tensor, const void *expected, const void *given)
{
    if (memcmp(expected, given, (size_t)tft_tensor_span_bytes(tensor)) == 0) return true;
    if (tensor->dtype < TFT_F16) return false;
    double size = 0;
    double difference = 0;
    for (int64_t i = 0; i < tft_tensor_count(tensor) * (tensor->dtype >= TFT_C64 ? 2 : 1); i++) {
        double wanted = element_value(tensor->dtype, expected, i);
        double error = element_value(tensor->dtype, given, i) - wanted;
        size += wanted * wanted;
        difference += error * error;
    }
    bool is_double = tensor->dtype == TFT_F64 || tensor->dtype == TFT_C128;
    double tolerance = tft_node_compute_type(call->node) != TFT_F32 ? 1e-2 : is_double ? 1e-12 : 1e-5;
    return sqrt(difference) <= tolerance * sqrt(size);
}

typedef struct trial {
    tft_call *call;
    tft_arena arena;
    tft_list outputs;  /* their tensors */
    tft_list expected; /* what the default made of each */
    void *given;
} trial;

static tft_error *download(const trial *t, const tft_tensor *tensor, void *out_data)
{
    return cuda_fetch(t->call->device, tft_tensor_data(tensor), out_data, tft_tensor_span_bytes(tensor));
}

static tft_error *record_expected(trial *t)
{
    int64_t most_bytes = 0;
    for (const tft_port *port = tft_node_op(t->call->node)->outputs; port->name; port++) {
        const tft_tensor *tensor = tft_output_tensor(t->call->node, port->name);
        if (!tensor) continue;
        void *copy = tft_arena_array(&t->arena, tft_tensor_span_bytes(tensor), 1);
        if (!tft_list_push(&t->arena, &t->expected, copy) || !tft_list_push(&t->arena, &t->outputs, tensor))
            return tft_error_no_memory();
        TFT_TRY(download(t, tensor, copy));
        most_bytes = tft_max(most_bytes, tft_tensor_span_bytes(tensor));
    }
    t->given = tft_arena_array(&t->arena, most_bytes, 1);
    return t->given ? NULL : tft_error_no_memory();
}

/* Outputs start as NaN, so that one which a variant fails to write is noticed. A wrong variant takes for ever. */
static tft_error *try_variant(const trial *t, tft_cuda_recipe *recipe, double *out_seconds)
{
    const cuda_device *device = t->call->device;
    *out_seconds = INFINITY;
    TFT_TRY(recipe_request(recipe));
    for (int i = 0; i < t->outputs.count; i++) {
        const tft_tensor *tensor = t->outputs.items[i];
        TFT_TRY(DRIVER_CALL(&device->driver, cuMemsetD8Async, tft_tensor_data(tensor), 0xFF,
                            (size_t)tft_tensor_span_bytes(tensor), device->stream));
    }
    double first_seconds = 0;
    TFT_TRY(time_recipe(recipe, 1, &first_seconds));
    for (int i = 0; i < t->outputs.count; i++) {
        TFT_TRY(download(t, t->outputs.items[i], t->given));
        if (!agrees(t->call, t->outputs.items[i], t->expected.items[i], t->given)) return NULL;
    }
    return time_recipe(recipe, first_seconds < 1e-3 ? 16 : 1, out_seconds);
}

static tft_error *find_fastest(const trial *t, cuda_call *state)
{
    const cuda_device *device = t->call->device;
    double fastest = INFINITY;
    for (int variant = 0; variant < call_variant_count(t->call); variant++) {
        tft_cuda_recipe recipe;
        double seconds = INFINITY;
        bool fits = recipe_describe(t->call, variant, &recipe);
        tft_error *error = fits ? try_variant(t, &recipe, &seconds) : NULL;
        if (fits && !error) {
            cuda_count(device, isfinite(seconds) ? "variants_timed" : "variants_refused", 1);
            tft_log(device->runtime, TFT_LOG_DEBUG, "tuning %s of node \"%s\" on %s: variant %d %s %.1f us",
                    t->call->kernel->op, tft_node_name(t->call->node),
                    tft_tensor_text(tft_input_tensor(t->call->node, NULL)).text, variant,
                    isfinite(seconds) ? "takes" : "differs:", 1e6 * seconds);
        }
        /* A small lead is noise, and the earlier variant stays. */
        bool wins = !error && seconds < 0.97 * fastest;
        recipe_clear(wins ? &state->recipe : &recipe);
        TFT_TRY(error);
        if (!wins) continue;
        fastest = seconds;
        state->recipe = recipe;
        t->call->choice = variant + 1;
    }
    return NULL;
}

tft_error *tuner_choose(tft_call *call)
{
    cuda_call *state = call_state(call);
    if (!state || !state->may_tune) return NULL;
    state->may_tune = false;
    /* An earlier call of the same step may have had this very shape, and the two must agree from run to run. */
    int recalled = tuner_recall(call, state->tuning_key);
    if (recalled >= 0) {
        TFT_TRY(call_take_variant(call, recalled) ? recipe_request(&state->recipe) : tft_error_no_memory());
        return recipe_launch(&state->recipe);
    }
    double start = tft_seconds();
    trial t = {call};
    tft_error *error = record_expected(&t);
    if (!error) error = find_fastest(&t, state);
    tft_arena_clear(&t.arena);
    TFT_TRY(error);
    cuda_count(call->device, "kernels_tuned", 1);
    cuda_count(call->device, "tuning_seconds", tft_seconds() - start);
    keep_for_this_run(call->device, state->tuning_key, call_variant(call));
    cache_write("tuning", state->tuning_key, &(int32_t){call_variant(call)}, sizeof(int32_t));
    return recipe_launch(&state->recipe);
}

tft_error *tuner_settle(tft_call *call, int64_t expected_runs, double seconds)
{
    cuda_device *device = call->device;
    cuda_call *state = call_state(call);
    if (!state || !state->may_tune) return NULL;
    state->may_tune = tunes_all(device) || tuning_pays(call, seconds * (double)expected_runs);
    if (!state->may_tune) {
        keep_for_this_run(call->device, state->tuning_key, call_variant(call));
        return NULL;
    }
    TFT_TRY(request_variants(call));
    TFT_TRY(modules_commit(device));
    return tuner_choose(call);
}

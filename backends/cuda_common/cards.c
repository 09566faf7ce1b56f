#include "cards.h"

#include <string.h>
#include <tftrun/dialects/cuda.h>

tft_error *card_read(const cuda_driver *driver, int index, cuda_card *out_card)
{
    int major = 0;
    int minor = 0;
    *out_card = (cuda_card){index};
    const struct {
        int attribute;
        int *value;
    } attributes[] = {
        {CUDA_COMPUTE_MAJOR, &major},
        {CUDA_COMPUTE_MINOR, &minor},
        {CUDA_MULTIPROCESSOR_COUNT, &out_card->multiprocessors},
        {CUDA_THREADS_PER_MULTIPROCESSOR, &out_card->threads_per_multiprocessor},
        {CUDA_CLOCK_KILOHERTZ, &out_card->kilohertz},
        {CUDA_SHARED_BYTES_OPT_IN, &out_card->shared_limit_bytes},
        {CUDA_HAS_WATCHDOG, &out_card->has_watchdog},
    };
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGet, &out_card->ordinal, index));
    TFT_TRY(DRIVER_CALL(driver, cuDeviceGetName, out_card->name, sizeof out_card->name - 1, out_card->ordinal));
    for (int i = 0; i < TFT_COUNT(attributes); i++)
        TFT_TRY(
            DRIVER_CALL(driver, cuDeviceGetAttribute, attributes[i].value, attributes[i].attribute, out_card->ordinal));
    out_card->compute = 10 * major + minor;
    return DRIVER_CALL(driver, cuDeviceTotalMem_v2, &out_card->memory_bytes, out_card->ordinal);
}

static int lanes_per_multiprocessor(int compute)
{
    if (compute < 50) return 192;
    return compute == 60 || (compute >= 70 && compute <= 80) ? 64 : 128;
}

/* The card's FP32 peak in GFLOP/s, tripled by a backend that uses tensor cores. */
static int score_of(const cuda_card *card)
{
    double peak = 2e-6 * card->multiprocessors * lanes_per_multiprocessor(card->compute) * card->kilohertz;
    return (int)tft_max((int64_t)peak, 2) * (this_family.lowest_compute >= 75 ? 3 : 1);
}

static bool has_sibling(const tft_registry *registry)
{
    const tft_backend *backend = NULL;
    for (int i = 0; (backend = tft_registry_backend(registry, i)); i++) {
        if (strcmp(backend->dialect, TFT_DIALECT_CUDA) == 0 && strcmp(backend->name, this_family.name) != 0)
            return true;
    }
    return false;
}

/* A card that another backend may take is no cause for a warning. */
static tft_error *check_age(const tft_runtime *runtime, const cuda_card *card)
{
    int lowest = this_family.lowest_compute;
    int held = (int)tft_min(card->compute, (int64_t)tft_runtime_number(runtime, "cuda-generation", card->compute));
    if (held >= lowest) return NULL;
    bool may_be_served = lowest > OLDEST_COMPUTE && has_sibling(tft_runtime_registry(runtime));
    return tft_error_new(may_be_served ? TFT_ERROR_UNSUPPORTED : TFT_ERROR_FAILURE,
                         "it %s compute %d.%d, and this backend needs %d.%d",
                         held < card->compute ? "is held to" : "has", held / 10, held % 10, lowest / 10, lowest % 10);
}

static tft_error *consider(const tft_runtime *runtime, int index, card_choice *best)
{
    cuda_card card;
    cuda_compiler compiler;
    TFT_TRY(tft_error_context(card_read(&best->driver, index, &card), "device %d", index));
    tft_error *error = check_age(runtime, &card);
    if (!error) error = compiler_open(card.compute, best->driver.version, &compiler);
    if (error) return tft_error_context(error, "device %d, %s", index, card.name);
    if (score_of(&card) <= best->score) return NULL;
    best->card = card;
    best->compiler = compiler;
    best->score = score_of(&card);
    return NULL;
}

/* Of two reasons, keeps the one that the user can do something about. */
static tft_error *graver(tft_error *first, tft_error *second)
{
    bool takes_second = !first || (second && tft_error_get_kind(first) == TFT_ERROR_UNSUPPORTED);
    tft_error_destroy(takes_second ? first : second);
    return takes_second ? second : first;
}

tft_error *cards_choose(const tft_runtime *runtime, bool warns, card_choice *out_choice)
{
    *out_choice = (card_choice){0};
    TFT_TRY(driver_open(&out_choice->driver));
    TFT_TRY(DRIVER_CALL(&out_choice->driver, cuDeviceGetCount, &out_choice->card_count));
    int count = out_choice->card_count;
    int wanted = (int)tft_runtime_number(runtime, "device", -1);
    if (!count) return tft_error_new(TFT_ERROR_UNSUPPORTED, "the driver sees no card");
    if (wanted >= count)
        return tft_bad_input("--device is %d, but the cards are numbered from 0 to %d", wanted, count - 1);
    tft_error *reason = NULL;
    for (int index = 0; index < count; index++) {
        if (wanted < 0 || wanted == index) reason = graver(reason, consider(runtime, index, out_choice));
    }
    if (!out_choice->score) return reason;
    if (warns && reason && tft_error_get_kind(reason) != TFT_ERROR_UNSUPPORTED)
        tft_log(runtime, TFT_LOG_WARN, "%s passes over %s", this_family.name, tft_error_message(reason));
    tft_error_destroy(reason);
    return NULL;
}

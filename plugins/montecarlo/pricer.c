#include "pricer.h"

#include <tftrun/emit.h>

/* These bound the plan's memory, at about 10 MB. */
enum { MOST_RUN_TILES = 1 << 16, MOST_RUN_ROWS = 1 << 12 };
enum { PLACE_BYTES = 256 };

static bool is_host(const pricer *p)
{
    const tft_backend *backend = NULL;
    for (int i = 0; (backend = tft_registry_backend(tft_runtime_registry(p->runtime), i)); i++) {
        if (strcmp(backend->name, tft_device_backend_name(p->device)) == 0) break;
    }
    return backend && (backend->flags & TFT_BACKEND_HOST_MEMORY);
}

/* A run fills the device, and still ends soon enough to answer an interrupt. It takes whole contracts, or else whole
 * bundles of one. */
static void size_runs(pricer *p, int64_t row_count)
{
    path_rules rules = p->settings.rules;
    int64_t tile_paths = (int64_t)tile_rounds(rules) * TILE_LANES * GROUP_PATHS;
    int64_t run_steps = is_host(p) ? (int64_t)tft_runtime_threads(p->runtime) << 27 : INT64_C(1) << 34;
    int64_t most = p->settings.most_tiles ? p->settings.most_tiles : run_steps / (tile_paths * rules.steps);
    most = tft_round_up(tft_max(tft_min(most, MOST_RUN_TILES), 1), BUNDLE_TILES);
    p->contract_tiles = tft_divide_up(sample_count(&p->settings), tile_paths);
    p->tiles = tft_min(p->contract_tiles, most);
    p->rows = tft_min(tft_min(most / p->tiles, MOST_RUN_ROWS), row_count);
}

static void emit_sums(pricer *p)
{
    path_rules rules = p->settings.rules;
    tft_builder_label(p->builder, "paths");
    p->terms = tft_builder_input(p->builder, TFT_TENSOR(p->settings.fp64 ? TFT_F64 : TFT_F32, p->rows, TERM_SIZE));
    p->place = tft_builder_input(p->builder, TFT_TENSOR(TFT_I64, PLACE_SIZE));
    tft_value *sums =
        TFT_APPLY(p->builder, "path_sums", TFT_IN("terms", p->terms), TFT_IN("place", p->place),
                  PATH_ARGS(rules, p->settings.fp64), TFT_INT("antithetic", rules.antithetic),
                  TFT_INT("control", rules.control), TFT_INT("greeks", rules.greeks), TFT_INT("tiles", p->tiles));
    p->sums = tft_builder_keep(p->builder, sums);
}

static tft_error *allocate(pricer *p)
{
    int64_t terms_bytes = tft_tensor_span_bytes(tft_value_tensor(p->terms));
    p->host_terms = tft_arena_array(&p->arena, terms_bytes, 1);
    p->host_sums = tft_arena_array(&p->arena, tft_tensor_count(tft_value_tensor(p->sums)), sizeof(double));
    p->totals = tft_arena_array(&p->arena, p->rows * ALL_SUMS, sizeof(double));
    if (!p->host_terms || !p->host_sums || !p->totals) return tft_error_no_memory();
    TFT_TRY(tft_device_allocate(p->device, PLACE_BYTES + terms_bytes, &p->buffer));
    tft_value_bind(p->place, p->buffer, 0);
    tft_value_bind(p->terms, p->buffer, PLACE_BYTES);
    return NULL;
}

tft_error *pricer_open(pricer *p, tft_runtime *runtime, const pricing *settings, int64_t row_count, bool describe_only)
{
    *p = (pricer){*settings, runtime};
    TFT_TRY(tft_runtime_device(runtime, &p->device));
    size_runs(p, row_count);
    TFT_TRY(tft_builder_create(p->device, &(tft_builder_options){sizeof(tft_builder_options), .batch = p->rows},
                               &p->builder));
    emit_sums(p);
    TFT_TRY(tft_builder_error(p->builder));
    if (!describe_only) TFT_TRY(allocate(p));
    return tft_plan_create(p->builder, &(tft_plan_options){sizeof(tft_plan_options), describe_only}, &p->plan);
}

static tft_error *write_terms(pricer *p, const double *contracts, int64_t count)
{
    for (int64_t row = 0; row < count; row++) {
        double terms[TERM_SIZE];
        set_pricing_terms(&p->settings, contracts + row * CONTRACT_SIZE, terms);
        for (int i = 0; i < TERM_SIZE; i++) {
            if (p->settings.fp64) {
                ((double *)p->host_terms)[row * TERM_SIZE + i] = terms[i];
            } else {
                ((float *)p->host_terms)[row * TERM_SIZE + i] = (float)terms[i];
            }
        }
    }
    return tft_plan_write(p->plan, p->terms, p->host_terms);
}

/* Bundles are added one by one in their order, so a total does not depend on how they were shared among runs. */
static tft_error *add_run(pricer *p, const int64_t *place)
{
    int64_t bundles = tft_size(p->sums, 1);
    TFT_TRY(tft_runtime_poll(p->runtime));
    TFT_TRY(tft_plan_write(p->plan, p->place, place));
    TFT_TRY(tft_plan_run(p->plan));
    TFT_TRY(tft_plan_read(p->plan, p->sums, p->host_sums));
    for (int64_t bundle = 0; bundle < place[PLACE_ROWS] * bundles; bundle++) {
        double *totals = p->totals + bundle / bundles * ALL_SUMS;
        for (int i = 0; i < ALL_SUMS; i++) totals[i] += p->host_sums[bundle * ALL_SUMS + i];
    }
    return NULL;
}

tft_error *pricer_run(pricer *p, const double *contracts, int64_t first_row, int64_t count, valuation *out_values)
{
    memset(p->totals, 0, (size_t)(count * ALL_SUMS) * sizeof *p->totals);
    TFT_TRY(write_terms(p, contracts, count));
    for (int64_t tile = 0; tile < p->contract_tiles; tile += p->tiles)
        TFT_TRY(
            add_run(p, (int64_t[PLACE_SIZE]){p->settings.seed, first_row, count, tile, sample_count(&p->settings)}));
    for (int64_t row = 0; row < count; row++)
        out_values[row] = value_contract(&p->settings, contracts + row * CONTRACT_SIZE, p->totals + row * ALL_SUMS);
    return NULL;
}

void pricer_close(pricer *p)
{
    tft_plan_destroy(p->plan);
    tft_builder_destroy(p->builder);
    if (p->buffer) tft_device_release(p->device, p->buffer);
    tft_arena_clear(&p->arena);
}

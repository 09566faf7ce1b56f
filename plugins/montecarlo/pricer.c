#include "pricer.h"

#include <tftrun/emit.h>
#include <tftrun/ranks.h>

/* These bound the plan's memory, at about 10 MB. */
enum { MOST_RUN_TILES = 1 << 16, MOST_RUN_BUNDLES = 1 << 12, MOST_ROWS = 1 << 12 };
/* What each rank computes between two exchanges: about 30 ms of an H100. */
enum { STAGE_BUNDLES = 1 << 14 };
enum { PLACE_BYTES = 256 };

/* A run fills the device, and still ends soon enough to answer an interrupt. Only its size depends on the device. */
static void divide_work(pricer *p, int64_t row_count)
{
    path_rules rules = p->settings.rules;
    int ranks = tft_runtime_rank_count(p->runtime);
    int64_t tile_paths = (int64_t)tile_rounds(rules) * TILE_LANES * GROUP_PATHS;
    int64_t contract_tiles = tft_divide_up(sample_count(&p->settings), tile_paths);
    p->rows = tft_min(row_count, MOST_ROWS);
    p->bundle_tiles = tft_min(contract_tiles, BUNDLE_TILES);
    p->contract_bundles = tft_divide_up(contract_tiles, BUNDLE_TILES);
    p->stage_bundles = tft_min(p->rows * p->contract_bundles, (int64_t)STAGE_BUNDLES * ranks);

    int64_t run_steps =
        tft_device_is_host(p->device) ? (int64_t)tft_runtime_threads(p->runtime) << 27 : INT64_C(1) << 34;
    int64_t run_tiles = p->settings.most_tiles ? p->settings.most_tiles : run_steps / (tile_paths * rules.steps);
    int64_t fitting = tft_min(tft_min(run_tiles, MOST_RUN_TILES) / p->bundle_tiles, MOST_RUN_BUNDLES);
    p->run_bundles = tft_min(tft_max(fitting, 1), tft_divide_up(p->stage_bundles, ranks));
}

static void emit_sums(pricer *p)
{
    path_rules rules = p->settings.rules;
    tft_builder_label(p->builder, "paths");
    p->terms = tft_builder_input(p->builder, TFT_TENSOR(p->settings.fp64 ? TFT_F64 : TFT_F32, p->rows, TERM_SIZE));
    p->place = tft_builder_input(p->builder, TFT_TENSOR(TFT_I64, PLACE_SIZE));
    tft_value *sums = TFT_APPLY(p->builder, "path_sums", TFT_IN("terms", p->terms), TFT_IN("place", p->place),
                                PATH_ARGS(rules, p->settings.fp64), TFT_INT("antithetic", rules.antithetic),
                                TFT_INT("control", rules.control), TFT_INT("greeks", rules.greeks),
                                TFT_INT("bundles", p->run_bundles), TFT_INT("tiles", p->bundle_tiles));
    p->sums = tft_builder_keep(p->builder, sums);
}

/* A run is read whole, so the last of a stage may reach past it. */
static tft_error *allocate(pricer *p)
{
    int64_t terms_bytes = tft_tensor_span_bytes(tft_value_tensor(p->terms));
    p->host_terms = tft_arena_array(&p->arena, terms_bytes, 1);
    p->stage = tft_arena_array(&p->arena, p->stage_bundles + p->run_bundles, sizeof *p->stage);
    p->totals = tft_arena_array(&p->arena, p->rows, sizeof *p->totals);
    if (!p->host_terms || !p->stage || !p->totals) return tft_error_no_memory();
    TFT_TRY(tft_device_allocate_named(p->device, "contracts", PLACE_BYTES + terms_bytes, &p->buffer));
    tft_value_bind(p->place, p->buffer, 0);
    tft_value_bind(p->terms, p->buffer, PLACE_BYTES);
    return NULL;
}

tft_error *pricer_open(pricer *p, tft_runtime *runtime, const pricing *settings, int64_t row_count, bool describe_only)
{
    *p = (pricer){*settings, runtime};
    TFT_TRY(tft_runtime_device(runtime, &p->device));
    divide_work(p, row_count);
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

static tft_error *run_bundles(pricer *p, int64_t first_row, int64_t first, int64_t count, bundle_sums *out_sums)
{
    const int64_t place[PLACE_SIZE] = {[PLACE_SEED] = p->settings.seed,
                                       [PLACE_SAMPLES] = sample_count(&p->settings),
                                       [PLACE_CONTRACT_BUNDLES] = p->contract_bundles,
                                       [PLACE_FIRST_ROW] = first_row,
                                       [PLACE_FIRST_BUNDLE] = first,
                                       [PLACE_BUNDLES] = count};
    TFT_TRY(tft_runtime_poll(p->runtime));
    TFT_TRY(tft_plan_write(p->plan, p->place, place));
    TFT_TRY(tft_plan_run(p->plan));
    return tft_plan_read(p->plan, p->sums, out_sums);
}

/* Each rank takes an even share of the bundles. All then add them one by one in their order, so a total does not
 * depend on who computed what. */
static tft_error *add_stage(pricer *p, int64_t first_row, int64_t first, int64_t count)
{
    int rank = tft_runtime_rank(p->runtime);
    int64_t start = tft_ranks_share(p->runtime, rank, count);
    int64_t end = tft_ranks_share(p->runtime, rank + 1, count);
    for (int64_t at = start; at < end; at += p->run_bundles) {
        int64_t taken = tft_min(p->run_bundles, end - at);
        TFT_TRY(run_bundles(p, first_row, first + at, taken, &p->stage[at]));
        int64_t done = p->bundles_done + (at + taken - start) * count / (end - start);
        if (p->bundles_due) tft_progress(p->runtime, "bundle of paths", done, p->bundles_due, "");
    }
    TFT_TRY(tft_ranks_merge(p->runtime, p->stage, sizeof *p->stage, NULL, count));
    p->bundles_done += count;
    for (int64_t at = 0; at < count; at++) {
        for (int i = 0; i < ALL_SUMS; i++) p->totals[(first + at) / p->contract_bundles][i] += p->stage[at][i];
    }
    return NULL;
}

tft_error *pricer_run(pricer *p, const double *contracts, int64_t first_row, int64_t count, valuation *out_values)
{
    int64_t bundles = count * p->contract_bundles;
    memset(p->totals, 0, (size_t)count * sizeof *p->totals);
    TFT_TRY(write_terms(p, contracts, count));
    for (int64_t first = 0; first < bundles; first += p->stage_bundles)
        TFT_TRY(add_stage(p, first_row, first, tft_min(p->stage_bundles, bundles - first)));
    for (int64_t row = 0; row < count; row++)
        out_values[row] = value_contract(&p->settings, contracts + row * CONTRACT_SIZE, p->totals[row]);
    return NULL;
}

void pricer_close(pricer *p)
{
    tft_plan_destroy(p->plan);
    tft_builder_destroy(p->builder);
    tft_device_release(p->device, p->buffer);
    tft_arena_clear(&p->arena);
}

/* The monte_carlo operator. */
#include "pricer.h"

enum { MOST_COLUMNS = 2 * QUANTITIES * OPTIONS + OPTIONS };

typedef struct price_job {
    tft_run *run;
    pricer pricer;
    const tft_array *contracts;
    const double *rows;
    double *moved; /* one run's contracts, when they are normalised */
    tft_array *prices;
} price_job;

static int quantity_count(path_rules rules)
{
    return rules.greeks ? QUANTITIES : 1;
}

/* An arithmetic mean has no formula. */
static bool has_formula(path_rules rules)
{
    return rules.payoff != ASIAN;
}

static tft_error *create_prices(tft_node *node, price_job *job)
{
    static const char *const estimate_names[QUANTITIES][2 * OPTIONS] = {
        {"call", "put", "call_se", "put_se"},
        {"call_delta", "put_delta", "call_delta_se", "put_delta_se"},
        {"call_vega", "put_vega", "call_vega_se", "put_vega_se"},
    };
    path_rules rules = job->pricer.settings.rules;
    const char **names = tft_node_alloc(node, MOST_COLUMNS, sizeof *names);
    if (!names) return tft_error_no_memory();
    int count = 0;
    for (int quantity = 0; quantity < quantity_count(rules); quantity++) {
        for (int i = 0; i < 2 * OPTIONS; i++) names[count++] = estimate_names[quantity][i];
        if (quantity != PRICE || !has_formula(rules)) continue;
        names[count++] = "call_bs";
        names[count++] = "put_bs";
    }
    TFT_TRY(tft_node_new_array(node, NULL, TFT_TENSOR(TFT_F64, job->contracts->tensor.shape[0], count), &job->prices));
    job->prices->column_names = names;
    return NULL;
}

static tft_error *write_row(const price_job *job, int64_t row, const valuation *values)
{
    path_rules rules = job->pricer.settings.rules;
    double *out = array_values(job->prices) + row * job->prices->tensor.shape[1];
    for (int quantity = 0; quantity < quantity_count(rules); quantity++) {
        const estimate *pair = values->of[quantity];
        if (!isfinite(pair[CALL].value + pair[PUT].value) || isinf(pair[CALL].error + pair[PUT].error)) {
            return tft_bad_input(
                "%s: the paths of this contract overflow; a volatility is a fraction a year, such as 0.2",
                tft_array_place(job->contracts, row).text);
        }
        for (int option = 0; option < OPTIONS; option++) *out++ = pair[option].value;
        for (int option = 0; option < OPTIONS; option++) *out++ = pair[option].error;
        for (int option = 0; quantity == PRICE && has_formula(rules) && option < OPTIONS; option++)
            *out++ = formula_price(rules, job->rows + row * CONTRACT_SIZE, option);
    }
    return NULL;
}

static void notice_unreached_tails(const price_job *job)
{
    const pricing *settings = &job->pricer.settings;
    int64_t count = 0;
    int64_t first = 0;
    for (int64_t row = job->contracts->tensor.shape[0] - 1; row >= 0; row--) {
        if (!misses_the_tail(settings, job->rows + row * CONTRACT_SIZE)) continue;
        count++;
        first = row;
    }
    if (!count) return;
    tft_run_notice(job->run,
                   "%lld of %lld contracts are too volatile for %lld paths to reach the outcomes that carry the call's "
                   "value, so the call is likely too low%s. The put is not affected. The first is %s",
                   (long long)count, (long long)job->contracts->tensor.shape[0], (long long)settings->paths,
                   settings->rules.payoff == ASIAN ? "" : "; control=true mends that",
                   tft_array_place(job->contracts, first).text);
}

/* Prices the contracts with each spot moved so that the mean of its paths is the forward. A call with no strike shows
 * that mean. */
static tft_error *price_normalised(price_job *job, int64_t first, int64_t count, valuation *out_values)
{
    const double *given = job->rows + first * CONTRACT_SIZE;
    memcpy(job->moved, given, (size_t)count * CONTRACT_SIZE * sizeof *given);
    for (int64_t i = 0; i < count; i++) job->moved[i * CONTRACT_SIZE + STRIKE] = 0;
    TFT_TRY(pricer_run(&job->pricer, job->moved, first, count, out_values));
    for (int64_t i = 0; i < count; i++) {
        double *moved = job->moved + i * CONTRACT_SIZE;
        double wanted = moved[SPOT] * exp(-moved[DIVIDEND] * moved[EXPIRY]);
        if (!is_certain(moved)) moved[SPOT] *= wanted / out_values[i].of[PRICE][CALL].value;
        moved[STRIKE] = given[i * CONTRACT_SIZE + STRIKE];
    }
    return pricer_run(&job->pricer, job->moved, first, count, out_values);
}

static tft_error *price_rows(tft_node *node, price_job *job)
{
    pricer *p = &job->pricer;
    int64_t row_count = job->contracts->tensor.shape[0];
    valuation *values = tft_node_alloc(node, p->rows, sizeof *values);
    job->moved = tft_node_alloc(node, p->rows * CONTRACT_SIZE, sizeof *job->moved);
    if (!values || !job->moved) return tft_error_no_memory();
    TFT_TRY(create_prices(node, job));
    notice_unreached_tails(job);
    bool normalises = tft_node_int(node, "normalise");
    p->bundles_due = row_count * p->contract_bundles * (normalises ? 2 : 1);
    for (int64_t first = 0; first < row_count; first += p->rows) {
        int64_t count = tft_min(p->rows, row_count - first);
        TFT_TRY(normalises ? price_normalised(job, first, count, values)
                           : pricer_run(p, job->rows + first * CONTRACT_SIZE, first, count, values));
        for (int64_t i = 0; i < count; i++) TFT_TRY(write_row(job, first + i, &values[i]));
    }
    return tft_plan_profile(p->plan, tft_run_text(job->run));
}

static tft_error *run_monte_carlo(tft_node *node, tft_run *run)
{
    price_job job = {run};
    TFT_TRY(check_normalising(node));
    TFT_TRY(read_contracts(node, run, &job.contracts, &job.rows));
    pricing settings = {read_rules(node), wants_fp64(node), tft_node_int(node, "paths"), tft_node_int(node, "seed"),
                        tft_node_int(node, "tiles")};
    tft_error *error =
        pricer_open(&job.pricer, tft_run_runtime(run), &settings, job.contracts->tensor.shape[0], tft_run_is_dry(run));
    if (!error && tft_run_is_dry(run)) tft_run_describe(run, node, job.pricer.plan);
    if (!error && !tft_run_is_dry(run)) error = price_rows(node, &job);
    pricer_close(&job.pricer);
    return error;
}

static const tft_op op = {
    sizeof op,
    0,
    "monte_carlo",
    "Prices a call and a put on each contract, from paths of geometric Brownian motion\nThe columns are call, put, "
    "call_se and put_se; call_bs and put_bs where there is a formula; and any greeks.",
    TFT_PORTS(CONTRACTS_INPUT),
    TFT_PORTS({"prices", .kind = TFT_KIND_ARRAY}),
    TFT_ATTRS({"paths", TFT_ATTR_INT, .fallback = "1048576", .limits = "1..1099511627776", .doc = "For each contract"},
              PATH_ATTRS, NORMALISE_ATTR,
              {"seed", TFT_ATTR_INT, .fallback = "0", .limits = "0..", .doc = "Decides the paths"},
              {"antithetic", TFT_ATTR_BOOL, .fallback = "false", .doc = "Let half of the paths mirror the others"},
              {"control", TFT_ATTR_BOOL, .fallback = "false",
               .doc = "Use a control variate: the geometric option for asian, and otherwise the underlying"},
              {"greeks", TFT_ATTR_BOOL, .fallback = "false", .doc = "Add delta and vega, with their standard errors"},
              {"tiles", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "1..65536",
               .doc = "About how many tiles of paths to launch at once; it changes no result"}),
    .run = run_monte_carlo,
};

tft_error *register_price(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

/* The spectral_price operator. */
#include "surrogate.h"

#include <tftrun/contracts/report.h>
#include <tftrun/emit.h>

/* One size for any table, so that a row's price does not depend on how many there are. */
enum { BATCH = 1024 };
enum { COLUMN_CALL, COLUMN_PUT, COLUMN_CALL_FORMULA, COLUMN_PUT_FORMULA, COLUMN_OUTSIDE, COLUMN_SPECTRUM };

typedef struct price_job {
    tft_node *node;
    tft_run *run;
    const tft_model *model;
    surrogate described;
    const tft_array *contracts;
    const double *rows;
    int64_t row_count, column_count;
    double *prices;

    tft_device *device;
    float *inputs, *outputs; /* of one batch, on the host */
    double weights[2 * MOST_BINS];
} price_job;

/* One member of the model, on the device. */
typedef struct network {
    tft_builder *builder;
    tft_plan *plan;
    tft_value *input, *spectrum;
    void *input_buffer, *weight_buffer;
} network;

static tft_error *emit_network(const price_job *job, network *net)
{
    TFT_TRY(tft_builder_create(job->device, &(tft_builder_options){sizeof(tft_builder_options), .batch = BATCH},
                               &net->builder));
    net->input = tft_builder_input(net->builder, TFT_TENSOR(TFT_F32, BATCH, CONTRACT_SIZE));
    tft_binding output = {"spectrum"};
    tft_graph_emit(job->model->graph, net->builder, &(tft_binding){"contract", net->input}, 1, &output, 1);
    net->spectrum = tft_builder_keep(net->builder, output.value);
    TFT_TRY(tft_builder_error(net->builder));
    tft_tensor wanted = TFT_TENSOR(TFT_F32, BATCH, 2, job->described.bins);
    const tft_tensor *given = tft_value_tensor(net->spectrum);
    if (given->dtype == TFT_F32 && tft_tensor_same_shape(given, &wanted)) return NULL;
    return tft_bad_input("%s: the model's output \"spectrum\" must be %s", job->model->name,
                         tft_tensor_text(&wanted).text);
}

static tft_error *open_network(const price_job *job, int member, network *net)
{
    tft_plan_options options = {sizeof options, tft_run_is_dry(job->run), tft_divide_up(job->row_count, BATCH)};
    TFT_TRY(emit_network(job, net));
    if (!options.describe_only) {
        TFT_TRY(job->model->bind(job->model, member, net->builder, job->device, &net->weight_buffer));
        TFT_TRY(
            tft_device_allocate(job->device, tft_tensor_span_bytes(tft_value_tensor(net->input)), &net->input_buffer));
        tft_value_bind(net->input, net->input_buffer, 0);
    }
    return tft_plan_create(net->builder, &options, &net->plan);
}

/* An ensemble gives the mean of its members' spectra. */
static void add_spectrum(const price_job *job, const float *outputs, double *prices)
{
    const surrogate *described = &job->described;
    for (int64_t i = 0; i < 2 * described->bins; i++) {
        double part = (outputs[i] * output_unit(described, i) + output_origin(described, i)) / job->model->member_count;
        prices[COLUMN_PUT] += job->weights[i] * part;
        if (job->column_count > COLUMN_SPECTRUM) prices[COLUMN_SPECTRUM + i] += part;
    }
}

static tft_error *add_batch(price_job *job, const network *net, int64_t first, int64_t count)
{
    for (int64_t i = 0; i < count * CONTRACT_SIZE; i++) {
        job->inputs[i] = (float)network_input(&job->described.bounds, (int)(i % CONTRACT_SIZE),
                                              job->rows[first * CONTRACT_SIZE + i]);
    }
    TFT_TRY(tft_runtime_poll(tft_run_runtime(job->run)));
    TFT_TRY(tft_plan_write(net->plan, net->input, job->inputs));
    while (!tft_plan_is_tuned(net->plan)) TFT_TRY(tft_plan_run(net->plan));
    TFT_TRY(tft_plan_run(net->plan));
    TFT_TRY(tft_plan_read(net->plan, net->spectrum, job->outputs));
    for (int64_t row = 0; row < count; row++)
        add_spectrum(job, job->outputs + row * 2 * job->described.bins,
                     job->prices + (first + row) * job->column_count);
    return NULL;
}

static tft_error *run_member(price_job *job, int member)
{
    network net = {0};
    tft_error *error = open_network(job, member, &net);
    if (!error && tft_run_is_dry(job->run)) tft_run_describe(job->run, job->node, net.plan);
    for (int64_t first = 0; !error && job->prices && first < job->row_count; first += BATCH)
        error = add_batch(job, &net, first, tft_min(BATCH, job->row_count - first));
    tft_plan_destroy(net.plan);
    tft_builder_destroy(net.builder);
    tft_device_release(job->device, net.input_buffer);
    tft_device_release(job->device, net.weight_buffer);
    return error;
}

/* -1 for none. */
static int first_outside(const contract_bounds *bounds, const double *contract)
{
    for (int i = 0; i < CONTRACT_SIZE; i++) {
        if (contract[i] < bounds->low[i] || contract[i] > bounds->high[i]) return i;
    }
    return -1;
}

/* The network's put is held to the range that allows no arbitrage, and the call follows by parity. */
static void complete_row(const price_job *job, const double *contract, double *prices)
{
    const path_rules european = {1, EUROPEAN};
    double strike_now = contract[STRIKE] * discount_of(contract);
    double forward_gain = contract[SPOT] * exp(-contract[DIVIDEND] * contract[EXPIRY]) - strike_now;
    double least = forward_gain < 0 ? -forward_gain : 0;
    prices[COLUMN_PUT] = is_certain(contract) ? least : fmin(fmax(prices[COLUMN_PUT], least), strike_now);
    prices[COLUMN_CALL] = prices[COLUMN_PUT] + forward_gain;
    prices[COLUMN_CALL_FORMULA] = formula_price(european, contract, CALL);
    prices[COLUMN_PUT_FORMULA] = formula_price(european, contract, PUT);
    prices[COLUMN_OUTSIDE] = first_outside(&job->described.bounds, contract) >= 0;
}

static void notice_outside(const price_job *job, int64_t count)
{
    const contract_bounds *bounds = &job->described.bounds;
    for (int64_t row = 0; count && row < job->row_count; row++) {
        const double *contract = job->rows + row * CONTRACT_SIZE;
        int column = first_outside(bounds, contract);
        if (column < 0) continue;
        tft_run_notice(
            job->run,
            "%lld of %lld contracts lie outside the surrogate's bounds, where its prices cannot be trusted, and "
            "have out_of_bounds=1. The first is %s, whose %s of %g is not within %g..%g",
            (long long)count, (long long)job->row_count, tft_array_place(job->contracts, row).text,
            contract_names[column], contract[column], bounds->low[column], bounds->high[column]);
        return;
    }
}

static tft_error *complete_and_report(const price_job *job)
{
    double network_squares = 0;
    double squares = 0;
    double worst = 0;
    double total = 0;
    int64_t inside = 0;
    for (int64_t row = 0; row < job->row_count; row++) {
        double *prices = job->prices + row * job->column_count;
        double network_put = prices[COLUMN_PUT];
        complete_row(job, job->rows + row * CONTRACT_SIZE, prices);
        if (prices[COLUMN_OUTSIDE] != 0) continue;
        if (!isfinite(network_put))
            return tft_bad_input("%s gives no finite price for %s", job->model->name,
                                 tft_array_place(job->contracts, row).text);
        double error = prices[COLUMN_PUT] - prices[COLUMN_PUT_FORMULA];
        network_squares += pow(network_put - prices[COLUMN_PUT_FORMULA], 2);
        squares += error * error;
        worst = fmax(worst, fabs(error));
        total += prices[COLUMN_PUT_FORMULA];
        inside++;
    }
    notice_outside(job, job->row_count - inside);
    double share = inside ? 1 / (double)inside : NAN;
    if (inside) {
        tft_text_format(
            tft_run_text(job->run),
            "put RMSE %.4g against Black-Scholes, at most %.4g, on %lld contracts with a mean put of %.4g\n",
            sqrt(squares * share), worst, (long long)inside, total * share);
    }
    return tft_node_set_report(job->node, "report",
                               json_pack("{s:I, s:I, s:o, s:o, s:o, s:o, s:o}", "contracts", (json_int_t)job->row_count,
                                         "out_of_bounds", (json_int_t)(job->row_count - inside), "put_rmse",
                                         tft_json_finite(sqrt(squares * share)), "network_put_rmse",
                                         tft_json_finite(sqrt(network_squares * share)), "put_max_error",
                                         tft_json_finite(inside ? worst : NAN), "mean_put",
                                         tft_json_finite(total * share), "surrogate", surrogate_json(&job->described)));
}

/* The bins of a transform count from 0, and the frequencies of a characteristic function from 1. */
static tft_error *create_prices(price_job *job)
{
    static const char *const price_names[COLUMN_SPECTRUM] = {"call", "put", "call_bs", "put_bs", "out_of_bounds"};
    enum { NAME_BYTES = 32 };
    int bins = tft_node_int(job->node, "spectrum") ? (int)job->described.bins : 0;
    job->column_count = COLUMN_SPECTRUM + 2 * bins;
    const char **names = tft_node_alloc(job->node, job->column_count, sizeof *names);
    char(*texts)[NAME_BYTES] = tft_node_alloc(job->node, job->column_count, sizeof *texts);
    if (!names || !texts) return tft_error_no_memory();
    memcpy(names, price_names, sizeof price_names);
    for (int i = 0; i < 2 * bins; i++) {
        snprintf(texts[i], NAME_BYTES, "%s_%d", i < bins ? "real" : "imaginary",
                 i % bins + job->described.is_characteristic);
        names[COLUMN_SPECTRUM + i] = texts[i];
    }
    tft_array *prices = NULL;
    TFT_TRY(tft_node_new_array(job->node, "prices", TFT_TENSOR(TFT_F64, job->row_count, job->column_count), &prices));
    prices->column_names = names;
    job->prices = array_values(prices);
    return NULL;
}

static tft_error *run_price(tft_node *node, tft_run *run)
{
    price_job job = {node, run, tft_node_object(node, "model")};
    TFT_TRY(surrogate_read(job.model, &job.described));
    TFT_TRY(read_contracts(node, run, &job.contracts, &job.rows));
    TFT_TRY(tft_runtime_device(tft_run_runtime(run), &job.device));
    job.row_count = job.contracts->tensor.shape[0];
    if (tft_run_is_dry(run)) return run_member(&job, 0);

    TFT_TRY(create_prices(&job));
    job.inputs = tft_node_alloc(node, BATCH * CONTRACT_SIZE, sizeof(float));
    job.outputs = tft_node_alloc(node, job.described.bins * 2 * BATCH, sizeof(float));
    if (!job.inputs || !job.outputs) return tft_error_no_memory();
    fill_put_weights(&job.described, job.weights);
    for (int member = 0; member < job.model->member_count; member++) TFT_TRY(run_member(&job, member));
    return complete_and_report(&job);
}

static const tft_op op = {
    sizeof op,
    0,
    "spectral_price",
    "Prices contracts with a model that was trained on spectral_samples\nThe columns are call, put, call_bs, put_bs "
    "and out_of_bounds. The report has the error against Black-Scholes within the bounds.",
    TFT_PORTS({"model", .kind = TFT_KIND_MODEL}, CONTRACTS_INPUT),
    TFT_PORTS({"prices", .kind = TFT_KIND_ARRAY}, {"report", .kind = TFT_KIND_REPORT}),
    TFT_ATTRS({"spectrum", TFT_ATTR_BOOL, .fallback = "false", .doc = "Add the spectrum, as real_K and imaginary_K"}),
    .run = run_price,
};

tft_error *register_surrogate_price(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

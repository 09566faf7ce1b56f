/* score_rows: a classifier's answers for the rows that were held out. */
#include <jansson.h>
#include <tftrun/contracts/array.h>
#include <tftrun/contracts/model.h>
#include <tftrun/contracts/report.h>
#include <tftrun/emit.h>

#include "classes.h"

typedef struct member_pass {
    tft_device *device;
    tft_builder *builder;
    tft_plan *plan;
    void *weights;
} member_pass;

static tft_error *run_member(member_pass *pass, const tft_model *model, int member, const labelled_rows *all,
                             float *out_shares)
{
    const row_set *held = &all->held;
    TFT_TRY(tft_builder_create(pass->device, &(tft_builder_options){sizeof(tft_builder_options), .batch = held->count},
                               &pass->builder));
    tft_binding input = {"x",
                         tft_builder_constant(pass->builder, TFT_TENSOR(TFT_F32, held->count, all->width), held->x)};
    tft_binding output = {"logits"};
    tft_graph_emit(model->graph, pass->builder, &input, 1, &output, 1);
    TFT_TRY(tft_builder_error(pass->builder));
    tft_tensor wanted = TFT_TENSOR(TFT_F32, held->count, all->class_count);
    if (!tft_tensor_same_shape(tft_value_tensor(output.value), &wanted))
        return tft_bad_input("%s needs the output \"logits\", as %s", model->name, tft_tensor_text(&wanted).text);
    tft_value *shares = tft_builder_keep(pass->builder, tft_unary(pass->builder, "softmax", output.value));
    TFT_TRY(model->bind(model, member, pass->builder, pass->device, &pass->weights));
    TFT_TRY(
        tft_plan_create(pass->builder, &(tft_plan_options){sizeof(tft_plan_options), .expected_runs = 1}, &pass->plan));
    TFT_TRY(tft_plan_run(pass->plan));
    return tft_plan_read(pass->plan, shares, out_shares);
}

/* Each class's probability for each row, summed over the members. */
static tft_error *find_shares(const tft_node *node, tft_run *run, const labelled_rows *all, float **out_totals)
{
    const tft_model *model = tft_node_object(node, "model");
    int64_t count = all->held.count * all->class_count;
    float *totals = *out_totals = tft_node_alloc(node, 2 * count, sizeof *totals);
    if (!totals) return tft_error_no_memory();
    for (int member = 0; member < model->member_count; member++) {
        member_pass pass = {0};
        TFT_TRY(tft_runtime_device(tft_run_runtime(run), &pass.device));
        tft_error *error = run_member(&pass, model, member, all, totals + count);
        tft_plan_destroy(pass.plan);
        tft_builder_destroy(pass.builder);
        tft_device_release(pass.device, pass.weights);
        TFT_TRY(error);
        for (int64_t i = 0; i < count; i++) totals[i] += totals[count + i];
    }
    return NULL;
}

static int64_t likeliest(const float *shares, int64_t count)
{
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++) {
        if (shares[i] > shares[best]) best = i;
    }
    return best;
}

static tft_error *run_scores(tft_node *node, tft_run *run)
{
    const labelled_rows *all = rows_of_source(tft_node_object(node, "rows"));
    if (!all) return tft_bad_input("node \"%s\": its rows must come from labelled_rows", tft_node_name(node));
    const row_set *held = &all->held;
    if (!held->count) tft_run_notice(run, "no row was held out, so the model is not scored; raise holdout");
    if (!held->count || tft_run_is_dry(run)) return NULL;
    float *shares = NULL;
    tft_array *answers = NULL;
    TFT_TRY(find_shares(node, run, all, &shares));
    TFT_TRY(tft_node_new_array(node, "answers", TFT_TENSOR(TFT_I64, held->count, 3), &answers));
    int64_t right = 0;
    for (int64_t i = 0; i < held->count; i++) {
        int64_t *answer = (int64_t *)answers->tensor.buffer + 3 * i;
        answer[0] = held->rows[i] + 1;
        answer[1] = (int64_t)held->labels[i];
        answer[2] = likeliest(shares + i * all->class_count, all->class_count);
        right += answer[1] == answer[2];
    }
    double accuracy = (double)right / (double)held->count;
    tft_text_format(tft_run_text(run), "accuracy %.4f: %lld of %lld rows that were held out\n", accuracy,
                    (long long)right, (long long)held->count);
    return tft_node_set_report(node, "report",
                               json_pack("{s:f, s:I, s:I}", "accuracy", accuracy, "training_rows",
                                         (json_int_t)all->training.count, "test_rows", (json_int_t)held->count));
}

static const tft_op op = {
    sizeof op,
    0,
    "score_rows",
    "Classifies the rows that labelled_rows held out, by the model's output `logits`",
    TFT_PORTS({"model", .kind = TFT_KIND_MODEL}, {"rows", .kind = TFT_KIND_SOURCE}),
    TFT_PORTS({"answers", .doc = "For each: its row, from 1, its label and the predicted one", .kind = TFT_KIND_ARRAY},
              {"report", .kind = TFT_KIND_REPORT}),
    .run = run_scores,
};

tft_error *register_scores(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

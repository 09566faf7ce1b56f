/* The ABI, through plugins that are built on the public headers alone. */
#include <jansson.h>
#include <pthread.h>
#include <tftrun/contracts/model.h>

#include "support.h"

static const char mlp[] = "version: 1\n"
                          "params: {step: {type: float, optional: true}}\n"
                          "inputs: [x, y]\n"
                          "nodes:\n"
                          "  first:  {op: linear, in: x, width: 24}\n"
                          "  thin:   {op: dropout, in: {op: elu, in: first}, dropout: 0.01}\n"
                          "  second: {op: linear, in: thin, width: 1, weights: {weight: {op: round_to, step: $step}}}\n"
                          "  loss:   {op: squared_error, in: [second, y]}\n"
                          "outputs: {loss: loss}\n";

static const char training[] =
    "version: 1\n"
    "import: mlp.yaml\n"
    "params: {steps: {type: int}, step: {type: float, optional: true}, rank: {type: int, optional: true},\n"
    "         out: {type: path, default: metrics.json}}\n"
    "nodes:\n"
    "  ranks:  {op: one_of_two_ranks, rank: $rank}\n"
    "  fitted: {op: train, in: {source: {op: products, validation: 66}, collective: ranks}, model: {use: mlp, step: "
    "$step},\n"
    "           steps: $steps, batch: 33, learning_rate: 0.03, precision: fp32, patience: 0}\n"
    "  facts:  {op: write_metrics, in: fitted.report, path: $out}\n"
    "outputs: {model: fitted}\n";

static double train_mlp(const char *assignments, const tft_model **out_model)
{
    tft_run *run = NULL;
    write_file("mlp.yaml", mlp);
    write_file("train.yaml", training);
    MUST(run_pipeline("train.yaml", assignments, &run));
    *out_model = tft_run_output(run, "model", TFT_KIND_MODEL);
    json_t *metrics = json_load_file("metrics.json", 0, NULL);
    double loss = json_real_value(json_object_get(metrics, "validation_loss"));
    json_decref(metrics);
    ck_assert_double_gt(loss, 0);
    return loss;
}

START_TEST(a_streamed_table_is_written_whole)
{
    write_file("g.yaml", "{version: 1, nodes: {out: {op: write_table, in: {op: squares, rows: 16}, path: out.csv}}}");
    MUST(run_pipeline("g.yaml", "", NULL));
    tft_text expected = {0};
    tft_text_format(&expected, "n,square\n");
    for (int i = 0; i < 16; i++) tft_text_format(&expected, "%d,%d\n", i, i * i);
    ck_assert_str_eq(read_file("out.csv"), expected.data);
    tft_text_clear(&expected);
}
END_TEST

/* The products have variance 1, so that is the loss of learning nothing. */
START_TEST(an_mlp_learns_from_a_generating_source)
{
    const tft_model *model = NULL;
    ck_assert_double_lt(train_mlp("steps=600", &model), 0.05);
}
END_TEST

START_TEST(a_graph_can_be_the_source)
{
    write_file("line.yaml", "{version: 1, nodes: {x: {op: random, shape: [batch, 1]}, y: {op: multiply_add, in: [x, "
                            "{op: constant, values: 3}, "
                            "{op: constant, values: -2}]}}, outputs: {x: x, y: y}}");
    write_file("fit.yaml", "{version: 1, inputs: [x, y], nodes: {line: {op: linear, in: x, width: 1}, loss: {op: "
                           "squared_error, in: [line, y]}}, outputs: {loss: loss}}");
    write_file("g.yaml", "{version: 1, import: [line.yaml, fit.yaml], outputs: {model: fitted}, nodes: {fitted: {op: "
                         "train, model: {use: fit}, "
                         "in: {op: generate, graph: {use: line}}, steps: 300, learning_rate: 0.2, precision: fp32}}}");
    tft_run *run = NULL;
    MUST(run_pipeline("g.yaml", "", &run));
    const tft_model *model = tft_run_output(run, "model", TFT_KIND_MODEL);
    ck_assert_float_eq_tol(*(const float *)model->weight(model, 0, "line.weight")->buffer, 3, 0.01);
    ck_assert_float_eq_tol(*(const float *)model->weight(model, 0, "line.bias")->buffer, -2, 0.01);
}
END_TEST

/* A step of 1000 rounds every weight to zero, which shows that the product sees the rounded ones. */
START_TEST(a_quantiser_sits_on_a_weight)
{
    const tft_model *model = NULL;
    ck_assert_double_gt(train_mlp("steps=100 step=1000", &model), 0.4);
    ck_assert_double_lt(train_mlp("steps=600 step=0.125", &model), 0.15);
    tft_text text = {0};
    MUST(tft_graph_write(model->graph, &text));
    ck_assert_ptr_nonnull(strstr(text.data, "\"weights\": {\"weight\": {\"op\": \"round_to\", \"step\": 0.125}}"));
    tft_text_clear(&text);
}
END_TEST

typedef struct rank {
    tft_graph *graph;
    tft_run *run;
    tft_error *error;
    pthread_t thread;
} rank;

static void *run_rank(void *argument)
{
    rank *own = argument;
    own->error = tft_run_graph(own->run, own->graph);
    return NULL;
}

/* A batch of 33 is shared out unevenly, and dropout is on. */
START_TEST(two_ranks_match_one)
{
    const tft_model *alone = NULL;
    train_mlp("steps=40", &alone);
    rank ranks[2];
    for (int i = 0; i < 2; i++) {
        const char *const assignments[] = {"steps=40", i ? "rank=1" : "rank=0", i ? "out=1.json" : "out=0.json"};
        MUST(tft_graph_load(registry, "train.yaml", &(tft_graph_options){sizeof(tft_graph_options), 3, assignments},
                            &ranks[i].graph));
        MUST(tft_run_create(make_runtime(NULL, NULL), TFT_RUN_EXECUTE, &ranks[i].run));
    }
    for (int i = 0; i < 2; i++) ck_assert_int_eq(pthread_create(&ranks[i].thread, NULL, run_rank, &ranks[i]), 0);
    for (int i = 0; i < 2; i++) pthread_join(ranks[i].thread, NULL);
    for (int i = 0; i < 2; i++) {
        MUST(ranks[i].error);
        const tft_model *shared = tft_run_output(ranks[i].run, "model", TFT_KIND_MODEL);
        const float *expected = alone->weight(alone, 0, "first.weight")->buffer;
        const float *given = shared->weight(shared, 0, "first.weight")->buffer;
        for (int j = 0; j < 48; j++) ck_assert_float_eq_tol(given[j], expected[j], 1e-4);
        tft_run_destroy(ranks[i].run);
        tft_graph_destroy(ranks[i].graph);
    }
    ck_assert_ptr_nonnull(strstr(read_file("0.json"), "\"samples_by_rank\": [\n    640,\n    680\n  ]"));
}
END_TEST

START_TEST(a_plugin_of_another_abi_is_refused_by_name)
{
    const char *refusal = tft_registry_refusal(registry, 0);
    ck_assert_ptr_nonnull(refusal);
    ck_assert_ptr_nonnull(strstr(refusal, "test_wrong_abi.so: it was built for ABI 2.0, and this tftrun has ABI 1."));
    ck_assert_ptr_null(tft_registry_refusal(registry, 1));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_streamed_table_is_written_whole);
    tcase_add_test(tests, an_mlp_learns_from_a_generating_source);
    tcase_add_test(tests, a_graph_can_be_the_source);
    tcase_add_test(tests, a_quantiser_sits_on_a_weight);
    tcase_add_test(tests, a_plugin_of_another_abi_is_refused_by_name);
    if (tests_cpu()) tcase_add_test(tests, two_ranks_match_one);
}

/* quantum_svm.yaml and quantum_predict.yaml. The fixture's predictions are scikit-learn's, on a kernel from NumPy. */
#include <tftrun/contracts/tensor_file.h>

#include "result_files.h"

static tft_error *train(const char *assignments, tft_run **out_run)
{
    return run_pipeline("quantum_svm.yaml", assignments, out_run);
}

static tft_error *predict(const char *assignments)
{
    return run_pipeline("quantum_predict.yaml", assignments, NULL);
}

static void copy_fixture(void)
{
    write_file("train.csv", read_file(fixture("seeds_train.csv")));
    write_file("test.csv", read_file(fixture("seeds_test.csv")));
}

#define SEEDS "train=train.csv test=test.csv label=kind exclude=id qubits=3 scale=0.3 class_weight=balanced "

START_TEST(two_points_have_a_closed_form)
{
    write_file("train.csv", "x,label\n2,10\n0,9\n");
    write_file("test.csv", "x\n0.3\n1.5\n5\n");
    const double xs[] = {0.3, 1.5, 5};
    const double cs[] = {100, 0.5};
    for (int i = 0; i < TFT_COUNT(cs); i++) {
        MUST(train(
            tft_arena_format(&scratch, "train=train.csv test=test.csv map=angle pca=false range=none c=%g", cs[i]),
            NULL));
        double apart = 1 - pow(cos(1), 2);
        double alpha = fmin(1 / apart, cs[i]);
        sheet got = read_sheet("classifier/predictions.csv");
        for (int row = 0; row < TFT_COUNT(xs); row++) {
            double expected = alpha * (pow(cos((xs[row] - 2) / 2), 2) - pow(cos(xs[row] / 2), 2));
            ck_assert_double_eq_tol(number_at(got, row, "decision"), expected, 1e-6);
            ck_assert_str_eq(text_at(got, row, "label"), expected > 0 ? "10" : "9");
        }
        ck_assert_double_eq_tol(metric_in("classifier", "dual_objective"), 2 * alpha - alpha * alpha * apart, 1e-6);
        ck_assert(isnan(metric_in("classifier", "scores")));
    }
}
END_TEST

START_TEST(scaling_reaches_the_range_and_clips_nothing)
{
    write_file("train.csv", "x,same,label\n1,1,no\n3,1,yes\n");
    write_file("test.csv", "x,same\n2,1\n5,1\n");
    MUST(train("train=train.csv test=test.csv pca=false c=1 range=none out=by_hand", NULL));
    write_file("train.csv", "x,same,label\n0,7,no\n8,7,yes\n");
    write_file("test.csv", "x,same\n4,7\n16,9\n");
    MUST(train("train=train.csv test=test.csv pca=false c=1 range=1,3", NULL));
    must_be_alike("classifier/predictions.csv", "by_hand/predictions.csv", 1e-9);
}
END_TEST

START_TEST(a_class_weight_multiplies_c)
{
    /* The lone row's bound limits both sides, and so the dual objective. */
    write_file("train.csv", "x,label\n0,many\n0,many\n0,many\n2,one\n");
    MUST(train("train=train.csv map=angle pca=false range=none c=0.25 class_weight=one:2", NULL));
    ck_assert_double_eq_tol(metric_in("classifier", "dual_objective"), 1 - 0.25 * pow(sin(1), 2), 1e-6);
}
END_TEST

START_TEST(equal_decisions_count_half_in_the_area)
{
    write_file("train.csv", "x,label\n0,no\n1,yes\n");
    write_file("test.csv", "x,label\n0,no\n1,no\n1,yes\n");
    MUST(train("train=train.csv test=test.csv map=angle c=1", NULL));
    ck_assert_double_eq(metric_in("classifier", "scores/roc_auc"), 0.75);
}
END_TEST

START_TEST(training_gives_the_reference)
{
    static const char *const settings[] = {"", "center=true normalize=true"};
    copy_fixture();
    for (int i = 0; i < TFT_COUNT(settings); i++) {
        MUST(train(tft_arena_format(&scratch, SEEDS "tolerance=1e-8 %s", settings[i]), NULL));
        must_be_alike("classifier/predictions.csv", fixture("seeds_predictions.csv"), 1e-4);
        ck_assert_double_eq_tol(metric_in("classifier", "c"), 10.0000000, 1e-6);
        ck_assert_double_eq_tol(metric_in("classifier", "scores/f1"), 0.5898551, 1e-6);
        ck_assert_double_eq_tol(metric_in("classifier", "scores/precision"), 0.5808081, 1e-6);
        ck_assert_double_eq_tol(metric_in("classifier", "scores/balanced_accuracy"), 0.6111111, 1e-6);
        ck_assert_double_eq_tol(metric_in("classifier", "scores/roc_auc"), 0.8477183, 1e-6);
        ck_assert_double_eq_tol(metric_in("classifier", "baseline_scores/roc_auc"), 0.9252646, 1e-6);
        ck_assert(strstr(read_file("classifier/log.jsonl"),
                         "{\"stage\":\"baseline_validation\",\"fold\":3,\"step\":5,\"c\":10.0,"));
        MUST(predict("data=test.csv"));
        ck_assert_str_eq(read_file("classification/predictions.csv"), read_file("classifier/predictions.csv"));
    }
}
END_TEST

START_TEST(a_stored_model_still_predicts)
{
    copy_fixture();
    MUST(predict(tft_arena_format(&scratch, "data=test.csv model=%s", fixture("svm_format_1.safetensors"))));
    must_be_alike("classification/predictions.csv", fixture("seeds_predictions.csv"), 1e-4);
}
END_TEST

START_TEST(the_graphs_run_with_no_arguments)
{
    MUST(train("", NULL));
    MUST(predict(""));
    ck_assert_double_gt(metric_in("classification", "scores/accuracy"), 0.85);
    ck_assert_str_eq(read_file("classification/predictions.csv"), read_file("classifier/predictions.csv"));
    ck_assert(strstr(read_file("classifier/report.html"), "F1 in cross-validation"));
}
END_TEST

#define SMALL "a,b,label\n0,1,3\n1,0.5,3\n4,5,8\n5,3,8\n"
#define ON_SMALL "train=train.csv test=test.csv c=10 scale=0.2 "

START_TEST(columns_and_labels_are_found_however_they_are_written)
{
    static const char *const tables[][3] = {
        {SMALL, "Label,b,a\n3.0,1,1\n+8,4,4\n", ""},
        {SMALL, "1,1,3\n4,4,8\n", ""},
        {",a,b,label\n0,0,1,3\n1,1,0.5,3\n2,4,5,8\n3,5,3,8\n", "a,b,label\n1,1,3\n4,4,8\n", ""},
        {",a,b,kind,\n0,0,1,3,\n1,1,0.5,3,\n2,4,5,8,\n3,5,3,8,\n", "a,b,kind,,\n1,1,3,,\n4,4,8,,\n", ""},
        {SMALL, ",a,b,label\n7,1,1,3\n9,4,4,8\n", ""},
        {SMALL, "b,note,a,label\n1,x,1,3\n4,y,4,8\n", "columns=a,b"},
        {"3,0,1\n3,1,0.5\n8,4,5\n8,5,3\n", "3,1,1\n8,4,4\n", "label=#1"},
        {"a,b\n0,1\n1,0.5\n4,5\n5,3\n", "a,b\n1,1\n4,4\n", "train_labels=y.csv test_labels=z.csv"},
    };
    write_file("y.csv", "y\n3\n3\n8\n8\n");
    write_file("z.csv", "y\n3\n8\n");
    write_file("train.csv", SMALL);
    write_file("test.csv", "a,b,label\n1,1,3\n4,4,8\n");
    MUST(train(ON_SMALL "out=clean", NULL));
    ck_assert_double_eq(metric_in("clean", "scores/correct"), 2);
    for (int i = 0; i < TFT_COUNT(tables); i++) {
        write_file("train.csv", tables[i][0]);
        write_file("test.csv", tables[i][1]);
        MUST(train(tft_arena_format(&scratch, ON_SMALL "%s", tables[i][2]), NULL));
        ck_assert_str_eq(read_file("classifier/predictions.csv"), read_file("clean/predictions.csv"));
    }
}
END_TEST

START_TEST(odd_labels_are_told_of_and_stay_text)
{
    tft_run *run = NULL;
    write_file("train.csv", "a,b,label\n0,0,<b>\n1,1,<b>\n4,4,=1+1\n5,5,=1+1\n");
    write_file("test.csv", "a,b,label\n1,1,<b>\n4,4,new\n5,5,\n");
    MUST(train(ON_SMALL, &run));
    ck_assert(has_notice(run, "did not see count as wrong (1 of them, first \"new\" in row 2)"));
    ck_assert(has_notice(run, "rows with no label are not scored (1 of them)"));
    ck_assert(has_notice(run, "vary in only 1 direction"));
    ck_assert_double_eq(metric_in("classifier", "scores/accuracy"), 0.5);
    ck_assert(strstr(read_file("classifier/predictions.csv"), ",\"'=1+1\",new\n"));
    ck_assert(strstr(read_file("classifier/report.html"), "<th>&lt;b&gt;</th>"));
    ck_assert(!has_notice(run, "spell them alike"));
    write_file("train.csv", "a,b,label\n0,0,oat\n1,2,Oat.\n4,4,rye\n");
    MUST(train(ON_SMALL, &run));
    ck_assert(has_notice(run, "\"Oat.\" and \"oat\" are taken as two classes"));
}
END_TEST

START_TEST(bad_input_names_its_cause)
{
    static const char *const cases[][4] = {
        {"a,b,label\n0,1,3\n1,nan,8\n", SMALL, "", "train.csv:3: row 2, column \"b\""},
        {SMALL, "a,b,label\n0,1,3\n,1,3\n", "", "test.csv:3: row 2, column \"a\""},
        {SMALL, "a,b,label\n0,1,3\ninf,1,3\n", "", "test.csv:3"},
        {"a,b,label\n0,1,3\n1,2,3.0\n", SMALL, "", "all 2 rows have the label \"3\": there is 1 class"},
        {"a,b,label\n0,1,3\n1,2,\n2,2,8\n", SMALL, "", "row 2: the label is missing"},
        {"a,b,label\n0,1,3\n1,2,NA\n2,2,8\n", SMALL, "", "row 2: the label is missing"},
        {"a,b,label\n1,1,3\n1,1,8\n", SMALL, "", "all rows have the same inputs"},
        {"a,b,label\n1e300,1,3\n-1e300,1,8\n", SMALL, "", "too large for PCA"},
        {"a,b,label\n", SMALL, "", "train.csv: the table has no rows"},
        {SMALL, "a,label\n0,3\n", "", "has 1 columns of inputs, and the training table had 2; it lacks \"b\""},
        {SMALL, "a,b,c,label\n0,1,2,3\n", "", "has 3 columns of inputs, and the training table had 2"},
        {SMALL, "0.5,3\n1.5,8\n", "", "has 2 columns, and the training table had 3"},
        {SMALL, SMALL, "qubits=3", "qubits is 3, and train.csv has only 2"},
        {SMALL, SMALL, "qubits=1 pca=false", "without PCA they must be equal"},
        {SMALL, SMALL, "folds=5", "4 rows, too few for 5 folds"},
        {SMALL, SMALL, "pairs=0-2", "0-2"},
        {SMALL, SMALL, "range=1,0", "two rising numbers"},
        {SMALL, SMALL, "class_weight=4:2", "class_weight: unknown label \"4\""},
        {SMALL, SMALL, "class_weight=3:0", "weights above 0"},
        {SMALL, SMALL, "label=lable", "the nearest is \"label\""},
        {"a,b\n0,1\n1,2\n", "a,b\n0,1\n", "train_labels=y.csv", "y.csv has 3 labels, and train.csv has 2 rows"},
    };
    write_file("y.csv", "y\n3\n8\n8\n");
    for (int i = 0; i < TFT_COUNT(cases); i++) {
        write_file("train.csv", cases[i][0]);
        write_file("test.csv", cases[i][1]);
        must_refuse(train(tft_arena_format(&scratch, ON_SMALL "%s", cases[i][2]), NULL), cases[i][3]);
        ck_assert_msg(!read_file("classifier/log.jsonl"), "training began before \"%s\"", cases[i][3]);
    }
}
END_TEST

START_TEST(a_matrix_that_cannot_fit_is_refused_with_its_bytes)
{
    write_file("g.yaml", "version: 1\nnodes:\n  m: {op: fit_svm, in: {op: svm_samples, in: {op: example_rings, rows: "
                         "1000000}}}\noutputs: {m: m}\n");
    tft_error *error = run_pipeline("g.yaml", "", NULL);
    ck_assert(error && strstr(tft_error_message(error), "1000000 training rows needs 16000016000000 bytes"));
    tft_error_destroy(error);
}
END_TEST

START_TEST(a_kernel_that_cannot_fit_leaves_the_earlier_log)
{
    write_file("train.csv", SMALL);
    MUST(train("train=train.csv c=1", NULL));
    const char *log = read_file("classifier/log.jsonl");
    tft_error *error = train("qubits=40", NULL);
    ck_assert(error && strstr(tft_error_message(error), "bytes") && !strstr(tft_error_message(error), "fold"));
    tft_error_destroy(error);
    ck_assert_str_eq(read_file("classifier/log.jsonl"), log);
}
END_TEST

START_TEST(only_training_needs_libsvm)
{
    static const char *const cases[][2] = {{"no/libsvm.so", "no/libsvm.so"}, {"libm.so.6", "has no libsvm_version"}};
    copy_fixture();
    for (int i = 0; i < TFT_COUNT(cases); i++) {
        setenv("TFTRUN_LIBSVM", cases[i][0], 1);
        must_refuse(train(SEEDS, NULL), cases[i][1]);
        must_refuse(train(SEEDS, NULL), "apt-get install libsvm3");
        MUST(predict(tft_arena_format(&scratch, "data=test.csv model=%s", fixture("svm_format_1.safetensors"))));
    }
    unsetenv("TFTRUN_LIBSVM");
}
END_TEST

START_TEST(arrays_give_what_tables_give)
{
    write_file("train.csv", SMALL);
    write_file("test.csv", "a,b,label\n1,1,3\n4,4,8\n");
    MUST(run_pipeline("convert.yaml", "data=train.csv out=train.npy", NULL));
    MUST(run_pipeline("convert.yaml", "data=test.csv out=test.npy", NULL));
    MUST(train(ON_SMALL "out=clean", NULL));
    const char *expected = read_file("clean/predictions.csv");
    MUST(train("train=train.npy test=test.npy c=10 scale=0.2", NULL));
    ck_assert_str_eq(read_file("classifier/predictions.csv"), expected);
    MUST(predict("model=clean/model.safetensors data=test.npy"));
    ck_assert_str_eq(read_file("classification/predictions.csv"), expected);
}
END_TEST

/* Writes the fixture again with one setting changed, and with a checksum that matches. */
static void write_changed_model(const char *old, const char *replacement, int format)
{
    const tft_tensor_files *files = tft_registry_contract(registry, TFT_CONTRACT_TENSOR_FILES, 0);
    const tft_tensor_file *stored = NULL;
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    write_file("empty.yaml", "version: 1\nnodes: {t: {op: example_rings}}\n");
    MUST(tft_graph_load(registry, "empty.yaml", NULL, &graph));
    MUST(tft_run_create(make_runtime(NULL, NULL), TFT_RUN_EXECUTE, &run));
    MUST(files->read(run, fixture("svm_format_1.safetensors"), "svm", 1, &stored));
    tft_tensor_file changed = *stored;
    changed.settings = replaced(stored->settings, old, replacement);
    changed.format = format;
    MUST(files->write(run, "changed.safetensors", &changed));
    MUST(tft_run_graph(run, graph));
    tft_run_destroy(run);
    tft_graph_destroy(graph);
}

START_TEST(wrong_model_files_are_refused)
{
    static const char *const cases[][3] = {
        {"\"features\":3", "\"features\":4", "\"scaling/minimums\" is missing or wrong"},
        {"\"inputs\":[1,", "\"inputs\":[99,", "\"inputs\" is missing or wrong"},
        {"\"label\":5", "\"label\":6", "\"label\" is missing or wrong"},
        {"\"barley\",", "", "is missing or wrong"},
        {"\"barley\"", "\"wild oat\"", "\"classes\" is missing or wrong"},
        {"\"pca\":true", "\"pca\":false", "\"features\" is missing or wrong"},
        {"\"kernel_family\":\"", "\"kernel_family\":\"x", "which no plugin here offers"},
        {"{", "[", "settings are wrong"},
    };
    for (int i = 0; i < TFT_COUNT(cases); i++) {
        write_changed_model(cases[i][0], cases[i][1], 1);
        must_refuse(predict("model=changed.safetensors"), cases[i][2]);
    }
    write_changed_model("{", "{", 2);
    must_refuse(predict("model=changed.safetensors"), "use a newer tftrun");
    FILE *file = fopen("changed.safetensors", "ab");
    fputc(0, file);
    fclose(file);
    must_refuse(predict("model=changed.safetensors"), "checksum does not match");
    must_refuse(predict(tft_arena_format(&scratch, "model=%s", fixture("model_format_1.safetensors"))),
                "of the kind \"model\", not \"svm\"");
    must_refuse(
        run_pipeline("predict.yaml", tft_arena_format(&scratch, "model=%s", fixture("svm_format_1.safetensors")), NULL),
        "of the kind \"svm\"");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, two_points_have_a_closed_form);
    tcase_add_test(tests, scaling_reaches_the_range_and_clips_nothing);
    tcase_add_test(tests, a_class_weight_multiplies_c);
    tcase_add_test(tests, equal_decisions_count_half_in_the_area);
    tcase_add_test(tests, training_gives_the_reference);
    tcase_add_test(tests, a_stored_model_still_predicts);
    tcase_add_test(tests, the_graphs_run_with_no_arguments);
    tcase_add_test(tests, columns_and_labels_are_found_however_they_are_written);
    tcase_add_test(tests, odd_labels_are_told_of_and_stay_text);
    tcase_add_test(tests, bad_input_names_its_cause);
    tcase_add_test(tests, a_matrix_that_cannot_fit_is_refused_with_its_bytes);
    tcase_add_test(tests, a_kernel_that_cannot_fit_leaves_the_earlier_log);
    tcase_add_test(tests, only_training_needs_libsvm);
    tcase_add_test(tests, arrays_give_what_tables_give);
    tcase_add_test(tests, wrong_model_files_are_refused);
}

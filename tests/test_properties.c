/* What must hold of any graph or table, tried on seeded random ones. TFTRUN_TEST_TRIES sets how many. */
#include <tftrun/contracts/time.h>
#include <tftrun/embed.h>

#include "cases.h"
#include "result_files.h"

#define FORMAT(...) tft_arena_format(&scratch, __VA_ARGS__)

static unsigned seed;

static int between(int least, int most)
{
    return least + rand_r(&seed) % (most - least + 1);
}

/* Half of them lie beside a multiple of 8, where tiles and vectors end. */
static int random_width(void)
{
    return between(0, 1) ? between(4, 20) : 8 * between(1, 8) + between(-1, 1);
}

static const char *random_layer(const char *a, const char *b, int width)
{
    double dropout = 0.2 * between(0, 1);
    switch (between(0, 9)) {
    case 0:
        return FORMAT("{op: linear, in: %s, width: %d}", a, width);
    case 1:
        return FORMAT("{op: grn, in: %s, width: %d, dropout: %g}", a, width, dropout);
    case 2:
        return FORMAT("{op: grn, in: [%s, context], width: %d}", a, width);
    case 3:
        return FORMAT("{op: gate_norm, in: [%s, %s], dropout: %g}", a, b, dropout);
    case 4:
        return FORMAT("{op: lstm, in: %s, width: %d}", a, width);
    case 5:
        return FORMAT("{op: attention, in: [%s, %s], heads: %d, causal: true}", a, b, width % 2 ? 1 : 2);
    case 6:
        return FORMAT("{op: %s, in: [%s, %s]}", between(0, 1) ? "add" : "multiply", a, b);
    case 7:
        return FORMAT("{op: %s, in: %s}", between(0, 1) ? "tanh" : "layer_norm", a);
    case 8:
        return FORMAT("{op: linear, in: {op: concat, in: [%s, %s]}, width: %d}", a, b, width);
    default:
        return FORMAT("{op: concat, in: [{op: slice, in: %s, axis: 1, start: 1}, {op: slice, in: %s, axis: 1, size: 1}]"
                      ", axis: 1}",
                      a, b);
    }
}

/* Each layer reads the one before and any earlier one, and some are outputs too. So values have several users, which
 * is where fusion and the reuse of memory can go wrong. */
static tft_case random_graph(void)
{
    int width = random_width();
    int batch = between(1, 9);
    int count = between(3, 7);
    const char *nodes = FORMAT("n0: {op: linear, in: x, width: %d}", width);
    for (int i = 1; i < count; i++) {
        const char *other = FORMAT("n%d", between(0, i - 1));
        nodes = FORMAT("%s, n%d: %s", nodes, i, random_layer(FORMAT("n%d", i - 1), other, width));
    }
    tft_case made = {nodes, nodes, FORMAT("n%d n%d", count - 1, between(0, count - 2))};
    made.inputs[0] = (tft_case_input){"x", {batch, between(2, 19)}};
    made.inputs[0].shape[2] = between(1, 20);
    if (strstr(nodes, "context")) made.inputs[1] = (tft_case_input){"context", {batch, between(1, 9)}};
    return made;
}

START_TEST(a_random_graph_agrees_with_the_plain_kernels)
{
    seed = (unsigned)_i;
    tft_case tested = random_graph();
    tft_runtime *runtime = make_runtime(NULL, NULL);
    ck_assert_int_eq(judge(runtime, &tested, CASE_TRAINING).outcome, CASE_PASSED);
    if (tests_cpu()) ck_assert_int_eq(judge(runtime, &tested, CASE_INFERENCE).outcome, CASE_PASSED);
}
END_TEST

/* The shipped model's nodes with these settings, and the reference to its forecast. */
static tft_case tft_with(const char *const *assignments, int count)
{
    tft_graph_options options = {sizeof options, count, assignments};
    tft_graph *graph = NULL;
    tft_text text = {0};
    MUST(tft_graph_load(registry, "models/tft.yaml", &options, &graph));
    MUST(tft_graph_write(graph, &text));
    tft_graph_destroy(graph);
    json_t *whole = json_loads(kept_text(&text), 0, NULL);
    char *nodes = json_dumps(json_object_get(whole, "nodes"), JSON_EMBED);
    const char *forecast = json_string_value(json_object_get(json_object_get(whole, "outputs"), "forecast"));
    tft_case made = {"tft", FORMAT("%s", nodes), FORMAT("%s", forecast)};
    free(nodes);
    /* A case's inputs have no names for their axes. */
    while (strstr(made.nodes, "\"time\"")) made.nodes = replaced(made.nodes, "\"time\"", "\"1\"");
    json_decref(whole);
    return made;
}

START_TEST(a_tft_of_a_random_shape_has_the_right_gradients)
{
    seed = (unsigned)_i;
    int batch = between(1, 4);
    int lookback = between(1, 9);
    int horizon = between(1, 4);
    int heads = between(1, 3);
    int hidden = heads * between(3, 7);
    int known = between(1, 3);
    const char *assignments[] = {FORMAT("hidden=%d", hidden), FORMAT("heads=%d", heads), FORMAT("horizon=%d", horizon)};
    tft_case tested = tft_with(assignments, TFT_COUNT(assignments));
    const tft_case_input inputs[] = {
        {"observed", {batch, lookback, between(1, 4)}, TFT_CASE_FIXED},
        {"static", {batch, 1 + _i % 3}, TFT_CASE_FIXED},
        {"known_past", {batch, lookback, known}, TFT_CASE_FIXED},
        {"known_future", {batch, horizon, known}, TFT_CASE_FIXED},
        {"valid", {batch, lookback}, TFT_CASE_MASK},
        {"target", {batch, horizon, 1}, TFT_CASE_FIXED},
        {"weight", {batch, horizon, 1}, TFT_CASE_FIXED},
    };
    memcpy(tested.inputs, inputs, sizeof inputs);
    tft_runtime *runtime = make_runtime(NULL, NULL);
    ck_assert_int_eq(judge(runtime, &tested, CASE_TRAINING).outcome, CASE_PASSED);
    ck_assert_int_eq(judge(runtime, &tested, CASE_SLOPES).outcome, CASE_PASSED);
}
END_TEST

enum { ROWS = 200 };

static void must_be_equal(const char *expected, const char *given)
{
    int64_t at = 0;
    while (expected[at] && expected[at] == given[at]) at++;
    int64_t from = tft_max(at - 30, 0);
    ck_assert_msg(expected[at] == given[at], "%.60s has become %.60s", expected + from, given + from);
}

static const char *random_text(void)
{
    static const char *const pieces[] = {"a", ",", ";", "\"", "\n", "\t", " ", "æ", "字", "0", "7", "=", "-", "'", "."};
    const char *text = "";
    for (int count = between(0, 5); count > 0; count--)
        text = FORMAT("%s%s", text, pieces[between(0, TFT_COUNT(pieces) - 1)]);
    /* Readers drop the spaces around a cell. */
    return FORMAT("t%st", text);
}

static double random_number(void)
{
    if (between(0, 9) == 0) return NAN;
    double digits = between(-RAND_MAX / 4, RAND_MAX / 4) / (between(0, 1) ? 100.0 : 7.0);
    return between(0, 1) ? digits : ldexp(digits, between(-900, 900));
}

static const char copy[] = "{version: 1, params: {data: {type: path}, out: {type: path}}, "
                           "nodes: {saved: {op: write_table, in: {op: read_table, path: $data}, path: $out}}}";

static void write_given(const tft_given_column *columns, int count, const char *path)
{
    const char *assignments[] = {"data=memory:given", FORMAT("out=%s", path)};
    tft_graph_options options = {sizeof options, TFT_COUNT(assignments), assignments};
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    MUST(tft_graph_load_text(registry, "copy", copy, &options, &graph));
    MUST(tft_run_create(make_runtime(NULL, NULL), TFT_RUN_EXECUTE, &run));
    MUST(tft_run_give_table(run, "given", columns, count, ROWS));
    MUST(tft_run_graph(run, graph));
    tft_run_destroy(run);
    tft_graph_destroy(graph);
}

/* The writer gives different values different texts, so equal files hold equal tables. */
START_TEST(a_random_table_survives_writing_and_reading)
{
    seed = (unsigned)_i;
    const char *texts[ROWS];
    double numbers[ROWS];
    int64_t times[ROWS];
    int64_t unit = between(0, 1) ? TFT_DAY : 1000 * between(1, 1000000);
    for (int row = 0; row < ROWS; row++) {
        texts[row] = between(0, 9) ? random_text() : NULL;
        numbers[row] = random_number();
        /* A line of text alone is taken for a note. */
        times[row] = between(0, 9) || isnan(numbers[row]) ? unit * between(-20000, 40000) : TFT_TIME_MISSING;
    }
    const tft_given_column columns[] = {
        {"text", TFT_COLUMN_TEXT, .cells = texts},
        {"number", TFT_COLUMN_NUMBER, .cells = numbers},
        {"time", TFT_COLUMN_TIME, unit == TFT_DAY ? TFT_TIME_DATE : TFT_TIME_UTC, times},
    };
    write_given(columns, TFT_COUNT(columns), "first.csv");
    write_file("copy.yaml", copy);
    MUST(run_pipeline("copy.yaml", "data=first.csv out=second.csv", NULL));
    must_be_equal(read_file("first.csv"), read_file("second.csv"));
}
END_TEST

static tft_list lines_of(const char *path)
{
    tft_list lines = {0};
    char *text = read_file(path);
    for (char *line = strtok_r(text, "\n", &text); line; line = strtok_r(NULL, "\n", &text))
        ck_assert(tft_list_push(&scratch, &lines, line));
    ck_assert_int_gt(lines.count, 2);
    return lines;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Features list the series in the order of their first rows. */
static const char *sorted_text(const char *path)
{
    tft_list lines = lines_of(path);
    tft_text sorted = {0};
    qsort((void *)lines.items, (size_t)lines.count, sizeof *lines.items, compare_lines);
    for (int i = 0; i < lines.count; i++) tft_text_format(&sorted, "%s\n", (const char *)lines.items[i]);
    return kept_text(&sorted);
}

static void write_shuffled(const char *path, tft_list lines)
{
    tft_text shuffled = {0};
    for (int i = 0; i < lines.count; i++) {
        int chosen = i == 0 ? 0 : between(i, lines.count - 1);
        tft_text_format(&shuffled, "%s\n", (const char *)lines.items[chosen]);
        lines.items[chosen] = lines.items[i];
    }
    write_file(path, kept_text(&shuffled));
}

START_TEST(the_order_of_rows_changes_nothing)
{
    static const struct {
        const char *graph, *assignments, *result;
    } runs[] = {
        {"forecast.yaml",
         "series=shop time=day target=units known=promo observed=weather categorical=weather "
         "hidden=4 heads=1 horizon=2 batch=4 steps=3 explain_origins=0 out=.",
         "forecast.csv"},
        {"features.yaml", "id=shop time=day columns=units window=1month out=features.csv", "features.csv"},
    };
    seed = (unsigned)_i;
    write_shuffled("shuffled.csv", lines_of(fixture("shops.csv")));
    for (int i = 0; i < TFT_COUNT(runs); i++) {
        MUST(run_pipeline(runs[i].graph, FORMAT("data=%s %s", fixture("shops.csv"), runs[i].assignments), NULL));
        const char *expected = sorted_text(runs[i].result);
        MUST(run_pipeline(runs[i].graph, FORMAT("data=shuffled.csv %s", runs[i].assignments), NULL));
        must_be_equal(expected, sorted_text(runs[i].result));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    const char *given = getenv("TFTRUN_TEST_TRIES");
    int tries = given ? (int)strtol(given, NULL, 10) : 40;
    tcase_add_loop_test(tests, a_random_graph_agrees_with_the_plain_kernels, 0, tries);
    if (!tests_cpu()) return;
    tcase_add_loop_test(tests, a_tft_of_a_random_shape_has_the_right_gradients, 0, tries / 8);
    tcase_add_loop_test(tests, a_random_table_survives_writing_and_reading, 0, tries / 2);
    tcase_add_loop_test(tests, the_order_of_rows_changes_nothing, 0, tries / 8);
}

/* Graphs and tables that a host program gives from memory. */
#include <tftrun/embed.h>

#include "support.h"

static const char copy[] = "version: 1\n"
                           "params: {data: {type: path}}\n"
                           "nodes:\n"
                           "  table: {op: read_table, path: $data}\n"
                           "  saved: {op: write_table, in: table, path: copy.csv}\n";

static const char *const shops[] = {"north, upper", NULL, "syd"};
static const int64_t days[] = {0, INT64_C(86400000000), TFT_TIME_MISSING};
static const double units[] = {1.5, NAN, -3};
static const tft_given_column columns[] = {
    {"shop", TFT_COLUMN_TEXT, .cells = shops},
    {"day", TFT_COLUMN_TIME, TFT_TIME_DATE, days},
    {"units", TFT_COLUMN_NUMBER, .cells = units},
};

static tft_error *copy_given(const char *assignment, int64_t row_count)
{
    tft_graph_options options = {sizeof options, 1, &assignment};
    tft_graph *graph = NULL;
    tft_run *run = NULL;
    MUST(tft_graph_load_text(registry, "copy", copy, &options, &graph));
    MUST(tft_run_create(make_runtime(NULL, NULL), TFT_RUN_EXECUTE, &run));
    MUST(tft_run_give_table(run, "all", columns, 3, row_count));
    MUST(tft_run_give_table(run, "last", columns + 2, 1, 1));
    tft_error *error = tft_run_graph(run, graph);
    tft_run_destroy(run);
    tft_graph_destroy(graph);
    return error;
}

START_TEST(each_table_is_read_by_its_name)
{
    MUST(copy_given("data=memory:all", 3));
    ck_assert_str_eq(read_file("copy.csv"), "shop,day,units\n\"north, upper\",1970-01-01,1.5\n,1970-01-02,\nsyd,,-3\n");
    MUST(copy_given("data=memory:last", 3));
    ck_assert_str_eq(read_file("copy.csv"), "units\n1.5\n");
    MUST(copy_given("data=memory:all", 0));
    ck_assert_str_eq(read_file("copy.csv"), "shop,day,units\n");
    must_refuse(copy_given("data=memory:al", 3), "memory:al: the program that runs this graph has given no such table");
}
END_TEST

START_TEST(a_table_that_is_not_described_in_full_is_refused)
{
    static const struct {
        tft_given_column column;
        const char *expected;
    } wrong[] = {
        {{NULL, TFT_COLUMN_NUMBER, .cells = units}, "memory:sales: column 1 has no name"},
        {{"units", TFT_COLUMN_NUMBER}, "\"units\" has no cells"},
        {{"units", .cells = units}, "must hold text, numbers or times"},
        {{"day", TFT_COLUMN_TIME, .cells = days}, "needs a time_kind"},
    };
    tft_run *run = NULL;
    MUST(tft_run_create(make_runtime(NULL, NULL), TFT_RUN_EXECUTE, &run));
    for (int i = 0; i < TFT_COUNT(wrong); i++)
        must_refuse(tft_run_give_table(run, "sales", &wrong[i].column, 1, 3), wrong[i].expected);
    must_refuse(tft_run_give_table(run, "sales", columns, 3, -1), "3 columns and -1 rows");
    MUST(tft_run_give_table(run, "sales", columns, 3, 3));
    must_refuse(tft_run_give_table(run, "sales", columns, 3, 3), "given already");
    tft_run_destroy(run);
}
END_TEST

START_TEST(a_fault_in_a_text_is_placed_under_its_name)
{
    tft_graph *graph = NULL;
    must_refuse(tft_graph_load_text(registry, "mine", replaced(copy, "{type: path}", "{type: road}"), NULL, &graph),
                "mine:2:23: unknown type");
    ck_assert_ptr_null(graph);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_table_is_read_by_its_name);
    tcase_add_test(tests, a_table_that_is_not_described_in_full_is_refused);
    tcase_add_test(tests, a_fault_in_a_text_is_placed_under_its_name);
}

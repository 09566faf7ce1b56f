/* CSV files as we write them. */
#include <tftrun/contracts/table.h>

#include "support.h"

static const char *copy_of(const char *text)
{
    write_file("t.csv", text);
    write_file("g.yaml",
               "{version: 1, nodes: {out: {op: write_table, in: {op: read_table, path: t.csv}, path: out.csv}}}");
    MUST(run_pipeline("g.yaml", "", NULL));
    return read_file("out.csv");
}

START_TEST(written_text_stays_text_and_reads_back_equal)
{
    const char *written = copy_of("name,=x\n=1+1,-3\n\"a,\"\"b\",@c\n007,a;=b\n''+a,-inf\n");
    ck_assert_str_eq(written, "name,\"'=x\"\n\"'=1+1\",-3\n\"a,\"\"b\",\"'@c\"\n007,\"a;=b\"\n\"''+a\",\"'-inf\"\n");
    ck_assert_str_eq(copy_of(written), written);
}
END_TEST

enum { WRITTEN_NUMBERS = 40000 };
static double written_numbers[WRITTEN_NUMBERS] = {0, -0.0, 1e15, 1e6, 999999.94, 1e-4, 1e-5, 0.1, 1e22, 5e-324, NAN};

static tft_error *scan_numbers(const tft_table *table TFT_UNUSED, tft_column *columns, int column_count,
                               tft_batch_reader *read, void *reader)
{
    for (int i = 0; i < column_count; i++) columns[i].cells = written_numbers;
    return read(reader, &(tft_batch){sizeof(tft_batch), WRITTEN_NUMBERS, columns});
}

static tft_error *run_numbers(tft_node *node, tft_run *run TFT_UNUSED)
{
    static const char *const names[] = {"double", "single"};
    static const tft_column_type types[] = {TFT_COLUMN_NUMBER, TFT_COLUMN_FLOAT};
    static tft_table table = {sizeof table, "numbers", TFT_COUNT(names), names, types, scan_numbers};
    return tft_node_set_object(node, NULL, &table, NULL);
}

static const tft_op numbers_op = {sizeof numbers_op,  0,    "numbers",
                                  "Numbers to write", NULL, TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
                                  .run = run_numbers};

static void append_shortest(tft_text *out, double value, bool single)
{
    char text[40] = "";
    int fewest = fabs(value) < 1e-308 ? 1 : single ? 6 : 15;
    for (int digits = fewest; !isnan(value) && digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value) break;
    }
    tft_text_format(out, single ? "%s\n" : "%s,", text);
}

START_TEST(numbers_are_written_with_the_fewest_digits)
{
    tft_text expected = {0};
    tft_text_format(&expected, "double,single\n");
    for (int i = 0; i < WRITTEN_NUMBERS; i++) {
        char text[40];
        snprintf(text, sizeof text, "%.*fe%d", random_below(17), (double)next_random(), random_below(36) - 18);
        if (i > 10) written_numbers[i] = i % 2 ? strtod(text, NULL) : (double)strtof(text, NULL);
        append_shortest(&expected, written_numbers[i], false);
        append_shortest(&expected, (float)written_numbers[i], true);
    }
    MUST(tft_registry_add_op(registry, &numbers_op));
    write_file("g.yaml", "{version: 1, nodes: {out: {op: write_table, in: {op: numbers}, path: out.csv}}}");
    MUST(run_pipeline("g.yaml", "", NULL));
    const char *got = read_file("out.csv");
    const char *wanted = expected.data;
    while (*got && *got == *wanted) got++, wanted++;
    ck_assert_msg(*got == *wanted, "%.40s in place of %.40s", got - 12, wanted - 12);
    tft_text_clear(&expected);
}
END_TEST

START_TEST(one_column_may_have_decimal_commas)
{
    ck_assert_str_eq(copy_of("x\n1,5\n2\n-3,25\n"), "x\n\"1,5\"\n2\n\"'-3,25\"\n");
}
END_TEST

START_TEST(one_column_keeps_its_missing_values)
{
    const char *clean = "x\n\"\"\n1\n\"\"\n3\n\"\"\n";
    ck_assert_str_eq(copy_of(clean), clean);
    ck_assert_str_eq(copy_of("x\n1\n\n3\n\n"), "x\n1\n3\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, written_text_stays_text_and_reads_back_equal);
    tcase_add_test(tests, numbers_are_written_with_the_fewest_digits);
    tcase_add_test(tests, one_column_may_have_decimal_commas);
    tcase_add_test(tests, one_column_keeps_its_missing_values);
}

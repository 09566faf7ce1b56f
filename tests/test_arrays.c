/* Arrays: .npy files, the way from and to tables, and `apply`. */
#include <tftrun/contracts/array.h>

#include "support.h"

static void write_npy(const char *path, const char *dictionary, const void *data, size_t size_bytes)
{
    FILE *file = fopen(path, "wb");
    fprintf(file, "\x93NUMPY%c%c%c%c%s", 1, 0, (int)strlen(dictionary), 0, dictionary);
    fwrite(data, 1, size_bytes, file);
    fclose(file);
}

static tft_error *run_node(const char *node, tft_run **out_run)
{
    write_file("g.yaml", tft_arena_format(&scratch, "version: 1\nnodes:\n  a: %s\noutputs: {a: a}\n", node));
    return run_pipeline("g.yaml", "", out_run);
}

static void must_give(const char *node, const char *shape, const double *expected)
{
    tft_run *run = NULL;
    MUST(run_node(node, &run));
    const tft_tensor *tensor = &((const tft_array *)tft_run_output(run, "a", TFT_KIND_ARRAY))->tensor;
    ck_assert_msg(strcmp(tft_tensor_text(tensor).text, shape) == 0, "%s gave %s", node, tft_tensor_text(tensor).text);
    for (int64_t i = 0; i < tft_tensor_count(tensor); i++) {
        double value = tensor->dtype == TFT_F32 ? ((float *)tensor->buffer)[i] : ((double *)tensor->buffer)[i];
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the shape above bounds i. */
        ck_assert_msg(value == expected[i], "%s gave %g at %lld", node, value, (long long)i);
    }
}

#define READ "{op: read_array, path: x.npy, type: f64}"
#define READ_F32 "{op: read_array, path: x.npy, type: f32}"
#define FROM_TABLE(path, more) "{op: table_to_array, in: {op: read_table, path: " path "}" more "}"

START_TEST(every_layout_gives_the_same_rows)
{
    const double expected[] = {1, -2, 3, 4, 5, 256};
    write_npy("x.npy", "{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }\n", "\0\1\0\4\377\376\0\5\0\3\1\0",
              12);
    must_give(READ, "f64[2,3]", expected);
    must_give(FROM_TABLE("x.npy", ""), "f64[2,3]", expected);
    write_npy("x.npy", "{\"shape\":(1,2,3),\"fortran_order\":False,\"descr\":\"<f2\"}",
              (uint16_t[]){0x3C00, 0xC000, 0x4200, 0x4400, 0x4500, 0x5C00}, 12);
    must_give(READ_F32, "f32[1,2,3]", expected);
    must_give(FROM_TABLE("x.npy", ", columns: ['#6', '#2']"), "f64[1,2]", (double[]){256, -2});
}
END_TEST

START_TEST(damaged_files_are_refused)
{
    static const char *const cases[][2] = {
        {"{'descr': '|O', 'fortran_order': False, 'shape': (1,)}", "pickled Python objects"},
        {"{'descr': '<U3', 'fortran_order': False, 'shape': (1,)}", "holds text of the type <U3"},
        {"{'descr': '<M8[ns]', 'fortran_order': False, 'shape': (1,)}", "holds times"},
        {"{'descr': [('a', '<f8')], 'fortran_order': False, 'shape': (1,)}", "structured array"},
        {"{'descr': '<c8', 'fortran_order': False, 'shape': (2,)}", "complex numbers"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (3,)}",
         "needs 24 bytes after the header, and there are 16"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "cut short"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (0, 2)}", "holds no values"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (1,1,1,1,1,1,1,1,2)}", "limit of 8 axes"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (-2,)}", "header is damaged"},
        {"{'descr': '<f8', 'shape': (2,)}", "header is damaged"},
        {"{'descr': '<f8", "header is damaged"},
    };
    for (int i = 0; i < TFT_COUNT(cases); i++) {
        write_npy("x.npy", cases[i][0], (double[]){1, 2}, 16);
        must_refuse(run_node(READ, NULL), cases[i][1]);
        must_refuse(run_node(FROM_TABLE("x.npy", ""), NULL), cases[i][1]);
    }
    write_npy("x.npy", "{'descr': '<u8', 'fortran_order': False, 'shape': ()}", &(uint64_t){UINT64_MAX}, 8);
    must_refuse(run_node("{op: read_array, path: x.npy}", NULL), "above 2^63 - 1");
    static const char *const starts[][2] = {{"", "x.npy: the file is empty"},
                                            {"1,2\n", "not a .npy file"},
                                            {"PK\3\4", "zip archive"},
                                            {"\x93NUMPY\1", "cut short"},
                                            {"\x93NUMPY\4.........", "version 4"}};
    for (int i = 0; i < TFT_COUNT(starts); i++) {
        write_file("x.npy", starts[i][0]);
        must_refuse(run_node(READ, NULL), starts[i][1]);
    }
}
END_TEST

START_TEST(a_value_that_is_not_finite_has_its_row)
{
    write_npy("x.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 2)}", (double[]){1, 2, INFINITY, 4}, 32);
    must_give(READ, "f64[2,2]", (double[]){1, 2, INFINITY, 4});
    must_refuse(run_node("{op: read_array, path: x.npy, finite: true}", NULL), "x.npy: row 2, column 1");
    must_refuse(run_node(FROM_TABLE("x.npy", ""), NULL), "x.npy: row 2, column \"#1\"");
    write_file("x.csv", "a,b\n1,2\n3,\n");
    must_refuse(run_node(FROM_TABLE("x.csv", ""), NULL), "x.csv:3: row 2, column \"b\": the value is missing");
}
END_TEST

START_TEST(tables_become_arrays)
{
    const double expected[] = {0.5, 2, 3, 4};
    static const char *const texts[] = {"a,b\n0.5,2\n3,4\n",
                                        "0.5,2\n3,4\n",
                                        ",a,b\n0,0.5,2\n1,3,4\n",
                                        "0,1\n0.5,2\n3,4\n",
                                        "a,b,\n0.5,2,\n3,4,\n",
                                        "0.5,2,,\n3,4,,\n",
                                        "# a,b\n5.0e-01,2.0e+00\n3.0e+00,4.0e+00\n"};
    for (int i = 0; i < TFT_COUNT(texts); i++) {
        write_file("x.csv", texts[i]);
        must_give(FROM_TABLE("x.csv", ""), "f64[2,2]", expected);
    }
    write_file("x.csv", "a,b,\n0.5,2,\n3,4,5\n");
    must_refuse(run_node(FROM_TABLE("x.csv", ""), NULL), "row 1, column \"#3\": the value is missing");
    write_file("x.csv", "id,p1,p2,p3\nu,0.5,9,2\nv,3,9,4\n");
    must_give(FROM_TABLE("x.csv", ", columns: 'p*', exclude: p2, type: f32"), "f32[2,2]", expected);
    must_refuse(run_node(FROM_TABLE("x.csv", ", columns: 'q*'"), NULL), "no column fits the pattern \"q*\"");
}
END_TEST

START_TEST(written_files_read_back)
{
    write_file("x.csv", "id,a,b\nu,0.1,2\nv,3,-4\n");
    write_file("w.yaml", "version: 1\nnodes:\n  t: {op: read_table, path: x.csv}\n"
                         "  a: {op: table_to_array, in: t, exclude: id}\n"
                         "  streamed: {op: write_table, in: t, path: x.npy}\n"
                         "  whole: {op: write_array, in: a, path: y.npy}\n"
                         "  text: {op: write_table, in: {op: array_to_table, in: a}, path: y.csv}\n");
    MUST(run_pipeline("w.yaml", "", NULL));
    must_give(READ, "f64[2,2]", (double[]){0.1, 2, 3, -4});
    must_give("{op: read_array, path: y.npy}", "f64[2,2]", (double[]){0.1, 2, 3, -4});
    ck_assert_str_eq(read_file("y.csv"), "a,b\n0.1,2\n3,-4\n");
}
END_TEST

START_TEST(operators_and_graphs_apply_to_arrays)
{
    write_npy("x.npy", "{'descr': '|i1', 'fortran_order': False, 'shape': (2, 2)}", (int8_t[]){1, -2, 3, 4}, 4);
    must_give("{op: apply, operator: sum, with: [axis=0], in: " READ_F32 "}", "f32[1,2]", (double[]){4, 2});
    must_give("{op: apply, operator: matmul, in: [" READ_F32 ", " READ_F32 "]}", "f32[2,2]",
              (double[]){-5, -10, 15, 10});
    must_refuse(run_node("{op: apply, operator: sum, with: [axes=0], in: " READ_F32 "}", NULL),
                "the nearest is \"axis\"");
    must_refuse(run_node("{op: apply, operator: write_array, in: " READ_F32 "}", NULL), "write_array");
    must_refuse(run_node("{op: apply, operator: linear, with: [width=2], in: " READ_F32 "}", NULL),
                "nothing gives the weight");
    write_file(
        "m.yaml",
        "version: 1\ninputs: [x]\nnodes: {r: {op: relu, in: x}, s: {op: add, in: [r, x]}}\noutputs: {r: r, s: s}\n");
    must_give("{op: apply, graph: {use: m}, output: s, in: " READ_F32 "}\nimport: [m.yaml]", "f32[2,2]",
              (double[]){2, -2, 6, 8});
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_layout_gives_the_same_rows);
    tcase_add_test(tests, damaged_files_are_refused);
    tcase_add_test(tests, a_value_that_is_not_finite_has_its_row);
    tcase_add_test(tests, tables_become_arrays);
    tcase_add_test(tests, written_files_read_back);
    tcase_add_test(tests, operators_and_graphs_apply_to_arrays);
}

/* The graph language, and what it says to a wrong graph. */
#include <glob.h>

#include "support.h"

#define NODES "version: 1\nnodes:\n"

static const struct {
    const char *text;
    const char *assignments;
    const char *expected;
} wrong[] = {
    {"", "", "g.yaml:1:1: the file is empty"},
    {"# only a comment\n", "", "g.yaml:1:1: the file is empty"},
    {"- a\n", "", "g.yaml:1:1: the file must be a mapping"},
    {NODES "\ta: {op: example_sales}\n", "", "g.yaml:3:1: this line is indented with a tab"},
    {NODES "  a: {op: example_sales}\n  a: {op: example_sales}\n", "",
     "g.yaml:4:3: the key \"a\" is repeated; it first stands on line 3"},
    {"version: 1\nnodse: {}\n", "", "g.yaml:2:1: unknown key \"nodse\"; the nearest is \"nodes\""},
    {"nodes: {a: {op: example_sales}}\n", "", "g.yaml:1:1: the graph must say \"version: 1\""},
    {"version: 2\nnovelty: 1\n", "", "g.yaml:1:10: the graph has version 2: it needs a newer tftrun"},
    {"version: 1\n---\nversion: 1\n", "", "g.yaml:2:1: a file can hold only one document"},
    {NODES "  a: {op: read_tabel}\n", "",
     "g.yaml:3:11: node \"a\": unknown operator \"read_tabel\"; the nearest is \"read_table\""},
    {NODES "  a: {op: fused_grn}\n", "", "unknown operator \"fused_grn\""},
    {NODES "  a: {op: read_table, paht: x}\n", "",
     "g.yaml:3:23: node \"a\": unknown key \"paht\"; the nearest is \"path\""},
    {NODES "  a: {op: read_table}\n", "", "g.yaml:3:6: node \"a\": read_table needs \"path\""},
    {NODES "  a: {op: read_table, path: [x]}\n", "", "g.yaml:3:29: path must be a single value, but is a list"},
    {NODES "  a: {op: read_table, path: x, header_rows: two}\n", "",
     "g.yaml:3:45: header_rows must be a whole number, not \"two\""},
    {NODES "  a: {op: read_table, path: x, header_rows: -1}\n", "", "header_rows is -1, but must be at least 0"},
    {NODES "  a: {op: read_table, path: x, date_order: dym}\n", "",
     "date_order is \"dym\", but must be one of ymd|dmy|mdy"},
    {NODES "  a: {op: read_table, path: $dta}\nparams: {data: {type: path}}\n", "data=x",
     "g.yaml:3:29: unknown parameter \"dta\"; the nearest is \"data\""},
    {NODES "  a: {op: example_sales}\nparams: {data: {type: path}}\n", "", "g.yaml needs the parameter \"data\""},
    {NODES "  a: {op: example_sales}\nparams: {size: {type: int}}\n", "siz=1",
     "command line: unknown parameter \"siz\"; the nearest is \"size\""},
    {NODES "  a: {op: example_sales}\nparams: {size: {type: int}}\n", "size=1.5",
     "command line: size must be a whole number, not \"1.5\""},
    {NODES "  a: {op: example_sales}\nparams: {size: {type: int}}\n", "size=1 size=2", "size is given twice"},
    {NODES "  a: {op: example_sales}\nparams: {size: {type: integer}}\n", "", "g.yaml:4:23: unknown type \"integer\""},
    {NODES "  a: {op: write_table, in: slaes, path: x}\n  sales: {op: example_sales}\n", "",
     "g.yaml:3:28: unknown node or input \"slaes\"; the nearest is \"sales\""},
    {NODES "  a: {op: example_sales}\n  b: {op: write_table, in: a.tabel, path: x}\n", "",
     "g.yaml:4:28: unknown output \"tabel\"; the nearest is \"table\""},
    {NODES "  a: {op: example_sales}\n  b: {op: save_model, in: a, path: x}\n", "",
     "the input \"model\" of save_model takes a model, but \"a\" gives a table"},
    {NODES "  b: {op: save_model, path: x}\n", "", "g.yaml:3:6: node \"b\": save_model needs the input \"model\""},
    {NODES "  a: {op: exp, in: b}\n  b: {op: exp, in: a}\n", "", "g.yaml:4:20: node \"a\" depends on itself"},
    {NODES "  a: {op: exp, in: {op: weight, shape: [1]}}\n", "", "g.yaml:3:20: weight has weights, so it needs a name"},
    {NODES "  a: {op: zeros, shape: [1]}\n", "", "makes this a model graph"},
    {NODES "  a: {op: example_sales}\nimport: other.yaml\n", "",
     "other.yaml:2:9: importing g.yaml makes a cycle of imports"},
    {NODES "  a: {op: example_sales}\nimport: lost.yaml\n", "", "g.yaml:4:9: there is no file lost.yaml to import"},
    {NODES "  a: {op: example_sales}\ninclude: lost.yaml\n", "", "g.yaml:4:10: there is no file lost.yaml to include"},
    {NODES "  a: {op: example_sales}\ninclude: other.yaml\n", "", "other.yaml:2:1: unknown key \"import\""},
    {NODES "  a: {use: tfl}\nimport: models/tft.yaml\n", "",
     "g.yaml:3:12: unknown imported module \"tfl\"; the nearest is \"tft\""},
    {NODES "  a: {op: example_sales}\ndefaults: {horizn: 3}\n", "",
     "g.yaml:4:12: unknown attribute \"horizn\"; the nearest is \"horizon\""},
    {"a: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]\n", "",
     "nested more than 32 levels deep"},
    {"a: &a [0,0,0,0,0,0,0,0,0]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a]\nc: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d "
     "[*c,*c,*c,*c,*c,*c,*c,*c,*c]\n"
     "e: &e [*d,*d,*d,*d,*d,*d,*d,*d,*d]\nf: [*e,*e,*e,*e,*e,*e,*e,*e,*e]\n",
     "", "g.yaml:6:4: with its aliases expanded, this has more than 250000 parts"},
    {"a: &a [*a]\n", "", "g.yaml:1:8: unknown anchor \"a\""},
};

START_TEST(a_wrong_graph_is_refused)
{
    write_file("g.yaml", wrong[_i].text);
    write_file("other.yaml", "version: 1\nimport: g.yaml\nnodes: {a: {op: example_sales}}\n");
    must_refuse(run_pipeline("g.yaml", wrong[_i].assignments, NULL), wrong[_i].expected);
}
END_TEST

START_TEST(modules_cannot_multiply_without_end)
{
    write_file("m0.yaml", "{version: 1, nodes: {a: {op: example_sales}}}");
    for (int i = 1; i <= 40; i++) {
        write_file(tft_arena_format(&scratch, "m%d.yaml", i),
                   tft_arena_format(&scratch, "{version: 1, import: m%d.yaml, nodes: {a: {use: m%d, each: [x, y]}}}",
                                    i - 1, i - 1));
    }
    must_refuse(run_pipeline("m40.yaml", "", NULL), "the graph has more than 4096 nodes");
}
END_TEST

static const char *written(const tft_graph *graph)
{
    tft_text text = {0};
    MUST(tft_graph_write(graph, &text));
    const char *copy = tft_arena_format(&scratch, "%s", text.data);
    tft_text_clear(&text);
    return copy;
}

START_TEST(a_module_is_inlined_with_its_parameters)
{
    write_file("layer.yaml", "{version: 1, params: {width: {type: int}, name: {type: string, default: 'no'}}, inputs: "
                             "{required: x, optional: c}, "
                             "nodes: {net: {op: grn, in: [x, c], width: $width}, tag: {op: reshape, in: net, shape: "
                             "[0, $width], axes: [a, '$$${name}']}}, "
                             "outputs: {tagged: tag, plain: net}}");
    write_file("g.yaml", "{version: 1, import: layer.yaml, params: {size: {type: int}}, inputs: x, nodes: {both: {use: "
                         "layer, each: [p, q], in: x, width: $size}}, "
                         "outputs: {first: both.p, second: both.q.plain}}");
    write_file("values.json", "{\"size\": 1e1}");
    tft_graph *graph = NULL;
    MUST(tft_graph_load(registry, "g.yaml",
                        &(tft_graph_options){sizeof(tft_graph_options), .params_path = "values.json"}, &graph));
    const char *text = written(graph);
    ck_assert_ptr_nonnull(strstr(text, "\"both/q/net\": {\"op\": \"grn\", \"width\": 10, "));
    ck_assert_ptr_nonnull(
        strstr(text, "\"shape\": [0, 10], \"axes\": [\"a\", \"$$no\"], \"in\": {\"x\": [\"both/p/net.y\"]}"));
    ck_assert_ptr_nonnull(
        strstr(text, "\"outputs\": {\"first\": \"both/p/tag.result\", \"second\": \"both/q/net.y\"}"));
    tft_graph_destroy(graph);
    MUST(tft_graph_load_model(registry, "again", text, &graph));
    ck_assert_str_eq(written(graph), text);
    tft_graph_destroy(graph);
}
END_TEST

START_TEST(included_parameters_and_defaults_yield_to_a_files_own)
{
    write_file("common.yaml",
               "{version: 1, params: {size: {type: int, default: 3}, rate: {type: float, default: 0.5}}, "
               "defaults: {width: $size, dropout: $rate}}");
    write_file("g.yaml", "{version: 1, include: common.yaml, params: {size: {type: int, default: 7}}, inputs: x, "
                         "nodes: {net: {op: grn, in: x}}}");
    tft_graph *graph = NULL;
    MUST(tft_graph_load(registry, "g.yaml", NULL, &graph));
    ck_assert_ptr_nonnull(strstr(written(graph), "\"width\": 7, "));
    ck_assert_ptr_nonnull(strstr(written(graph), "\"dropout\": 0.5"));
    tft_graph_destroy(graph);
}
END_TEST

START_TEST(a_saved_graph_can_touch_no_file)
{
    tft_graph *graph = NULL;
    for (int i = 0; tft_registry_op(registry, i); i++) {
        const tft_op *op = tft_registry_op(registry, i);
        bool reaches_out = op->run || (op->flags & TFT_OP_EFFECT);
        for (const tft_attr *attr = op->attrs; attr->name; attr++) reaches_out |= attr->type == TFT_ATTR_PATH;
        if (!reaches_out) continue;
        const char *text = tft_arena_format(&scratch, "{version: 1, nodes: {a: {op: %s}}}", op->name);
        must_refuse(tft_graph_load_model(registry, "m", text, &graph),
                    tft_arena_format(&scratch, "a saved model cannot hold the operator %s", op->name));
    }
    must_refuse(
        tft_graph_load_model(registry, "m", "{version: 1, include: x, nodes: {a: {op: zeros, shape: 1}}}", &graph),
        "a saved model cannot");
    must_refuse(
        tft_graph_load_model(registry, "m", "{version: 1, import: x, nodes: {a: {op: zeros, shape: 1}}}", &graph),
        "a saved model cannot import");
}
END_TEST

START_TEST(a_failed_run_leaves_the_earlier_results)
{
    write_file("g.yaml", "{version: 1, params: {data: {type: path, optional: true}}, nodes: {a: {op: write_table, in: "
                         "{op: example_sales}, path: out/a.csv}, "
                         "b: {op: write_table, in: {op: read_table, path: $data}, path: out/b.csv}}}");
    write_file("out/a.csv", "earlier a");
    write_file("out/b.csv", "earlier b");
    write_file("out/mine.txt", "not a result");
    write_file("bad.csv", "x,y\n1,2\n3,4\n5\n");
    must_refuse(run_pipeline("g.yaml", "data=bad.csv", NULL), "bad.csv:4: this row has 1 field, and the header has 2");
    ck_assert_str_eq(read_file("out/a.csv"), "earlier a");
    ck_assert_str_eq(read_file("out/b.csv"), "earlier b");
    glob_t left;
    ck_assert_int_eq(glob("out/.tftrun*", 0, NULL, &left), GLOB_NOMATCH);

    MUST(run_pipeline("g.yaml", "", NULL));
    ck_assert_ptr_nonnull(strstr(read_file("out/a.csv"), "store,date,units,promotion\nairport,2024-01-01,"));
    ck_assert_ptr_null(read_file("out/b.csv"));
    ck_assert_str_eq(read_file("out/mine.txt"), "not a result");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_wrong_graph_is_refused, 0, TFT_COUNT(wrong));
    tcase_add_test(tests, modules_cannot_multiply_without_end);
    tcase_add_test(tests, a_module_is_inlined_with_its_parameters);
    tcase_add_test(tests, included_parameters_and_defaults_yield_to_a_files_own);
    tcase_add_test(tests, a_saved_graph_can_touch_no_file);
    tcase_add_test(tests, a_failed_run_leaves_the_earlier_results);
}

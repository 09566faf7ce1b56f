/* A plan as a table, as a drawing and as a profile. */
#include "plan.h"

static const char *op_name(const tft_node *node)
{
    return node->op ? node->op->name : "transfer";
}

static const char *place_name(const tft_node *node)
{
    const tft_value *output = next_output(node, &(walk){0});
    return (node->op ? node->device : output->device)->backend->name;
}

static void describe_step(const tft_node *node, tft_text *text)
{
    tft_text_format(text, "%-22s %-4s %-24s %-14s %-18s", node->name, node->backward ? "back" : "", op_name(node),
                    place_name(node), node->op ? node->call.kernel->name : "copy");
    const tft_value *output = NULL;
    for (walk at = {0}; (output = next_output(node, &at));) {
        if (output->needed) tft_text_format(text, " %s", tft_tensor_text(&output->tensor).text);
    }
    tft_text_format(text, "\n");
}

static void describe_phase(const phase *steps, const char *title, tft_text *text)
{
    if (!steps->steps.count) return;
    tft_text_format(text, "%s: %d steps\n  %-27s %-24s %-14s %-18s outputs\n", title, steps->steps.count, "node",
                    "operator", "backend", "kernel");
    for (int i = 0; i < steps->steps.count; i++) {
        tft_text_format(text, "  ");
        describe_step(steps->steps.items[i], text);
    }
}

static bool same_rewrite(const applied_rewrite *a, const applied_rewrite *b)
{
    return same(a->name, b->name) && same(a->node, b->node);
}

void tft_plan_describe(const tft_plan *plan, tft_text *text)
{
    const tft_builder *builder = plan->builder;
    describe_phase(&plan->setup, "Once", text);
    describe_phase(&plan->main, "Each run", text);
    if (builder->rewrites.count) tft_text_format(text, "Rewrites:\n");
    for (int i = 0; i < builder->rewrites.count; i++) {
        const applied_rewrite *rewrite = builder->rewrites.items[i];
        if (i > 0 && same_rewrite(rewrite, builder->rewrites.items[i - 1])) continue;
        tft_text_format(text, "  %-27s %s\n", rewrite->node, rewrite->name);
    }
    int64_t weights = 0;
    for (int i = 0; i < builder->weights.count; i++)
        weights += tft_tensor_count(tft_value_tensor(builder->weights.items[i]));
    tft_text_format(text, "Memory: %.1f MiB of values and workspace; %lld weights (%.1f MiB)\n",
                    (double)tft_plan_bytes(plan) / (1 << 20), (long long)weights, (double)weights * 4 / (1 << 20));
}

static int writer_of(const phase *steps, int reader, const tft_value *root)
{
    for (int i = reader - 1; i >= 0; i--) {
        const tft_value *output = NULL;
        for (walk at = {0}; (output = next_output(steps->steps.items[i], &at));) {
            if (output == root) return i;
        }
    }
    return -1;
}

void tft_plan_draw(const tft_plan *plan, const char *name, tft_text *text)
{
    const phase *steps = &plan->main;
    tft_text_format(text, "  subgraph \"cluster %s\" {\n    label=\"%s\";\n", name, name);
    for (int i = 0; i < steps->steps.count; i++) {
        const tft_node *node = steps->steps.items[i];
        const tft_value *value = next_output(node, &(walk){0});
        tft_text_format(text, "    \"%s %d\" [label=\"%s\\n%s\\n%s\"%s];\n", name, i, node->name, op_name(node),
                        tft_tensor_text(&value->tensor).text, node->backward ? ", style=dashed" : "");
        for (walk at = {0}; (value = next_read(node, &at));) {
            int writer = writer_of(steps, i, value_root(value));
            if (writer >= 0) tft_text_format(text, "    \"%s %d\" -> \"%s %d\";\n", name, writer, name, i);
        }
    }
    tft_text_format(text, "  }\n");
}

tft_error *tft_plan_profile(tft_plan *plan, tft_text *text)
{
    const phase *steps = &plan->main;
    int count = steps->steps.count;
    if (!plan->profiling || !count) return NULL;
    double *starts = steps->times;
    double *ends = steps->times + count;
    if (steps->program) TFT_TRY(plan->builder->device->backend->program_times(steps->program, starts, ends));
    double first = starts[0];
    double last = ends[0];
    for (int i = 0; i < count; i++) {
        if (starts[i] < first) first = starts[i];
        if (ends[i] > last) last = ends[i];
    }
    tft_text_format(text, "Profile of the latest run: %d steps in %.1f us\n  start us  time us      MB  step\n", count,
                    1e6 * (last - first));
    for (int i = 0; i < count; i++) {
        const tft_node *node = steps->steps.items[i];
        tft_text_format(text, "%10.1f %8.1f %7.2f  ", 1e6 * (starts[i] - first), 1e6 * (ends[i] - starts[i]),
                        1e-6 * (double)step_bytes(node));
        describe_step(node, text);
    }
    return NULL;
}

/* A plan as a table, as a drawing and as a profile. */
#include <stdlib.h>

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

static double step_flops(const tft_node *node)
{
    return node->op && node->op->flops ? node->op->flops(node) : 0;
}

void tft_plan_cost(const tft_plan *plan, double *out_flops, double *out_bytes)
{
    *out_flops = 0;
    *out_bytes = 0;
    for (int i = 0; i < plan->main.steps.count; i++) {
        *out_flops += step_flops(plan->main.steps.items[i]);
        *out_bytes += (double)step_bytes(plan->main.steps.items[i]);
    }
}

typedef struct profile_total {
    const char *name;
    int steps;
    double seconds, bytes, flops;
} profile_total;

static int longest_first(const void *left, const void *right)
{
    const profile_total *a = left;
    const profile_total *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static tft_error *describe_totals(const phase *steps, bool by_node, tft_text *text)
{
    profile_total *totals = calloc((size_t)steps->steps.count, sizeof *totals);
    if (!totals) return tft_error_no_memory();
    int count = 0;
    for (int i = 0; i < steps->steps.count; i++) {
        const tft_node *node = steps->steps.items[i];
        const char *name = by_node ? node->name : op_name(node);
        profile_total *total = totals;
        while (total < totals + count && !same(total->name, name)) total++;
        count += total == totals + count;
        total->name = name;
        total->steps++;
        total->seconds += steps->times[steps->steps.count + i] - steps->times[i];
        total->bytes += (double)step_bytes(node);
        total->flops += step_flops(node);
    }
    qsort(totals, (size_t)count, sizeof *totals, longest_first);
    tft_text_format(text, "     steps  time us      MB    MFLOP  %s\n", by_node ? "node" : "operator");
    for (int i = 0; i < count; i++) {
        tft_text_format(text, "%10d %8.1f %7.2f %8.0f  %s\n", totals[i].steps, 1e6 * totals[i].seconds,
                        1e-6 * totals[i].bytes, 1e-6 * totals[i].flops, totals[i].name);
    }
    free(totals);
    return NULL;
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
    tft_text_format(text,
                    "Profile of the latest run: %d steps in %.1f us\n  start us  time us      MB    MFLOP  step\n",
                    count, 1e6 * (last - first));
    for (int i = 0; i < count; i++) {
        const tft_node *node = steps->steps.items[i];
        tft_text_format(text, "%10.1f %8.1f %7.2f %8.0f  ", 1e6 * (starts[i] - first), 1e6 * (ends[i] - starts[i]),
                        1e-6 * (double)step_bytes(node), 1e-6 * step_flops(node));
        describe_step(node, text);
    }
    TFT_TRY(describe_totals(steps, true, text));
    return describe_totals(steps, false, text);
}

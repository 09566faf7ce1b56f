/* Prints docs/operators.md from the operators' own descriptions. */
#include <stdio.h>
#include <string.h>

#include "describe.h"

static const char introduction[] =
    "# Operators\n\n"
    "These are the operators that a [graph](graphs.md) can name. `tftrun ops NAME` prints the same, and knows those "
    "of\n"
    "your own plugins too. A port takes a tensor unless another kind is given. A weight is an input that the node "
    "makes\n"
    "and trains when nothing is wired to it.\n\n"
    "This page is made from the plugins by `build/packaging/describe operators >docs/operators.md`.\n";

/* Descriptions are plain text, so nothing in them may act as Markdown. */
static void print_text(const char *text)
{
    for (; text && *text; text++) {
        if (strchr("\\`*<|$", *text)) putchar('\\');
        putchar(*text == '\n' ? ' ' : *text);
    }
}

/* A bar ends a table's cell even within backticks. */
static void print_code(const char *text)
{
    putchar('`');
    for (; *text; text++) {
        if (*text == '|') putchar('\\');
        putchar(*text);
    }
    putchar('`');
}

static void print_ports(const char *role, const tft_port *ports)
{
    for (const tft_port *port = ports; port->name; port++) {
        bool is_weight = port->flags & TFT_PORT_WEIGHT;
        printf("| %s `%s` | %s%s | %s | ", is_weight ? "Weight" : role, port->name, port->kind ? port->kind : "tensor",
               port->flags & TFT_PORT_LIST ? " list" : "", port->flags & TFT_PORT_OPTIONAL ? "Optional" : "");
        print_text(port->doc);
        puts(" |");
    }
}

static void print_attribute(const tft_attr *attr)
{
    printf("| `%s` | %s", attr->name, tft_attr_type_name(attr->type));
    if (attr->limits) {
        putchar(' ');
        print_code(attr->limits);
    }
    fputs(" | ", stdout);
    if (attr->fallback && *attr->fallback) {
        print_code(attr->fallback);
    } else {
        fputs(attr->fallback || (attr->flags & TFT_ATTR_OPTIONAL) ? "Optional" : "Required", stdout);
    }
    fputs(" | ", stdout);
    print_text(attr->doc);
    puts(" |");
}

static void print_operator(const tft_op *op)
{
    int summary_length = (int)strcspn(op->doc, "\n");
    char summary[512];
    snprintf(summary, sizeof summary, "%.*s.", summary_length, op->doc);
    printf("\n### %s\n\n", op->name);
    print_text(summary);
    print_text(op->doc + summary_length);
    puts("\n\n| Port or attribute | Type | Default | Meaning |\n|---|---|---|---|");
    print_ports("Input", op->inputs);
    print_ports("Output", op->outputs);
    for (const tft_attr *attr = op->attrs; attr->name; attr++) print_attribute(attr);
}

/* The operator that follows `last` by name, so that the page does not depend on the order in which plugins load. */
static const tft_op *next_operator(const tft_registry *registry, bool is_pipeline, const tft_op *last)
{
    const tft_op *next = NULL;
    const tft_op *op = NULL;
    for (int i = 0; (op = tft_registry_op(registry, i)); i++) {
        if ((op->flags & TFT_OP_INTERNAL) || (op->run != NULL) != is_pipeline) continue;
        if (last && strcmp(op->name, last->name) <= 0) continue;
        if (!next || strcmp(op->name, next->name) < 0) next = op;
    }
    return next;
}

void print_operator_reference(const tft_registry *registry)
{
    static const char *const titles[] = {"In models", "In pipelines"};
    fputs(introduction, stdout);
    for (int is_pipeline = 1; is_pipeline >= 0; is_pipeline--) {
        printf("\n**%s:**\n", titles[is_pipeline]);
        for (const tft_op *op = NULL; (op = next_operator(registry, is_pipeline, op));)
            printf("[`%s`](#%s)\n", op->name, op->name);
    }
    for (int is_pipeline = 1; is_pipeline >= 0; is_pipeline--) {
        printf("\n## %s\n", titles[is_pipeline]);
        for (const tft_op *op = NULL; (op = next_operator(registry, is_pipeline, op));) print_operator(op);
    }
}

/* Help text, all of it made from what plugins have registered. */
#include <string.h>

#include "command.h"

static void print_setting_facts(const tft_attr *attr)
{
    printf("%s", tft_attr_type_name(attr->type));
    if (attr->limits) printf(" %s", attr->limits);
    if (attr->fallback) printf(", default %s", attr->fallback);
}

void print_usage(const tft_registry *registry)
{
    printf("Usage:\n"
           "  tftrun GRAPH.yaml [name=value ...] [options]   run a graph, such as forecast.yaml\n"
           "  tftrun GRAPH.yaml --help                       its parameters\n"
           "  tftrun plan GRAPH.yaml [name=value ...]        its nodes, shapes, kernels and memory; --dot draws them\n"
           "  tftrun ops [NAME]                              the operators, or one operator's reference\n"
           "  tftrun schema                                  a JSON Schema of graphs, for editors\n"
           "  tftrun doctor [--json]                         devices, drivers, plugins, and what to install\n"
           "  tftrun check [BACKEND] [only=TEXT] [--json]    the conformance cases; sizes=small leaves out the large\n"
           "  tftrun bench [WORKLOAD] [--json]               benchmarks\n"
           "  tftrun --version\n"
           "\nOptions:\n"
           "  --%-20s %s\n",
           "params FILE", "Take parameters from a YAML or JSON file; the command line wins");
    for (int i = 0; tft_registry_option(registry, i); i++) {
        const tft_option *option = tft_registry_option(registry, i);
        bool is_switch = option->attr.type == TFT_ATTR_BOOL;
        printf("  --%s%-*s %s\n%25s", is_switch ? "[no-]" : "", is_switch ? 15 : 20, option->attr.name,
               option->attr.doc, "");
        print_setting_facts(&option->attr);
        if (option->variable) printf("; or set %s", option->variable);
        printf("\n");
    }
    printf("\nExit status: 0 success, 2 a wrong command line, graph or input, 1 any other failure, 130 interrupted.\n");
}

void print_operators(const tft_registry *registry)
{
    for (int is_pipeline = 1; is_pipeline >= 0; is_pipeline--) {
        printf("%s\n", is_pipeline ? "In pipelines:" : "\nIn models:");
        for (int i = 0; tft_registry_op(registry, i); i++) {
            const tft_op *op = tft_registry_op(registry, i);
            if ((op->flags & TFT_OP_INTERNAL) || (op->run != NULL) != is_pipeline) continue;
            printf("  %-19s %.*s\n", op->name, (int)strcspn(op->doc, "\n"), op->doc);
        }
    }
}

static void print_ports(const char *title, const tft_port *ports, uint32_t weight_flag)
{
    for (const tft_port *port = ports; port->name; port++) {
        if ((port->flags & TFT_PORT_WEIGHT) != weight_flag) continue;
        if (title) printf("\n%s:\n", title);
        title = NULL;
        printf("  %-24s %s%s%s%s%s\n", port->name, port->kind ? port->kind : "tensor",
               port->flags & TFT_PORT_LIST ? " list" : "", port->flags & TFT_PORT_OPTIONAL ? ", optional" : "",
               port->doc ? ". " : "", port->doc ? port->doc : "");
    }
}

void print_operator(const tft_op *op)
{
    printf("%s: %s\n", op->name, op->doc);
    print_ports("Inputs", op->inputs, 0);
    print_ports("Outputs", op->outputs, 0);
    if (op->attrs[0].name) printf("\nAttributes:\n");
    for (const tft_attr *attr = op->attrs; attr->name; attr++) {
        printf("  %-24s ", attr->name);
        print_setting_facts(attr);
        printf("%s. %s\n", attr->fallback || (attr->flags & TFT_ATTR_OPTIONAL) ? "" : ", required",
               attr->doc ? attr->doc : "");
    }
    print_ports("Weights, as far as the inputs and attributes need them", op->inputs, TFT_PORT_WEIGHT);
}

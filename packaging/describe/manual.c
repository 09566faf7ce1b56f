/* Fills in the parts of the man pages that the plugins and the shipped graphs decide. */
#include <stdio.h>
#include <string.h>
#include <tftrun/graph.h>

#include "describe.h"

enum { MAX_TEMPLATE_BYTES = 1 << 20 };

/* One line of roff. \& keeps a leading dot from being a request. */
static void print_text(const char *font, const char *text, size_t length)
{
    printf("\\&%s", font);
    for (size_t i = 0; i < length; i++) {
        const char *escape = text[i] == '\\' ? "\\e" : text[i] == '-' ? "\\-" : text[i] == '\n' ? " " : NULL;
        escape ? fputs(escape, stdout) : putchar(text[i]);
    }
    puts(*font ? "\\fR" : "");
}

static void print_line(const char *text)
{
    print_text("", text, strlen(text));
}

static void print_tag(const char *font, const char *name)
{
    puts(".TP");
    print_text(font, name, strlen(name));
}

static void print_setting(const tft_attr *attr)
{
    if (attr->doc) print_line(attr->doc);
    puts(".br");
    print_line(tft_attr_type_name(attr->type));
    if (attr->limits) print_line(attr->limits);
    if (!attr->fallback) return;
    puts("with the default");
    print_line(*attr->fallback ? attr->fallback : "of none");
}

static void print_options(const tft_registry *registry)
{
    const tft_option *option = NULL;
    for (int i = 0; (option = tft_registry_option(registry, i)); i++) {
        print_tag(option->attr.type == TFT_ATTR_BOOL ? "\\fB\\-\\-[no\\-]" : "\\fB\\-\\-", option->attr.name);
        print_setting(&option->attr);
    }
}

static void print_variables(const tft_registry *registry)
{
    const tft_option *option = NULL;
    for (int i = 0; (option = tft_registry_option(registry, i)); i++) {
        if (!option->variable) continue;
        print_tag("\\fB", option->variable);
        puts("The default of");
        print_text("\\fB\\-\\-", option->attr.name, strlen(option->attr.name));
    }
}

/* A graph's help starts with its description, which an empty line or the parameters end. */
static tft_error *print_graph(const tft_registry *registry, const char *path)
{
    tft_text help = {0};
    tft_error *error = tft_graph_help(registry, path, &help);
    if (!error && help.failed) error = tft_error_no_memory();
    if (!error) {
        const char *end = strstr(help.data, "\n\n");
        print_tag("\\fB", strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
        print_text("", help.data, end ? (size_t)(end - help.data) : strcspn(help.data, "\n"));
    }
    tft_text_clear(&help);
    return error;
}

static void print_ports(const char *title, const tft_port *ports)
{
    if (ports->name) printf(".br\n%s:\n", title);
    for (; ports->name; ports++) print_text("\\fI", ports->name, strlen(ports->name));
}

static void print_operators(const tft_registry *registry)
{
    const tft_op *op = NULL;
    for (int i = 0; (op = tft_registry_op(registry, i)); i++) {
        if (op->flags & TFT_OP_INTERNAL) continue;
        printf(".SS %s\n", op->name);
        size_t summary_length = strcspn(op->doc, "\n");
        print_text("", op->doc, summary_length);
        if (op->doc[summary_length]) {
            puts(".br");
            print_line(op->doc + summary_length + 1);
        }
        print_ports("Inputs", op->inputs);
        print_ports("Outputs", op->outputs);
        for (const tft_attr *attr = op->attrs; attr->name; attr++) {
            print_tag("\\fB", attr->name);
            print_setting(attr);
        }
    }
}

static tft_error *fill_line(const tft_registry *registry, const char *line, char **graphs, int graph_count)
{
    if (strcmp(line, "@OPTIONS@") == 0) {
        print_options(registry);
    } else if (strcmp(line, "@VARIABLES@") == 0) {
        print_variables(registry);
    } else if (strcmp(line, "@OPERATORS@") == 0) {
        print_operators(registry);
    } else if (strcmp(line, "@GRAPHS@") == 0) {
        for (int i = 0; i < graph_count; i++) TFT_TRY(print_graph(registry, graphs[i]));
    } else {
        puts(line);
    }
    return NULL;
}

tft_error *print_manual(const tft_registry *registry, const char *template, char **graphs, int graph_count)
{
    tft_text text = {0};
    tft_error *error = tft_text_read_file(&text, template, MAX_TEMPLATE_BYTES);
    for (char *rest = text.data; !error && rest && *rest;)
        error = fill_line(registry, strsep(&rest, "\n"), graphs, graph_count);
    tft_text_clear(&text);
    return error;
}

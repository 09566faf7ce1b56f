/* A JSON Schema (draft 7) of graph files, made from the descriptions of the loaded operators.
 *
 * Each builder hands its result to json_pack's "o", which fails on NULL, so a lack of memory reaches the top. */
#include <stdlib.h>
#include <string.h>
#include <tftrun/json.h>

#include "command.h"

/* All that does not depend on the operators: schema.json. */
extern const char schema_source[];

static json_t *reference(const char *definition)
{
    return json_pack("{ss+}", "$ref", "#/definitions/", definition);
}

static json_t *number_schema(const char *type, const char *limits)
{
    json_t *schema = json_pack("{ss}", "type", type);
    const char *dots = limits ? strstr(limits, "..") : NULL;
    if (dots && dots > limits) schema = tft_json_with(schema, "minimum", json_real(strtod(limits, NULL)));
    if (dots && dots[2]) schema = tft_json_with(schema, "maximum", json_real(strtod(dots + 2, NULL)));
    return json_pack("{s[oo]}", "anyOf", schema, reference("number_as_text"));
}

/* An editor takes a choice such as 2 or true for a number or a truth value, so those are listed in both ways. */
static json_t *choice_schema(const char *limits)
{
    json_t *choices = json_array();
    for (const char *choice = limits; choice; choice = strchr(choice, '|') ? strchr(choice, '|') + 1 : NULL) {
        size_t length = strcspn(choice, "|");
        json_t *typed = json_loadb(choice, length, JSON_DECODE_ANY, NULL);
        choices = tft_json_appended(choices, json_stringn(choice, length));
        if (typed) choices = tft_json_appended(choices, typed);
    }
    return json_pack("{so}", "enum", choices);
}

static json_t *item_schema(const tft_attr *attr)
{
    switch (attr->type) {
    case TFT_ATTR_INT:
    case TFT_ATTR_INTS:
        return number_schema("integer", attr->limits);
    case TFT_ATTR_FLOAT:
    case TFT_ATTR_FLOATS:
        return number_schema("number", attr->limits);
    case TFT_ATTR_BOOL:
        return reference("bool");
    case TFT_ATTR_GRAPH:
        return reference("module");
    default:
        return attr->limits ? choice_schema(attr->limits) : reference("text");
    }
}

static json_t *attribute_schema(const tft_attr *attr)
{
    json_t *forms = json_pack("[oo]", item_schema(attr), reference("parameter_value"));
    if (attr->type == TFT_ATTR_INTS || attr->type == TFT_ATTR_FLOATS || attr->type == TFT_ATTR_STRINGS)
        forms =
            tft_json_appended(forms, json_pack("{ss s{so}}", "type", "array", "items", "anyOf", json_deep_copy(forms)));
    return json_pack("{ss++ so}", "description", attr->doc ? attr->doc : "", attr->fallback ? "\nDefault: " : "",
                     attr->fallback ? attr->fallback : "", "anyOf", forms);
}

static json_t *port_schema(const tft_port *port, const char *definition)
{
    return json_pack("{ss++ s[o]}", "description", port->kind ? port->kind : "tensor", port->doc ? ". " : "",
                     port->doc ? port->doc : "", "allOf", reference(definition));
}

static json_t *closed_object(json_t *properties)
{
    return json_pack("{ss so sb}", "type", "object", "properties", properties, "additionalProperties", false);
}

/* `in` is a mapping by port, unless it is an inline node. */
static json_t *inputs_schema(const tft_op *op)
{
    json_t *ports = json_object();
    json_t *required = json_array();
    for (const tft_port *port = op->inputs; port->name; port++) {
        ports = tft_json_with(ports, port->name, port_schema(port, "reference"));
        if (!(port->flags & (TFT_PORT_OPTIONAL | TFT_PORT_WEIGHT)))
            required = tft_json_appended(required, json_string(port->name));
    }
    return json_pack("{so so so}", "if", reference("by_port"), "then",
                     tft_json_with(closed_object(ports), "required", required), "else", reference("reference"));
}

static json_t *weights_schema(const tft_op *op)
{
    json_t *weights = json_object();
    for (const tft_port *port = op->inputs; port->name; port++) {
        if (port->flags & TFT_PORT_WEIGHT) weights = tft_json_with(weights, port->name, port_schema(port, "node"));
    }
    return closed_object(weights);
}

/* No attribute is required here, as a file's `defaults` may give it. */
static json_t *operator_rule(const tft_op *op)
{
    json_t *keys = json_pack("{s{ss} so so s{} s{} s{}}", "op", "description", op->doc, "in", inputs_schema(op),
                             "weights", weights_schema(op), "each", "else", "share");
    for (const tft_attr *attr = op->attrs; attr->name; attr++)
        keys = tft_json_with(keys, attr->name, attribute_schema(attr));
    return json_pack("{s{s{s{ss}} s[s]} so}", "if", "properties", "op", "const", op->name, "required", "op", "then",
                     closed_object(keys));
}

static json_t *graph_schema(const tft_registry *registry)
{
    json_t *names = json_array();
    json_t *rules = json_array();
    const tft_op *op = NULL;
    for (int i = 0; (op = tft_registry_op(registry, i)); i++) {
        if (op->flags & TFT_OP_INTERNAL) continue;
        names = tft_json_appended(names, json_string(op->name));
        rules = tft_json_appended(rules, operator_rule(op));
    }
    json_t *schema = json_loads(schema_source, 0, NULL);
    json_t *made = json_pack("{s{so} s{so}}", "operator", "enum", names, "operator_rules", "allOf", rules);
    bool joined = json_object_update(json_object_get(schema, "definitions"), made) == 0;
    json_decref(made);
    if (joined) return schema;
    json_decref(schema);
    return NULL;
}

/* It is not printed as other JSON is, because limits need all their digits. */
tft_error *schema_command(tft_runtime *runtime, const arguments *given)
{
    (void)given;
    json_t *schema = graph_schema(tft_runtime_registry(runtime));
    if (!schema) return tft_failure("cannot make the schema: memory is short, or an operator's text is not UTF-8");
    json_dumpf(schema, stdout, JSON_COMPACT | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(schema);
    return NULL;
}

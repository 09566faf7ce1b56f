#include <string.h>
#include <tftrun/packages.h>

#include "command.h"

static bool is_called(const tft_option *option, const char *name)
{
    return strcmp(option->attr.name, name) == 0 || (option->alias && strcmp(option->alias, name) == 0);
}

static tft_error *find_option(const tft_registry *registry, const char *name, const tft_option **out_option,
                              bool *out_negated)
{
    static const char *const own[] = {"help", "version", "params", "dot", "json"};
    tft_hint hint = {.wrong = name};
    for (int i = 0; (*out_option = tft_registry_option(registry, i)); i++) {
        bool is_switch = (*out_option)->attr.type == TFT_ATTR_BOOL;
        *out_negated = is_switch && strncmp(name, "no-", 3) == 0 && is_called(*out_option, name + 3);
        if (*out_negated || is_called(*out_option, name)) return NULL;
        tft_hint_offer(&hint, (*out_option)->attr.name);
    }
    TFT_TRY(tft_registry_check_absence(registry, TFT_OFFER_OPTION, strncmp(name, "no-", 3) == 0 ? name + 3 : name));
    for (int i = 0; i < TFT_COUNT(own); i++) tft_hint_offer(&hint, own[i]);
    tft_error *unknown = tft_hint_error(&hint, "option");
    tft_error *error = tft_error_new(tft_error_get_kind(unknown), "%s (a graph's parameters are written name=value)",
                                     tft_error_message(unknown));
    tft_error_destroy(unknown);
    return error;
}

/* `text` is --name or --name=value. `next` is the following argument, or NULL; it is used up if *out_took_next. */
static tft_error *parse_option(const char *text, const char *next, tft_runtime *runtime, arguments *parsed,
                               bool *out_took_next)
{
    const char *equals = strchr(text, '=');
    const char *name = tft_arena_format(&parsed->arena, "%.*s", (int)strcspn(text + 2, "="), text + 2);
    if (!name) return tft_error_no_memory();
    const tft_option *option = NULL;
    bool negated = false;
    if (strcmp(name, "params") != 0) TFT_TRY(find_option(tft_runtime_registry(runtime), name, &option, &negated));
    if (negated && equals) return tft_bad_input("--%s takes no value", name);
    if (option && option->attr.type == TFT_ATTR_BOOL && !equals)
        return tft_runtime_set_option(runtime, option->attr.name, negated ? "false" : "true");
    const char *value = equals ? equals + 1 : next;
    if (!value) return tft_bad_input("--%s needs a value", name);
    *out_took_next = !equals;
    if (option) return tft_runtime_set_option(runtime, option->attr.name, value);
    parsed->params_path = value;
    return NULL;
}

/* A graph's path may hold an equals sign, but only after a slash. */
bool is_assignment(const char *text)
{
    return text[strcspn(text, "=/")] == '=';
}

tft_error *parse_arguments(int count, char **texts, tft_runtime *runtime, arguments *out_arguments)
{
    for (int i = 1; i < count; i++) {
        const char *text = texts[i];
        if (strcmp(text, "--help") == 0 || strcmp(text, "-h") == 0) {
            out_arguments->help = true;
        } else if (strcmp(text, "--version") == 0) {
            out_arguments->version = true;
        } else if (strcmp(text, "--dot") == 0) {
            out_arguments->dot = true;
        } else if (strcmp(text, "--json") == 0) {
            out_arguments->json = true;
        } else if (strncmp(text, "--", 2) == 0) {
            bool took_next = false;
            TFT_TRY(tft_error_context(parse_option(text, texts[i + 1], runtime, out_arguments, &took_next),
                                      "command line"));
            i += took_next;
        } else if (!is_assignment(text) && strstr(text, "://")) {
            /* Any other refusal would repeat it, and with it a password. */
            return tft_bad_input("command line: a URL is no argument; a database's goes in DATABASE_URL");
        } else {
            tft_list *list = is_assignment(text) ? &out_arguments->assignments : &out_arguments->words;
            if (!tft_list_push(&out_arguments->arena, list, text)) return tft_error_no_memory();
        }
    }
    return NULL;
}

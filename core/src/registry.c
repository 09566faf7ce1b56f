/* What plugins have registered, and how it is looked up. */
#include "registry.h"

#include <tftrun/packages.h>

#include "setting.h"

typedef struct contract {
    const char *name;
    const void *implementation;
} contract;

const char *tft_version(void)
{
    return TFT_VERSION_TEXT;
}

static tft_error *push_copy(tft_registry *registry, tft_list *list, const void *item, size_t size_bytes)
{
    void *copy = tft_arena_copy(&registry->arena, item, 1, size_bytes);
    return tft_list_push(&registry->arena, list, copy) ? NULL : tft_error_no_memory();
}

tft_error *tft_registry_add_op(tft_registry *registry, const tft_op *op)
{
    static const tft_port no_ports[1];
    static const tft_attr no_attrs[1];
    tft_op copy = {0};
    copy_sized(&copy, sizeof copy, op);
    if (!copy.name || !copy.doc || (!copy.infer && !copy.run)) {
        return tft_failure("an operator needs its struct_size, a name, a doc, and `infer` or `run`");
    }
    if (registry_op(registry, copy.name)) return tft_failure("there already is an operator \"%s\"", copy.name);
    if (!copy.inputs) copy.inputs = no_ports;
    if (!copy.outputs) copy.outputs = no_ports;
    if (!copy.attrs) copy.attrs = no_attrs;
    return push_copy(registry, &registry->entries.ops, &copy, sizeof copy);
}

tft_error *tft_registry_add_rewrite(tft_registry *registry, const tft_rewrite *rewrite)
{
    tft_rewrite copy = {0};
    copy_sized(&copy, sizeof copy, rewrite);
    if (!copy.name || !copy.op || !copy.apply) {
        return tft_failure("a rewrite needs its struct_size, a name, an operator and `apply`");
    }
    return push_copy(registry, &registry->entries.rewrites, &copy, sizeof copy);
}

tft_error *tft_registry_add_kernel(tft_registry *registry, const tft_kernel *kernel)
{
    tft_kernel copy = {0};
    copy_sized(&copy, sizeof copy, kernel);
    if (!copy.name || !copy.op || !copy.dialect || !copy.launch) {
        return tft_failure("a kernel needs its struct_size, a name, an operator, a dialect and `launch`");
    }
    registry_kernel entry = {copy, registry->loading};
    return push_copy(registry, &registry->entries.kernels, &entry, sizeof entry);
}

tft_error *tft_registry_add_backend(tft_registry *registry, const tft_backend *backend)
{
    tft_backend copy = {0};
    copy_sized(&copy, sizeof copy, backend);
    bool opens = copy.name && copy.dialect && copy.probe && copy.open && copy.close;
    if (!opens || !copy.allocate || !copy.release || !copy.upload || !copy.download) {
        return tft_failure("a backend needs every field from its struct_size to `download`");
    }
    bool is_taken = same(copy.name, "auto");
    for (int i = 0; tft_registry_backend(registry, i); i++)
        is_taken |= same(tft_registry_backend(registry, i)->name, copy.name);
    if (is_taken) return tft_failure("there already is a backend \"%s\"", copy.name);
    if (copy.program_create && (!copy.program_run || !copy.program_times || !copy.program_destroy))
        return tft_failure("a backend with `program_create` needs all the functions of a program");
    registry_backend entry = {copy, registry->loading};
    return push_copy(registry, &registry->entries.backends, &entry, sizeof entry);
}

tft_error *tft_registry_add_option(tft_registry *registry, const tft_option *option)
{
    tft_option copy = {0};
    copy_sized(&copy, sizeof copy, option);
    if (!copy.attr.name || !copy.attr.doc) return tft_failure("an option needs its struct_size, a name and a doc");
    /* Sibling backends each register the options that they share. */
    for (int i = 0; tft_registry_option(registry, i); i++) {
        if (same(tft_registry_option(registry, i)->attr.name, copy.attr.name)) return NULL;
    }
    return push_copy(registry, &registry->entries.options, &copy, sizeof copy);
}

tft_error *tft_registry_add_role(tft_registry *registry, tft_role role, const char *op)
{
    registry_role entry = {role, op};
    return push_copy(registry, &registry->entries.roles, &entry, sizeof entry);
}

tft_error *tft_registry_add_contract(tft_registry *registry, const char *name, const void *implementation)
{
    contract entry = {name, implementation};
    return push_copy(registry, &registry->entries.contracts, &entry, sizeof entry);
}

static const void *item_at(const tft_list *list, int index)
{
    return index >= 0 && index < list->count ? list->items[index] : NULL;
}

const tft_plugin_file *tft_registry_file(const tft_registry *registry, int index)
{
    return item_at(&registry->files, index);
}

const tft_op *tft_registry_op(const tft_registry *registry, int index)
{
    return item_at(&registry->entries.ops, index);
}

const tft_kernel *tft_registry_kernel(const tft_registry *registry, int index)
{
    return item_at(&registry->entries.kernels, index);
}

const tft_backend *tft_registry_backend(const tft_registry *registry, int index)
{
    return item_at(&registry->entries.backends, index);
}

const tft_option *tft_registry_option(const tft_registry *registry, int index)
{
    return item_at(&registry->entries.options, index);
}

const char *tft_registry_refusal(const tft_registry *registry, int index)
{
    return item_at(&registry->refusals, index);
}

const void *tft_registry_contract(const tft_registry *registry, const char *name, int index)
{
    for (int i = 0; i < registry->entries.contracts.count; i++) {
        const contract *entry = registry->entries.contracts.items[i];
        if (same(entry->name, name) && index-- == 0) return entry->implementation;
    }
    return NULL;
}

const char *tft_registry_graph_directory(const tft_registry *registry)
{
    return registry->graph_directory;
}

const tft_op *registry_op(const tft_registry *registry, const char *name)
{
    for (int i = 0; i < registry->entries.ops.count; i++) {
        const tft_op *op = registry->entries.ops.items[i];
        if (same(op->name, name)) return op;
    }
    return NULL;
}

const tft_op *registry_role_op(const tft_registry *registry, tft_role role)
{
    for (int i = 0; i < registry->entries.roles.count; i++) {
        const registry_role *entry = registry->entries.roles.items[i];
        if (entry->role == role) return registry_op(registry, entry->op);
    }
    return NULL;
}

tft_error *registry_mention_refusal(const tft_registry *registry, tft_error *error)
{
    const char *refusal = tft_registry_refusal(registry, 0);
    if (!refusal) return error;
    tft_error *longer =
        tft_error_new(tft_error_get_kind(error), "%s (a plugin was refused: %s)", tft_error_message(error), refusal);
    tft_error_destroy(error);
    return longer;
}

tft_error *tft_registry_find_op(const tft_registry *registry, const char *name, const tft_op **out_op)
{
    *out_op = registry_op(registry, name);
    if (*out_op && !((*out_op)->flags & TFT_OP_INTERNAL)) return NULL;
    *out_op = NULL;
    TFT_TRY(tft_registry_check_absence(registry, TFT_OFFER_OPERATOR, name));
    tft_hint hint = {.wrong = name};
    for (int i = 0; i < registry->entries.ops.count; i++) {
        const tft_op *op = registry->entries.ops.items[i];
        if (!(op->flags & TFT_OP_INTERNAL)) tft_hint_offer(&hint, op->name);
    }
    return registry_mention_refusal(registry, tft_hint_error(&hint, "operator"));
}

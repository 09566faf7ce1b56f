/* Plugins and the registry that loads them. A backend is a plugin that registers a tft_backend.
 *
 * The ABI grows by appending fields and functions, which raises the minor version. Structs that can grow
 * start with their size, and a field that an older plugin lacks reads as zero. Anything else raises the
 * major version. A plugin is refused unless its major is ours and its minor is not newer. */
#ifndef TFTRUN_PLUGIN_H
#define TFTRUN_PLUGIN_H

#include <tftrun/backend.h>

#define TFT_ABI_MAJOR 1
#define TFT_ABI_MINOR 2

typedef struct tft_registry tft_registry;

typedef struct tft_plugin {
    uint32_t abi_major; /* these two stay first in every version */
    uint32_t abi_minor;
    uint32_t struct_size;
    const char *name;
    /* Registers what the plugin offers. It must be quick, and leave devices and libraries for later. */
    tft_error *(*load)(tft_registry *registry);
} tft_plugin;

/* A plugin's one exported symbol. It is data, so the version is read before any of the plugin is called. */
#define TFT_PLUGIN(name, load) \
    TFT_API const tft_plugin tft_plugin_entry = {TFT_ABI_MAJOR, TFT_ABI_MINOR, sizeof(tft_plugin), (name), (load)}

/* A setting of the runtime, given as `--name` or in the environment. */
typedef struct tft_option {
    uint32_t struct_size;
    tft_attr attr;        /* a bool is a switch, with a `--no-name` form */
    const char *variable; /* NULL for none */
    const char *alias;    /* another name, or NULL */
} tft_option;

/* The operators that the planner emits by itself. Each takes its tensors at its first ports. */
typedef enum tft_role {
    TFT_ROLE_ADD = 1,  /* the sum of two tensors */
    TFT_ROLE_COPY = 2, /* a row-major copy, with the element type named by its attribute `type` */
} tft_role;

/* Each struct is copied, but what it points to must live as long as the plugin is loaded. */
TFT_API TFT_CHECKED tft_error *tft_registry_add_op(tft_registry *registry, const tft_op *op);
TFT_API TFT_CHECKED tft_error *tft_registry_add_rewrite(tft_registry *registry, const tft_rewrite *rewrite);
TFT_API TFT_CHECKED tft_error *tft_registry_add_kernel(tft_registry *registry, const tft_kernel *kernel);
TFT_API TFT_CHECKED tft_error *tft_registry_add_backend(tft_registry *registry, const tft_backend *backend);
TFT_API TFT_CHECKED tft_error *tft_registry_add_option(tft_registry *registry, const tft_option *option);
TFT_API TFT_CHECKED tft_error *tft_registry_add_role(tft_registry *registry, tft_role role, const char *op);
/* Offers an implementation of a contract to other plugins. The registry never looks inside it. */
TFT_API TFT_CHECKED tft_error *tft_registry_add_contract(tft_registry *registry, const char *name,
                                                         const void *implementation);

/* Registers an array of operators. It is compiled into the plugin, which alone knows their size. */
static inline tft_error *tft_registry_add_ops(tft_registry *registry, const tft_op *ops, int count)
{
    for (int i = 0; i < count; i++) TFT_TRY(tft_registry_add_op(registry, &ops[i]));
    return NULL;
}
#define TFT_REGISTRY_ADD_OPS(registry, ops) tft_registry_add_ops((registry), (ops), TFT_COUNT(ops))

/* Loads every .so in the directories of TFTRUN_PLUGIN_PATH, then in the installed one. Of two plugins with
 * one name the first wins. A file that cannot be loaded is recorded as refused, and is no error. In a process
 * that has one thread, a child process tries the files first, so that one which crashes is refused too.
 * Once loaded, a registry may be read from any thread. */
TFT_API TFT_CHECKED tft_error *tft_registry_create(tft_registry **out_registry);
/* Since 1.2. The same, and then the plugins in the subdirectory `group` of each directory, which most runs can spare.
 */
TFT_API TFT_CHECKED tft_error *tft_registry_create_with(const char *group, tft_registry **out_registry);
TFT_API void tft_registry_destroy(tft_registry *registry);

typedef enum tft_plugin_state {
    TFT_PLUGIN_TAKEN = 1,
    TFT_PLUGIN_REFUSED,
    TFT_PLUGIN_SKIPPED, /* a plugin whose name an earlier one has, or a directory that cannot be read */
} tft_plugin_state;

/* What became of a file. The core owns it, and may add fields at the end. */
typedef struct tft_plugin_file {
    uint32_t struct_size;
    tft_plugin_state state;
    const char *path;
    const char *name;   /* of its plugin; NULL if that could not be read */
    const char *reason; /* NULL if it was taken */
} tft_plugin_file;

/* Each gives NULL past the last. */
TFT_API const tft_plugin_file *tft_registry_file(const tft_registry *registry, int index);
TFT_API const tft_op *tft_registry_op(const tft_registry *registry, int index);
TFT_API const tft_kernel *tft_registry_kernel(const tft_registry *registry, int index);
TFT_API const tft_backend *tft_registry_backend(const tft_registry *registry, int index);
TFT_API const tft_option *tft_registry_option(const tft_registry *registry, int index);
TFT_API const char *tft_registry_refusal(const tft_registry *registry, int index);
TFT_API const void *tft_registry_contract(const tft_registry *registry, const char *name, int index);

/* Finds an operator that graphs may name. The error gives the nearest name. */
TFT_API TFT_CHECKED tft_error *tft_registry_find_op(const tft_registry *registry, const char *name,
                                                    const tft_op **out_op);
/* Since 1.2. For rules that look for a contract. */
TFT_API const tft_registry *tft_builder_registry(const tft_builder *builder);
/* The directory of the installed graphs. */
TFT_API const char *tft_registry_graph_directory(const tft_registry *registry);

/* Fails for a file that is no whole shared library. Call it before dlopen, which crashes on one that was cut short. */
TFT_API TFT_CHECKED tft_error *tft_check_library_file(const char *path);

TFT_API const char *tft_version(void);
TFT_API const char *tft_attr_type_name(tft_attr_type type);

#endif

/* Since 1.2. What the plugins of this release offer that are not installed here, and which package has each.
 * The build writes that down in packages.txt, in the directory of the plugins. */
#ifndef TFTRUN_PACKAGES_H
#define TFTRUN_PACKAGES_H

#include <tftrun/plugin.h>

#define TFT_OFFER_PLUGIN "plugin"
#define TFT_OFFER_OPERATOR "operator"
#define TFT_OFFER_BACKEND "backend"
#define TFT_OFFER_OPTION "option"
#define TFT_OFFER_PREFIX "prefix" /* of a tft_table_format */

/* The registry owns it, and may add fields at the end. */
typedef struct tft_absence {
    uint32_t struct_size;
    const char *kind; /* a TFT_OFFER_* */
    const char *name;
    const char *package;
} tft_absence;

/* NULL past the last. A plugin on TFTRUN_PLUGIN_PATH may have made up for it. */
TFT_API const tft_absence *tft_registry_absence(const tft_registry *registry, int index);
/* For a name that was not found: bad input that names the package to install, or NULL if no package has it. */
TFT_API TFT_CHECKED tft_error *tft_registry_check_absence(const tft_registry *registry, const char *kind,
                                                          const char *name);

#endif

/* A plugin from a later major version, which must be refused before any of it is called. */
#include <stdlib.h>
#include <tftrun/plugin.h>

static tft_error *load(tft_registry *registry TFT_UNUSED)
{
    abort();
}

TFT_API const tft_plugin tft_plugin_entry = {TFT_ABI_MAJOR + 1, 0, sizeof(tft_plugin), "test_wrong_abi", load};

#ifndef PLAIN_H
#define PLAIN_H

#include <tftrun/emit.h>
#include <tftrun/plugin.h>

/* In a dialect of its own, the backend meets no kernel but ours. Its buffers are addresses. */
#define PLAIN_DIALECT "plain"

tft_error *register_primitives(tft_registry *registry);

#endif

#ifndef CONFORMANCE_CASES_H
#define CONFORMANCE_CASES_H

#include <tftrun/contracts/conformance.h>

tft_error *register_known_cases(tft_registry *registry);
tft_error *register_primitive_cases(tft_registry *registry);
tft_error *register_block_cases(tft_registry *registry);

#endif

/* What each file of the plugin registers. */
#ifndef QUANTUM_H
#define QUANTUM_H

#include <tftrun/plugin.h>

tft_error *register_tensor_operators(tft_registry *registry);
tft_error *register_map(tft_registry *registry);
tft_error *register_gram(tft_registry *registry);
tft_error *register_example(tft_registry *registry);
tft_error *register_cases(tft_registry *registry);

tft_error *register_cpu_states(tft_registry *registry);
tft_error *register_cpu_overlaps(tft_registry *registry);
tft_error *register_cuda_states(tft_registry *registry);
tft_error *register_cuda_overlaps(tft_registry *registry);
tft_error *register_cuda_bloch(tft_registry *registry);

#endif

/* Made-up samples, so that the shipped graph runs with no data. */
#include <tftrun/contracts/array.h>
#include <tftrun/random.h>

#include "quantum.h"

/* The cloud narrows as qubits are added, so that the fidelities of zz stay clear of 0. */
static tft_error *run_example(tft_node *node, tft_run *run)
{
    int64_t qubits = tft_node_int(node, "qubits");
    tft_tensor shape = TFT_TENSOR(TFT_F64, tft_node_int(node, "samples"), qubits);
    tft_array *array = NULL;
    TFT_TRY(tft_node_new_array(node, NULL, shape, &array));
    double *values = tft_tensor_data(&array->tensor);
    for (int64_t i = 0; i < tft_tensor_count(&shape); i++) {
        tft_random_words counter = {{(uint32_t)(i % qubits), (uint32_t)(i / qubits)}};
        values[i] = 1 + 0.1 / (double)qubits * tft_random_unit(tft_philox(counter, 0, TFT_DRAW_ROUNDS).word[0]);
    }
    return tft_runtime_poll(tft_run_runtime(run));
}

static const tft_op op = {
    sizeof op,
    0,
    "example_angles",
    "Made-up samples in a narrow cloud\nEach feature is uniform from 1 to 1 + 0.1 / qubits.",
    NULL,
    TFT_PORTS({"array", .kind = TFT_KIND_ARRAY}),
    TFT_ATTRS({"samples", TFT_ATTR_INT, .fallback = "256", .limits = "1..10000000", .doc = "The rows"},
              {"qubits", TFT_ATTR_INT, .fallback = "8", .limits = "1..1000", .doc = "The columns"}),
    .run = run_example,
};

tft_error *register_example(tft_registry *registry)
{
    return tft_registry_add_op(registry, &op);
}

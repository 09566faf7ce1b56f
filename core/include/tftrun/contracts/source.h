/* A source makes batches of samples on the device, from the clock alone. So training knows nothing of
 * windows or price paths, and any rank can make its own share of a global batch. */
#ifndef TFTRUN_CONTRACTS_SOURCE_H
#define TFTRUN_CONTRACTS_SOURCE_H

#include <tftrun/graph.h>

/* The kind of a port that passes a tft_source. */
#define TFT_KIND_SOURCE "source"

#define TFT_SOURCE_MAX_VALUES 32

typedef enum tft_split {
    TFT_SPLIT_TRAINING,
    /* Step s holds the samples from s times the global batch on. Those past the last add nothing to a loss. */
    TFT_SPLIT_VALIDATION,
    /* Like training, but drawn from the validation data too. Asked only of a source that sets `offers_final`. */
    TFT_SPLIT_FINAL,
} tft_split;

typedef struct tft_source {
    uint32_t struct_size;
    int64_t validation_count; /* samples; 0 for none */
    /* What a saved model must remember of the data, as a JSON object, and the name to keep it under. Both
     * may be NULL. */
    const char *fitted_name;
    const char *fitted_json;
    /* Emits the nodes that make one batch, and names at most TFT_SOURCE_MAX_VALUES values for the model's
     * inputs. Returns how many. The source outlives the builder. */
    int (*emit)(struct tft_source *source, tft_builder *builder, tft_device *device, tft_split split,
                tft_binding *out_values);
    /* Optional. Fails, before any training, if the model could not be put to the use that the source is for. */
    tft_error *(*check_model)(struct tft_source *source, const tft_graph *model);
    bool offers_final;
    /* Differs when the samples do, so that a training does not resume on other data. 0 for none. */
    uint64_t checksum;
} tft_source;

#endif

/* What models and checkpoints share: safetensors, with a kind, a format version and a checksum in its metadata.
 * docs/formats.md is the specification. */
#ifndef TENSOR_FILE_H
#define TENSOR_FILE_H

#include <jansson.h>
#include <tftrun/tensor.h>

#define KIND_MODEL "model"
#define KIND_CHECKPOINT "checkpoint"
/* A model with no encoded weight is still written in the format that earlier releases read. */
enum { PLAIN_MODEL_FORMAT = 1, MODEL_FORMAT = 2, CHECKPOINT_FORMAT = 1 };

typedef struct named_tensor {
    const char *name;
    tft_tensor tensor; /* in host memory, which need not be aligned */
} named_tensor;

/* Starts zeroed. Call tensor_file_clear whether or not anything failed. */
typedef struct tensor_file {
    tft_arena arena;
    json_t *metadata;
    tft_list tensors;
    tft_text bytes;
    bool failed; /* memory ran out while it was being filled */
} tensor_file;

void tensor_file_start(tensor_file *file, const char *kind, int format);
/* Takes `text`, a JSON string. */
void tensor_file_set(tensor_file *file, const char *key, json_t *text);
/* Adds the f32 tensor `group/name`, and borrows `values`. A NULL group means that memory ran out. */
void tensor_file_add(tensor_file *file, const char *group, const char *name, const tft_tensor *shape,
                     const void *values);
/* Adds a tensor of its own type, and borrows its name and its values. A NULL name means that memory ran out. */
void tensor_file_add_typed(tensor_file *file, const char *name, const tft_tensor *tensor);
/* Fills `bytes`. */
tft_error *tensor_file_serialise(tensor_file *file);

/* These refuse a file that is damaged, of another kind, or of a later format. The first is for models and checkpoints.
 */
tft_error *tensor_file_read(tensor_file *file, const char *path);
tft_error *tensor_file_read_kind(tensor_file *file, const char *path, const char *kind, int newest_format);
/* NULL when there is none. */
const char *tensor_file_text(const tensor_file *file, const char *key);
tft_error *tensor_file_count(const tensor_file *file, const char *key, int64_t low, int64_t high, int64_t *out_count);
bool tensor_file_is(const tensor_file *file, const char *kind);

void tensor_file_clear(tensor_file *file);

#endif

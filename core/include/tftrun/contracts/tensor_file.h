/* Lets any plugin keep its own kind of model as the others are kept: safetensors, with a kind, a format version and a
 * checksum in its metadata. docs/formats.md is the specification. The train plugin offers it. */
#ifndef TFTRUN_CONTRACTS_TENSOR_FILE_H
#define TFTRUN_CONTRACTS_TENSOR_FILE_H

#include <tftrun/run.h>

/* The name in the registry of the tft_tensor_files. */
#define TFT_CONTRACT_TENSOR_FILES "tensor_files/1"

/* A row-major tensor in host memory, of any type but a complex one. This struct never grows. */
typedef struct tft_stored_tensor {
    const char *name;
    tft_tensor tensor;
} tft_stored_tensor;

typedef struct tft_tensor_file {
    uint32_t struct_size;
    const char *kind;
    int32_t format;       /* from 1 */
    const char *settings; /* UTF-8, usually JSON. It is stored in the metadata under the name of the kind */
    int32_t tensor_count;
    const tft_stored_tensor *tensors;
} tft_tensor_file;

typedef struct tft_tensor_files {
    uint32_t struct_size;
    /* Through tft_run_stage. */
    tft_error *(*write)(tft_run *run, const char *path, const tft_tensor_file *file);
    /* A file that is damaged, of another kind, or of a format above `newest_format` is bad input. `run` owns *out_file,
     * whose tensors are aligned. */
    tft_error *(*read)(tft_run *run, const char *path, const char *kind, int newest_format,
                       const tft_tensor_file **out_file);
} tft_tensor_files;

#endif

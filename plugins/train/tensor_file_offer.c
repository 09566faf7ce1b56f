/* Lets other plugins keep their models in our files of tensors. */
#include <stdlib.h>
#include <tftrun/contracts/tensor_file.h>

#include "train.h"

static tft_error *write_file(tft_run *run, const char *path, const tft_tensor_file *given)
{
    tensor_file file = {0};
    FILE *staged = NULL;
    tensor_file_start(&file, given->kind, given->format);
    tensor_file_set(&file, given->kind, json_string(given->settings));
    for (int i = 0; i < given->tensor_count; i++)
        tensor_file_add_typed(&file, given->tensors[i].name, &given->tensors[i].tensor);
    tft_error *error = tensor_file_serialise(&file);
    if (!error) error = tft_run_stage(run, path, &staged);
    if (!error) error = tft_run_write(run, staged, file.bytes.data, file.bytes.size);
    tensor_file_clear(&file);
    return error;
}

typedef struct opened_file {
    tft_tensor_file public;
    tensor_file file;
} opened_file;

static void close_file(void *object)
{
    tensor_file_clear(&((opened_file *)object)->file);
    free(object);
}

static tft_error *align_tensors(opened_file *opened)
{
    tensor_file *file = &opened->file;
    tft_stored_tensor *tensors = tft_arena_array(&file->arena, file->tensors.count, sizeof *tensors);
    if (!tensors) return tft_error_no_memory();
    for (int i = 0; i < file->tensors.count; i++) {
        const named_tensor *stored = file->tensors.items[i];
        tensors[i] = (tft_stored_tensor){stored->name, stored->tensor};
        tensors[i].tensor.buffer =
            tft_arena_copy(&file->arena, stored->tensor.buffer, tft_tensor_span_bytes(&stored->tensor), 1);
        if (!tensors[i].tensor.buffer) return tft_error_no_memory();
    }
    tft_text_clear(&file->bytes);
    opened->public.tensor_count = file->tensors.count;
    opened->public.tensors = tensors;
    return NULL;
}

static tft_error *read_file(tft_run *run, const char *path, const char *kind, int newest_format,
                            const tft_tensor_file **out_file)
{
    opened_file *opened = calloc(1, sizeof *opened);
    if (!opened) return tft_error_no_memory();
    TFT_TRY(tft_run_keep(run, opened, close_file));
    TFT_TRY(tensor_file_read_kind(&opened->file, path, kind, newest_format));
    int64_t format = 0;
    TFT_TRY(tensor_file_count(&opened->file, "tftrun.format", 1, newest_format, &format));
    opened->public = (tft_tensor_file){sizeof opened->public, tensor_file_text(&opened->file, "tftrun.kind"),
                                       (int32_t)format, tensor_file_text(&opened->file, kind)};
    if (!opened->public.settings) return tft_bad_input("%s: the file's \"%s\" is missing", path, kind);
    *out_file = &opened->public;
    return align_tensors(opened);
}

static const tft_tensor_files files = {sizeof files, write_file, read_file};

tft_error *register_tensor_files(tft_registry *registry)
{
    return tft_registry_add_contract(registry, TFT_CONTRACT_TENSOR_FILES, &files);
}

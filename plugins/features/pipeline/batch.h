/* Gathers segments, and computes their features a batch at a time. */
#ifndef FEATURES_BATCH_H
#define FEATURES_BATCH_H

#include "layout.h"

/* Gets a row of features for each segment, in the order in which they were added. Valid during the call. */
typedef tft_error *batch_reader(void *reader, const segment *segments, int64_t count, const double *features);

typedef struct segment_batch segment_batch;

/* `layout` is borrowed. In a dry run this describes the plan, and the batch takes no segments. */
TFT_CHECKED tft_error *segment_batch_create(const feature_layout *layout, tft_time_kind kind, batch_reader *read,
                                            void *reader, segment_batch **out_batch);
void segment_batch_destroy(segment_batch *batch);

/* How much memory the rows of a batch's segments should take. */
int64_t segment_batch_row_bytes(const segment_batch *batch);

/* The key is copied, but the rows must stay until the next flush. A batch that is full flushes itself. */
TFT_CHECKED tft_error *segment_batch_add(segment_batch *batch, const segment *added);
TFT_CHECKED tft_error *segment_batch_flush(segment_batch *batch);

/* Ranks must cut the same batches, whatever their devices and threads, so a size follows from the sum of their wishes.
 */
TFT_CHECKED tft_error *sum_over_ranks(const tft_runtime *runtime, int64_t own, int64_t *out_sum);

#endif

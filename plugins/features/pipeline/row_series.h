/* A table in which each row is a series, as in a matrix that NumPy has saved. */
#ifndef FEATURES_ROW_SERIES_H
#define FEATURES_ROW_SERIES_H

#include "batch.h"
#include "series_source.h"

/* The source's sensors are the points of `channels` series, one after another. A segment has the row's key, and starts
 * at the row's number. */
TFT_CHECKED tft_error *row_series_add(series_source *source, int channels, segment_batch *batch);

#endif

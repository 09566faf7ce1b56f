/* A table of eras, read into memory. */
#ifndef FEATURES_ERA_LIST_H
#define FEATURES_ERA_LIST_H

#include "series_source.h"

typedef struct era_list {
    int64_t count;
    tft_era *eras;     /* by their start, then in the table's order */
    const char **keys; /* of each; NULL if the table has no column that names them */
    const char **key_names;
    int key_count;
} era_list;

/* Reads `table` by the node's attributes era_id, era_start and era_end. `data` has been surveyed, and the eras' times
 * must be of its kind. The list lives in `arena`. */
TFT_CHECKED tft_error *era_list_read(tft_arena *arena, const tft_node *node, const tft_table *table,
                                     const series_source *data, era_list *out_list);

#endif

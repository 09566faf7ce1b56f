/* The columns that a user names. */
#ifndef FEATURES_PIPELINE_COLUMNS_H
#define FEATURES_PIPELINE_COLUMNS_H

#include <tftrun/contracts/table.h>
#include <tftrun/run.h>

/* The value of a setting that is a list of texts. */
typedef struct name_list {
    const char *setting;
    const char *const *names;
    int count;
} name_list;

name_list names_of(const tft_node *node, const char *attr);

/* Columns of a table in the order in which they were taken, each at most once. */
typedef struct column_choice {
    const tft_table *table;
    bool *is_taken;
    int32_t *indices;
    int count;
} column_choice;

/* The choice starts empty, lives in `arena`, and never takes the `reserved` columns. */
TFT_CHECKED tft_error *column_choice_init(column_choice *choice, tft_arena *arena, const tft_table *table,
                                          const int32_t *reserved, int reserved_count);
/* Each name may be a pattern. */
TFT_CHECKED tft_error *column_choice_take(column_choice *choice, name_list wanted);
/* Takes what the node's attribute `columns` names, or else all that are left, but none that `exclude` names. */
TFT_CHECKED tft_error *column_choice_take_sensors(column_choice *choice, const tft_node *node, tft_run *run);
/* Takes, with a notice, the columns that a scan shows to hold no numbers, but none that `exclude` names. */
TFT_CHECKED tft_error *column_choice_take_numberless(column_choice *choice, tft_arena *arena, const tft_node *node,
                                                     tft_run *run);

/* What each of the columns is called in the names of features. No two are alike. NULL when out of memory. */
const char **label_columns(tft_arena *arena, const tft_table *table, const int32_t *indices, int count, bool plain);
/* Puts _ in place of all of ASCII but letters and digits. */
void make_plain(char *name);

#endif

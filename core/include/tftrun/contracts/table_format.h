/* How a plugin adds a format to `read_table` and `write_table`, which choose one by the file's name.
 *
 * A format only moves cells. `read_table` does the rest, in the same way as for CSV: folders, patterns and lists of
 * files, the column "file", cells that are asked for as another type, and settings such as `missing_values`. */
#ifndef TFTRUN_CONTRACTS_TABLE_FORMAT_H
#define TFTRUN_CONTRACTS_TABLE_FORMAT_H

#include <tftrun/contracts/table.h>
#include <tftrun/run.h>

/* The name in the registry of each tft_table_format. Of two that fit a name, the first wins. */
#define TFT_CONTRACT_TABLE_FORMAT "table_format/1"

typedef struct tft_table_format {
    uint32_t struct_size;
    const char *name; /* for messages, such as "Parquet" */
    /* Such as ".parquet", then NULL. They fit in any case. May be NULL. */
    const char *const *extensions;
    /* For tables that are no files, or NULL: with "postgres:", every path that starts so comes here untouched. */
    const char *prefix;

    /* Opens one file. The table must last as long as the run (see tft_run_keep), and should hold no descriptor between
     * scans, as there may be thousands. It needs its name, its columns and `scan`, and may have a `zone`.
     *
     * `scan` is asked for a column only as the type in `column_types`, perhaps twice. Whole numbers that must stay
     * exact are times of the kind TFT_TIME_INTEGER. Batches may have any size and need no lines. Errors name the file.
     * NULL for a format that is only written. */
    tft_error *(*open)(tft_run *run, const char *path, const tft_table **out_table);
    /* Whether `scan` also gives a column as `type`, such as a truth value as text. May be NULL. */
    bool (*also_gives)(const tft_table *table, int index, tft_column_type type);

    /* Scans `table`, each column as its own type, and writes batch by batch to the file that tft_run_stage opens for
     * `path`, or to what `check` has claimed with tft_run_claim_result. NULL for a format that is only read.
     * A CSV file comes as a view in which each column of numbers or of times is held as such. */
    tft_error *(*write)(tft_run *run, const tft_table *table, const char *path);

    /* Called before any node runs, for each path that shows this format. Fails if a library or the like is missing.
     * May be NULL. */
    tft_error *(*check)(tft_run *run, const char *path, bool is_written);
} tft_table_format;

#define TFT_EXTENSIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The name in the registry of the tft_table_services, which the table plugin offers. */
#define TFT_CONTRACT_TABLE_SERVICES "table_services/1"

enum { TFT_NUMBER_TEXT_BYTES = 48 };

typedef struct tft_table_services {
    uint32_t struct_size;
    /* The fewest digits that read back the same, as in a CSV file, with no zero after them. Returns their length. */
    size_t (*format_number)(double value, bool single, char text[TFT_NUMBER_TEXT_BYTES]);
    /* Marks the columns, other than those passed over, in which some cell is present and no cell is a number. It reads
     * them as text until each has shown a number. Both arrays have `column_count` entries. */
    tft_error *(*find_numberless)(const tft_table *table, const bool *is_passed_over, bool *out_is_numberless);
} tft_table_services;

#endif

#include <string.h>
#include <tftrun/json.h>

#include "database.h"

/* The path is left out of the message, as it may hold a password. */
static tft_error *refuse_url(const char *path)
{
    if (strncmp(path, PATH_PREFIX, strlen(PATH_PREFIX)) == 0 && strncmp(path + strlen(PATH_PREFIX), "//", 2) != 0)
        return NULL;
    return tft_bad_input("put a database's address in the variable DATABASE_URL, and name a table in it as " PATH_PREFIX
                         "TABLE");
}

static tft_error *open_path(tft_run *run, const char *path, const tft_table **out_table)
{
    TFT_TRY(refuse_url(path));
    return open_table(run, path, out_table);
}

static tft_error *check_path(tft_run *run, const char *path, bool is_written)
{
    TFT_TRY(refuse_url(path));
    return is_written ? check_written_table(run, path) : NULL;
}

#define FORMAT(start)                                                                                               \
    {                                                                                                               \
        sizeof(tft_table_format), "PostgreSQL", NULL, (start), open_path, table_also_gives, write_table, check_path \
    }

/* The second is there only to refuse. */
static const tft_table_format formats[] = {FORMAT(PATH_PREFIX), FORMAT("postgresql:")};

static tft_error *load(tft_registry *registry)
{
    tft_json_watch_memory();
    for (int i = 0; i < TFT_COUNT(formats); i++)
        TFT_TRY(tft_registry_add_contract(registry, TFT_CONTRACT_TABLE_FORMAT, &formats[i]));
    TFT_TRY(tft_registry_add_op(registry, &era_features_op));
    return tft_registry_add_contract(registry, TFT_CONTRACT_EXAMINER, &libpq_examiner);
}

TFT_PLUGIN("postgres", load);

/* The formats that other plugins offer, and the tables of a host program, by a file's name. */
#include <string.h>
#include <strings.h>
#include <tftrun/embed.h>
#include <tftrun/packages.h>

#include "csv.h"

static tft_error *open_given(tft_run *run, const char *path, const tft_table **out_table)
{
    return tft_run_find_given_table(run, path + strlen(TFT_GIVEN_PREFIX), out_table);
}

const tft_table_format given_format = {sizeof given_format, "memory", .prefix = TFT_GIVEN_PREFIX, .open = open_given};

static bool ends_with(const char *path, const char *ending)
{
    size_t length = strlen(path);
    return length > strlen(ending) && strcasecmp(path + length - strlen(ending), ending) == 0;
}

static const tft_table_format *format_at(const tft_run *run, int index)
{
    return tft_registry_contract(tft_runtime_registry(tft_run_runtime(run)), TFT_CONTRACT_TABLE_FORMAT, index);
}

const tft_table_format *format_by_prefix(const tft_run *run, const char *path)
{
    const tft_table_format *format = NULL;
    for (int i = 0; (format = format_at(run, i)); i++) {
        if (format->prefix && strncmp(path, format->prefix, strlen(format->prefix)) == 0) break;
    }
    return format;
}

const tft_table_format *format_of(const tft_run *run, const char *path)
{
    const tft_table_format *format = format_by_prefix(run, path);
    for (int i = 0; !format && format_at(run, i); i++) {
        const char *const *extensions = format_at(run, i)->extensions;
        while (extensions && *extensions && !ends_with(path, *extensions)) extensions++;
        if (extensions && *extensions) format = format_at(run, i);
    }
    return format;
}

/* Without its plugin, a table of a database would be taken for a file. */
static tft_error *check_prefix(const tft_run *run, const char *path)
{
    char prefix[64];
    snprintf(prefix, sizeof prefix, "%.*s", (int)strcspn(path, ":") + 1, path);
    return tft_registry_check_absence(tft_runtime_registry(tft_run_runtime(run)), TFT_OFFER_PREFIX, prefix);
}

/* No format takes this URL, and as a file's name its password would be in every message. */
static tft_error *refuse_login(const char *path)
{
    const char *rest = path + strcspn(path, ":/");
    if (strncmp(rest, "://", 3) != 0 || !strchr(rest, '@')) return NULL;
    return tft_bad_input("a URL cannot name a table; put PostgreSQL's address in the variable DATABASE_URL, and name a "
                         "table in it as postgres:TABLE");
}

/* Other programs go by the name, and could not open plain CSV under one of these. */
static tft_error *refuse_misleading_name(const char *path)
{
    static const char *const endings[] = {".gz", ".bz2", ".xz", ".zst", ".zip", ".xls", ".xlsx"};
    for (int i = 0; i < (int)TFT_COUNT(endings); i++) {
        if (ends_with(path, endings[i]))
            return tft_bad_input("%s: a table cannot be written as %s; name a .csv file", path, endings[i]);
    }
    return NULL;
}

tft_error *format_check(tft_run *run, const char *path, bool is_written)
{
    if (path && !format_by_prefix(run, path)) {
        TFT_TRY(refuse_login(path));
        TFT_TRY(check_prefix(run, path));
    }
    const tft_table_format *format = path ? format_of(run, path) : NULL;
    if (path && !format && is_written) return refuse_misleading_name(path);
    if (format && is_written && !format->write)
        return tft_bad_input("%s: the format %s can be read, but not written", path, format->name);
    return format && format->check ? format->check(run, path, is_written) : NULL;
}

tft_error *format_write(const tft_table_format *format, tft_run *run, const tft_table *table, const char *path)
{
    TFT_TRY(find_types(run, table, &table));
    return format->write(run, table, path);
}

tft_error *file_take_opened(csv_table *table, csv_file *file, const tft_table *opened)
{
    file->opened = opened;
    file->width = opened->column_count;
    file->names = tft_arena_array(&table->arena, file->width, sizeof *file->names);
    if (!file->names) return tft_error_no_memory();
    for (int i = 0; i < file->width; i++) {
        char position[16];
        snprintf(position, sizeof position, "#%d", i + 1);
        const char *name = opened->column_names[i];
        file->names[i] = keep_label(&table->arena, strcmp(name, position) == 0 ? "" : name);
        if (!file->names[i]) return tft_error_no_memory();
    }
    return file->width ? NULL : tft_bad_input("%s: the table has no columns", file->name);
}

tft_error *file_open_in_format(csv_table *table, csv_file *file)
{
    const tft_table_format *format = file->format;
    if (!format->open) return tft_bad_input("%s: the format %s can be written, but not read", file->name, format->name);
    const tft_table *opened = NULL;
    TFT_TRY(format->open(table->run, file->name, &opened));
    file->also_gives = format->also_gives;
    return file_take_opened(table, file, opened);
}

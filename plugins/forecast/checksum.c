/* Tells one table's values from another's. Checkpoints keep the result, so the way it is made never changes. */
#include "checksum.h"

static uint64_t with_text(uint64_t hash, const char *text)
{
    return tft_hash(hash, text, strlen(text) + 1);
}

/* A level counts by its text, since its number depends on the other rows. `of` is NULL for a sample weight. */
static uint64_t with_value(uint64_t hash, const variable *of, double value)
{
    if (of && of->categorical && !isnan(value)) return with_text(hash, tft_dictionary_text(&of->levels, (int)value));
    uint64_t bits = UINT64_MAX;
    if (!isnan(value)) memcpy(&bits, &value, sizeof bits);
    hash = (hash ^ bits) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint64_t series_checksum(const series_set *set, const int64_t *ends)
{
    const variable *variables = set->columns.variables;
    int temporal = temporal_count(&set->columns);
    int statics = role_size(&set->columns, ROLE_STATIC);
    uint64_t hash = TFT_HASH_START;
    for (int64_t i = 0; i < set->count; i++) {
        if (!ends[i]) continue;
        hash = with_text(hash, set->series[i].key);
        for (int k = 0; k < statics; k++)
            hash = with_value(hash, &variables[temporal + k], set->statics[i * statics + k]);
        for (int column = 0; column < set->value_count; column++) {
            const variable *of = column < temporal ? &variables[column] : NULL;
            for (int64_t row = 0; row < ends[i]; row++)
                hash = with_value(hash, of, series_value(set, &set->series[i], row, column));
        }
    }
    return hash;
}

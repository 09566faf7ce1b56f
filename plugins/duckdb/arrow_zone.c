/* Parquet says only that a column holds instants. pyarrow, pandas and Polars keep its zone in a copy of their Arrow
 * schema, which is a FlatBuffers message: tables of fields that are found through offsets. Here every read is checked,
 * and the position 0 stands for anything that is absent or out of bounds. */
#include <string.h>

#include "duck.h"

typedef struct message {
    const uint8_t *bytes;
    uint32_t size;
} message;

/* Fields by their place in Arrow's Message.fbs and Schema.fbs. */
enum { MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1, FIELD_TYPE_TAG = 2, FIELD_TYPE = 3, TIMESTAMP_ZONE = 1 };
enum { TAG_TIMESTAMP = 10 };

static uint32_t number_at(message m, uint32_t position, size_t size_bytes)
{
    uint32_t value = 0;
    if (position && position + size_bytes <= m.size) memcpy(&value, m.bytes + position, size_bytes);
    return value;
}

static uint32_t follow(message m, uint32_t position)
{
    uint32_t offset = number_at(m, position, 4);
    return offset ? position + offset : 0;
}

static uint32_t field(message m, uint32_t table, uint32_t index)
{
    uint32_t layout = table ? table - number_at(m, table, 4) : 0;
    uint32_t entry = 4 + 2 * index;
    uint32_t offset = entry < number_at(m, layout, 2) ? number_at(m, layout + entry, 2) : 0;
    return offset ? table + offset : 0;
}

const char *arrow_zone(const uint8_t *bytes, uint32_t size_bytes, uint32_t *out_length)
{
    /* The message follows a marker and its length. */
    enum { ROOT = 8 };
    message m = {bytes, size_bytes};
    uint32_t schema = follow(m, field(m, follow(m, ROOT), MESSAGE_HEADER));
    uint32_t fields = follow(m, field(m, schema, SCHEMA_FIELDS));
    for (uint32_t i = 1; i <= number_at(m, fields, 4) && i < m.size / 4; i++) {
        uint32_t column = follow(m, fields + 4 * i);
        if (number_at(m, field(m, column, FIELD_TYPE_TAG), 1) != TAG_TIMESTAMP) continue;
        uint32_t zone = follow(m, field(m, follow(m, field(m, column, FIELD_TYPE)), TIMESTAMP_ZONE));
        *out_length = number_at(m, zone, 4);
        if (*out_length && (uint64_t)zone + 4 + *out_length <= m.size) return (const char *)bytes + zone + 4;
    }
    return NULL;
}

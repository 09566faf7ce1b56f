/* An event file is a series of records: a length, its checksum, an Event protocol buffer, and its checksum.
 * The field numbers are those of TensorBoard's event.proto and summary.proto. */
#include <string.h>

#include "journal.h"

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };
enum { EVENT_TIME = 1, EVENT_STEP = 2, EVENT_VERSION = 3, EVENT_SUMMARY = 5 };
enum { SUMMARY_VALUE = 1, VALUE_TAG = 1, VALUE_NUMBER = 2, VALUE_TENSOR = 8, VALUE_METADATA = 9 };
enum { METADATA_PLUGIN = 1, PLUGIN_NAME = 1, TENSOR_TYPE = 1, TENSOR_STRING = 8, TYPE_STRING = 7 };

/* CRC-32C, which zlib lacks, rotated and shifted as the format asks. */
static uint32_t masked_checksum(const void *bytes, size_t size_bytes)
{
    uint32_t crc = ~0U;
    for (size_t i = 0; i < size_bytes; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78U : 0);
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xA282EAD8U;
}

static void put_checked(tft_text *file, const void *bytes, size_t size_bytes)
{
    tft_text_append(file, bytes, size_bytes);
    tft_text_append(file, &(uint32_t){masked_checksum(bytes, size_bytes)}, sizeof(uint32_t));
}

static void put_varint(tft_text *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) tft_text_append(message, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    tft_text_append(message, &(uint8_t){(uint8_t)value}, 1);
}

static void put_field(tft_text *message, unsigned field, unsigned wire, const void *bytes, size_t size_bytes)
{
    put_varint(message, field << 3 | wire);
    if (wire == WIRE_BYTES) put_varint(message, size_bytes);
    if (size_bytes) tft_text_append(message, bytes, size_bytes);
}

/* Clears `inner`. */
static void put_message(tft_text *message, unsigned field, tft_text *inner)
{
    put_field(message, field, WIRE_BYTES, inner->data, inner->size);
    message->failed |= inner->failed;
    tft_text_clear(inner);
}

/* Clears `event`. */
static void put_record(tft_text *file, tft_text *event)
{
    file->failed |= event->failed;
    put_checked(file, &(uint64_t){event->size}, sizeof(uint64_t));
    put_checked(file, event->data, event->size);
    tft_text_clear(event);
}

void tensorboard_start(tft_text *file, double time)
{
    static const char version[] = "brain.Event:2";
    tft_text event = {0};
    put_field(&event, EVENT_TIME, WIRE_64_BITS, &time, sizeof time);
    put_field(&event, EVENT_VERSION, WIRE_BYTES, version, strlen(version));
    put_record(file, &event);
}

/* Clears `value`. */
static void put_summary(tft_text *file, double time, int64_t step, tft_text *value)
{
    tft_text summary = {0};
    tft_text event = {0};
    put_message(&summary, SUMMARY_VALUE, value);
    put_field(&event, EVENT_TIME, WIRE_64_BITS, &time, sizeof time);
    put_field(&event, EVENT_STEP, WIRE_VARINT, NULL, 0);
    put_varint(&event, (uint64_t)step);
    put_message(&event, EVENT_SUMMARY, &summary);
    put_record(file, &event);
}

void tensorboard_scalar(tft_text *file, double time, int64_t step, const char *tag, double value)
{
    tft_text scalar = {0};
    put_field(&scalar, VALUE_TAG, WIRE_BYTES, tag, strlen(tag));
    put_field(&scalar, VALUE_NUMBER, WIRE_32_BITS, &(float){(float)value}, sizeof(float));
    put_summary(file, time, step, &scalar);
}

void tensorboard_text(tft_text *file, double time, const char *tag, const char *text)
{
    tft_text plugin = {0};
    tft_text metadata = {0};
    tft_text tensor = {0};
    tft_text value = {0};
    put_field(&plugin, PLUGIN_NAME, WIRE_BYTES, "text", strlen("text"));
    put_message(&metadata, METADATA_PLUGIN, &plugin);
    put_field(&tensor, TENSOR_TYPE, WIRE_VARINT, NULL, 0);
    put_varint(&tensor, TYPE_STRING);
    put_field(&tensor, TENSOR_STRING, WIRE_BYTES, text, strlen(text));
    put_field(&value, VALUE_TAG, WIRE_BYTES, tag, strlen(tag));
    put_message(&value, VALUE_TENSOR, &tensor);
    put_message(&value, VALUE_METADATA, &metadata);
    put_summary(file, time, 0, &value);
}

/* Time zones, from the system's TZif files (RFC 8536). The C library offers a zone only through the process's TZ
 * variable, which a library must leave alone. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <tftrun/c_locale.h>
#include <tftrun/contracts/time.h>

enum { HEADER_BYTES = 44, TYPE_BYTES = 6, MAX_FILE_BYTES = 1 << 20 };

/* A yearly change of the clocks, on the `week`th `weekday` of a month. Week 5 is the last. */
typedef struct yearly_change {
    long month, week, weekday;
    int64_t clock;
} yearly_change;

struct tft_zone {
    int64_t count;
    int64_t *changes; /* instants, rising */
    int64_t *offsets; /* before the first change, and after each */

    /* The rule that holds after the last change, in a zone that goes on having summer time. */
    bool has_rule;
    int64_t winter, summer;
    yearly_change to_summer, to_winter;
};

/* [+-]h[:mm[:ss]], or [+-]hhmm. */
static bool take_duration(const char **text, int64_t *out_duration)
{
    int sign = **text == '-' ? -1 : 1;
    *text += **text == '-' || **text == '+';
    size_t digits = strspn(*text, "0123456789");
    if (!digits || digits > 4) return false;
    char *end = NULL;
    long hours = strtol(*text, &end, 10);
    int64_t seconds = digits == 4 ? hours / 100 * 3600 + hours % 100 * 60 : hours * 3600;
    for (int unit = 60; unit && end[0] == ':' && isdigit((unsigned char)end[1]) && isdigit((unsigned char)end[2]);
         unit /= 60, end += 3) {
        seconds += unit * (10 * (end[1] - '0') + end[2] - '0');
    }
    *text = end;
    *out_duration = sign * seconds * TFT_SECOND;
    return true;
}

static void skip_abbreviation(const char **text)
{
    if (**text == '<') *text += strcspn(*text, ">");
    while (isalpha((unsigned char)**text) || **text == '>') ++*text;
}

static bool take_field(const char **text, char before, long most, long *out_value)
{
    if (**text != before) return false;
    char *end = NULL;
    *out_value = strtol(*text + 1, &end, 10);
    *text = end;
    return *out_value >= 0 && *out_value <= most;
}

static bool take_change(const char **text, yearly_change *out)
{
    if (**text != ',') return false;
    ++*text;
    if (!take_field(text, 'M', 12, &out->month) || !take_field(text, '.', 5, &out->week) ||
        !take_field(text, '.', 6, &out->weekday)) {
        return false;
    }
    out->clock = 2 * TFT_HOUR;
    if (**text != '/') return true;
    ++*text;
    return take_duration(text, &out->clock);
}

/* Such as CET-1CEST,M3.5.0,M10.5.0/3, whose offsets count westward. */
static bool parse_rule(const char *text, tft_zone *zone)
{
    skip_abbreviation(&text);
    if (!take_duration(&text, &zone->winter)) return false;
    skip_abbreviation(&text);
    if (!take_duration(&text, &zone->summer)) zone->summer = zone->winter - TFT_HOUR;
    zone->winter = -zone->winter;
    zone->summer = -zone->summer;
    return take_change(&text, &zone->to_summer) && take_change(&text, &zone->to_winter);
}

static int64_t big_endian(const char *bytes, int size_bytes)
{
    uint64_t value = *bytes & 0x80 ? UINT64_MAX : 0;
    for (int i = 0; i < size_bytes; i++) value = value << 8 | (unsigned char)bytes[i];
    return (int64_t)value;
}

typedef struct section {
    const char *changes;
    int64_t change_count;
    int64_t type_count;
    const char *end;
} section;

static bool find_section(const char *header, const char *file_end, int time_bytes, section *out)
{
    if (file_end - header < HEADER_BYTES || memcmp(header, "TZif", 4) != 0) return false;
    const int64_t item_bytes[] = {1, 1, time_bytes + 4, time_bytes + 1, TYPE_BYTES, 1};
    int64_t size_bytes = HEADER_BYTES;
    for (int i = 0; i < TFT_COUNT(item_bytes); i++)
        size_bytes += item_bytes[i] * (uint32_t)big_endian(header + 20 + 4 * i, 4);
    if (size_bytes > file_end - header) return false;
    *out =
        (section){header + HEADER_BYTES, big_endian(header + 32, 4), big_endian(header + 36, 4), header + size_bytes};
    return true;
}

/* A file has its data twice, with 32-bit and with 64-bit times, and then the rule. */
static tft_error *parse_file(tft_arena *arena, const tft_text *file, tft_zone *zone)
{
    const int64_t farthest = INT64_MAX / TFT_SECOND;
    const char *file_end = file->data + file->size;
    section data;
    if (!find_section(file->data, file_end, 4, &data) || !find_section(data.end, file_end, 8, &data))
        return tft_bad_input("it is not a zone's file");
    zone->count = data.change_count;
    zone->changes = tft_arena_array(arena, zone->count, sizeof *zone->changes);
    zone->offsets = tft_arena_array(arena, zone->count + 1, sizeof *zone->offsets);
    if (!zone->changes || !zone->offsets) return tft_error_no_memory();
    const char *type_numbers = data.changes + 8 * zone->count;
    for (int64_t i = 0; i <= zone->count; i++) {
        int type = i ? (unsigned char)type_numbers[i - 1] : 0;
        if (type >= data.type_count) return tft_bad_input("its file is damaged");
        zone->offsets[i] = big_endian(type_numbers + zone->count + TYPE_BYTES * type, 4) * TFT_SECOND;
    }
    for (int64_t i = 0; i < zone->count; i++)
        zone->changes[i] = tft_min(tft_max(big_endian(data.changes + 8 * i, 8), -farthest), farthest) * TFT_SECOND;
    zone->has_rule = *data.end == '\n' && parse_rule(data.end + 1, zone);
    return NULL;
}

static bool parse_fixed_offset(const char *name, int64_t *out_offset)
{
    *out_offset = 0;
    bool named = strncasecmp(name, "UTC", 3) == 0 || strncasecmp(name, "GMT", 3) == 0;
    if (named) name += 3;
    if ((named && !*name) || strcmp(name, "Z") == 0) return true;
    return (*name == '+' || *name == '-') && take_duration(&name, out_offset) && !*name && llabs(*out_offset) < TFT_DAY;
}

static tft_error *read_zone(tft_arena *arena, const char *name, tft_zone *zone)
{
    /* A name may come from a model file, so it must stay inside the directory. */
    if (strchr(name, '.')) return tft_bad_input("a zone's name holds no point");
    const char *directory = getenv("TZDIR");
    const char *path = tft_arena_format(arena, "%s/%s", directory ? directory : "/usr/share/zoneinfo", name);
    if (!path) return tft_error_no_memory();
    tft_text file = {0};
    tft_error *error = tft_text_read_file(&file, path, MAX_FILE_BYTES);
    if (!error) error = parse_file(arena, &file, zone);
    tft_text_clear(&file);
    return error;
}

tft_error *tft_zone_load(tft_arena *arena, const char *name, const tft_zone **out_zone)
{
    TFT_USE_C_LOCALE();
    tft_zone *zone = tft_arena_array(arena, 1, sizeof *zone);
    *out_zone = zone;
    if (!zone) return tft_error_no_memory();
    zone->offsets = &zone->winter;
    if (parse_fixed_offset(name, &zone->winter)) return NULL;
    tft_error *error = read_zone(arena, name, zone);
    if (error && tft_error_get_kind(error) != TFT_ERROR_INPUT) return error;
    return tft_error_context(
        error,
        "unknown timezone \"%.100s\"; give a name of the tzdata package such as Europe/Copenhagen, "
        "or UTC, or an offset such as +01:00",
        name);
}

static int64_t local_time_of(const yearly_change *change, int64_t year)
{
    int64_t first = tft_time_of_date(year, change->month, 1) / TFT_DAY;
    int64_t thursday = 4; /* the weekday of day 0 */
    int64_t day = first + tft_phase(change->weekday - thursday - first, 7) + 7 * (change->week - 1);
    if (day * TFT_DAY >= tft_time_of_date(year, change->month + 1, 1)) day -= 7;
    return day * TFT_DAY + change->clock;
}

static int64_t offset_by_rule(const tft_zone *zone, int64_t utc)
{
    int64_t year = tft_time_fields(utc + zone->winter).tm_year + 1900;
    int64_t starts = local_time_of(&zone->to_summer, year) - zone->winter;
    int64_t ends = local_time_of(&zone->to_winter, year) - zone->summer;
    bool is_summer = starts < ends ? utc >= starts && utc < ends : utc >= starts || utc < ends;
    return is_summer ? zone->summer : zone->winter;
}

int64_t tft_zone_offset(const tft_zone *zone, int64_t utc)
{
    int64_t passed = 0;
    for (int64_t end = zone->count; passed < end;) {
        int64_t middle = (passed + end) / 2;
        if (zone->changes[middle] <= utc) {
            passed = middle + 1;
        } else {
            end = middle;
        }
    }
    return passed == zone->count && zone->has_rule ? offset_by_rule(zone, utc) : zone->offsets[passed];
}

int tft_zone_to_utc(const tft_zone *zone, int64_t local, int64_t out_utc[2])
{
    int64_t before = tft_zone_offset(zone, local - TFT_DAY);
    int64_t after = tft_zone_offset(zone, local + TFT_DAY);
    out_utc[0] = local - before;
    out_utc[1] = local - before;
    if (before == after) return 1;
    bool fits_before = tft_zone_offset(zone, local - before) == before;
    bool fits_after = tft_zone_offset(zone, local - after) == after;
    if (fits_after) out_utc[1] = local - after;
    if (fits_after && !fits_before) out_utc[0] = local - after;
    return fits_before + fits_after;
}

tft_time_text tft_zone_format(const tft_zone *zone, int64_t utc)
{
    int64_t offset = tft_zone_offset(zone, utc);
    /* ISO 8601 cannot write the odd seconds of an old local mean time. */
    if (offset % (60 * TFT_SECOND)) return tft_time_format(utc, TFT_TIME_UTC);
    tft_time_text out = tft_time_format(utc + offset, TFT_TIME_LOCAL);
    int minutes = (int)(llabs(offset) / (60 * TFT_SECOND));
    size_t length = strlen(out.text);
    snprintf(out.text + length, sizeof out.text - length, "%c%02d:%02d", offset < 0 ? '-' : '+', minutes / 60,
             minutes % 60);
    return out;
}

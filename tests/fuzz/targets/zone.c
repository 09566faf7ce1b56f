/* A zone's TZif file, and durations. */
#include <tftrun/contracts/time.h>

#include "fuzz.h"

static void use(const tft_zone *zone)
{
    for (int year = 1; year < 10000; year += 101) {
        int64_t instants[2];
        tft_zone_to_utc(zone, tft_time_of_date(year, year % 12, 28), instants);
        tft_zone_format(zone, instants[0]);
    }
}

tft_error *fuzz_one(const char *input, size_t size_bytes)
{
    tft_duration duration;
    if (tft_duration_parse(input, &duration)) {
        require((duration.months > 0) != (duration.microseconds > 0), "a duration has one positive part");
        return NULL;
    }
    setenv("TZDIR", ".", 1);
    write_input("Zone", input, size_bytes);
    tft_arena arena = {0};
    const tft_zone *zone = NULL;
    tft_error *error = tft_zone_load(&arena, "Zone", &zone);
    if (!error) use(zone);
    tft_arena_clear(&arena);
    return error;
}

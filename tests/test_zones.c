/* The calendar and the zones, against the C library. */
#include <tftrun/contracts/time.h>

#include "support.h"

START_TEST(dates_agree_with_the_c_library)
{
    for (int64_t day = -700000; day < 2900000; day += 97) {
        struct tm fields = tft_time_fields(day * TFT_DAY);
        if (tft_time_of_date(fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday) != day * TFT_DAY)
            ck_abort_msg("day %lld", (long long)day);
    }
}
END_TEST

static const char *const zones[] = {"Europe/Copenhagen", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata",
                                    "Europe/Dublin",     "America/Nuuk",     "Africa/Casablanca",   "Etc/GMT+5"};

/* The files list changes up to 2037 at most, and a rule gives the rest. */
START_TEST(zones_agree_with_the_c_library)
{
    const tft_zone *zone = NULL;
    MUST(tft_zone_load(&scratch, zones[_i], &zone));
    setenv("TZ", zones[_i], 1);
    tzset();
    for (int64_t utc = tft_time_of_date(2034, 1, 1); utc < tft_time_of_date(2041, 1, 1); utc += TFT_HOUR) {
        struct tm fields;
        localtime_r(&(time_t){utc / TFT_SECOND}, &fields);
        int64_t back[2];
        int count = tft_zone_to_utc(zone, utc + fields.tm_gmtoff * TFT_SECOND, back);
        if (tft_zone_offset(zone, utc) != fields.tm_gmtoff * TFT_SECOND || !count || (back[0] != utc && back[1] != utc))
            ck_abort_msg("%s", tft_time_format(utc, TFT_TIME_UTC).text);
    }
    unsetenv("TZ");
}
END_TEST

START_TEST(clock_changes_skip_and_repeat_an_hour)
{
    const tft_zone *zone = NULL;
    int64_t utc[2];
    MUST(tft_zone_load(&scratch, "Europe/Copenhagen", &zone));
    ck_assert_int_eq(tft_zone_to_utc(zone, tft_time_of_date(2024, 3, 31) + 2 * TFT_HOUR, utc), 0);
    ck_assert_str_eq(tft_zone_format(zone, utc[0]).text, "2024-03-31T03:00:00+02:00");
    ck_assert_int_eq(tft_zone_to_utc(zone, tft_time_of_date(2024, 10, 27) + 2 * TFT_HOUR, utc), 2);
    ck_assert_str_eq(tft_zone_format(zone, utc[1]).text, "2024-10-27T02:00:00+01:00");
    MUST(tft_zone_load(&scratch, "UTC-3:30", &zone));
    ck_assert_str_eq(tft_zone_format(zone, 0).text, "1969-12-31T20:30:00-03:30");
    must_refuse(tft_zone_load(&scratch, "../UTC", &zone), "unknown timezone");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, dates_agree_with_the_c_library);
    tcase_add_loop_test(tests, zones_agree_with_the_c_library, 0, TFT_COUNT(zones));
    tcase_add_test(tests, clock_changes_skip_and_repeat_an_hour);
}

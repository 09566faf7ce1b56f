/* A card that has no driver is still seen on the PCI bus, so that tftrun can say what to install. */
#include "driver.h"
#include "support.h"

static void add_device(const char *slot, const char *vendor, const char *class)
{
    write_file(tft_arena_format(&scratch, "bus/%s/vendor", slot), vendor);
    write_file(tft_arena_format(&scratch, "bus/%s/class", slot), class);
}

START_TEST(only_a_display_or_compute_device_of_nvidia_counts)
{
    ck_assert(!bus_has_card("bus/*"));
    add_device("integrated", "0x8086\n", "0x030000\n");
    add_device("audio", "0x10de\n", "0x040300\n");
    ck_assert(!bus_has_card("bus/*"));
    add_device("card", "0x10de\n", _i ? "0x030200\n" : "0x030000\n");
    ck_assert(bus_has_card("bus/*"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_a_display_or_compute_device_of_nvidia_counts, 0, 2);
}

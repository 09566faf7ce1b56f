/* Made-up readings of a greenhouse, so that the shipped graphs run with no data. */
#include <math.h>
#include <tftrun/memory_table.h>
#include <tftrun/random.h>

#include "operators.h"

enum { STEP_MINUTES = 5, ROWS_IN_DAY = 24 * 60 / STEP_MINUTES };
enum { TEMPERATURE, HUMIDITY, CO2, LIGHT, PIPE, VENT, CURTAIN, SENSOR_COUNT };

static const char *const sensor_names[SENSOR_COUNT] = {
    "air_temp_c",    "relative_humidity_percent", "co2_measured_ppm",  "light_intensity_umol",
    "pipe_temp_1_c", "vent_pos_1_percent",        "curtain_1_percent",
};

/* In (-1, 1). */
static double noise(int64_t place, uint32_t stream)
{
    tft_random_words block = tft_philox((tft_random_words){{(uint32_t)place, stream}}, 0, TFT_DRAW_ROUNDS);
    return 2.0 * tft_random_unit(block.word[0]) - 1;
}

static void make_row(int64_t row, double out[SENSOR_COUNT])
{
    double height = -cos(2 * M_PI * (double)(row % ROWS_IN_DAY) / ROWS_IN_DAY);
    double sun = fmax(height, 0) * (0.7 + 0.2 * noise(row / ROWS_IN_DAY, SENSOR_COUNT) + 0.1 * noise(row, LIGHT));
    out[TEMPERATURE] = 18 + height + 9 * sun + 0.3 * noise(row, TEMPERATURE);
    out[HUMIDITY] = 82 - 25 * sun + 2 * noise(row, HUMIDITY);
    out[CO2] = 750 - 300 * sun + 20 * noise(row, CO2);
    out[LIGHT] = 800 * sun;
    out[PIPE] = 42 - 22 * sun + noise(row, PIPE);
    out[VENT] = 12 * fmax(out[TEMPERATURE] - 22, 0);
    out[CURTAIN] = fmin(fmax(100 - 600 * sun, 0), 100);
}

static tft_error *run_example(tft_node *node, tft_run *run TFT_UNUSED)
{
    int64_t row_count = tft_node_int(node, "days") * ROWS_IN_DAY;
    tft_memory_table *table = NULL;
    TFT_TRY(tft_memory_table_create(node, "the example table", 1 + SENSOR_COUNT, row_count, &table));
    table->time_kind = TFT_TIME_LOCAL;
    int64_t *times = tft_memory_table_add(node, table, "time", TFT_COLUMN_TIME);
    double *sensors[SENSOR_COUNT];
    for (int i = 0; i < SENSOR_COUNT; i++) {
        sensors[i] = tft_memory_table_add(node, table, sensor_names[i], TFT_COLUMN_NUMBER);
        if (!times || !sensors[i]) return tft_error_no_memory();
    }
    for (int64_t row = 0; row < row_count; row++) {
        double readings[SENSOR_COUNT];
        make_row(row, readings);
        times[row] = tft_time_of_date(2024, 3, 4) + row * STEP_MINUTES * 60 * TFT_SECOND;
        for (int i = 0; i < SENSOR_COUNT; i++) sensors[i][row] = round(100 * readings[i]) / 100;
    }
    return tft_node_set_object(node, NULL, table, NULL);
}

const tft_op example_sensors_op = {
    sizeof(tft_op),
    0,
    "example_sensors",
    "A made-up table of a greenhouse's climate, with a row every five minutes\n"
    "It has the column time, and sensors under the names that the set greenhouse knows.",
    NULL,
    TFT_PORTS({"table", .kind = TFT_KIND_TABLE}),
    TFT_ATTRS(
        {"days", TFT_ATTR_INT, .fallback = "14", .limits = "1..10000", .doc = "More of them change no earlier day"}),
    .run = run_example,
};

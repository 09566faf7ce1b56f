/* The calendar inputs on the device. Stored for each row, they would often take more memory than the data. */
#include <stdlib.h>

#include "forecast.h"

/* A series looks at this many of the latest stretches for one with its times. */
enum { STRETCHES_TRIED = 32 };

/* The origins from row `first` of a series on. Its rows of the table start a lookback before that. */
typedef struct stretch {
    const series *one;
    int64_t first, origins;
    int64_t time; /* of the first origin */
    int64_t start;
    int host; /* the stretch whose rows this one uses; itself if it has its own */
} stretch;

static int by_time(const void *left, const void *right)
{
    const stretch *a = left;
    const stretch *b = right;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    return (a->one > b->one) - (a->one < b->one);
}

/* Lengthens `host` to hold `guest`, and returns how many steps into it that starts. -1 if their times differ. */
static int64_t take_in(const encoded_series *data, stretch *host, const stretch *guest)
{
    const time_step *step = &data->set->columns.step;
    if (step->by_rows) return -1;
    int64_t shift = step_of(step, host->time, guest->time);
    if (shift > host->origins + data->fit->lookback + data->fit->horizon) return -1;
    /* The second time tells the 28th of each month from the 30th, which meet in February. */
    for (int i = 0; i < 2; i++) {
        if (series_time(data->set, host->one, host->first + shift + i) !=
            series_time(data->set, guest->one, guest->first + i)) {
            return -1;
        }
    }
    host->origins = tft_max(host->origins, shift + guest->origins);
    return shift;
}

static void share_stretches(encoded_series *data, stretch *stretches, int count)
{
    int hosts[STRETCHES_TRIED];
    qsort(stretches, (size_t)count, sizeof *stretches, by_time);
    for (int i = 0, host_count = 0; i < count; i++) {
        int64_t shift = -1;
        for (int j = 0; shift < 0 && j < tft_min(host_count, STRETCHES_TRIED); j++) {
            stretches[i].host = hosts[j];
            shift = take_in(data, &stretches[hosts[j]], &stretches[i]);
        }
        if (shift < 0) stretches[i].host = hosts[host_count++ % STRETCHES_TRIED] = i;
        data->places[stretches[i].one - data->set->series].calendar_shift = tft_max(shift, 0) - stretches[i].first;
    }
}

static int64_t stretch_rows(const encoded_series *data, const stretch *part)
{
    int64_t origins = data->calendar_period ? tft_min(part->origins, data->calendar_period) : part->origins;
    return data->fit->lookback + origins + data->fit->horizon;
}

static tft_error *fill_table(encoded_series *data, stretch *stretches, int count, int64_t width)
{
    int64_t period = calendar_period(data->fit, &data->set->columns.step);
    for (int i = 0; i < count; i++) {
        if (stretches[i].origins > period) data->calendar_period = period;
    }
    int64_t rows = 0;
    for (int i = 0; i < count; i++) {
        stretches[i].start = rows;
        rows += stretches[i].host == i ? stretch_rows(data, &stretches[i]) : 0;
        data->places[stretches[i].one - data->set->series].calendar_start = stretches[stretches[i].host].start;
    }
    data->calendar = TFT_TENSOR(TFT_F32, rows, width);
    uploader to;
    TFT_TRY(upload_begin(&to, data->device, &data->calendar));
    for (int i = 0; i < count; i++) {
        const stretch *part = &stretches[i];
        for (int64_t row = 0; part->host == i && row < stretch_rows(data, part); row++)
            calendar_values(data->fit, data->set, part->one, part->first - data->fit->lookback + row, upload_row(&to));
    }
    return upload_end(&to);
}

tft_error *encode_calendar(encoded_series *data, const int64_t *first_origins)
{
    const series_set *set = data->set;
    calendar_column columns[MAX_CALENDAR_COLUMNS];
    int width = calendar_columns(data->fit, columns) - data->fit->calendar[CALENDAR_POSITION];
    if (!width) return NULL;
    stretch *stretches = calloc((size_t)set->count, sizeof *stretches);
    if (!stretches) return tft_error_no_memory();
    for (int i = 0; i < set->count; i++) {
        const series *one = &set->series[i];
        int64_t first = first_origins[i];
        stretches[i] = (stretch){one, first, one->history - first + 1, series_time(set, one, first)};
    }
    share_stretches(data, stretches, set->count);
    tft_error *error = fill_table(data, stretches, set->count, width);
    free(stretches);
    return error;
}

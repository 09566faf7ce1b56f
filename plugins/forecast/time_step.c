/* The step between times: a fixed length, working days, or months. */
#include <stdlib.h>

#include "series.h"

#define MEAN_MONTH (30.436875 * (double)TFT_DAY)

/* Monday is 0. */
static int64_t weekday_of(int64_t time)
{
    return tft_phase(time + 3 * TFT_DAY, 7 * TFT_DAY) / TFT_DAY;
}

static bool is_month_end(int64_t time)
{
    return tft_time_fields(time + TFT_DAY).tm_mday == 1;
}

int64_t step_time(const time_step *step, int64_t first, int64_t count)
{
    if (step->unit == STEP_FIXED) return (int64_t)((uint64_t)first + (uint64_t)count * (uint64_t)step->size);
    if (step->unit == STEP_WEEKDAYS) {
        int64_t days = weekday_of(first) + count;
        return first + ((days - tft_phase(days, 5)) / 5 * 7 + tft_phase(days, 5) - weekday_of(first)) * TFT_DAY;
    }
    struct tm date = tft_time_fields(first);
    int64_t month = date.tm_mon + 1 + count * step->size;
    int64_t month_end = tft_time_of_date(date.tm_year + 1900, month + 1, 0);
    int64_t same_day = tft_time_of_date(date.tm_year + 1900, month, date.tm_mday);
    return (step->unit == STEP_MONTH_ENDS ? month_end : tft_min(same_day, month_end)) + tft_phase(first, TFT_DAY);
}

int64_t steps_between(const time_step *step, int64_t first, int64_t time)
{
    if (step->unit == STEP_FIXED) return (time - first) / step->size;
    if (step->unit == STEP_WEEKDAYS) {
        int64_t days = (time - first) / TFT_DAY + weekday_of(first);
        return days / 7 * 5 + tft_min(days % 7, 4) - weekday_of(first);
    }
    struct tm from = tft_time_fields(first);
    struct tm to = tft_time_fields(time);
    return (12 * (to.tm_year - from.tm_year) + to.tm_mon - from.tm_mon) / step->size;
}

double step_length(const time_step *step)
{
    if (step->unit == STEP_FIXED) return (double)step->size;
    return step->unit == STEP_WEEKDAYS ? 1.4 * (double)TFT_DAY : (double)step->size * MEAN_MONTH;
}

int64_t usual_season(const time_step *step)
{
    if (step->kind == TFT_TIME_INTEGER) return 1;
    if (step->unit == STEP_WEEKDAYS) return 5;
    if (step->unit != STEP_FIXED) return 12 % step->size ? 1 : 12 / step->size;
    if (step->size == 7 * TFT_DAY) return 52;
    if (step->size == TFT_DAY) return 7;
    return TFT_DAY % step->size ? 1 : TFT_DAY / step->size;
}

tft_time_text step_text(const time_step *step)
{
    static const struct {
        const char *name;
        int64_t length;
    } units[] = {{" day", TFT_DAY},
                 {" hour", TFT_HOUR},
                 {" minute", 60 * TFT_SECOND},
                 {" second", TFT_SECOND},
                 {" microsecond", 1}};
    const char *name = step->unit == STEP_WEEKDAYS ? " working day" : step->unit == STEP_FIXED ? "" : " month";
    int64_t count = step->size;
    for (int i = 0; !*name && step->kind != TFT_TIME_INTEGER; i++) {
        if (step->size % units[i].length) continue;
        name = units[i].name;
        count = step->size / units[i].length;
    }
    tft_time_text out;
    snprintf(out.text, sizeof out.text, "%lld%s%s", (long long)count, name, *name && count != 1 ? "s" : "");
    return out;
}

static int rising(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The most common distance between neighbouring rows, and the smaller of two that tie. 0 when there is none. */
static tft_error *usual_distance(const table_rows *rows, int64_t *out_distance)
{
    int64_t *distances = malloc((size_t)rows->count * sizeof *distances);
    if (!distances) return tft_error_no_memory();
    int64_t count = 0;
    for (int64_t i = 1; i < rows->count; i++) {
        const table_row *before = row_at(rows, i - 1);
        const table_row *row = row_at(rows, i);
        if (row->series == before->series && row->time > before->time) distances[count++] = row->time - before->time;
    }
    qsort(distances, (size_t)count, sizeof *distances, rising);
    *out_distance = 0;
    for (int64_t start = 0, end = 0, most = 0; start < count; start = end) {
        while (end < count && distances[end] == distances[start]) end++;
        if (end - start <= most) continue;
        most = end - start;
        *out_distance = distances[start];
    }
    free(distances);
    return NULL;
}

static bool skips_weekends(const table_rows *rows)
{
    bool crosses_one = false;
    for (int64_t i = 0; i < rows->count; i++) {
        if (weekday_of(row_at(rows, i)->time) >= 5) return false;
        crosses_one |= i > 0 && row_at(rows, i)->time - row_at(rows, i - 1)->time == 3 * TFT_DAY &&
                       weekday_of(row_at(rows, i)->time) == 0;
    }
    return crosses_one;
}

static bool all_month_ends(const table_rows *rows)
{
    for (int64_t i = 0; i < rows->count; i++) {
        if (!is_month_end(row_at(rows, i)->time)) return false;
    }
    return true;
}

/* Four weeks are as long as February, but only they keep to one weekday. */
static bool keeps_weekday(const table_rows *rows)
{
    for (int64_t i = 1; i < rows->count; i++) {
        const table_row *before = row_at(rows, i - 1);
        if (row_at(rows, i)->series == before->series && (row_at(rows, i)->time - before->time) % (7 * TFT_DAY))
            return false;
    }
    return true;
}

tft_error *infer_step(const table_rows *rows, time_step *step)
{
    TFT_TRY(usual_distance(rows, &step->size));
    if (!step->size) {
        return tft_bad_input("%s: no series has two different times, so the step is unknown; check series and time",
                             rows->tables[0]->name);
    }
    step->unit = STEP_FIXED;
    if (step->kind == TFT_TIME_INTEGER) return NULL;
    double months = round((double)step->size / MEAN_MONTH);
    if (step->size == TFT_DAY && skips_weekends(rows)) {
        *step = (time_step){step->kind, STEP_WEEKDAYS, 1};
    } else if (months >= 1 && fabs((double)step->size - months * MEAN_MONTH) < 3 * (double)TFT_DAY &&
               !keeps_weekday(rows)) {
        *step = (time_step){step->kind, all_month_ends(rows) ? STEP_MONTH_ENDS : STEP_MONTHS, (int64_t)months};
    }
    return NULL;
}

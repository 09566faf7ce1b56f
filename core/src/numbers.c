#include <stdlib.h>
#include <tftrun/support.h>

static int rising(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

void tft_sort_numbers(double *values, int64_t count)
{
    if (count > 1) qsort(values, (size_t)count, sizeof *values, rising);
}

double tft_median(double *values, int64_t count)
{
    tft_sort_numbers(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

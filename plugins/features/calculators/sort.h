/* A bitonic sort, whose path does not depend on the values. They lie in rows of eight and end up in order down the
 * columns, so that all but six passes compare whole rows with each other. */

enum { SORT_COLUMNS = 8 };

HELPER void order_pair(double *low, double *high)
{
    double least = lesser(*low, *high);
    *high = greater(*low, *high);
    *low = least;
}

/* Of two sorted runs of `run` rows, makes two bitonic ones of which the first has the lesser values. */
ROUTINE void fold_rows(double *cells, int rows, int run)
{
    EACH_CELL(pair, rows / 2, column, SORT_COLUMNS) {
        int low = pair + (pair & -run);
        int high = low ^ (2 * run - 1);
        order_pair(&cells[low * SORT_COLUMNS + column], &cells[high * SORT_COLUMNS + column]);
    }
    team_sync();
}

/* Orders rows that are `gap` apart, and then those that are half as far. */
ROUTINE void quarter_rows(double *cells, int rows, int gap)
{
    int step = gap / 2 * SORT_COLUMNS;
    EACH_CELL(group, rows / 4, column, SORT_COLUMNS) {
        double *first = cells + (group + 3 * (group & -(gap / 2))) * SORT_COLUMNS;
        double a = first[column], b = first[step + column], c = first[2 * step + column], d = first[3 * step + column];
        order_pair(&a, &c);
        order_pair(&b, &d);
        order_pair(&a, &b);
        order_pair(&c, &d);
        first[column] = a;
        first[step + column] = b;
        first[2 * step + column] = c;
        first[3 * step + column] = d;
    }
    team_sync();
}

/* Sorts each bitonic run of `run` rows. */
HELPER void sort_bitonic_rows(double *cells, int rows, int run)
{
    for (; run >= 4; run /= 4) quarter_rows(cells, rows, run / 2);
    if (run == 2) fold_rows(cells, rows, 1);
}

/* fold_rows for sorted runs of `run` whole columns, and then the passes that leave each column bitonic. */
HELPER void fold_columns(double *cells, int rows, int run)
{
    SHARE(row, 0, rows / 2) {
        double *ends[2] = {cells + row * SORT_COLUMNS, cells + (rows - 1 - row) * SORT_COLUMNS};
        UNROLLED
        for (int i = 0; i < SORT_COLUMNS; i++) {
            int low = i / 2 + (i / 2 & -run);
            order_pair(&ends[i % 2][low], &ends[1 - i % 2][low ^ (2 * run - 1)]);
        }
        for (int gap = run / 2; gap > 0; gap /= 2) {
            UNROLLED
            for (int i = 0; i < SORT_COLUMNS; i++) {
                int low = i / 2 + (i / 2 & -gap);
                order_pair(&ends[i % 2][low], &ends[i % 2][low + gap]);
            }
        }
    }
    team_sync();
}

/* `values` may be `out_sorted`, and hold no NaN. */
ROUTINE void sort_values(const double *values, int count, double *out_sorted, double *spare)
{
    int rows = power_of_two_from(count + (count < 16 ? 16 : 0)) / SORT_COLUMNS;
    double *cells = spare;
    EACH(i, 0, count) cells[i] = values[i];
    fill(cells + count, rows * SORT_COLUMNS - count, INFINITY);
    for (int run = 1; run < rows; run *= 2) {
        /* Runs that hold only padding are sorted already. */
        int filled = ((count - 1) / SORT_COLUMNS + 2 * run) & -(2 * run);
        fold_rows(cells, filled, run);
        sort_bitonic_rows(cells, filled, run);
    }
    for (int run = 1; run < SORT_COLUMNS; run *= 2) {
        fold_columns(cells, rows, run);
        sort_bitonic_rows(cells, rows, rows);
    }
    for (int column = 0; column * rows < count; column++) {
        double *to = out_sorted + column * rows;
        int height = fewer(rows, count - column * rows);
        SHARE(row, 0, height) to[row] = cells[row * SORT_COLUMNS + column];
    }
    team_sync();
}

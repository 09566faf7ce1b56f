/* Regressions of a series on its own past: the autoregression and the augmented Dickey-Fuller test.
 *
 * Their Gram matrices follow from one row of lagged sums, in O(n lags). That squares the condition number, so a
 * problem that is nearly singular is factored from its rows instead, a block at a time. */

enum { AR_LAGS = 10, BLOCK_ROWS = 128 };

/* z[t], for t from `lags` to count - 1, on a constant, z[t - 1] to z[t - lags] and perhaps level[t]. */
typedef struct regression {
    const double *z;
    const double *level; /* NULL, or the series whose steps z holds */
    int count, lags;
    int level_column; /* 1, just after the constant, or else lags + 1; 0 for none */
    int width;        /* of R */
    double z_squares, level_squares;
} regression;

HELPER int column_of_lag(const regression *p, int lag)
{
    return lag == 0 ? p->width - 1 : lag + (p->level_column == 1);
}

HELPER void put_symmetric(double *gram, int width, int a, int b, double value)
{
    gram[a * width + b] = value;
    gram[b * width + a] = value;
}

/* The products of the constant and the level with each other and with each lag. */
ROUTINE void gram_borders(const regression *p, const double *lagged, double *gram)
{
    const double *z = p->z, *level = p->level;
    int lags = p->lags, count = p->count, rows = count - lags, width = p->width;
    double sum = sum_of(z + lags, rows);
    double with_level = level ? dot(level + lags, z + lags, rows) : 0;
    for (int lag = 0; lag <= lags; lag++) {
        put_symmetric(gram, width, 0, column_of_lag(p, lag), sum);
        if (level) put_symmetric(gram, width, p->level_column, column_of_lag(p, lag), with_level);
        if (lag == lags) break;
        double gained = z[lags - 1 - lag], lost = z[count - 1 - lag];
        sum += gained - lost;
        if (level) with_level += lagged[lags - lag] + level[lags] * gained - level[count] * lost;
    }
    gram[0] = rows;
    if (!level) return;
    put_symmetric(gram, width, 0, p->level_column, sum_of(level + lags, rows));
    gram[p->level_column * (width + 1)] = dot(level + lags, level + lags, rows);
}

/* Along a diagonal, each sum gains a term at its start and loses one at its end. */
ROUTINE void gram_matrix(const regression *p, double *gram, double *spare)
{
    const double *z = p->z;
    int lags = p->lags, count = p->count;
    double *lagged = spare; /* from the longest lag to 0 */
    lagged_sums(z + lags, z, count - lags, lags + 1, lagged);
    SHARE(gap, 0, lags + 1) {
        double sum = lagged[lags - gap];
        for (int lag = 0;; lag++) {
            put_symmetric(gram, p->width, column_of_lag(p, lag), column_of_lag(p, lag + gap), sum);
            if (lag + gap == lags) break;
            sum += z[lags - 1 - lag] * z[lags - 1 - lag - gap] - z[count - 1 - lag] * z[count - 1 - lag - gap];
        }
    }
    gram_borders(p, lagged, gram);
    team_sync();
}

/* Each block of rows is factored below the R of those before it. */
ROUTINE void factor_rows(const regression *p, const double *floors, double *r, double *columns)
{
    int width = p->width;
    fill(r, width * width, 0);
    for (int first = p->lags; first < p->count; first += BLOCK_ROWS) {
        int height = width + fewer(BLOCK_ROWS, p->count - first);
        for (int j = 0; j < width; j++) {
            int lag = j == width - 1 ? 0 : j - (p->level_column == 1);
            const double *source = (j == p->level_column && p->level ? p->level : p->z - lag) + first;
            double *column = columns + j * height;
            SHARE(i, 0, width) column[i] = r[i * width + j];
            SHARE(i, width, height) column[i] = j == 0 ? 1 : source[i - width];
        }
        team_sync();
        factor_columns(columns, height, width, floors, r);
    }
}

ROUTINE void set_floors(const regression *p, double share, double added_squares, double *floors)
{
    SHARE(j, 0, p->width) {
        double squares = j == p->level_column ? p->level_squares : p->z_squares;
        floors[j] = j == 0 ? 0 : share * (squares + added_squares);
    }
    team_sync();
}

/* Gives R, at the start of `spare`. */
ROUTINE double *regress(const series *s, const regression *p, double *spare)
{
    double *r = take(&spare, p->width * p->width);
    double *floors = take(&spare, p->width);
    gram_matrix(p, r, spare);
    /* This leaves the results ten digits. */
    set_floors(p, 1e-6, 0, floors);
    if (factor_gram(r, p->width, floors)) return r;
    team_sync();
    /* What is left of a column may be the rounding of the series' values. */
    set_floors(p, 1e-28, s->n * squared(s->mean), floors);
    factor_rows(p, floors, r, spare);
    return r;
}

ROUTINE void autoregression(const series *s)
{
    double *out = s->row + AT_ar_coefficient;
    if (s->n <= 2 * AR_LAGS) {
        out[AR_LAGS] = 0;
        return;
    }
    regression p = {s->centred, 0, s->n, AR_LAGS, 0, AR_LAGS + 2, s->n * s->variance, 0};
    double *r = regress(s, &p, s->spare);
    if (team_lane() != 0) return;
    /* This gives the columns their mean back. */
    for (int j = 1; j < p.width; j++) r[j] += s->mean * r[0];
    solve(r, p.width, out);
}

/* R holds the fits with fewer lags too: each column that is left out returns its part to the residual. */
ROUTINE int lags_by_akaike(const regression *p, const double *r)
{
    int width = p->width;
    double residual = squared(r[width * width - 1]);
    double best = INFINITY;
    int best_lags = 0, left_out = 0;
    for (int lags = p->lags; lags >= 0; lags--) {
        double criterion = (p->count - p->lags) * logarithm(residual) - 2 * left_out;
        if (criterion <= best) {
            best = criterion;
            best_lags = lags;
        }
        const double *row = r + (lags + 1) * width;
        residual += squared(row[width - 1]);
        left_out += row[lags + 1] != 0;
    }
    return best_lags;
}

/* The t statistic of the level, which is the last regressor. */
HELPER double level_statistic(const series *s, const regression *p, const double *r)
{
    int width = p->width;
    int freedom = p->count - p->lags;
    for (int j = 0; j < width - 1; j++) freedom -= r[j * width + j] != 0;
    double error = r[width * width - 1] / sqrt((double)freedom);
    const double *row = r + p->level_column * width;
    if (row[p->level_column] != 0) return row[width - 1] / error;
    /* statsmodels lets a level that never moves stand for the constant. */
    return p->lags == 0 ? s->x[0] / fabs(s->x[0]) * r[width - 1] / error : NAN;
}

/* MacKinnon (1994), for one series and a constant. */
HELPER double dickey_fuller_p_value(double t)
{
    if (t < -18.83) return 0;
    if (t > 2.74) return 1;
    double z =
        t <= -1.61 ? 2.1659 + t * (1.4412 + t * 0.038269) : 1.7339 + t * (0.93202 - t * (0.12745 + t * 0.010368));
    return erfc(z * -0.70710678118654752) / 2;
}

ROUTINE void dickey_fuller(const series *s)
{
    const double *x = s->x;
    int count = s->n - 1;
    if (s->n < 4 || s->least == s->greatest) return;
    double *spare = s->spare;
    double *steps = take(&spare, count);
    EACH(i, 0, count) steps[i] = x[i + 1] - x[i];
    fill(steps + count, 4, 0);
    int lags = fewer((int)ceil(12 * sqrt(sqrt(s->n / 100.0))), s->n / 2 - 2);
    regression p = {steps, s->centred, count, lags, 1, lags + 3, dot(steps, steps, count), s->n * s->variance};
    p.lags = lags_by_akaike(&p, regress(s, &p, spare));
    p.level_column = p.lags + 1;
    p.width = p.lags + 3;
    team_sync();
    double statistic = level_statistic(s, &p, regress(s, &p, spare));
    double *out = s->row + AT_augmented_dickey_fuller;
    out[0] = statistic;
    out[1] = dickey_fuller_p_value(statistic);
    out[2] = p.lags;
}

/* Least squares by the upper triangle R of a QR factorisation, whose last column is the target's. It is row-major and
 * square. A column that depends on those before it has a row of zeros. */

/* Cholesky's factorisation, in place. False if a column keeps no more than its floor of its sum of squares. */
ROUTINE bool factor_gram(double *r, int width, const double *floors)
{
    for (int k = 0; k < width; k++) {
        double *row = r + k * width;
        double pivot = row[k];
        team_sync();
        if (!(pivot > floors[k])) return false;
        double scale = 1 / sqrt(pivot);
        EACH(j, 0, width) row[j] = j < k ? 0 : row[j] * scale;
        team_sync();
        for (int i = k + 1; i < width; i++) {
            double factor = row[i];
            EACH(j, 0, width) r[i * width + j] -= factor * row[j];
        }
        team_sync();
    }
    return true;
}

/* Modified Gram-Schmidt on `columns`, which it overwrites. One that keeps no more than its floor of its sum of squares
 * is dependent. */
ROUTINE void factor_columns(double *columns, int height, int width, const double *floors, double *out_r)
{
    fill(out_r, width * width, 0);
    for (int k = 0; k < width; k++) {
        const double *column = columns + k * height;
        double squares = dot(column, column, height);
        if (squares <= floors[k]) continue;
        double norm = sqrt(squares);
        out_r[k * width + k] = norm;
        for (int j = k + 1; j < width; j++) {
            double *later = columns + j * height;
            double share = dot(column, later, height) / squares;
            EACH(i, 0, height) later[i] -= share * column[i];
            out_r[k * width + j] = share * norm;
        }
    }
    team_sync();
}

HELPER double short_dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

/* The shortest solution is a sum of the rows, once these are orthogonal. */
HELPER void solve_singular(double *r, int width, double *out)
{
    int count = width - 1;
    for (int j = 0; j < count; j++) out[j] = 0;
    for (int k = 0; k < count; k++) {
        const double *row = r + k * width;
        double squares = short_dot(row, row, count);
        if (squares == 0) continue;
        for (int i = k + 1; i < count; i++) {
            double share = short_dot(row, r + i * width, count) / squares;
            for (int j = 0; j < width; j++) r[i * width + j] -= share * row[j];
        }
        double weight = row[count] / squares;
        for (int j = 0; j < count; j++) out[j] += weight * row[j];
    }
}

/* Gives the coefficients of least norm, and overwrites `r`. For one lane. */
ROUTINE void solve(double *r, int width, double *out)
{
    int count = width - 1;
    for (int k = count - 1; k >= 0; k--) {
        const double *row = r + k * width;
        if (row[k] == 0) {
            solve_singular(r, width, out);
            return;
        }
        out[k] = (row[count] - short_dot(row + k + 1, out + k + 1, count - k - 1)) / row[k];
    }
}

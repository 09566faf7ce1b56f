/* Straight lines through the series, and through summaries of its chunks. */

typedef struct trend {
    double correlation, intercept, slope, error;
} trend;

/* Values are taken from the first one, so that equal ones have no spread at all. */
ROUTINE trend trend_of(const double *y, int count)
{
    double origin = y[0];
    double sum = 0;
    EACH_SUM(i, 0, count, sum) sum += y[i] - origin;
    double mean = team_sum(sum) / count;
    double middle = (count - 1) / 2.0;
    double products = 0, squares = 0;
    EACH_SUM(i, 0, count, products, squares) {
        double centred = y[i] - origin - mean;
        products += (i - middle) * centred;
        squares += centred * centred;
    }
    products = team_sum(products);
    squares = team_sum(squares);
    double time_squares = count * (squared(count) - 1) / 12;
    double spread = sqrt(squares / time_squares);
    trend line;
    line.slope = products / time_squares;
    line.intercept = origin + mean - line.slope * middle;
    line.correlation = line.slope / spread;
    if (fabs(line.correlation) > 1) line.correlation = line.correlation > 0 ? 1 : -1;
    line.error = count > 2 ? spread * sqrt((1 - squared(line.correlation)) / (count - 2)) : NAN;
    return line;
}

/* The regularised incomplete beta function is x^a (1 - x)^b / (a B(a, b)) times this continued fraction (DLMF 8.17.22),
 * which converges quickly for x < (a + 1) / (a + b + 2). */
ROUTINE double beta_fraction(double a, double b, double x)
{
    double value = 1, numerators = 1, denominators = 0;
    for (int term = 1; term < 2000; term++) {
        int m = term / 2;
        double part = (term % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x / ((a + term - 1) * (a + term));
        denominators = 1 / (1 + part * denominators);
        numerators = 1 + part / numerators;
        value *= numerators * denominators;
        if (fabs(numerators * denominators - 1) < 1e-15) break;
    }
    return 1 / value;
}

/* The two-sided p-value of Student's test of a correlation. */
ROUTINE double correlation_p_value(double correlation, int freedom)
{
    double a = freedom / 2.0;
    double x = (1 - correlation) * (1 + correlation);
    /* Gamma(a + 1/2) / Gamma(a), by its asymptotic series at a + shift. */
    int shift = freedom < 64 ? 32 : 0;
    double ratio = sqrt(a + shift);
    for (int i = 0; i < shift; i++) ratio *= (a + i) / (a + i + 0.5);
    double inverse = 1 / (a + shift);
    double correction = inverse * (-1.0 / 8 + inverse * inverse * (1.0 / 192 - inverse * inverse / 640));
    double front = exp(a * logarithm(x) + correction) * fabs(correlation) * ratio * 0.56418958354775629;
    if (x < (a + 1) / (a + 2.5)) return front / a * beta_fraction(a, 0.5, x);
    return 1 - 2 * front * beta_fraction(0.5, a, squared(correlation));
}

ROUTINE void linear_trend(const series *s)
{
    trend line = trend_of(s->x, s->n);
    double *out = s->row + AT_linear_trend;
    if (line.error == line.error) out[0] = correlation_p_value(line.correlation, s->n - 2);
    out[1] = line.correlation;
    out[2] = line.intercept;
    out[3] = line.slope;
    out[4] = line.error;
}

/* Writes the chunk's maximum, minimum, mean and variance, `stride` apart. For one lane. */
HELPER void summarise_chunk(const double *chunk, int count, double *out, int stride)
{
    double greatest = chunk[0], least = chunk[0], sum = chunk[0];
    for (int i = 1; i < count; i++) {
        greatest = greater(greatest, chunk[i]);
        least = lesser(least, chunk[i]);
        sum += chunk[i];
    }
    double mean = least == greatest ? least : sum / count;
    double squares = 0;
    for (int i = 0; i < count; i++) squares += squared(chunk[i] - mean);
    out[0] = greatest;
    out[stride] = least;
    out[2 * stride] = mean;
    out[3 * stride] = squares / count;
}

ROUTINE void chunk_trends(const series *s)
{
    static const int lengths[3] = {5, 10, 50};
    double *summaries = s->spare;
    int n = s->n;
    for (int k = 0; k < 3 && lengths[k] < n; k++) {
        int length = lengths[k];
        int chunks = (n + length - 1) / length;
        SHARE(i, 0, chunks) summarise_chunk(s->x + i * length, fewer(length, n - i * length), summaries + i, chunks);
        team_sync();
        for (int kind = 0; kind < 4; kind++) {
            trend line = trend_of(summaries + kind * chunks, chunks);
            double *out = s->row + AT_agg_linear_trend + 4 * k + kind;
            out[0] = line.correlation;
            out[12] = line.intercept;
            out[24] = line.slope;
            out[36] = line.error;
        }
        team_sync();
    }
}

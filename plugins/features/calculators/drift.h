/* Friedrich's cubic, which gives the mean step from each level, and its fixed point. */

enum { DRIFT_BINS = 30, DRIFT_WIDTH = 5 };

/* The edges of pandas' qcut for all but the last value. False if two are equal. */
ROUTINE bool drift_edges(const series *s, double *edges)
{
    int last = count_before(s->sorted, s->n, s->x[s->n - 1], false);
    SHARE(k, 0, DRIFT_BINS + 1) {
        double percent = rounded_product(k * (1.0 / DRIFT_BINS), 100);
        edges[k] = quantile_without(s->sorted, s->n - 1, last, percent / 100);
    }
    team_sync();
    double equal = 0;
    EACH_SUM(k, 0, DRIFT_BINS, equal) equal += one_if(!(edges[k] < edges[k + 1]));
    return team_sum(equal) == 0;
}

/* Each bin gets its count, its sum of values and its sum of steps. One lane adds all of a bin's, in order. */
ROUTINE void drift_sums(const series *s, const double *edges, double *sums, double *spare)
{
    const double *x = s->x;
    int count = s->n - 1;
    int *bins = take_ints(&spare, count);
    EACH(i, 0, count) {
        double bin = 0;
        UNROLLED
        for (int k = 1; k < DRIFT_BINS; k++) bin += one_if(x[i] > edges[k]);
        bins[i] = (int)bin;
    }
    fill(sums, 3 * DRIFT_BINS, 0);
    int lane_bin = team_lane();
    for (int i = 0; i < count && lane_bin < DRIFT_BINS; i++) {
        if (team_size() > 1 && bins[i] != lane_bin) continue;
        double *own = sums + 3 * bins[i];
        own[0] += 1;
        own[1] += x[i];
        own[2] += x[i + 1] - x[i];
    }
    team_sync();
}

/* The largest real part of the roots of x^3 + a x^2 + b x + c. */
ROUTINE double largest_root(double a, double b, double c)
{
    /* From beyond the outermost root on the side that surely has one, Newton's steps only ever go inwards. */
    double inflection = -a / 3;
    double height = ((inflection + a) * inflection + b) * inflection + c;
    double dip = a * a / 3 - b;
    double side = height > 0 ? -1 : 1;
    double root = inflection + side * 1.5 * greater(exp(logarithm(fabs(height)) / 3), sqrt(greater(dip, 0)));
    for (int i = 0; i < 100; i++) {
        double next = root - (((root + a) * root + b) * root + c) / ((3 * root + 2 * a) * root + b);
        if (!(side * next < side * root)) break;
        root = next;
    }
    /* The other two are those of x^2 + p x + q. Dividing from the end at which the root is large loses no digits. */
    bool is_large = fabs(root * root * root) > fabs(c);
    double q = is_large ? -c / root : (a + root) * root + b;
    double p = is_large ? (q - b) / root : a + root;
    double spread = sqrt(greater(p * p / 4 - q, 0));
    return greater(p > 0 && spread > 0 ? -q / (p / 2 + spread) : spread - p / 2, root);
}

/* As numpy.polyfit: the powers are scaled to norm 1, which decides the fit when they are dependent. */
ROUTINE void drift(const series *s)
{
    double *spare = s->spare;
    double *edges = take(&spare, DRIFT_BINS + 1), *sums = take(&spare, 3 * DRIFT_BINS);
    double *columns = take(&spare, DRIFT_WIDTH * DRIFT_BINS), *r = take(&spare, DRIFT_WIDTH * DRIFT_WIDTH);
    double *norms = take(&spare, DRIFT_WIDTH), *floors = take(&spare, DRIFT_WIDTH);
    if (s->n < 3 || !drift_edges(s, edges)) return;
    drift_sums(s, edges, sums, spare);
    SHARE(k, 0, DRIFT_BINS) {
        double count = greater(sums[3 * k], 1);
        double level = sums[3 * k + 1] / count;
        double power = one_if(sums[3 * k] > 0);
        for (int j = 3; j >= 0; j--, power *= level) columns[j * DRIFT_BINS + k] = power;
        columns[4 * DRIFT_BINS + k] = sums[3 * k + 2] / count;
    }
    team_sync();
    for (int j = 0; j < DRIFT_WIDTH; j++) {
        double squares = dot(columns + j * DRIFT_BINS, columns + j * DRIFT_BINS, DRIFT_BINS);
        norms[j] = j < 4 ? sqrt(squares) : 1;
        /* NumPy drops singular values below 30 eps of the largest, which is 2. A pivot is sqrt(20) times as large. */
        floors[j] = squared(6e-14) * squares;
    }
    factor_columns(columns, DRIFT_BINS, DRIFT_WIDTH, floors, r);
    if (team_lane() != 0) return;
    double *cubic = s->row + AT_friedrich_coefficients;
    for (int i = 0; i < DRIFT_WIDTH * DRIFT_WIDTH; i++) r[i] /= norms[i % DRIFT_WIDTH];
    solve(r, DRIFT_WIDTH, cubic);
    for (int j = 0; j < 4; j++) cubic[j] /= norms[j];
    s->row[AT_max_langevin_fixed_point] = largest_root(cubic[1] / cubic[0], cubic[2] / cubic[0], cubic[3] / cubic[0]);
}

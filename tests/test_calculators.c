/* tsfresh's calculators, through features.yaml: held to tsfresh itself, to their definitions, and to each other. */
#include <zlib.h>

#include "support.h"

enum { COLUMNS = 783, MOST_SERIES = 600, FIXTURE_BYTES = 1 << 20 };

/* What tests/reference/make_feature_reference.py wrote. */
typedef struct reference {
    char *names[COLUMNS];
    int count;
    struct {
        char *name, *values, *features;
    } series[MOST_SERIES];
} reference;

static reference *read_reference(void)
{
    reference *read = tft_arena_array(&scratch, 1, sizeof *read);
    char *text = tft_arena_array(&scratch, FIXTURE_BYTES, 1);
    gzFile file = gzopen(fixture("tsfresh.txt.gz"), "r");
    ck_assert(file && gzread(file, text, FIXTURE_BYTES - 1) > 0 && gzeof(file));
    gzclose(file);
    for (int i = 0; i < COLUMNS; i++) read->names[i] = strsep(&text, "\t\n");
    for (; *text; read->count++) {
        read->series[read->count].name = strsep(&text, "\n");
        read->series[read->count].values = strsep(&text, "\n");
        read->series[read->count].features = strsep(&text, "\n");
    }
    return read;
}

/* Appends a series to in.csv. Its ids count from 0. */
static void add_series(int id, const double *values, int count)
{
    FILE *file = fopen("in.csv", id ? "ae" : "we");
    ck_assert_ptr_nonnull(file);
    if (!id) fputs("id,x\n", file);
    for (int i = 0; i < count; i++) fprintf(file, isnan(values[i]) ? "%d,\n" : "%d,%.17g\n", id, values[i]);
    ck_assert_int_eq(fclose(file), 0);
}

static void add_text(int id, char *text)
{
    double *values = tft_arena_array(&scratch, (int64_t)strlen(text), sizeof *values);
    int count = 0;
    while (*text) values[count++] = strtod(text, &text);
    add_series(id, values, count);
}

static double *noise(int count)
{
    double *values = tft_arena_array(&scratch, count, sizeof *values);
    for (int i = 0; i < count; i++) values[i] = next_random();
    return values;
}

typedef struct features {
    int rows, columns;
    const char *names[COLUMNS]; /* without the sensor's */
    double *values;
} features;

/* Takes the next cell of a line of CSV, and its quotes off. */
static char *next_cell(char **line)
{
    char *cell = *line;
    char *from = cell, *to = cell;
    for (bool is_quoted = false; *from && (is_quoted || *from != ','); from++) {
        if (*from == '"' && !(is_quoted && from[1] == '"')) {
            is_quoted = !is_quoted;
        } else {
            from += *from == '"';
            *to++ = *from;
        }
    }
    *line = *from ? from + 1 : NULL;
    *to = 0;
    return cell;
}

static tft_error *run_features(const char *set)
{
    const char *settings = tft_arena_format(&scratch, "data=in.csv id=id columns=x out=out.csv set=%s", set);
    const char *graph = tft_arena_format(&scratch, "%s/features.yaml", tft_registry_graph_directory(registry));
    return run_pipeline(graph, settings, NULL);
}

static features *extract(const char *set)
{
    MUST(run_features(set));
    features *found = tft_arena_array(&scratch, 1, sizeof *found);
    char *text = read_file("out.csv");
    char *header = strsep(&text, "\n");
    next_cell(&header);
    while (header) found->names[found->columns++] = next_cell(&header) + strlen("x__");
    found->values = tft_arena_array(&scratch, (int64_t)MOST_SERIES * found->columns, sizeof(double));
    for (; *text; found->rows++, text++) {
        double *row = found->values + strtol(text, &text, 10) * found->columns;
        for (int i = 0; i < found->columns; i++) row[i] = strtod(text + 1, &text);
    }
    return found;
}

static const double *row_of(const features *found, int row)
{
    return found->values + (int64_t)row * found->columns;
}

static double cell(const features *found, int row, const char *name)
{
    for (int i = 0; i < found->columns; i++) {
        if (strcmp(found->names[i], name) == 0) return row_of(found, row)[i];
    }
    ck_abort_msg("there is no column %s", name);
    return 0;
}

static bool is_identical(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static void must_be_close(double got, double wanted, const char *series, const char *name)
{
    if (is_identical(got, wanted) || (isfinite(wanted) && fabs(got - wanted) <= 1e-6 * fabs(wanted) + 1e-9)) return;
    ck_abort_msg("%s of %s is %.12g, not %.12g", name, series, got, wanted);
}

static void must_be_identical(const features *part, int part_row, const features *whole, int whole_row)
{
    for (int i = 0; i < part->columns; i++) {
        double got = row_of(part, part_row)[i];
        double wanted = cell(whole, whole_row, part->names[i]);
        if (!is_identical(got, wanted))
            ck_abort_msg("%s of row %d is %a, not %a", part->names[i], part_row, got, wanted);
    }
}

START_TEST(names_and_values_are_tsfreshs)
{
    reference *wanted = read_reference();
    for (int i = 0; i < wanted->count; i++) add_text(i, wanted->series[i].values);
    const features *found = extract("comprehensive");
    ck_assert_int_eq(found->rows, wanted->count);
    ck_assert_int_eq(found->columns, COLUMNS);
    for (int i = 0; i < COLUMNS; i++) ck_assert_str_eq(found->names[i], wanted->names[i]);
    int checked = 0;
    for (int row = 0; row < wanted->count; row++) {
        for (int i = 0; i < COLUMNS; i++) {
            const char *text = strsep(&wanted->series[row].features, " ");
            if (*text == '?') continue;
            must_be_close(row_of(found, row)[i], strtod(text, NULL), wanted->series[row].name, found->names[i]);
            checked++;
        }
    }
    ck_assert_int_gt(checked, 0.95 * wanted->count * COLUMNS);
}
END_TEST

START_TEST(sets_have_their_sizes)
{
    add_series(0, noise(5), 5);
    ck_assert_int_eq(extract("minimal")->columns, 10);
    ck_assert_int_eq(extract("efficient")->columns, 777);
    ck_assert_int_eq(extract("minimal,mean,quantile,fft_coefficient__*abs*")->columns, 10 + 8 + 100);
}
END_TEST

START_TEST(an_unknown_feature_is_refused_with_advice)
{
    add_series(0, noise(5), 5);
    must_refuse(run_features("quantile__q_0.25"), "the nearest is \"quantile__q_0.2\"");
    must_refuse(run_features("x__c3__lag_1"), "without its sensor, as \"c3__lag_1\"");
}
END_TEST

/* A calculator that leans on work which only another asks for fails here. */
START_TEST(each_calculator_alone_gives_its_columns_of_the_whole_set)
{
    add_series(0, noise(140), 140);
    const features *whole = extract("comprehensive");
    int covered = 0;
    while (covered < COLUMNS) {
        const char *name = whole->names[covered];
        int length = (int)(strstr(name, "__") ? (size_t)(strstr(name, "__") - name) : strlen(name));
        const features *part = extract(tft_arena_format(&scratch, "%.*s", length, name));
        must_be_identical(part, 0, whole, 0);
        covered += part->columns;
    }
    ck_assert_int_eq(covered, COLUMNS);
}
END_TEST

static int numbers_in(const features *found, int row)
{
    int count = 0;
    for (int i = 0; i < found->columns; i++) count += !isnan(row_of(found, row)[i]);
    return count;
}

START_TEST(empty_infinite_and_constant_series_give_the_documented_values)
{
    enum { EMPTY, INFINITE, CONSTANT, VAST, LENGTH = 60 };
    double values[LENGTH];
    add_series(EMPTY, (double[]){NAN, NAN}, 2);
    add_series(INFINITE, (double[]){1, INFINITY, -2, 5}, 4);
    for (int i = 0; i < LENGTH; i++) values[i] = 0.1;
    add_series(CONSTANT, values, LENGTH);
    for (int i = 0; i < LENGTH; i++) values[i] = 1.7e308 * next_random();
    add_series(VAST, values, LENGTH);
    const features *found = extract("comprehensive");

    ck_assert(cell(found, EMPTY, "length") == 0 && numbers_in(found, EMPTY) == 1);
    ck_assert(cell(found, INFINITE, "minimum") == -2 && cell(found, INFINITE, "median") == 3);
    ck_assert(cell(found, INFINITE, "mean") == INFINITY && isnan(cell(found, INFINITE, "variance")));
    ck_assert_int_eq(numbers_in(found, INFINITE), 8);
    ck_assert(cell(found, CONSTANT, "mean") == 0.1 && cell(found, CONSTANT, "variance") == 0);
    ck_assert(cell(found, CONSTANT, "skewness") == 0 && cell(found, CONSTANT, "count_above_mean") == 0);
    ck_assert(isnan(cell(found, CONSTANT, "autocorrelation__lag_1")));
    ck_assert(isnan(cell(found, CONSTANT, "linear_trend__attr_\"rvalue\"")));
    ck_assert(cell(found, VAST, "length") == LENGTH);
}
END_TEST

START_TEST(missing_values_are_dropped)
{
    enum { LENGTH = 75 };
    const double *values = noise(LENGTH);
    double gappy[2 * LENGTH];
    int count = 0;
    for (int i = 0; i < LENGTH; i++) {
        if (i % 3 == 0) gappy[count++] = NAN;
        gappy[count++] = values[i];
    }
    gappy[count++] = NAN;
    add_series(0, values, LENGTH);
    add_series(1, gappy, count);
    const features *found = extract("comprehensive");
    ck_assert(cell(found, 1, "length") == LENGTH);
    must_be_identical(found, 1, found, 0);
}
END_TEST

/* Another order of adding gives other last bits here, and those decide on which side of a limit a value falls. */
START_TEST(sums_are_numpys_to_the_last_bit)
{
    double values[1001];
    for (int i = 0; i < TFT_COUNT(values); i++) values[i] = 0.1 * (i % 7) + 0.3;
    add_series(0, values, TFT_COUNT(values));
    for (int i = 0; i < 10; i++) values[i] = 0.1;
    add_series(1, values, 10);
    const features *found = extract("minimal,index_mass_quantile");
    ck_assert_double_eq(cell(found, 1, "index_mass_quantile__q_0.9"), 1);
    ck_assert_double_eq(cell(found, 0, "mean"), 0.6000000000000001);
    ck_assert_double_eq(cell(found, 0, "variance"), 0.040000000000000015);
}
END_TEST

/* Short and long series are mixed, and later batches have longer and more series than a card was made ready for. */
START_TEST(no_result_depends_on_threads_batches_or_blocks)
{
    static const int lengths[] = {300, 40, 2100, 1, 9, 64, 33, 2, 700, 12, 2300, 50, 5, 90};
    static const char set[] = "minimal,skewness,autocorrelation,fft_aggregated,linear_trend";
    for (int i = 0; i < TFT_COUNT(lengths); i++) add_series(i, noise(lengths[i]), lengths[i]);
    setenv("TFTRUN_THREADS", "1", 1);
    const features *whole = extract(set);
    setenv("TFTRUN_THREADS", "3", 1);
    const features *batched = extract(tft_arena_format(&scratch, "%s batch_mb=0.02", set));
    setenv("TFTRUN_STATE_TILE", "3", 1);
    const features *tiled = extract(set);
    for (int i = 0; i < TFT_COUNT(lengths); i++) {
        ck_assert(cell(whole, i, "length") == lengths[i]);
        ck_assert(lengths[i] == 1 || cell(whole, i, "autocorrelation__lag_0") == 1);
        must_be_identical(batched, i, whole, i);
        must_be_identical(tiled, i, whole, i);
    }
}
END_TEST

static void check_coefficient(const features *found, int row, const double *values, int count, int k)
{
    double re = 0, im = 0;
    for (int t = 0; t < count; t++) {
        double angle = 2 * M_PI * (double)((int64_t)k * t % count) / count;
        re += values[t] * cos(angle);
        im -= values[t] * sin(angle);
    }
    const char *series = tft_arena_format(&scratch, "%d points", count);
    const char *real = tft_arena_format(&scratch, "fft_coefficient__attr_\"real\"__coeff_%d", k);
    const char *imaginary = replaced(real, "real", "imag");
    must_be_close(cell(found, row, real), re, series, real);
    must_be_close(cell(found, row, imaginary), im, series, imaginary);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Each length has its own mix of radices, and its own padding in the sort. */
START_TEST(every_length_is_transformed_and_sorted)
{
    int step = tests_cpu() ? 1 : 13;
    int rows = 520 / step;
    double *series[MOST_SERIES];
    for (int row = 0; row < rows; row++) add_series(row, series[row] = noise(row * step + 1), row * step + 1);
    const features *found = extract("fft_coefficient,median");
    for (int row = 0; row < rows; row++) {
        int count = row * step + 1;
        for (int k = (int)tft_min(count / 2, 99); k >= 0; k -= 7) check_coefficient(found, row, series[row], count, k);
        qsort(series[row], (size_t)count, sizeof(double), compare_doubles);
        ck_assert(cell(found, row, "median") == (series[row][count / 2] + series[row][(count - 1) / 2]) / 2);
    }
}
END_TEST

/* The pairs of different runs that start at the same place in the period. */
static double matching_pairs(int runs, int period)
{
    double pairs = 0;
    for (int phase = 0; phase < period; phase++) {
        int alike = (runs - phase + period - 1) / period;
        pairs += (double)alike * (alike - 1);
    }
    return pairs;
}

/* A table of distances would take 80 GB. The length is prime, and the period's levels lie over 0.2 sigma apart. */
START_TEST(a_series_of_100003_points_has_its_entropy_and_spectrum)
{
    enum { LENGTH = 100003, PERIOD = 7 };
    double *values = tft_arena_array(&scratch, LENGTH, sizeof *values);
    for (int i = 0; i < LENGTH; i++) values[i] = i * 3 % PERIOD;
    add_series(0, values, LENGTH);
    const features *found = extract("efficient,sample_entropy");
    double entropy = -log(matching_pairs(LENGTH - 2, PERIOD) / matching_pairs(LENGTH - 1, PERIOD));
    must_be_close(cell(found, 0, "sample_entropy"), entropy, "the long series", "sample_entropy");
    check_coefficient(found, 0, values, LENGTH, 99);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, names_and_values_are_tsfreshs);
    tcase_add_test(tests, empty_infinite_and_constant_series_give_the_documented_values);
    tcase_add_test(tests, missing_values_are_dropped);
    tcase_add_test(tests, sums_are_numpys_to_the_last_bit);
    tcase_add_test(tests, no_result_depends_on_threads_batches_or_blocks);
    tcase_add_test(tests, every_length_is_transformed_and_sorted);
    if (getenv("TFTRUN_TEST_PARTS")) return;
    tcase_add_test(tests, sets_have_their_sizes);
    tcase_add_test(tests, an_unknown_feature_is_refused_with_advice);
    tcase_add_test(tests, each_calculator_alone_gives_its_columns_of_the_whole_set);
    tcase_add_test(tests, a_series_of_100003_points_has_its_entropy_and_spectrum);
}

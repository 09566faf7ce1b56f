/* quantum_gram.yaml. TFTRUN_TEST_PARTS keeps to a few kernels, for the emulator, which is slow to compile them. */
#include <glob.h>
#include <unistd.h>

#include "gate_simulator.h"
#include "result_files.h"

#define TEXT(...) tft_arena_format(&scratch, __VA_ARGS__)

static const struct {
    const char *name;
    double tolerance;
} precisions[] = {{"fp32", 1e-4}, {"fp64", 1e-10}};

typedef struct matrix {
    int height, width;
    double *values;
} matrix;

static matrix read_matrix(const char *path)
{
    const char *bytes = read_file(path);
    ck_assert_msg(bytes, "there is no %s", path);
    const char *header = bytes + 10;
    const char *data = header + (unsigned char)bytes[8];
    char *rest = NULL;
    matrix read = {(int)strtol(strchr(header, '(') + 1, &rest, 10)};
    read.width = (int)strtol(rest + 1, NULL, 10);
    read.values = tft_arena_array(&scratch, read.height * read.width, sizeof *read.values);
    bool is_narrow = strncmp(strchr(header, '<'), "<f4", 3) == 0;
    for (int i = 0; i < read.height * read.width; i++)
        read.values[i] = is_narrow ? ((const float *)data)[i] : ((const double *)data)[i];
    return read;
}

static matrix gram(const char *words)
{
    unlink("gram.npy");
    MUST(run_pipeline("quantum_gram.yaml", TEXT("metrics=metrics.json %s", words), NULL));
    return read_matrix("gram.npy");
}

static double metric(const char *path)
{
    return metric_in(".", path);
}

static void must_match(matrix given, matrix expected, double tolerance, const char *what)
{
    ck_assert(given.height == expected.height && given.width == expected.width);
    for (int i = 0; i < given.height * given.width; i++) {
        if (fabs(given.values[i] - expected.values[i]) <= tolerance) continue;
        ck_abort_msg("%s: [%d, %d] is %.17g, and not %.17g", what, i / given.width, i % given.width, given.values[i],
                     expected.values[i]);
    }
}

static void must_be_exactly_symmetric(matrix k)
{
    for (int i = 0; i < k.height * k.width; i++) {
        if (k.values[i] != k.values[i % k.width * k.width + i / k.width]) ck_abort_msg("entry %d has no mirror", i);
    }
}

/* Writes a table of values within `spread` of `centre`, which a float holds exactly. */
static double *write_samples(const char *path, int count, int width, float centre, float spread)
{
    double *values = tft_arena_array(&scratch, count * width, sizeof *values);
    tft_text text = {0};
    for (int j = 0; j < width; j++) tft_text_format(&text, "f%d%c", j, j + 1 < width ? ',' : '\n');
    for (int i = 0; i < count * width; i++) {
        values[i] = centre + spread * next_random();
        tft_text_format(&text, "%.17g%c", values[i], (i + 1) % width ? ',' : '\n');
    }
    write_file(path, kept_text(&text));
    return values;
}

static const struct {
    const char *name, *samples, *settings;
} references[] = {
    {"zz_5", "zz_5", ""},
    {"zz_5_cross", "zz_5_cross", "against=cases/zz_5.csv"},
    {"zz_5_centered", "zz_5", "center=true"},
    {"zz_5_cross_centered", "zz_5_cross", "against=cases/zz_5.csv center=true"},
    {"zz_2", "zz_2", ""},
    {"zz_10", "zz_10", ""},
    {"z_4", "z_4", "map=z"},
    {"angle_4", "angle_4", "map=angle"},
    {"angle_12", "angle_12", "map=ry"},
    {"iqp_2", "iqp_2", "map=iqp"},
    {"iqp_5", "iqp_5", "map=iqp"},
    {"iqp_10", "iqp_10", "map=iqp"},
    {"reupload_5", "reupload_5", "map=ryrz scale=0.5 reupload=true weights=cases/reupload_5_weights.csv"},
    {"strong_4", "strong_4", "map=angle entangler=strong reupload=true weights=cases/strong_4_weights.csv"},
    {"ryrz_16", "ryrz_16", "map=ryrz scale=0.1 weights=cases/ryrz_16_weights.csv"},
};

START_TEST(matrices_are_those_of_qiskit_and_pennylane)
{
    ck_assert_int_eq(symlink(fixture("quantum"), "cases"), 0);
    matrix expected = read_matrix(TEXT("cases/%s.npy", references[_i].name));
    for (int i = 0; i < TFT_COUNT(precisions); i++) {
        const char *words = TEXT("data=cases/%s.csv precision=%s %s", references[_i].samples, precisions[i].name,
                                 references[_i].settings);
        matrix given = gram(words);
        must_match(given, expected, precisions[i].tolerance, words);
        if (given.height == given.width) must_be_exactly_symmetric(given);
        if (!metric("closed_form")) continue;
        must_match(gram(TEXT("%s closed_form=false", words)), expected, precisions[i].tolerance, words);
        ck_assert(!metric("closed_form"));
    }
}
END_TEST

static const char *words_of_map(const map_settings *map)
{
    if (map->reps) return TEXT("map=%s reps=%d pairs=%s", map->name, map->reps, map->is_linear ? "linear" : "full");
    const char *words = TEXT("map=%s axis=%c", map->name, map->axis);
    if (!map->layers) return words;
    return TEXT("%s weights=weights.csv entangler=%s reupload=%s", words, map->is_strong ? "strong" : "basic",
                map->reuploads ? "true" : "false");
}

/* The samples are close enough for fidelities well inside (0, 1), where a wrong gate shows. */
static void compare_with_gates(map_settings map, int precision, const char *options)
{
    enum { COUNT = 3 };
    bool is_zz = strcmp(map.name, "zz") == 0;
    float spread = is_zz ? 0.15F / (float)map.qubits : 0.4F / sqrtf((float)map.qubits);
    const double *x = write_samples("x.csv", COUNT, map.qubits, 0.7F, spread);
    map.weights = write_samples("weights.csv", map.layers, map.qubits * (map.is_strong ? 3 : 1), 0, 3);
    const double complex *states[COUNT];
    double expected[COUNT * COUNT];
    for (int i = 0; i < COUNT; i++) states[i] = simulate(&map, x + i * map.qubits);
    for (int i = 0; i < COUNT * COUNT; i++)
        expected[i] = simulated_fidelity(states[i / COUNT], states[i % COUNT], map.qubits);
    ck_assert_double_gt(expected[1], 0.05);
    const char *words = TEXT("data=x.csv precision=%s %s %s", precisions[precision].name, words_of_map(&map), options);
    const char *what = TEXT("%s on %d qubits", words, map.qubits);
    const matrix wanted = {COUNT, COUNT, expected};
    must_match(gram(words), wanted, precisions[precision].tolerance, what);
    if (metric("closed_form"))
        must_match(gram(TEXT("%s closed_form=false", words)), wanted, precisions[precision].tolerance, what);
}

static const map_settings maps[] = {
    {"zz", .reps = 2},
    {"angle", .axis = 'y', .layers = 3, .is_strong = true, .reuploads = true},
    {"ryrz", .axis = 'y', .layers = 3, .reuploads = true},
    {"iqp", .reps = 3, .is_linear = true},
    {"zz", .reps = 1},
    {"z", .reps = 3},
    {"angle", .axis = 'x'},
    {"angle", .axis = 'z', .layers = 6, .is_strong = true, .reuploads = true},
    {"ryrz", .axis = 'y', .layers = 2, .is_strong = true},
};

/* The counts lie around a vector's lanes, a run of the diagonal, a chunk of the cache, and a card's shared memory. */
START_TEST(every_map_follows_its_gates)
{
    static const int on_cpu[] = {1, 2, 3, 4, 5, 8, 9, 11, 13, 0};
    static const int on_card[] = {1, 2, 7, 14, 0};
    for (const int *qubits = tests_cpu() ? on_cpu : on_card; *qubits; qubits++) {
        map_settings map = maps[_i];
        map.qubits = *qubits;
        for (int i = 0; i < TFT_COUNT(precisions); i++) compare_with_gates(map, i, "");
    }
}
END_TEST

/* On a card these take several passes, and their products several segments. Emulated tensor cores would
 * need minutes. */
START_TEST(long_states_follow_their_gates)
{
    map_settings map = maps[_i];
    map.qubits = 15;
    compare_with_gates(map, _i, getenv("TFTRUN_TEST_PARTS") ? "--kernel=baseline" : "");
}
END_TEST

START_TEST(a_list_of_pairs_is_obeyed)
{
    write_samples("x.csv", 5, 3, 1, 0.1F);
    must_match(gram("data=x.csv pairs=2-1,0-1"), gram("data=x.csv pairs=linear"), 1e-14, "a list of pairs");
    ck_assert_double_gt(fabs(gram("data=x.csv pairs=0-1").values[1] - gram("data=x.csv pairs=1-2").values[1]), 1e-4);
}
END_TEST

START_TEST(the_closed_form_takes_hundreds_of_qubits)
{
    enum { QUBITS = 300 };
    const double *x = write_samples("x.csv", 2, QUBITS, 0, 0.2F);
    double expected = 1;
    for (int i = 0; i < QUBITS; i++) expected *= pow(cos(0.5 * (x[i] - x[QUBITS + i]) / 2), 2);
    ck_assert_double_eq_tol(gram("data=x.csv map=angle scale=0.5").values[1], expected, 1e-12);
}
END_TEST

START_TEST(many_small_differences_add_up_in_fp32)
{
    enum { QUBITS = 16000 };
    const double *x = write_samples("x.csv", 2, QUBITS, 0, 0.0002F);
    double expected = 1;
    for (int i = 0; i < QUBITS; i++) expected *= pow(cos((x[i] - x[QUBITS + i]) / 2), 2);
    ck_assert_double_eq_tol(gram("data=x.csv map=angle precision=fp32").values[1], expected, 1e-6);
}
END_TEST

static void must_report_moments(matrix k, bool is_symmetric)
{
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (int i = 0; i < k.height * k.width; i++) {
        if (is_symmetric && i / k.width == i % k.width) continue;
        count++;
        sum += k.values[i];
        squares += k.values[i] * k.values[i];
    }
    ck_assert_double_eq_tol(metric("off_diagonal_mean"), sum / count, 1e-8);
    ck_assert_double_eq_tol(metric("off_diagonal_spread"), sqrt(squares / count - pow(sum / count, 2)), 1e-8);
}

static const char *const shapes[] = {"data=x.csv", "data=x.csv against=y.csv", "data=y.csv against=x.csv"};

START_TEST(no_tile_changes_a_bit)
{
    static const char *const tilings[] = {"--state-tile=299", "--state-tile=131", "--state-tile=7",
                                          "--state-tile=37 --precompute=false"};
    write_samples("x.csv", 300, 5, 1, 0.1F);
    write_samples("y.csv", 141, 5, 1, 0.1F);
    for (int i = 0; i < 2 * TFT_COUNT(precisions); i++) {
        const char *words = TEXT("%s precision=%s map=%s", shapes[_i], precisions[i % 2].name, i < 2 ? "zz" : "z");
        matrix whole = gram(words);
        must_match(whole, gram(TEXT("%s --kernel=baseline", words)), precisions[i % 2].tolerance, "the plain kernels");
        for (int j = 0; j < TFT_COUNT(tilings); j++) {
            must_match(gram(TEXT("%s %s", words, tilings[j])), whole, 0, tilings[j]);
            must_report_moments(whole, _i == 0);
            ck_assert_int_eq(metric("states_resident") != 0, !strstr(tilings[j], "precompute"));
        }
    }
    for (int i = 0; _i == 0 && i < 300; i += 299) ck_assert(read_matrix("gram.npy").values[i * 301] == 1);
}
END_TEST

/* On the emulator, an earlier or a later allocation of a run fails. */
START_TEST(a_lack_of_memory_changes_no_bit)
{
    write_samples("x.csv", 45, 5, 1, 0.1F);
    write_samples("y.csv", 23, 5, 1, 0.1F);
    matrix whole = gram(shapes[_i % 3]);
    setenv("EMULATED_FAIL", TEXT("cuMemAlloc_v2:2:%d:1", 1 + 2 * (_i / 3)), 1);
    must_match(gram(TEXT("%s --state-tile=8 --precompute=false", shapes[_i % 3])), whole, 0, "after a failure");
    ck_assert_double_eq(metric("counters/failed_allocations"), 1);
    ck_assert_double_ge(metric("counters/tile_shrinks"), 1);
    must_report_moments(whole, _i % 3 == 0);
}
END_TEST

static bool is_cached(const char *words)
{
    gram(TEXT("cache=kept %s", words));
    return strstr(read_file("metrics.json"), "\"cache\": \"hit\"") != NULL;
}

START_TEST(the_cache_knows_all_that_decides_a_matrix)
{
    static const char *const differing[] = {
        "data=x.csv",
        "data=nearly.csv",
        "data=x.csv against=x.csv",
        "data=x.csv against=nearly.csv",
        "data=x.csv precision=fp32",
        "data=x.csv scale=1.0000001",
        "data=x.csv reps=3",
        "data=x.csv pairs=0-1",
        "data=x.csv map=iqp",
        "data=x.csv map=angle layers=2 reupload=true",
        "data=x.csv map=angle layers=2 reupload=true seed=1",
        "data=x.csv map=angle layers=2 reupload=true axis=x",
    };
    write_file("x.csv", "a,b,c\n1,1.1,1.2\n1.1,1,0.9\n");
    write_file("nearly.csv", "a,b,c\n1,1.1,1.2\n1.1,1,0.9000000001\n");
    for (int i = 0; i < TFT_COUNT(differing); i++) {
        ck_assert_msg(!is_cached(differing[i]), "%s met another's matrix", differing[i]);
        ck_assert(is_cached(differing[i]));
        ck_assert_double_eq(metric("states_prepared"), 0);
        matrix cached = read_matrix("gram.npy");
        must_report_moments(cached, !strstr(differing[i], "against"));
        must_match(cached, gram(differing[i]), 0, differing[i]);
    }
    must_match(gram("data=x.csv center=true cache=kept"), gram("data=x.csv center=true"), 0, "centred");
}
END_TEST

START_TEST(a_bad_cache_costs_only_time)
{
    matrix expected = gram("samples=9 qubits=3 cache=kept");
    glob_t found;
    ck_assert(glob("kept/*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
    FILE *file = fopen(found.gl_pathv[0], "r+be");
    ck_assert(file && fseek(file, -40, SEEK_END) == 0 && fputs("damage", file) >= 0 && fclose(file) == 0);
    ck_assert(!is_cached("samples=9 qubits=3"));
    must_match(read_matrix("gram.npy"), expected, 0, "after damage");
    ck_assert(is_cached("samples=9 qubits=3"));
    ck_assert_int_eq(truncate(found.gl_pathv[0], 700), 0);
    ck_assert(!is_cached("samples=9 qubits=3"));
    globfree(&found);
    must_match(gram("samples=9 qubits=3 cache=metrics.json/kept"), expected, 0, "with no directory");
    ck_assert_ptr_nonnull(strstr(read_file("metrics.json"), "is not cached"));
}
END_TEST

START_TEST(notices_say_what_became_of_the_kernel)
{
    static const struct {
        const char *words, *notice;
    } cases[] = {
        {"scale=0.02", NULL},
        {"scale=3", "collapsed to 0"},
        {"scale=3 columns=f0,f1,f2,f3", "lower scale, which is 3"},
        {"scale=3 columns=f0,f1", NULL},
        {"scale=0.0001", "collapsed to 1"},
        {"scale=0.0001", "raise scale"},
        {"reps=101 precision=fp32", "use precision=fp64"},
        {"map=z", "closed form"},
        {"map=ryrz layers=2 closed_form=false", "the 2 layers and their weights cancel"},
        {"map=ryrz layers=2 reupload=true scale=0.3", NULL},
    };
    write_samples("x.csv", 60, 8, 0, 1);
    for (int i = 0; i < TFT_COUNT(cases); i++) {
        tft_run *run = NULL;
        MUST(run_pipeline("quantum_gram.yaml", TEXT("data=x.csv %s", cases[i].words), &run));
        ck_assert_msg(cases[i].notice ? has_notice(run, cases[i].notice) : !tft_run_get_notice(run, 0), "%s: %s",
                      cases[i].words, tft_run_get_notice(run, 0));
    }
}
END_TEST

START_TEST(bad_input_names_its_cause)
{
    static const char *const cases[][2] = {
        {"data=infinite.csv", "infinite.csv:3: row 2"},
        {"data=x.csv scale=1e200", "too large for an angle"},
        {"data=x.csv against=wide.csv", "x.csv has 2 columns, but wide.csv has 40"},
        {"data=x.csv against=turned.csv", "name the columns in one order"},
        {"data=x.csv pairs=0-2", "two different qubits from 0 to 1"},
        {"data=x.csv pairs=ring", "\"ring\""},
        {"data=x.csv layers=2", "the map zz takes no layers"},
        {"data=x.csv map=angle reupload=true", "reupload needs layers"},
        {"data=x.csv map=angle entangler=strong weights=x.csv", "there are 4 weights, but 2 strong layers"},
        {"data=wide.csv", "a state of 40 qubits needs 1.759e+13 bytes"},
    };
    write_file("x.csv", "a,b\n1,2\n3,4\n");
    write_file("turned.csv", "b,a\n1,2\n");
    write_file("infinite.csv", "a,b\n1,2\n3,inf\n");
    write_samples("wide.csv", 2, 40, 0, 1);
    for (int i = 0; i < TFT_COUNT(cases); i++)
        must_refuse(run_pipeline("quantum_gram.yaml", cases[i][0], NULL), cases[i][1]);
    ck_assert_ptr_null(read_file("gram.npy"));
}
END_TEST

START_TEST(what_cannot_fit_fails_with_its_bytes)
{
    static const char *const cases[][2] = {
        {"samples=3000000 qubits=1", "needs 72000000000000 bytes"},
        {"samples=256 qubits=34", "with a tile of 1 it needs 5497"},
    };
    tft_error *error = run_pipeline("quantum_gram.yaml", cases[_i][0], NULL);
    ck_assert(error && tft_error_get_kind(error) == TFT_ERROR_NO_MEMORY);
    ck_assert_msg(strstr(tft_error_message(error), cases[_i][1]), "%s", tft_error_message(error));
    tft_error_destroy(error);
}
END_TEST

void add_tests(TCase *tests)
{
    bool is_emulated = getenv("TFTRUN_TEST_PARTS");
    tcase_add_loop_test(tests, matrices_are_those_of_qiskit_and_pennylane, 0, is_emulated ? 4 : TFT_COUNT(references));
    tcase_add_loop_test(tests, long_states_follow_their_gates, 0, 2);
    tcase_add_test(tests, many_small_differences_add_up_in_fp32);
    if (is_emulated) {
        tcase_add_loop_test(tests, a_lack_of_memory_changes_no_bit, 0, 6 * TFT_COUNT(shapes));
        return;
    }
    tcase_add_loop_test(tests, every_map_follows_its_gates, 0, TFT_COUNT(maps));
    tcase_add_loop_test(tests, no_tile_changes_a_bit, 0, TFT_COUNT(shapes));
    tcase_add_loop_test(tests, what_cannot_fit_fails_with_its_bytes, 0, 2);
    if (!tests_cpu()) return;
    tcase_add_test(tests, a_list_of_pairs_is_obeyed);
    tcase_add_test(tests, the_closed_form_takes_hundreds_of_qubits);
    tcase_add_test(tests, the_cache_knows_all_that_decides_a_matrix);
    tcase_add_test(tests, a_bad_cache_costs_only_time);
    tcase_add_test(tests, notices_say_what_became_of_the_kernel);
    tcase_add_test(tests, bad_input_names_its_cause);
}

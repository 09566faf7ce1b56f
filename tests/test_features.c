/* features.yaml: where segments are cut, and what the table of features holds. */
#include <tftrun/contracts/features.h>
#include <tftrun/contracts/time.h>

#include "result_files.h"

#define BY_ID "data=data.csv id=id time=t "
/* These three tell which values a segment had, and in what order. */
#define WITNESSES "set=length,sum_values,mean_change "
/* So little that every buffer fills many times, and sorting needs a file. */
#define TINY_BATCH "batch_mb=0.002 "

enum { SERIES = 4, ROWS = 300 };

static int64_t times[SERIES][ROWS];
static double values[SERIES][ROWS];

/* Uneven steps, a few long gaps, and missing values. */
static void make_series(void)
{
    for (int id = 0; id < SERIES; id++) {
        for (int row = 0; row < ROWS; row++) {
            int64_t step = row % 97 == 50 ? 1000 : 1 + (int64_t)(4 * fabsf(next_random()));
            times[id][row] = row ? times[id][row - 1] + step : 7 * id - 10;
            values[id][row] = next_random() > 0.8F ? NAN : round(1000 * (double)next_random());
        }
    }
}

typedef enum row_order { GROUPED, INTERLEAVED, BACKWARDS, SCATTERED, ROW_ORDERS } row_order;

/* In every order the series' first rows come as s0, s1 and so on. */
static void write_series(int series_count, row_order order)
{
    tft_text text = {0};
    tft_text_format(&text, "id,t,x\n");
    for (int i = 0; i < series_count * ROWS; i++) {
        bool is_grouped = order == GROUPED || order == BACKWARDS;
        int id = is_grouped ? i / ROWS : i % series_count;
        int row = is_grouped ? i % ROWS : i / series_count;
        if (order == BACKWARDS) row = ROWS - 1 - row;
        if (order == SCATTERED) row = row * 77 % ROWS;
        tft_text_format(&text, isnan(values[id][row]) ? "s%d,%lld,\n" : "s%d,%lld,%g\n", id, (long long)times[id][row],
                        values[id][row]);
    }
    write_file("data.csv", kept_text(&text));
}

static sheet features_of(const char *assignments)
{
    MUST(run_pipeline("features.yaml", assignments, NULL));
    return read_sheet("features.csv");
}

static void must_be(double found, double expected)
{
    ck_assert_msg(isnan(expected) ? isnan(found) : fabs(found - expected) <= 1e-9 * (1 + fabs(expected)),
                  "%.17g is not %.17g", found, expected);
}

static int rows_within(int id, tft_era era)
{
    int count = 0;
    for (int row = 0; row < ROWS; row++) count += times[id][row] >= era.start && times[id][row] < era.end;
    return count;
}

static void must_witness(const double found[3], int id, tft_era era)
{
    double count = 0, sum = 0, first = NAN, last = NAN;
    for (int row = 0; row < ROWS; row++) {
        if (times[id][row] < era.start || times[id][row] >= era.end || isnan(values[id][row])) continue;
        last = values[id][row];
        if (count++ == 0) first = last;
        sum += last;
    }
    must_be(found[0], count);
    must_be(found[1], count > 0 ? sum : NAN);
    must_be(found[2], count > 1 ? (last - first) / (count - 1) : NAN);
}

static void must_describe(sheet found, int row, int id, tft_era era)
{
    must_witness((double[]){number_at(found, row, "x__length"), number_at(found, row, "x__sum_values"),
                            number_at(found, row, "x__mean_change")},
                 id, era);
}

static const char *batch_size(int loop)
{
    return loop / ROW_ORDERS ? TINY_BATCH : "";
}

START_TEST(series_are_found_in_any_order_of_rows)
{
    make_series();
    write_series(SERIES, _i % ROW_ORDERS);
    sheet found = features_of(tft_arena_format(&scratch, BY_ID WITNESSES "%s", batch_size(_i)));
    ck_assert_int_eq(found.rows, SERIES);
    ck_assert_int_eq(found.columns, 4);
    for (int id = 0; id < SERIES; id++) {
        ck_assert_str_eq(text_at(found, id, "id"), tft_arena_format(&scratch, "s%d", id));
        must_describe(found, id, id, (tft_era){INT64_MIN, INT64_MAX});
    }
}

START_TEST(every_window_that_holds_a_row_is_described)
{
    static const int64_t shapes[][2] = {{20, 20}, {50, 7}, {3, 10}, {1, 1}, {5000, 400}};
    make_series();
    write_series(SERIES, _i % ROW_ORDERS);
    for (int i = 0; i < TFT_COUNT(shapes); i++) {
        sheet found = features_of(tft_arena_format(&scratch, BY_ID WITNESSES "window=%lld stride=%lld %s",
                                                   (long long)shapes[i][0], (long long)shapes[i][1], batch_size(_i)));
        int row = 0;
        for (int id = 0; id < SERIES; id++) {
            for (int64_t start = times[id][0]; start <= times[id][ROWS - 1]; start += shapes[i][1]) {
                tft_era window = {start, start + shapes[i][0]};
                if (!rows_within(id, window)) continue;
                ck_assert_int_eq(text_at(found, row, "id")[1], '0' + id);
                ck_assert_double_eq(number_at(found, row, "start"), (double)start);
                must_describe(found, row++, id, window);
            }
        }
        ck_assert_int_eq(found.rows, row);
    }
}

/* Before the data, nested, overlapping, of no length, in a gap, open, and after the data. */
static const tft_era eras[] = {{-90, -50}, {-20, 900},           {0, 10},      {5, 40},       {30, 30},
                               {400, 600}, {1300, TFT_ERA_OPEN}, {1400, 1420}, {90000, 90001}};

START_TEST(every_era_is_described_in_order_of_its_start)
{
    make_series();
    write_series(1, _i % ROW_ORDERS);
    tft_text text = {0};
    tft_text_format(&text, "level,era_id,Start Time,endTime\n");
    for (int i = TFT_COUNT(eras) - 1; i >= 0; i--) {
        tft_text_format(&text, eras[i].end == TFT_ERA_OPEN ? "A,0%d,%lld,\n" : "A,0%d,%lld,%lld\n", i,
                        (long long)eras[i].start, (long long)eras[i].end);
    }
    write_file("eras.csv", kept_text(&text));
    sheet found = features_of(
        tft_arena_format(&scratch, "data=data.csv time=t exclude=id eras=eras.csv " WITNESSES "%s", batch_size(_i)));
    ck_assert_int_eq(found.rows, TFT_COUNT(eras));
    ck_assert_int_eq(found.columns, 4);
    for (int i = 0; i < TFT_COUNT(eras); i++) {
        ck_assert_str_eq(text_at(found, i, "era_id"), tft_arena_format(&scratch, "0%d", i));
        must_describe(found, i, 0, eras[i]);
    }
}

static tft_error *check_eras(void *self, int64_t first, int64_t count, const double *features)
{
    int64_t *done = self;
    ck_assert_int_eq(first, *done);
    for (int64_t i = 0; i < count; i++) must_witness(features + 3 * i, 0, eras[(*done)++]);
    return NULL;
}

static tft_extractor *open_extractor(const char *attributes)
{
    static const char *const names[] = {"t", "note", "x"};
    static const tft_column_type types[] = {TFT_COLUMN_TIME, TFT_COLUMN_TEXT, TFT_COLUMN_NUMBER};
    static const tft_table table = {sizeof table, "sensors", 3, names, types};
    write_file(
        "set.yaml",
        tft_arena_format(&scratch, "{version: 1, nodes: {s: {op: feature_set, %s}}, outputs: {s: s}}", attributes));
    tft_run *run = NULL;
    MUST(run_pipeline("set.yaml", "", &run));
    const tft_feature_set *set = tft_run_output(run, "s", TFT_KIND_FEATURE_SET);
    tft_extractor *extractor = NULL;
    MUST(set->open(set, &table, (int32_t[]){0}, 1, &extractor));
    return extractor;
}

static tft_error *add_rows(tft_extractor *extractor, int first, int count)
{
    const tft_column columns[] = {{.cells = &times[0][first]}, {.cells = &values[0][first]}};
    return extractor->add_rows(extractor, &(tft_batch){sizeof(tft_batch), count, columns});
}

START_TEST(an_extractor_serves_many_rounds_even_after_one_that_failed)
{
    make_series();
    tft_extractor *extractor = open_extractor("set: [length, sum_values, mean_change], batch_mb: 0.001");
    ck_assert_int_eq(extractor->sensor_count, 1);
    ck_assert_int_eq(extractor->sensors[0], 2);
    ck_assert_str_eq(extractor->feature_names[2], "x__mean_change");
    for (int step = 1; step <= ROWS; step += 149) {
        int64_t done = 0;
        MUST(extractor->begin(extractor, eras, TFT_COUNT(eras), TFT_TIME_INTEGER, check_eras, &done));
        MUST(add_rows(extractor, 0, 100));
        must_refuse(add_rows(extractor, 0, 1), "earlier than that of the row before");
        for (int round = 0; round < 2; round++) {
            done = 0;
            MUST(extractor->begin(extractor, eras, TFT_COUNT(eras), TFT_TIME_INTEGER, check_eras, &done));
            for (int row = 0; row < ROWS; row += step) MUST(add_rows(extractor, row, (int)tft_min(step, ROWS - row)));
            MUST(extractor->finish(extractor));
            ck_assert_int_eq(done, TFT_COUNT(eras));
        }
    }
}

START_TEST(a_fingerprint_follows_what_decides_a_value)
{
    const char *usual = open_extractor("set: greenhouse, temperature: x")->fingerprint;
    /* Databases hold this one. */
    ck_assert_str_eq(usual, "32 features, aa7b43f2a64987ae");
    ck_assert_str_eq(usual, open_extractor("set: greenhouse, temperature: x, batch_mb: 1")->fingerprint);
    ck_assert_str_ne(usual, open_extractor("set: greenhouse, temperature: x, heating_base: 17")->fingerprint);
    ck_assert_str_ne(usual,
                     open_extractor("set: greenhouse, temperature: x, rolling: [1min, 5min, 15min, 2h]")->fingerprint);
    ck_assert_str_ne(usual, open_extractor("set: greenhouse, temperature: t")->fingerprint);
}

/* A row every half hour, as the zone's clocks show it, for each of two series. */
static void write_half_hours(int64_t first, int days, const char *zone_name, bool is_falling)
{
    const tft_zone *zone = NULL;
    MUST(tft_zone_load(&scratch, zone_name, &zone));
    tft_text text = {0};
    tft_text_format(&text, "id,t,x\n");
    for (int i = 0; i < 2 * 48 * days; i++) {
        int row = is_falling ? 48 * days - 1 - i / 2 : i / 2;
        int64_t instant = first + row * TFT_HOUR / 2;
        tft_text_format(&text, "s%d,%s,%d\n", i % 2,
                        tft_time_format(instant + tft_zone_offset(zone, instant), TFT_TIME_LOCAL).text, row);
    }
    write_file("data.csv", kept_text(&text));
}

static void must_start(sheet found, int row, const char *start, double length)
{
    ck_assert_str_eq(text_at(found, row, "start"), start);
    ck_assert_double_eq(number_at(found, row, "x__length"), length);
}

START_TEST(windows_start_at_round_times)
{
    write_half_hours(tft_time_of_date(2024, 2, 28) + 13 * TFT_HOUR, 40, "UTC", false);
    sheet found = features_of(BY_ID WITNESSES "window=1d");
    must_start(found, 0, "2024-02-28", 22);
    must_start(found, 1, "2024-02-29", 48);
    must_start(found, 40, "2024-04-08", 26);
    found = features_of(BY_ID WITNESSES "window=1d stride=6h");
    must_start(found, 0, "2024-02-28T12:00:00", 46);
    must_start(found, 1, "2024-02-28T18:00:00", 48);
    found = features_of(BY_ID WITNESSES "window=1w");
    must_start(found, 0, "2024-02-26", 22 + 4 * 48);
    found = features_of(BY_ID WITNESSES "window=1month");
    must_start(found, 0, "2024-02-01", 22 + 48);
    must_start(found, 1, "2024-03-01", 31 * 48);
    ck_assert_int_eq(found.rows, 6);
    found = features_of(BY_ID WITNESSES "window=1q");
    must_start(found, 0, "2024-01-01", 22 + 32 * 48);
    found = features_of(BY_ID WITNESSES "window=1month stride=1d");
    must_start(found, 1, "2024-02-29", 29 * 48);
}

START_TEST(days_follow_the_zones_clocks_and_hours_real_time)
{
    write_half_hours(tft_time_of_date(2024, 10, 26) - 2 * TFT_HOUR, 3, "Europe/Copenhagen", _i);
    sheet found = features_of(BY_ID WITNESSES "window=1d timezone=Europe/Copenhagen");
    must_start(found, 1, "2024-10-27T00:00:00+02:00", 50);
    must_start(found, 2, "2024-10-28T00:00:00+01:00", 46);
    found = features_of(BY_ID WITNESSES "window=1h timezone=Europe/Copenhagen");
    ck_assert_int_eq(found.rows, 2 * 72);
    must_start(found, 26, "2024-10-27T02:00:00+02:00", 2);
    must_start(found, 27, "2024-10-27T02:00:00+01:00", 2);
    for (int row = 0; row < found.rows; row++) must_be(number_at(found, row, "x__sum_values"), 4 * (row % 72) + 1);

    write_half_hours(tft_time_of_date(2024, 3, 30) - TFT_HOUR, 3, "Europe/Copenhagen", _i);
    must_start(features_of(BY_ID WITNESSES "window=1d timezone=Europe/Copenhagen"), 1, "2024-03-31T00:00:00+01:00", 46);
    found = features_of(BY_ID WITNESSES "window=150min timezone=Europe/Copenhagen");
    double total = 0;
    for (int row = 0; row < found.rows; row++) total += number_at(found, row, "x__length");
    must_be(total, 2 * 3 * 48);
}

START_TEST(a_gap_of_centuries_costs_no_time)
{
    write_file("data.csv", "id,t,x\na,1024-01-01T00:00:00,1\na,2024-01-01T00:00:01,2\n");
    sheet found = features_of(BY_ID WITNESSES "window=2s stride=1s");
    ck_assert_int_eq(found.rows, 3);
    must_start(found, 1, "2024-01-01T00:00:00", 1);
}

START_TEST(any_number_orders_rows_and_ties_keep_their_order)
{
    write_file("data.csv", "id,t,x\na,0.5,3\na,-0.25,2\na,1e3,4\na,-7,1\na,1e3,13\n");
    tft_run *run = NULL;
    MUST(run_pipeline("features.yaml", BY_ID "set=absolute_sum_of_changes", &run));
    ck_assert_str_eq(read_file("features.csv"), "id,x__absolute_sum_of_changes\na,12\n");
    ck_assert(has_notice(run, "1 rows repeat a time of their series, such as row 5"));
    features_of("data=data.csv columns=x set=absolute_sum_of_changes");
    ck_assert_str_eq(read_file("features.csv"), "x__absolute_sum_of_changes\n18\n");
}

START_TEST(odd_series_end_no_run)
{
    write_file("data.csv", "id,t,x,y\nempty,1,,5\nempty,2,NA,7\none,1,3,\nflat,1,2,\nflat,2,2,\nflat,3,2,\n"
                           "wild,1,1,1\nwild,2,inf,2\nwild,3,-Infinity,3\n");
    sheet found = features_of(BY_ID "set=comprehensive,greenhouse temperature=x humidity=y plain_names=true");
    must_be(number_at(found, 0, "x__length"), 0);
    must_be(number_at(found, 0, "y__mean"), 6);
    for (int i = 1; i <= 783 + 12; i++) {
        const char *name = found.cells.items[i];
        if (strcmp(name, "x__length") != 0) ck_assert_str_eq(text_at(found, 0, name), "NaN");
    }
    must_be(number_at(found, 1, "x__mean"), 3);
    must_be(number_at(found, 1, "x__mean_change"), NAN);
    must_be(number_at(found, 2, "x__variance"), 0);
    must_be(number_at(found, 2, "x__autocorrelation__lag_1"), NAN);
    ck_assert_str_eq(text_at(found, 3, "x__minimum"), "-inf");
    must_be(number_at(found, 3, "x__rolling_1h__max_range"), NAN);
    must_be(number_at(found, 3, "growing_degree_days"), NAN);
    must_be(number_at(found, 3, "y__mean"), 2);
}

START_TEST(names_are_unique_and_can_be_plain)
{
    write_file("data.csv", "start,site,t,T (°C),T [°C],v,v\n=1,\"a,b\",1,1,2,3,4\n");
    MUST(run_pipeline("features.yaml", "data=data.csv id=start,site time=t window=5 set=fft_coefficient*abs*_0", NULL));
    ck_assert_str_eq(
        read_file("features.csv"),
        "start,site,start_,\"T (°C)__fft_coefficient__attr_\"\"abs\"\"__coeff_0\","
        "\"T [°C]__fft_coefficient__attr_\"\"abs\"\"__coeff_0\",\"v__fft_coefficient__attr_\"\"abs\"\"__coeff_0\","
        "\"v_7__fft_coefficient__attr_\"\"abs\"\"__coeff_0\"\n\"'=1\",\"a,b\",1,1,2,3,4\n");
    features_of("data=data.csv time=t columns=T?* set=quantile__q_0.1 plain_names=true");
    ck_assert_str_eq(read_file("features.csv"), "T__°C___quantile__q_0_1,T__°C__5__quantile__q_0_1\n1,2\n");
}

START_TEST(columns_with_no_name_or_no_number_are_no_sensors)
{
    tft_text text = {0};
    tft_text_format(&text, "id,t,late,dead,on,remark,noted,\n");
    for (int t = 0; t < 9000; t++)
        tft_text_format(&text, "a,%d,%s,NA,yes,%s,2024-01-13,\n", t, t < 8999 ? "" : "4", t == 8000 ? "checked" : "");
    char *data = kept_text(&text);
    write_file("data.csv", data);
    tft_run *run = NULL;
    MUST(run_pipeline("features.yaml", BY_ID "set=mean exclude=noted", &run));
    ck_assert_str_eq(read_file("features.csv"), "id,late__mean,dead__mean,on__mean\na,4,NaN,1\n");
    ck_assert(has_notice(run, "\"remark\" holds no numbers") && has_notice(run, "#8 has no name") &&
              !has_notice(run, "noted"));
    write_file("data.csv", replaced(data, "a,3,,", "a,3,broken,"));
    must_refuse(run_pipeline("features.yaml", BY_ID, NULL), "data.csv:5: column \"late\": \"broken\" is not a number");
    write_file("data.csv", "id,t,x,__index_level_0__\na,1,2,7\n");
    MUST(run_pipeline("features.yaml", BY_ID "set=mean", NULL));
    ck_assert_str_eq(read_file("features.csv"), "id,x__mean\na,2\n");
}

START_TEST(the_rows_of_an_array_are_series)
{
    make_series();
    tft_text text = {0};
    for (int id = -1; id < SERIES; id++) {
        tft_text_format(&text, id < 0 ? "name" : "s%d", id);
        for (int row = 0; row < ROWS; row++) {
            if (id < 0) tft_text_format(&text, ",p%d", row);
            if (id >= 0) tft_text_format(&text, ",%.1f", values[id][row]);
        }
        tft_text_format(&text, "\n");
    }
    write_file("rows.csv", kept_text(&text));
    MUST(run_pipeline("convert.yaml", "data=rows.csv out=rows.npy", NULL));
    write_series(SERIES, GROUPED);
    sheet expected = features_of(BY_ID "plain_names=true");
    const char *sources[] = {"data=rows.npy", ("data=rows.npy " TINY_BATCH), "data=rows.csv id=name layout=rows"};
    for (int i = 0; i < TFT_COUNT(sources); i++) {
        sheet found = features_of(tft_arena_format(&scratch, "%s plain_names=true", sources[i]));
        ck_assert_int_eq(found.cells.count, (1 + SERIES) * (1 + 777));
        ck_assert_str_eq(found.cells.items[1], "value__variance_larger_than_standard_deviation");
        ck_assert_str_eq(found.cells.items[2 * found.columns], i < 2 ? "1" : "s1");
        for (int cell = found.columns; cell < found.cells.count; cell++) {
            if (cell % found.columns) ck_assert_str_eq(found.cells.items[cell], expected.cells.items[cell]);
        }
    }
    MUST(run_pipeline("features.yaml", "data=rows.npy out=features.npy " WITNESSES TINY_BATCH, NULL));
    MUST(run_pipeline("convert.yaml", "data=features.npy out=back.csv", NULL));
    sheet back = read_sheet("back.csv");
    ck_assert_int_eq(back.cells.count, (1 + SERIES) * 3);
    for (int id = 0; id < SERIES; id++) {
        double found[3];
        for (int i = 0; i < 3; i++) found[i] = strtod(back.cells.items[3 * (1 + id) + i], NULL);
        must_witness(found, id, (tft_era){INT64_MIN, INT64_MAX});
    }
}

START_TEST(a_row_may_hold_several_channels)
{
    write_file("data.csv", "a,b,c,d\n1,2,10,30\n5,,7,8\n");
    features_of("data=data.csv layout=rows channels=2 set=mean");
    ck_assert_str_eq(read_file("features.csv"), "id,value_0__mean,value_1__mean\n0,1.5,20\n1,5,7.5\n");
    must_refuse(run_pipeline("features.yaml", "data=data.csv layout=rows channels=3", NULL),
                "does not divide the 4 points");
    must_refuse(run_pipeline("features.yaml", "data=data.csv channels=2", NULL), "see layout");
}

START_TEST(it_runs_with_no_arguments)
{
    sheet found = features_of("plain_names=true");
    ck_assert_int_eq(found.rows, 14);
    ck_assert_int_eq(found.columns, 1 + 7 * 777);
    must_be(number_at(found, 13, "air_temp_c__length"), 288);
}

static const struct {
    const char *data, *eras, *assignments, *message;
} refusals[] = {
    {"id,t,x\n", NULL, BY_ID, "the table has no rows"},
    {"id,t,x\na,1,2\n,2,3\n", NULL, BY_ID, "data.csv:3: the column \"id\" is empty"},
    {"id,t,x\na,1,2\na,,3\na,3,4\n", NULL, BY_ID, "data.csv:3: the column \"t\" has no time"},
    {"id,t,x\na,1,2\na,soon,3\na,3,4\n", NULL, BY_ID, "data.csv:3: column \"t\": \"soon\" is not a valid date"},
    {"id,t,x\na,1,2\n", NULL, "data=data.csv time=t",
     "\"a\" is not a number; a column that is no sensor belongs in id"},
    {"id,t,x\na,1,2\n", NULL, BY_ID "exclude=x", "no column is left"},
    {"id,t,x\na,1,2\n", NULL, BY_ID "columns=y", "columns: data.csv:1: unknown column \"y\""},
    {"id,t,x\na,1,2\n", NULL, "data=data.csv id=t time=t", "time names a column twice, or one that id names"},
    {"id,t,x\na,1,2\n", NULL, BY_ID "set=greenhose", "the nearest is \"greenhouse\""},
    {"id,t,x\na,1,2\n", NULL, BY_ID "set=efficent", "the nearest is \"efficient\""},
    {"id,t,x\na,1,2\n", NULL, "data=data.csv id=id window=1d", "window needs time"},
    {"id,t,x\na,1,2\n", NULL, "data=data.csv id=id set=greenhouse", "set=greenhouse needs time"},
    {"id,t,x\na,1,2\n", NULL, BY_ID "window=0", "window is \"0\", but must be a duration"},
    {"id,t,x\na,1,2\n", NULL, BY_ID "window=1000001 stride=1", "each row would be in 1000001 windows"},
    {"id,t,x\na,1,2\n", NULL, BY_ID "window=5 stride=1month", "stride is 1month, but the times are integers"},
    {"id,t,x\na,2024-01-13,2\n", NULL, BY_ID "window=24", "give it a unit"},
    {"id,t,x\na,1,2\n", NULL, BY_ID "layout=rows", "each row is a series"},
    {"t,x\n1,2\n", "start,end\n0,5\n", "data=data.csv time=t eras=eras.csv window=3", "not both"},
    {"id,t,x\na,1,2\n", "start,end\n0,5\n", BY_ID "eras=eras.csv", "eras take the place of id"},
    {"t,x\n1,2\n", "from,to\n0,5\n", "data=data.csv time=t eras=eras.csv", "name another with era_start"},
    {"t,x\n1,2\n", "start,end\n", "data=data.csv time=t eras=eras.csv", "has no eras"},
    {"t,x\n1,2\n", "start,end\n0,5\n9,8\n", "data=data.csv time=t eras=eras.csv", "eras.csv:3: the era ends before"},
    {"t,x\n1,2\n", "id,start,end\n1,0,5\n1,5,8\n", "data=data.csv time=t eras=eras.csv",
     "the same id as the one at eras.csv:2"},
    {"t,x\n2024-01-13T10:00Z,2\n", "start,end\n2024-01-13,2024-01-14\n", "data=data.csv time=t eras=eras.csv",
     "set timezone"},
};

START_TEST(bad_input_is_named_and_writes_nothing)
{
    write_file("data.csv", refusals[_i].data);
    if (refusals[_i].eras) write_file("eras.csv", refusals[_i].eras);
    must_refuse(run_pipeline("features.yaml", refusals[_i].assignments, NULL), refusals[_i].message);
    ck_assert_ptr_null(read_file("features.csv"));
}

START_TEST(eras_take_their_date_order_from_the_data)
{
    write_file("data.csv", "t,x\n\"\",unit\n02/01/2024 10:00,1\n03/01/2024 10:00,2\n13/01/2024 10:00,4\n");
    write_file("eras.csv", "from,to\n03/01/2024,01/02/2024\n");
    sheet found = features_of("data=data.csv header_rows=2 time=t eras=eras.csv era_start=from era_end=to " WITNESSES);
    must_start(found, 0, "2024-01-03T00:00:00", 2);
}

START_TEST(a_sort_with_nowhere_to_write_says_so)
{
    make_series();
    write_series(SERIES, INTERLEAVED);
    setenv("TMPDIR", "absent", 1);
    features_of(BY_ID WITNESSES);
    tft_error *error = run_pipeline("features.yaml", BY_ID WITNESSES TINY_BATCH, NULL);
    unsetenv("TMPDIR");
    ck_assert(error && strstr(tft_error_message(error), "TMPDIR"));
    tft_error_destroy(error);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, series_are_found_in_any_order_of_rows, 0, 2 * ROW_ORDERS);
    tcase_add_loop_test(tests, every_window_that_holds_a_row_is_described, 0, 2 * ROW_ORDERS);
    tcase_add_loop_test(tests, every_era_is_described_in_order_of_its_start, 0, 2 * ROW_ORDERS);
    tcase_add_test(tests, an_extractor_serves_many_rounds_even_after_one_that_failed);
    tcase_add_test(tests, a_fingerprint_follows_what_decides_a_value);
    tcase_add_test(tests, windows_start_at_round_times);
    tcase_add_loop_test(tests, days_follow_the_zones_clocks_and_hours_real_time, 0, 2);
    tcase_add_test(tests, a_gap_of_centuries_costs_no_time);
    tcase_add_test(tests, any_number_orders_rows_and_ties_keep_their_order);
    tcase_add_test(tests, odd_series_end_no_run);
    tcase_add_test(tests, names_are_unique_and_can_be_plain);
    tcase_add_test(tests, columns_with_no_name_or_no_number_are_no_sensors);
    tcase_add_test(tests, the_rows_of_an_array_are_series);
    tcase_add_test(tests, a_row_may_hold_several_channels);
    tcase_add_test(tests, it_runs_with_no_arguments);
    tcase_add_loop_test(tests, bad_input_is_named_and_writes_nothing, 0, TFT_COUNT(refusals));
    tcase_add_test(tests, eras_take_their_date_order_from_the_data);
    tcase_add_test(tests, a_sort_with_nowhere_to_write_says_so);
}

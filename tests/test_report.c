/* report.html. */
#include <tftrun/contracts/report.h>

#include "result_files.h"

#define TINY "horizon=3 lookback=6 season=2 hidden=4 heads=1 batch=4 steps=2 "
#define ROLES "data=data.csv series=id time=t target=y "

static int count_of(const char *text, const char *part)
{
    int count = 0;
    size_t length = strlen(part);
    for (; *text; text++) count += *text == *part && strncmp(text, part, length) == 0;
    return count;
}

/* Every tag is one of ours and is closed in order, nothing is fetched, and no number failed to be one. */
static const char *sound_page(const char *path)
{
    const char *html = read_file(path);
    ck_assert_ptr_nonnull(html);
    const char *open[32];
    int depth = 0;
    for (const char *at = strchr(html + 1, '<'); at; at = strchr(at + 1, '<')) {
        bool closes = at[1] == '/';
        const char *name = tft_arena_format(&scratch, " %.*s ", (int)strcspn(at + 1 + closes, " >"), at + 1 + closes);
        if (strstr(" meta path ", name)) continue;
        ck_assert_msg(strstr(" html head title style body header nav a main footer section h1 h2 h3 p b i em bdi span "
                             "div svg code small strong ul li table tr th td figure figcaption details summary ",
                             name),
                      "the tag%sis not ours", name);
        ck_assert_msg(closes ? depth > 0 && strcmp(open[depth - 1], name) == 0 : depth < TFT_COUNT(open),
                      "the tag is out of place at: %.80s", at);
        if (!closes) open[depth] = name;
        depth += closes ? -1 : 1;
    }
    ck_assert_int_eq(depth, 0);
    ck_assert_int_eq(count_of(html, "href=\""), count_of(html, "href=\"#"));
    const char *const unwanted[] = {"url(", "nan", "inf%", "Minf", " inf", ">inf", "(null)"};
    for (int i = 0; i < TFT_COUNT(unwanted); i++)
        ck_assert_msg(!strstr(html, unwanted[i]), "the page holds: %.80s", strstr(html, unwanted[i]));
    return html;
}

static void write_series(int count, int steps, double level, double spread)
{
    tft_text text = {0};
    tft_text_format(&text, "id,t,y\n");
    for (int i = 0; i < count * steps; i++)
        tft_text_format(&text, "s%d,%d,%.12g\n", i / steps, i % steps,
                        level + spread * (i % 2 + (double)next_random()));
    write_file("data.csv", kept_text(&text));
}

START_TEST(the_page_shows_what_the_run_made)
{
    write_series(2, 60, 100, 10);
    MUST(run_pipeline("forecast.yaml", ROLES TINY "holdout=9", NULL));
    const char *html = sound_page("result/report.html");
    const char *const sections[] = {"forecasts", "accuracy", "calibration", "importance",
                                    "attention", "regimes",  "training"};
    for (int i = 0; i < TFT_COUNT(sections); i++)
        ck_assert_int_eq(count_of(html, tft_arena_format(&scratch, "<section id=\"%s\">", sections[i])), 1);
    ck_assert_ptr_nonnull(strstr(html, "Loss during training"));
    ck_assert_ptr_nonnull(strstr(html, tft_arena_format(&scratch, ">%#.3g<", metric_in("result", "scores/mase"))));
    ck_assert_ptr_nonnull(strstr(html, tft_arena_format(&scratch, ">%#.3g<", metric_in("result", "naive/rmse"))));
    double median = number_at(read_sheet("result/forecast.csv"), 0, "q0.5");
    ck_assert_ptr_nonnull(strstr(html, tft_arena_format(&scratch, "<td>%.1f</td>", median)));
    /* Three backtest forecasts in each of two series, and the legend. */
    ck_assert_int_eq(count_of(html, "class=\"tested area\""), 2 * 3 + 1);

    MUST(run_pipeline("evaluate.yaml", "data=data.csv", NULL));
    ck_assert_ptr_nonnull(strstr(sound_page("evaluation/report.html"), "<h1>Evaluation of y</h1>"));
    MUST(run_pipeline("forecast.yaml", ROLES TINY, NULL));
    html = sound_page("result/report.html");
    ck_assert(strstr(html, "has not been tested") && !strstr(html, "id=\"accuracy\""));
}
END_TEST

START_TEST(users_text_stays_text)
{
    tft_text text = {0};
    tft_text_format(&text, "<u>id,t,<script>y,<img>z,<hr>k,<br>unused\n");
    for (int t = 0; t < 43; t++) {
        tft_text_format(&text, "\"</svg><img src=x onerror=\"\"a()\"\">&%%s\",%d,", t);
        tft_text_format(&text, t < 40 ? "%d,%d,1,1\n" : ",,%d,%d\n", t % 5, t % 7);
    }
    write_file("<q>\xff.csv", kept_text(&text));
    MUST(run_pipeline("forecast.yaml",
                      "data=<q>\xff.csv series=<u>id time=t target=<script>y,<img>z known=<hr>k holdout=6 " TINY,
                      NULL));
    const char *html = sound_page("result/report.html");
    ck_assert_ptr_nonnull(strstr(html, "&lt;/svg&gt;&lt;img src=x onerror=&quot;a()&quot;&gt;&amp;%s"));
    ck_assert(strstr(html, "&lt;script&gt;y") && strstr(html, "&lt;hr&gt;k") && strstr(html, "&lt;br&gt;unused"));
    ck_assert_ptr_null(strchr(html, '\xff'));
}
END_TEST

START_TEST(odd_data_gives_a_sound_page)
{
    static const struct {
        double level, spread;
        const char *settings, *expected;
    } cases[] = {
        {0, 0, "holdout=6", "–"},
        {1e9, 0.01, "holdout=6", ">1,000,000,000.0"},
        {-1e-20, 1e-21, "holdout=6", "e-2"},
        {1e30, 1e29, "holdout=6", "e+30"},
        {5, 1, "holdout=1 quantiles=0.7 explain_origins=1", "only one of each"},
    };
    write_series(2, 40, cases[_i].level, cases[_i].spread);
    MUST(run_pipeline("forecast.yaml", tft_arena_format(&scratch, ROLES TINY "%s", cases[_i].settings), NULL));
    ck_assert_ptr_nonnull(strstr(sound_page("result/report.html"), cases[_i].expected));
}
END_TEST

START_TEST(ten_thousand_series_give_a_small_page_with_the_best_and_the_worst)
{
    write_series(10000, 24, 100, 10);
    MUST(run_pipeline("forecast.yaml", ROLES TINY "holdout=3", NULL));
    const char *html = sound_page("result/report.html");
    ck_assert_int_lt(strlen(html), 500000);
    ck_assert_ptr_nonnull(strstr(html, "18 of the 10,000 series"));
    ck_assert_double_eq(metric_in("result", "windows_explained"), 10000);
    sheet scores = read_sheet("result/scores_by_series.csv");
    int rows[2] = {0};
    double extremes[2] = {INFINITY, INFINITY};
    for (int i = 0; i < 2 * scores.rows; i++) {
        double excess = (i % 2 ? -1 : 1) * (number_at(scores, i / 2, "mase") - number_at(scores, i / 2, "naive_mase"));
        if (excess < extremes[i % 2]) rows[i % 2] = i / 2;
        extremes[i % 2] = fmin(excess, extremes[i % 2]);
    }
    for (int i = 0; i < 2; i++) {
        const char *first = strstr(strstr(html, i ? "<h3>The worst" : "<h3>The best"), "<bdi>");
        ck_assert_ptr_eq(strstr(html, tft_arena_format(&scratch, "<bdi>%s<", text_at(scores, rows[i], "id"))), first);
    }
}
END_TEST

static tft_report given = {sizeof given};

static tft_error *run_facts(tft_node *node, tft_run *run TFT_UNUSED)
{
    return tft_node_set_object(node, NULL, &given, NULL);
}

START_TEST(the_verdict_follows_the_scores)
{
    static const char *const cases[][3] = {
        {"1, \"mase\": 1", "verdict good\"><h2>The model beats", "<b>50% lower</b>, and 75% lower"},
        {"3, \"mase\": 12", "verdict bad\"><h2>The model loses to", "<b>50% higher</b>, and 3.0 times as large"},
        {"1, \"mase\": 5", "verdict mixed\"><h2>The model partly loses to", "and 25% higher"},
        {"1.9, \"mase\": 1", "verdict mixed\"><h2>The model beats", "but loses to the last value</h2>"},
    };
    static const tft_port outputs[] = {{"report", .kind = TFT_KIND_REPORT}, {0}};
    static const tft_op op = {sizeof op, 0, "facts", "Facts as given", NULL, outputs, .run = run_facts};
    MUST(tft_registry_add_op(registry, &op));
    given.json =
        tft_arena_format(&scratch,
                         "{\"values_scored\": 9, \"series_scored\": 2, \"season\": 7, \"scores\": {\"mae\": %s}, "
                         "\"naive\": {\"mae\": 2, \"mase\": 4}, \"last_value\": {\"mae\": 1.5}}",
                         cases[_i][0]);
    write_file("page.yaml", "{version: 1, nodes: {page: {op: write_report, in: {op: facts}, path: page.html}}}");
    MUST(run_pipeline("page.yaml", "", NULL));
    const char *html = sound_page("page.html");
    ck_assert_msg(strstr(html, cases[_i][1]) && strstr(html, cases[_i][2]), "%.500s", strstr(html, "<main>"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_page_shows_what_the_run_made);
    tcase_add_test(tests, users_text_stays_text);
    tcase_add_loop_test(tests, odd_data_gives_a_sound_page, 0, 5);
    tcase_add_test(tests, ten_thousand_series_give_a_small_page_with_the_best_and_the_worst);
    tcase_add_loop_test(tests, the_verdict_follows_the_scores, 0, 4);
}

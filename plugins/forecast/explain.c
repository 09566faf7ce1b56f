/* The explain operator, and its choice of origins. */
#include "explain.h"

/* By default an explanation is worth about this many attention weights, which is a small part of any training. */
#define USUAL_CELLS (INT64_C(1) << 23)

enum { FEWEST_WINDOWS = 256, MOST_WINDOWS = 2048, FEWEST_ORIGINS = 4, MOST_ORIGINS = 256, MANY_SERIES = 4096 };

/* All rows from the first origin on are put on the device, so a season of seconds must not spread the origins. */
enum { LONGEST_STRIDE = 1024 };

typedef struct origin_range {
    int64_t first, last;
} origin_range;

/* Every series has one origin at least, and unless they are many, enough to compare. */
static int64_t origins_per_series(const tft_node *node, const explanation *made)
{
    if (tft_node_has(node, "origins")) return tft_node_int(node, "origins");
    if (made->set->count > MANY_SERIES) return 1;
    int64_t windows = USUAL_CELLS / (made->fit.horizon * window_length(&made->fit));
    windows = tft_min(tft_max(windows, FEWEST_WINDOWS), MOST_WINDOWS);
    return tft_min(tft_max(windows / made->set->count, FEWEST_ORIGINS), MOST_ORIGINS);
}

/* Where the series allows, a window lies wholly within it, since padding would look like another regime. */
static origin_range range_of(const explanation *made, const series *one, int64_t start)
{
    int64_t first = tft_max(rows_before(made->set, one, start), 1);
    if (first >= one->history && start > INT64_MIN) return (origin_range){1, 0};
    int64_t whole = tft_min(made->fit.lookback, one->history);
    int64_t last = tft_min(tft_max(tft_max(one->history - made->fit.horizon, whole), first), one->history);
    return (origin_range){tft_max(first, whole), last};
}

static bool share_a_factor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a > 1;
}

/* Origins go round the season, or else a peak at one hour of the day would pass for a peak at one lag. */
static int64_t choose_stride(const explanation *made, int64_t start, int64_t wanted)
{
    int64_t total = 0;
    int64_t count = 0;
    for (int i = 0; i < made->set->count; i++) {
        origin_range range = range_of(made, &made->set->series[i], start);
        total += tft_max(range.last - range.first, 0);
        count += range.last > range.first;
    }
    int64_t stride = tft_max(total / tft_max(count * (wanted - 1), 1), 1);
    if (start == INT64_MIN)
        stride = tft_min(stride, tft_max(made->fit.horizon, tft_min(made->fit.season, LONGEST_STRIDE)));
    while (stride > 1 && share_a_factor(stride, made->fit.season)) stride--;
    return stride;
}

static tft_error *list_origins(explanation *made, const tft_node *node)
{
    int64_t start = INT64_MIN;
    if (tft_node_has(node, "from") || strcmp(tft_node_string(node, "period"), "new") == 0)
        TFT_TRY(period_start(node, made->set, &made->fit, &start));
    int64_t wanted = origins_per_series(node, made);
    int64_t stride = choose_stride(made, start, wanted);
    TFT_TRY(origins_create(&made->arena, made->set, stride, &made->origins));
    for (int i = 0; wanted && i < made->set->count; i++) {
        origin_range range = range_of(made, &made->set->series[i], start);
        if (range.last < range.first) continue;
        int64_t count = tft_min((range.last - range.first) / stride + 1, wanted);
        add_origins(&made->origins, i, range.last - (count - 1) * stride, count);
    }
    return NULL;
}

static void destroy(void *object)
{
    tft_arena_clear(&((explanation *)object)->arena);
}

static tft_error *run_explain(tft_node *node, tft_run *run)
{
    explanation *made = tft_node_alloc(node, 1, sizeof *made);
    if (!made) return tft_error_no_memory();
    made->set = tft_node_object(node, "series");
    TFT_TRY(tft_run_keep(run, made, destroy));
    TFT_TRY(fitting_of_model(&made->arena, tft_node_object(node, "model"), &made->fit));
    TFT_TRY(list_origins(made, node));
    if (!made->origins.count) return NULL;
    encoded_series data = {0};
    window_list list = {0};
    tft_error *error = encode_origins(&made->origins, made->set, &made->fit, run, &data, &list);
    if (!error) error = measure_explanation(made, node, run, &data, &list);
    tft_text_clear(&list.spans);
    encoded_clear(&data);
    return error || tft_run_is_dry(run) ? error : publish_explanation(node, made);
}

const tft_op explain_op = {
    sizeof(tft_op),
    0,
    "explain",
    "Variable importance, attention patterns and regimes, over some origins of every series\nIt reads the model's "
    "outputs static, past, future and attention. What the model lacks is absent.",
    TFT_PORTS(MODEL_AND_SERIES),
    TFT_PORTS({"importance", .kind = TFT_KIND_TABLE}, {"attention", .kind = TFT_KIND_TABLE},
              {"regimes", .kind = TFT_KIND_TABLE}, {"report", .kind = TFT_KIND_REPORT}),
    TFT_ATTRS({"origins", TFT_ATTR_INT, TFT_ATTR_OPTIONAL, .limits = "0..1000000",
               .doc = "The most origins in each series; by default up to 256, and fewer the more series there are. "
                      "With 0 the outputs are absent"},
              {"period", TFT_ATTR_STRING, .fallback = "recent", .limits = "recent|new",
               .doc = "Each series' latest origins, or all that comes after the model's training"},
              {"from", TFT_ATTR_STRING, TFT_ATTR_OPTIONAL, .doc = "The first time to explain, in place of period"},
              {"memory", TFT_ATTR_FLOAT, .fallback = "256", .limits = "0..1000000",
               .doc = "MiB of the device for the weights of all windows; beyond that the model runs several times"},
              PASS_ATTRS),
    .run = run_explain,
};

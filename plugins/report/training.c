/* The loss curves, and the facts of the model and the run. */
#include "report.h"

enum { MOST_MEMBERS = 16 };

/* The first losses can dwarf the rest, so the axis ends a little above those that follow the first twentieth. */
static range loss_range(const json_t *members, size_t count)
{
    range y = EMPTY_RANGE;
    range all = EMPTY_RANGE;
    for (size_t i = 0; i < 2 * count; i++) {
        const json_t *losses = found_at(json_array_get(members, i / 2), i % 2 ? "validation" : "training");
        widen_by_all(&all, losses);
        for (size_t at = json_array_size(losses) / 20; at < json_array_size(losses); at++)
            widen(&y, number_in(losses, at));
    }
    return (range){all.low, fmin(all.high, y.high + (y.high - y.low))};
}

static void put_losses(page *p, const json_t *members)
{
    size_t count = (size_t)tft_min((int64_t)json_array_size(members), MOST_MEMBERS);
    range x = {0, 1};
    range validation = EMPTY_RANGE;
    for (size_t i = 0; i < count; i++) {
        widen_by_all(&x, found_at(json_array_get(members, i), "step"));
        widen_by_all(&validation, found_at(json_array_get(members, i), "validation"));
    }
    start_figure(p, "Loss during training", count > 1 ? "a line for each member" : "on scaled values");
    chart c = chart_start(p, "Training and validation loss by step", x, loss_range(members, count), "");
    for (size_t i = 0; i < 2 * count; i++) {
        const json_t *member = json_array_get(members, i % count);
        chart_line(&c, i < count ? "model" : "tested",
                   (line){found_at(member, i < count ? "training" : "validation"), .places = found_at(member, "step")});
    }
    chart_end_shapes(&c);
    chart_number_labels(&c, 1, "");
    chart_end(&c, "optimiser step");
    PUT(p, "<p class=\"legend\">");
    put_key(p, "model", "Training");
    if (validation.low <= validation.high) put_key(p, "tested", "Validation");
    PUT(p, "</p></figure>\n");
}

static void put_facts(page *p)
{
    static const char *const rows[][2] = {
        {"lookback", "Past steps that the model sees"},
        {"horizon", "Steps ahead"},
        {"season", "Steps in a season"},
        {"parameters", "Weights"},
        {"members", "Models averaged"},
        {"steps", "Optimiser steps"},
        {"kept_step", "Step whose weights were kept"},
        {"training_seconds", "Seconds of training"},
        {"backend", "Backend"},
        {"precision", "Precision"},
    };
    PUT(p, "<div class=\"panel\"><table>");
    for (int i = 0; i < TFT_COUNT(rows); i++) {
        const json_t *value = found_at(p->facts, rows[i][0]);
        if (!json_is_string(value) && !json_is_number(value)) continue;
        PUT(p, "<tr><td>%s</td><td>", rows[i][1]);
        put_text(p, json_string_value(value), NAME_BYTES);
        if (json_is_number(value)) PUT(p, "%s", with_decimals(tft_json_number(value), json_is_real(value)).text);
        PUT(p, "</td></tr>");
    }
    PUT(p, "</table></div>");
}

void put_training(page *p)
{
    const json_t *members = found_at(p->facts, "losses");
    if (!found_at(p->facts, "parameters")) return;
    start_section(p, "training", json_array_size(members) ? "Training" : "Model");
    PUT(p, "<div class=\"grid\">");
    if (json_array_size(members)) put_losses(p, members);
    put_facts(p);
    PUT(p, "</div></section>");
}

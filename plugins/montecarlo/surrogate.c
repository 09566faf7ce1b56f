#include "surrogate.h"

enum { FORMAT = 1, FEWEST_FREQUENCIES = 16 };

static double largest_payoff(const contract_bounds *bounds)
{
    return bounds->high[STRIKE] * exp(fmax(-bounds->low[RATE], 0) * bounds->high[EXPIRY]);
}

tft_error *surrogate_create(const tft_node *node, surrogate *out)
{
    *out = (surrogate){.is_characteristic = attr_is(node, "target", "characteristic"), tft_node_int(node, "bins")};
    TFT_TRY(read_bounds(node, &out->bounds));
    TFT_TRY(check_rate_bounds(&out->bounds, RATE));
    TFT_TRY(check_rate_bounds(&out->bounds, DIVIDEND));
    double largest = largest_payoff(&out->bounds);
    if (!(largest > 1e-30 && largest < 1e30))
        return tft_bad_input("within these bounds a put pays at most %g, which cannot be learned", largest);
    if (out->is_characteristic && out->bins < FEWEST_FREQUENCIES) {
        return tft_bad_input("bins is %lld, and a price needs the characteristic function at %d frequencies or more",
                             (long long)out->bins, FEWEST_FREQUENCIES);
    }
    double middle_strike = (out->bounds.low[STRIKE] + out->bounds.high[STRIKE]) / 2;
    out->scale = middle_strike / 10;
    out->spacing = out->is_characteristic ? M_PI / (2 * largest) : 0;
    return NULL;
}

json_t *surrogate_json(const surrogate *described)
{
    json_t *bounds = json_object();
    for (int i = 0; i < CONTRACT_SIZE; i++) {
        json_t *ends = json_pack("[f, f]", described->bounds.low[i], described->bounds.high[i]);
        bounds = tft_json_with(bounds, contract_names[i], ends);
    }
    return json_pack("{s:i, s:s, s:I, s:o, s:f, s:f}", "version", FORMAT, "target",
                     described->is_characteristic ? "characteristic" : "transform", "bins", (json_int_t)described->bins,
                     "bounds", bounds, "scale", described->scale, "spacing", described->spacing);
}

static bool unpack(json_t *fitted, surrogate *out)
{
    const char *target = NULL;
    json_t *bounds = NULL;
    json_int_t bins = 0;
    if (json_unpack(fitted, "{s:s, s:I, s:o, s:F, s:F}", "target", &target, "bins", &bins, "bounds", &bounds, "scale",
                    &out->scale, "spacing", &out->spacing))
        return false;
    out->bins = bins;
    out->is_characteristic = strcmp(target, "characteristic") == 0;
    for (int i = 0; i < CONTRACT_SIZE; i++) {
        if (json_unpack(bounds, "{s:[F, F]}", contract_names[i], &out->bounds.low[i], &out->bounds.high[i]))
            return false;
    }
    if (bins < 1 || bins > MOST_BINS || out->scale <= 0) return false;
    return out->is_characteristic ? out->spacing > 0 : strcmp(target, "transform") == 0;
}

tft_error *surrogate_read(const tft_model *model, surrogate *out)
{
    const char *text = model->fitted(model, SURROGATE_FITTED_NAME);
    if (!text) return tft_bad_input("%s is no spectral surrogate; spectral_train.yaml makes one", model->name);
    json_t *fitted = json_loads(text, 0, NULL);
    bool is_newer = json_integer_value(json_object_get(fitted, "version")) > FORMAT;
    bool is_whole = unpack(fitted, out);
    json_decref(fitted);
    if (is_newer) return tft_bad_input("%s: this surrogate needs a later tftrun", model->name);
    return is_whole ? NULL : tft_bad_input("%s: the surrogate's description is damaged", model->name);
}

/* For the characteristic function: between -L and L, where L is pi over the spacing, p is the sum of
 * 2 (-1)^(k+1) sin(k spacing p) / (k spacing). A Gaussian window makes that series converge at once, and bends it only
 * near L, which is twice the largest payoff. Both errors are then about exp(-pi bins / 4) of L. */
void fill_put_weights(const surrogate *described, double *out_weights)
{
    int64_t bins = described->bins;
    memset(out_weights, 0, 2 * (size_t)bins * sizeof *out_weights);
    if (!described->is_characteristic) out_weights[0] = 1 / (double)bins;
    for (int64_t k = 1; described->is_characteristic && k <= bins; k++) {
        double window = exp(-M_PI * (double)(k * k) / (4 * (double)bins));
        out_weights[bins + k - 1] = (k % 2 ? 2 : -2) * window / ((double)k * described->spacing);
    }
}

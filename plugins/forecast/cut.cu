/* Cuts one window in each block. A warp finds each variable's scale; then all threads copy. Shared memory
 * holds a window_scale for each variable. Any architecture. */

constexpr int COLUMNS = OBSERVED + KNOWN;

DEVICE window_scale scale_over_past(const Args &args, int64_t first, int64_t origin, int column)
{
    float count = (float)(origin - first);
    float sum = 0;
    for (int64_t row = first + lane(); row < origin; row += 32) sum += args.values.data[row * COLUMNS + column];
    float centre = lane_sum<32>(sum) / count;
    float squares = 0;
    for (int64_t row = first + lane(); row < origin; row += 32) {
        float deviation = args.values.data[row * COLUMNS + column] - centre;
        squares += deviation * deviation;
    }
    return {centre, 1 / sqrtf(lane_sum<32>(squares) / count + WINDOW_VARIANCE_FLOOR)};
}

template <class Out>
DEVICE void copy_rows(const Args &args, Out out, const window_span &window, int64_t start, int steps, int first_column)
{
    const window_scale *scales = (const window_scale *)shared_memory();
    for (int i = threadIdx.x; Out::present && i < steps * Out::width; i += THREADS) {
        int64_t row = start + i / Out::width;
        int column = first_column + i % Out::width;
        float value = row < window.first_row ? 0
                                             : window_value(args.values.data[row * COLUMNS + column], scales[column],
                                                            args.treatments.data[column]);
        out.data[(index_t)blockIdx.x * steps * Out::width + i] = value;
    }
}

DEVICE void run(const Args &args)
{
    window_scale *scales = (window_scale *)shared_memory();
    const int sample = blockIdx.x;
    int64_t number = window_number(args.clock.data, sample, RANDOM, WINDOWS);
    window_span window = find_window((const window_span *)args.spans.data, spans_type::rows, WINDOWS, STRIDE, number);
    int64_t start = window.origin - LOOKBACK;
    for (int column = warp(); column < treatments_type::width; column += THREADS / 32) {
        int treatment = args.treatments.data[column];
        window_scale scale =
            treatment == TREAT_RESCALE
                ? scale_over_past(args, start < window.first_row ? window.first_row : start, window.origin, column)
                : unscaled_or_hidden(args.clock.data, sample, RANDOM, column, treatment);
        if (lane() == 0) scales[column] = scale;
    }
    __syncthreads();

    copy_rows(args, args.observed, window, start, LOOKBACK, 0);
    copy_rows(args, args.known_past, window, start, LOOKBACK, OBSERVED);
    copy_rows(args, args.known_future, window, window.origin, HORIZON, OBSERVED);
    for (int i = threadIdx.x; valid_type::present && i < LOOKBACK; i += THREADS) {
        args.valid.data[(index_t)sample * LOOKBACK + i] = start + i >= window.first_row;
    }
    for (int i = threadIdx.x; constant_type::present && i < constant_type::width; i += THREADS) {
        args.constant.data[sample * constant_type::width + i] =
            window_value(args.statics.data[window.series * constant_type::width + i], scales[COLUMNS + i],
                         args.treatments.data[COLUMNS + i]);
    }
    constexpr int TARGETS = targets_type::width;
    for (int i = threadIdx.x; target_type::present && i < HORIZON * TARGETS; i += THREADS) {
        float value = window.origin + i / TARGETS < window.limit ? args.targets.data[window.origin * TARGETS + i]
                                                                 : not_a_number();
        args.target.data[(index_t)sample * HORIZON * TARGETS + i] =
            window_value(value, scales[i % TARGETS], TREAT_PLAIN);
    }
    for (int i = threadIdx.x; scale_type::present && i < TARGETS; i += THREADS)
        ((window_scale *)args.scale.data)[sample * TARGETS + i] = scales[i];
}

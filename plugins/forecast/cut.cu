/* Cuts one window in each block. A warp finds each variable's scale; then all threads copy. Shared memory
 * holds a window_scale for each variable. Any architecture. */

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

/* A stored column, an input from the calendar's table, or the position. `step` counts from the first row of the past.
 */
DEVICE float input_at(const Args &args, const window_span &window, int64_t calendar_first, int step, int column)
{
    const window_scale *scales = (const window_scale *)shared_memory();
    int64_t row = window.origin - LOOKBACK + step;
    if (row < window.first_row) return 0;
    if (column >= COLUMNS + CALENDAR) return (float)(step - LOOKBACK) / (float)LOOKBACK;
    bool is_stored = column < COLUMNS;
    /* One load serves both tables, so that a warp waits once. */
    const float *cell = is_stored
                            ? args.values.data + (row < window.end ? row : window.end - 1) * COLUMNS + column
                            : (const float *)args.calendar.data + (calendar_first + step) * CALENDAR + column - COLUMNS;
    return window_value(*cell, scales[column], args.treatments.data[column]);
}

template <class Out>
DEVICE void copy_rows(const Args &args, Out out, const window_span &window, int first_step, int steps, int first_column)
{
    int64_t calendar_first = calendar_row(&window, PERIOD);
    for (int i = threadIdx.x; Out::present && i < steps * Out::width; i += THREADS) {
        out.data[(index_t)blockIdx.x * steps * Out::width + i] =
            input_at(args, window, calendar_first, first_step + i / Out::width, first_column + i % Out::width);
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

    copy_rows(args, args.observed, window, 0, LOOKBACK, 0);
    copy_rows(args, args.known_past, window, 0, LOOKBACK, OBSERVED);
    copy_rows(args, args.known_future, window, LOOKBACK, HORIZON, OBSERVED);
    for (int i = threadIdx.x; valid_type::present && i < LOOKBACK; i += THREADS) {
        args.valid.data[(index_t)sample * LOOKBACK + i] = start + i >= window.first_row;
    }
    for (int i = threadIdx.x; constant_type::present && i < constant_type::width; i += THREADS) {
        args.constant.data[sample * constant_type::width + i] = static_value(
            args.statics.data[window.series * constant_type::width + i], scales[OBSERVED + KNOWN + i],
            args.treatments.data[OBSERVED + KNOWN + i], scales[described_target(i, constant_type::width, TARGETS)]);
    }
    for (int i = threadIdx.x; (target_type::present || weight_type::present) && i < HORIZON * TARGETS; i += THREADS) {
        int64_t row = window.origin + i / TARGETS;
        float value = row < window.limit ? args.values.data[row * COLUMNS + i % TARGETS] : 0;
        bool is_there = row < window.limit && !is_filled_in(value);
        index_t at = (index_t)sample * HORIZON * TARGETS + i;
        if (target_type::present)
            args.target.data[at] = window_value(is_there ? value : not_a_number(), scales[i % TARGETS], TREAT_PLAIN);
        if (weight_type::present) args.weight.data[at] = is_there ? (float)args.weights.data[row] : 0.0F;
    }
    for (int i = threadIdx.x; scale_type::present && i < TARGETS; i += THREADS)
        ((window_scale *)args.scale.data)[sample * TARGETS + i] = scales[i];
}

/* The features of a block of series. Each team takes every so many of them, and has scratch memory of its own for the
 * longest. Teams for which there is none leave at once. No size is compiled in. For any card. */

DEVICE void run(const Args &args)
{
    const feature_setup *setup = (const feature_setup *)args.setup.data;
    const int64_t *spans = args.spans.data;
    if (threadIdx.x == 0) team_size() = spans[SPAN_LONGEST] > LONGEST_FOR_WARP ? THREADS : 32;
    __syncthreads();
    int64_t doubles_each = SCRATCH_DOUBLES(spans[SPAN_LONGEST]);
    int teams = fewer(BLOCKS * THREADS / team_size(), (int)(spans[SPAN_SCRATCH] / doubles_each));
    int team = global_thread() / team_size();
    double *scratch = args.scratch.data + team * doubles_each;
    for (int64_t index = team; index < spans[SPAN_COUNT] && team < teams; index += teams) {
        int64_t start = spans[SPAN_STARTS + index];
        int count = (int)(spans[SPAN_STARTS + index + 1] - start);
        EACH(i, 0, count) series_place(scratch)[i] = args.values.data[start + i];
        const double *row = calculate(setup, count, scratch);
        EACH(i, 0, setup->count) args.features.data[index * setup->count + i] = row[setup->columns[i]];
        team_sync();
    }
}

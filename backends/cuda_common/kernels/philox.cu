/* The philox primitive. A thread draws one block. */

enum { UNIFORM, NORMAL, KEEP };
constexpr int RUN = DISTRIBUTION == KEEP ? 8 : 4;

DEVICE float element_of(const tft_random_words &block, int element)
{
    if (DISTRIBUTION == KEEP) return tft_dropout_drops(&block, element, THRESHOLD) ? 0 : tft_dropout_scale(THRESHOLD);
    if (DISTRIBUTION == UNIFORM) return tft_random_unit(block.word[element % 4]);
    float radius = sqrtf(-2 * logf(tft_random_unit(block.word[element & 2])));
    float angle = 6.28318531F * tft_random_unit(block.word[element % 4 | 1]);
    return radius * (element % 2 ? sinf(angle) : cosf(angle));
}

DEVICE void run(const Args &args)
{
    constexpr index_t RUNS = divide_up(result_type::width, RUN);
    constexpr index_t SAMPLE_RUNS = result_type::rows / SAMPLES * RUNS;
    index_t thread = global_thread();
    if (thread >= result_type::rows * RUNS) return;
    tft_random_words block =
        tft_random_draw(args.clock.data, STREAM, (uint32_t)(thread / SAMPLE_RUNS), (uint32_t)(thread % SAMPLE_RUNS));
    float values[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++) values[i] = element_of(block, i);
    write_run<RUN>(args.result, thread / RUNS, thread % RUNS * RUN, values);
}

/* The normals of one GPU thread, each drawn as it is needed. */

typedef path_course path_draws;

DEVICE void begin_draws(path_draws *draws, path_course course)
{
    *draws = course;
}

DEVICE void draw_normals(const path_draws *draws, int round, int step, numbers *out_normals)
{
    tft_random_words counter = {{group_of(draws, round), (uint32_t)step, draws->contract, draws->high}};
    tft_random_words block = tft_philox(counter, draws->seed, PHILOX_ROUNDS);
    UNROLLED
    for (int i = 0; i < GROUP_PATHS; i += 2)
        normal_pair(squared_radius((number)(int32_t)block.word[i]), (number)(int32_t)block.word[i + 1],
                    &out_normals[i]);
}

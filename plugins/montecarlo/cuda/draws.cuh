/* The normals of one GPU thread, each drawn as it is needed. */

typedef path_course path_draws;

DEVICE void begin_draws(path_draws *draws, path_course course)
{
    *draws = course;
}

/* For each product of 64 bits in tft_philox, the compiler emits an addition of zero. Without those, pricing is a sixth
 * faster on an H100. */
DEVICE void draw_normals(const path_draws *draws, int round, int step, numbers *out_normals)
{
    uint4 words = {group_of(draws, round), (uint32_t)step, draws->contract, draws->high};
    UNROLLED
    for (int i = 0; i < PHILOX_ROUNDS; i++) {
        words = {__umulhi(words.z, PHILOX_SECOND_FACTOR) ^ words.y ^ round_key(draws->seed, 2 * i),
                 words.z * PHILOX_SECOND_FACTOR,
                 __umulhi(words.x, PHILOX_FIRST_FACTOR) ^ words.w ^ round_key(draws->seed, 2 * i + 1),
                 words.x * PHILOX_FIRST_FACTOR};
    }
    normal_pair(squared_radius((number)(int32_t)words.x), (number)(int32_t)words.y, &out_normals[0]);
    normal_pair(squared_radius((number)(int32_t)words.z), (number)(int32_t)words.w, &out_normals[2]);
}

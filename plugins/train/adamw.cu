/* The optimiser, in three launches that STAGE picks. COUNT, the number of weights, is a multiple of 16.
 * The norm is summed by thread, by block and then over blocks, in a fixed order. Any architecture. */

#if STAGE == 0

DEVICE void run(const Args &args)
{
    float sum = 0;
    const float4 *gradients = (const float4 *)(args.gradients.data + HEADER);
#pragma unroll 4
    for (index_t i = global_thread(); i < COUNT / 4; i += BLOCKS * THREADS) {
        float4 g = gradients[i];
        sum += g.x * g.x + g.y * g.y + g.z * g.z + g.w * g.w;
    }
    sum = block_sum(sum, (float *)shared_memory());
    if (threadIdx.x == 0) args.partials.data[blockIdx.x] = sum;
}

#elif STAGE == 1

DEVICE void run(const Args &args)
{
    double state[STATE_SIZE];
    for (int i = 0; i < STATE_SIZE; i++) state[i] = args.state.data[i];
    float squares = 0;
    for (int i = threadIdx.x; i < partials_type::width; i += THREADS) squares += args.partials.data[i];
    squares = block_sum(squares, (float *)shared_memory());
    if (threadIdx.x != 0) return;

    int64_t step = args.clock.data[1];
    adamw_control(squares, args.gradients.data[0], args.gradients.data[1], (double)step, state, args.factors.data);
    for (int i = 0; i < STATE_SIZE; i++) args.next_state.data[i] = state[i];
    for (int i = 0; i < clock_type::width; i++) args.next_clock.data[i] = i == 1 ? step + 1 : args.clock.data[i];
    args.loss_scale.data[0] = (float)state[STATE_LOSS_SCALE];
}

#else

DEVICE void run(const Args &args)
{
    /* Last first: the norm has just left those gradients in the cache, and the next step starts with the first weights.
     */
    index_t i = (index_t)(BLOCKS - 1 - blockIdx.x) * THREADS + threadIdx.x;
    if (i >= COUNT / 4) return;
    float factors[FACTOR_SIZE];
    for (int f = 0; f < FACTOR_SIZE; f++) factors[f] = args.factors.data[f];
    float4 g = ((const float4 *)(args.gradients.data + HEADER))[i];
    float4 w = ((const float4 *)args.weights.data)[i];
    float4 m = ((const float4 *)args.moments.data)[i];
    float4 v = ((const float4 *)args.moments.data)[COUNT / 4 + i];
    if (factors[FACTOR_APPLY] != 0) {
        adamw_update(factors, g.x, &w.x, &m.x, &v.x);
        adamw_update(factors, g.y, &w.y, &m.y, &v.y);
        adamw_update(factors, g.z, &w.z, &m.z, &v.z);
        adamw_update(factors, g.w, &w.w, &m.w, &v.w);
    }
    ((float4 *)args.next_weights.data)[i] = w;
    ((float4 *)args.next_moments.data)[i] = m;
    ((float4 *)args.next_moments.data)[COUNT / 4 + i] = v;
}

#endif

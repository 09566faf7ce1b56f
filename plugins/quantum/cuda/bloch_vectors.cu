/* The Bloch vector of each qubit of each sample, with a thread for each. */

DEVICE void run(const Args &args)
{
    const int64_t index = global_thread();
    const int64_t samples = extent_type::present ? args.extent.data[0] : x_type::rows;
    if (index >= samples * x_type::width) return;
    double vector[4];
    bloch_vector(EMBEDDING, STAGES, FACTOR * (SCALE * args.x.data[index]), vector);
#pragma unroll
    for (int i = 0; i < 4; i++) args.states.data[4 * index + i] = (typename states_type::element)vector[i];
}

/* result = FORMULA of x, y and z, which all have the result's shape. A thread takes RUN neighbours. */

DEVICE bool is_finite(float x)
{
    return (__float_as_uint(x) & 0x7F800000U) != 0x7F800000U;
}

DEVICE float pinball_slope(float x, float y, float z)
{
    return !is_finite(y) ? 0 : x > y ? 1 - z : -z;
}

DEVICE float apply(float x, float y, float z)
{
    return FORMULA;
}

DEVICE void run(const Args &args)
{
    constexpr unsigned_index_t RUNS = result_type::width / RUN;
    index_t row = global_thread() / RUNS;
    index_t column = global_thread() % RUNS * RUN;
    if (row >= result_type::rows) return;
    float x[RUN];
    float y[RUN];
    float z[RUN];
    read_run<RUN>(args.x, row, column, x);
    read_run<RUN>(args.y, row, column, y);
    read_run<RUN>(args.z, row, column, z);
#pragma unroll
    for (int i = 0; i < RUN; i++) x[i] = apply(x[i], y[i], z[i]);
    write_run<RUN>(args.result, row, column, x);
}

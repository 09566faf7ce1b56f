/* Sobol points. A thread takes one coordinate. */

DEVICE void run(const Args &args)
{
    index_t row = global_thread() / points_type::width;
    if (row >= points_type::rows) return;
    args.points.data[global_thread()] =
        sobol_coordinate((const uint32_t *)args.directions.data, global_thread() % points_type::width,
                         sample_number(args.clock.data, row), SCRAMBLE, args.clock.data[0]);
}

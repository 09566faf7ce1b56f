/* Adds the partial results of a product that was split along k, in order. */

template <class From, class To> DEVICE void add_splits(From from, To to, index_t thread)
{
    constexpr index_t RUNS = divide_up(To::width, 4);
    if (!To::present || thread < 0 || thread >= To::rows * RUNS) return;
    float total[4] = {};
#pragma unroll 16
    for (int split = 0; split < SPLITS; split++) {
        float part[4];
        read_run<4>(from, split * To::rows + thread / RUNS, thread % RUNS * 4, part);
#pragma unroll
        for (int i = 0; i < 4; i++) total[i] += part[i];
    }
    write_run<4>(to, thread / RUNS, thread % RUNS * 4, total);
}

DEVICE void run(const Args &args)
{
    add_splits(args.partial_product, args.product, global_thread());
    add_splits(args.partial_row_sum, args.row_sum,
               global_thread() - product_type::rows * divide_up(product_type::width, 4));
}

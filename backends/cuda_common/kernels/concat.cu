/* Copies up to four tensors into views of the result. Threads are numbered through the parts in turn, and
 * each takes RUN neighbours. */

template <class From, class To> DEVICE index_t copy_part(From from, To to, index_t thread)
{
    constexpr index_t RUNS = divide_up(From::width, RUN);
    constexpr index_t COUNT = From::present ? From::rows * RUNS : 0;
    if (thread >= 0 && thread < COUNT) {
        float values[RUN];
        read_run<RUN>(from, (unsigned_index_t)thread / RUNS, (unsigned_index_t)thread % RUNS * RUN, values);
        write_run<RUN>(to, (unsigned_index_t)thread / RUNS, (unsigned_index_t)thread % RUNS * RUN, values);
    }
    return thread - COUNT;
}

DEVICE void run(const Args &args)
{
    index_t thread = copy_part(args.from0, args.to0, global_thread());
    thread = copy_part(args.from1, args.to1, thread);
    thread = copy_part(args.from2, args.to2, thread);
    copy_part(args.from3, args.to3, thread);
}

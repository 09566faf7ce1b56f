/* One thread for each value that is kept, in the order of the store. No shared memory. Any architecture.
 * With ADVANCE, one thread moves the clock on to the next batch instead. */

DEVICE void run(const Args &args)
{
#if ADVANCE
    if (threadIdx.x < clock_type::width)
        args.next_clock.data[threadIdx.x] = args.clock.data[threadIdx.x] + (threadIdx.x == 1);
#else
    constexpr gather_shape shape = {BATCH, x_type::rows / BATCH, x_type::width, CAPACITY, FIRST, WINDOWS, MEMBERS};
    int64_t item = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    int64_t slot = item / (BATCH * shape.rows);
    if (slot >= store_type::rows / CAPACITY) return;
    gather_one(shape, args.clock.data, args.x.data, mask_type::present ? args.mask.data : nullptr, slot,
               item / shape.rows % BATCH, item % shape.rows, not_a_number(), args.next_store.data);
#endif
}

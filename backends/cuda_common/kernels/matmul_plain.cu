/* The baseline matmul: a thread for each element, summing in FP32 in the order of k. */

DEVICE void run(const Args &args)
{
    index_t row = global_thread() / product_type::width;
    index_t column = global_thread() % product_type::width;
    if (row >= product_type::rows) return;
    float sum = 0;
    float row_sum = 0;
    for (index_t k = 0; k < a_type::width; k++) {
        float a = read_one(args.a, row, k);
        sum += a * read_one(args.b, row / SIZE_M * a_type::width + k, column);
        row_sum += a;
    }
    write_one(args.product, row, column, sum);
    if (column == 0) write_one(args.row_sum, row, 0, row_sum);
}

/* The closed form: the product over the qubits of 1 - |m - n|^2 / 4, for their Bloch vectors m and n. A thread takes
 * ROWS_EACH rows of one column. */

typedef typename rows_type::element scalar;
typedef bundle<scalar, 4> bloch;

/* Thousands of factors may each be nearer to 1 than f32 can tell. */
#if QUBITS > 1024
typedef double product;
#else
typedef scalar product;
#endif

DEVICE void run(const Args &args)
{
    const block_extent extent(args);
    const int first_row = (int)(global_thread() / WIDTH) * ROWS_EACH;
    const int column = (int)(global_thread() % WIDTH);
    const bool is_wanted =
        first_row < extent.rows && extent.wants(smaller(first_row + ROWS_EACH, extent.rows) - 1, column);
    product products[ROWS_EACH];
#pragma unroll
    for (int i = 0; i < ROWS_EACH; i++) products[i] = 1;
#pragma unroll 1
    for (int qubit = 0; is_wanted && qubit < QUBITS; qubit++) {
        const bloch n = ((const bloch *)args.columns.data)[(int64_t)column * QUBITS + qubit];
#pragma unroll
        for (int i = 0; i < ROWS_EACH; i++) {
            const bloch m =
                ((const bloch *)args.rows.data)[(int64_t)smaller(first_row + i, extent.rows - 1) * QUBITS + qubit];
            const scalar x = m.items[0] - n.items[0], y = m.items[1] - n.items[1], z = m.items[2] - n.items[2];
            products[i] -= products[i] * ((x * x + y * y + z * z) / 4);
        }
    }
#pragma unroll
    for (int i = 0; i < ROWS_EACH; i++) extent.write(args, first_row + i, column, products[i] < 0 ? 0 : products[i]);
}

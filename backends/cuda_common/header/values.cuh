/* Reading and writing elements of any type as floats, as widely as their alignment allows. */

template <class T> DEVICE float widen(T value)
{
    if constexpr (is_same<T, f16>) {
        return f16_value(value.bits);
    } else if constexpr (is_same<T, bf16>) {
        return __uint_as_float((uint32_t)value.bits << 16);
    } else {
        return (float)value;
    }
}

/* N neighbouring elements that move together. */
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) bundle {
    T items[N];
};

template <int N> struct alignas(2 * N < 16 ? 2 * N : 16) word_bundle {
    uint32_t words[N / 2];
};

template <class T> constexpr bool is_half = is_same<T, f16> || is_same<T, bf16>;

template <class T> DEVICE uint32_t half_pair(float low, float high)
{
    return is_same<T, f16> ? f16_pair(low, high) : bf16_pair(low, high);
}

template <class T> DEVICE float2 half_values(uint32_t pair)
{
    if (is_same<T, f16>) return {f16_value((uint16_t)pair), f16_value((uint16_t)(pair >> 16))};
    return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xFFFF0000U)};
}

template <class T> DEVICE T narrow(float value)
{
    if constexpr (is_half<T>) {
        return T{(uint16_t)half_pair<T>(value, 0)};
    } else {
        return (T)value;
    }
}

/* These two need `address` aligned as a bundle. */
template <int N, class T> DEVICE void read_bundle(const T *address, float *values)
{
    if constexpr (is_half<T> && N > 1) {
        word_bundle<N> loaded = *(const word_bundle<N> *)address;
#pragma unroll
        for (int i = 0; i < N / 2; i++) {
            float2 pair = half_values<T>(loaded.words[i]);
            values[2 * i] = pair.x;
            values[2 * i + 1] = pair.y;
        }
    } else {
        bundle<T, N> loaded = *(const bundle<T, N> *)address;
#pragma unroll
        for (int i = 0; i < N; i++) values[i] = widen(loaded.items[i]);
    }
}

template <int N, class T> DEVICE void write_bundle(T *address, const float *values)
{
    if constexpr (is_half<T> && N > 1) {
        word_bundle<N> packed;
#pragma unroll
        for (int i = 0; i < N / 2; i++) packed.words[i] = half_pair<T>(values[2 * i], values[2 * i + 1]);
        *(word_bundle<N> *)address = packed;
    } else {
        bundle<T, N> packed;
#pragma unroll
        for (int i = 0; i < N; i++) packed.items[i] = narrow<T>(values[i]);
        *(bundle<T, N> *)address = packed;
    }
}

/* Whether a tensor's rows divide into aligned runs of N. */
template <class Tensor, int N>
constexpr bool has_bundles = Tensor::step == 1 && Tensor::width % N == 0 &&
                             Tensor::alignment >= alignof(bundle<typename Tensor::element, N>);

/* N elements from a column that is a multiple of N. Past the row's end, and in an absent tensor, they are 0. */
template <int N, class Tensor> DEVICE void read_run(Tensor tensor, index_t row, index_t column, float *values)
{
    const typename Tensor::element *start = tensor.data + tensor.row(row) + column * Tensor::step;
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = 0;
    if constexpr (Tensor::present && has_bundles<Tensor, N>) {
        if (column < Tensor::width) read_bundle<N>(start, values);
    } else if constexpr (Tensor::present && N > 2 && has_bundles<Tensor, 2>) {
        read_run<N / 2>(tensor, row, column, values);
        read_run<N / 2>(tensor, row, column + N / 2, values + N / 2);
    } else if constexpr (Tensor::present) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            if (column + i < Tensor::width) values[i] = widen(start[i * Tensor::step]);
        }
    }
}

template <int N, class Tensor> DEVICE void write_run(Tensor tensor, index_t row, index_t column, const float *values)
{
    typename Tensor::element *start = tensor.data + Tensor::row(row) + column * Tensor::step;
    if constexpr (Tensor::present && has_bundles<Tensor, N>) {
        if (column < Tensor::width) write_bundle<N>(start, values);
    } else if constexpr (Tensor::present && N > 2 && has_bundles<Tensor, 2>) {
        write_run<N / 2>(tensor, row, column, values);
        write_run<N / 2>(tensor, row, column + N / 2, values + N / 2);
    } else if constexpr (Tensor::present) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            if (column + i < Tensor::width) start[i * Tensor::step] = narrow<typename Tensor::element>(values[i]);
        }
    }
}

template <class Tensor> DEVICE float read_one(Tensor tensor, index_t row, index_t column)
{
    float value;
    read_run<1>(tensor, row, column, &value);
    return value;
}

template <class Tensor> DEVICE void write_one(Tensor tensor, index_t row, index_t column, float value)
{
    write_run<1>(tensor, row, column, &value);
}

template <class Tensor> DEVICE float2 read_pair(Tensor tensor, index_t row, index_t column)
{
    float values[2];
    read_run<2>(tensor, row, column, values);
    return {values[0], values[1]};
}

template <class Tensor> DEVICE void write_pair(Tensor tensor, index_t row, index_t column, float2 pair)
{
    const float values[2] = {pair.x, pair.y};
    write_run<2>(tensor, row, column, values);
}

/* Starts to copy COUNT elements of the compute type, which are 4 or 16 bytes, to shared memory. What the tensor lacks
 * is zero, and so is a row that is not `valid`. */
template <int COUNT, class Tensor>
DEVICE void fetch_piece(real *to, Tensor from, index_t row, index_t column, bool valid)
{
    if constexpr (is_same<typename Tensor::element, real> && has_bundles<Tensor, COUNT>) {
        valid = valid && column < Tensor::width;
        const real *start = from.data + (valid ? from.row(row) + column : 0);
        if (COUNT * sizeof(real) == 16) return copy_async(to, start, valid);
        copy_word_async(to, start, valid);
    } else {
        float values[COUNT] = {};
        if (valid) read_run<COUNT>(from, row, column, values);
        write_bundle<COUNT>(to, values);
    }
}

/* Activations, as exact as the compute type needs them. */
#if MIXED
DEVICE float squash(float x)
{
    return rough_tanh(x);
}

DEVICE float sigmoid(float x)
{
    return 0.5F * rough_tanh(0.5F * x) + 0.5F;
}
#else
DEVICE float squash(float x)
{
    return tanhf(x);
}

DEVICE float sigmoid(float x)
{
    return __fdividef(1, 1 + rough_exp(-x));
}
#endif

DEVICE float elu(float x)
{
    return x > 0 ? x : rough_exp(x) - 1;
}

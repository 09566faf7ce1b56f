/* Numbers with no exponent, on processors that have AVX2: four short ones at once, each in a 64-bit lane, or a long one
 * in the whole register. No branch depends on their count of digits, which varies from row to row. */
#include "columns.h"
#include "quick.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2")))
#define LANES(value) _mm256_set1_epi64x(value)

/* Of eight digits in each lane. */
AVX2 static inline __m256i lanes_value(__m256i digits)
{
    __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    __m256i fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
    return _mm256_add_epi64(_mm256_mul_epu32(fours, LANES(10000)), _mm256_srli_epi64(fours, 32));
}

AVX2 static inline __m256d as_doubles(__m256i whole)
{
    /* In the low bits of 2^52, an integer adds its own value. */
    __m256d base = _mm256_set1_pd(0x1p52);
    return _mm256_sub_pd(_mm256_or_pd(_mm256_castsi256_pd(whole), base), base);
}

/* `text` has each cell's first eight bytes. Returns a bit for each lane that was read. */
AVX2 static inline int read_lanes(__m256i text, __m256i sizes, char decimal, double *numbers)
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i negative = _mm256_cmpeq_epi64(_mm256_and_si256(text, LANES(0xFF)), LANES('-'));
    __m256i digits =
        _mm256_andnot_si256(_mm256_srli_epi64(negative, 56), _mm256_xor_si256(text, _mm256_set1_epi8('0')));
    digits = _mm256_sllv_epi64(digits, _mm256_sub_epi64(LANES(64), _mm256_slli_epi64(sizes, 3)));

    __m256i marks = _mm256_cmpeq_epi8(digits, _mm256_set1_epi8((char)(decimal ^ '0')));
    __m256i no_mark = _mm256_cmpeq_epi64(marks, zero);
    __m256i first_mark = _mm256_and_si256(marks, _mm256_sub_epi64(zero, marks));
    __m256i to_mark = _mm256_andnot_si256(no_mark, _mm256_add_epi64(_mm256_slli_epi64(first_mark, 8), LANES(-1)));
    digits = _mm256_blendv_epi8(digits, _mm256_slli_epi64(digits, 8), to_mark);
    /* A one in the mark's place reads as the power of ten to divide by. */
    __m256i power = _mm256_or_si256(first_mark, _mm256_and_si256(no_mark, LANES(INT64_C(1) << 56)));
    __m256d values = _mm256_div_pd(as_doubles(lanes_value(digits)), as_doubles(lanes_value(power)));
    values = _mm256_or_pd(values, _mm256_castsi256_pd(_mm256_slli_epi64(negative, 63)));

    __m256i is_empty = _mm256_cmpeq_epi64(sizes, zero);
    _mm256_storeu_pd(numbers, _mm256_blendv_pd(values, _mm256_set1_pd(NAN), _mm256_castsi256_pd(is_empty)));
    __m256i all_digits = _mm256_cmpeq_epi64(_mm256_subs_epu8(digits, _mm256_set1_epi8(9)), zero);
    __m256i has_digit = _mm256_cmpgt_epi64(_mm256_add_epi64(sizes, negative), _mm256_add_epi64(no_mark, LANES(1)));
    __m256i good = _mm256_andnot_si256(_mm256_cmpgt_epi64(sizes, LANES(8)), _mm256_and_si256(all_digits, has_digit));
    return _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_or_si256(good, is_empty)));
}

AVX2 __attribute__((always_inline)) static inline int read_four(cell_run run, int64_t row, bool quoted, char decimal,
                                                                double *numbers)
{
    int64_t words[4];
    int64_t sizes[4];
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; lane++) {
        raw_cell cell = cell_at(run, row + lane);
        if (quoted && cell.size >= 2 && cell.start[0] == '"' && cell.start[cell.size - 1] == '"')
            cell = (raw_cell){cell.start + 1, cell.size - 2};
        memcpy(&words[lane], cell.start, sizeof words[lane]);
        sizes[lane] = (int64_t)cell.size;
    }
    return read_lanes(_mm256_set_epi64x(words[3], words[2], words[1], words[0]),
                      _mm256_set_epi64x(sizes[3], sizes[2], sizes[1], sizes[0]), decimal, numbers + row);
}

AVX2 static inline __m256i load_bytes(const void *bytes)
{
    return _mm256_loadu_si256(bytes);
}

AVX2 static inline __m256i last_bytes(size_t count)
{
    static const int64_t masks[] = {0, 0, 0, 0, -1, -1, -1, -1};
    return load_bytes((const char *)masks + count);
}

/* It loads the bytes that end where the cell does, so the first cells of a block are left out. */
AVX2 __attribute__((always_inline)) static inline bool read_long(cell_run run, int64_t row, bool quoted, char decimal,
                                                                 double *out_value)
{
    raw_cell cell = quoted ? without_quotes(cell_at(run, row)) : cell_at(run, row);
    const char *end = cell.start + cell.size;
    uint64_t negative = *cell.start == '-';
    size_t size = cell.size - negative;
    if (size - 2 > 29 || end - run.text < 33) return false;
    __m256i bytes = load_bytes(end - 32);
    uint32_t marks =
        (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(decimal))) & UINT32_MAX << (32 - size);
    int decimals = marks ? __builtin_clz(marks) : 0;
    /* The digits before the mark move up over it. */
    bytes = _mm256_blendv_epi8(load_bytes(end - 32 - (marks != 0)), bytes, last_bytes((size_t)decimals));
    __m256i digits = _mm256_and_si256(_mm256_xor_si256(bytes, _mm256_set1_epi8('0')), last_bytes(size - (marks != 0)));
    __m256i excess = _mm256_subs_epu8(digits, _mm256_set1_epi8(9));
    __m256i eights = lanes_value(digits);
    /* The value must fit in 64 bits. */
    excess = _mm256_or_si256(excess, _mm256_cmpgt_epi64(eights, _mm256_set_epi64x(INT64_MAX, INT64_MAX, 1843, 0)));
    uint64_t parts[4];
    _mm256_storeu_si256((__m256i *)parts, eights);
    uint64_t value = (parts[1] * whole_powers[8] + parts[2]) * whole_powers[8] + parts[3];
    if (!_mm256_testz_si256(excess, excess) || !divide_digits(value, decimals, out_value)) return false;
    *out_value *= signs[negative];
    return true;
}

AVX2 static int64_t read_with_avx2(cell_run run, int64_t count, char decimal, double *numbers, int32_t *left)
{
    bool quoted = *cell_at(run, 0).start == '"' || *cell_at(run, count - 1).start == '"';
    int64_t left_count = 0;
    int64_t long_count = 0;
    int32_t row = 0;
    /* A column of long numbers soon stops trying them as short ones. */
    for (; row + 4 <= count && long_count <= 16 + row / 2; row += 4) {
        int done = quoted ? read_four(run, row, true, decimal, numbers) : read_four(run, row, false, decimal, numbers);
        for (unsigned rest = (unsigned)done ^ 15; rest; rest &= rest - 1, long_count++) {
            int32_t other = row + __builtin_ctz(rest);
            if (!read_long(run, other, quoted, decimal, &numbers[other])) left[left_count++] = other;
        }
    }
    for (; row < count; row++) {
        if (!read_long(run, row, quoted, decimal, &numbers[row])) left[left_count++] = row;
    }
    return left_count;
}
#endif

int64_t read_plain_numbers(cell_run run TFT_UNUSED, int64_t count, char decimal TFT_UNUSED, double *numbers TFT_UNUSED,
                           int32_t *left)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return read_with_avx2(run, count, decimal, numbers, left);
#endif
    for (int32_t row = 0; row < count; row++) left[row] = row;
    return count;
}

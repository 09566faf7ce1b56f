/* The ternary matrix-vector product in AVX2, which takes two weights at a time and is still plain FP32.
 *
 * Two levels times their activations a and b are 0, or plus or minus one of a, b, a + b and a - b. So a lookup among
 * four and a multiply-add stand for two weights. In the layout `pairs`, a panel's word that is rotated right by 4 p
 * has the choice of pair p in its lowest two bits, and its highest two read as the float 0, 2 or -2. */
#include <immintrin.h>
#include <tftrun/dialects/cpu.h>

#include "panels.h"

enum { LANES = 8, VECTORS = 4, WORD_PAIRS = 8, SLAB_WORDS = SLAB / 16, PREFETCH_WORDS = 8 };

#define UNROLLED _Pragma("GCC unroll 8")

typedef struct job {
    panel_product product;
    __m128 *choices; /* for each row of x and each pair */
} job;

/* They are halved, as they will be multiplied by 2. Each entry takes from both, so that a NaN is never lost. */
static void list_choices(const float *x, int64_t columns, int64_t pairs, __m128 *out_choices)
{
    const __m128 of_first = {0.5F, 0, 0.5F, 0.5F};
    const __m128 of_second = {0, 0.5F, 0.5F, -0.5F};
    for (int64_t i = 0; i < pairs; i++)
        out_choices[i] =
            of_first * (2 * i < columns ? x[2 * i] : 0) + of_second * (2 * i + 1 < columns ? x[2 * i + 1] : 0);
}

/* Adds every other pair. One shuffle rotates by a byte, where a smaller rotation takes three instructions. */
static inline void add_pairs(__m256i *codes, const __m128 *choices, __m256 *sums)
{
    const __m256i by_a_byte =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(1, 2, 3, 0, 5, 6, 7, 4, 9, 10, 11, 8, 13, 14, 15, 12));
    const __m256 top_bits = _mm256_set1_ps(-2);
    UNROLLED
    for (int pair = 0; pair < WORD_PAIRS; pair += 2) {
        const __m256 four = _mm256_broadcast_ps(choices + pair);
        UNROLLED
        for (int v = 0; v < VECTORS; v++) {
            if (pair) codes[v] = _mm256_shuffle_epi8(codes[v], by_a_byte);
            __m256 factor = _mm256_and_ps(_mm256_castsi256_ps(codes[v]), top_bits);
            sums[v] = _mm256_fmadd_ps(_mm256_permutevar_ps(four, codes[v]), factor, sums[v]);
        }
    }
}

static inline void add_word(const __m256i *words, const __m128 *choices, __m256 *sums)
{
    __m256i codes[VECTORS];
    UNROLLED
    for (int v = 0; v < VECTORS; v++) codes[v] = words[v];
    add_pairs(codes, choices, sums);
    UNROLLED
    for (int v = 0; v < VECTORS; v++) codes[v] = _mm256_srli_epi32(words[v], 4) | _mm256_slli_epi32(words[v], 28);
    add_pairs(codes, choices + 1, sums);
}

/* `row` is the first of the vectors' rows in the panel. */
static void add_slab(const panel_product *p, const uint32_t *panel, int64_t first_word, int row, const __m128 *choices,
                     float *totals)
{
    __m256 sums[VECTORS] = {0};
    for (int64_t word = first_word; word < tft_min(first_word + SLAB_WORDS, p->row_words); word++) {
        const uint32_t *words = panel + word * PANEL_ROWS + row;
        __builtin_prefetch(words + PREFETCH_WORDS * PANEL_ROWS);
        __builtin_prefetch(words + PREFETCH_WORDS * PANEL_ROWS + 16);
        add_word((const __m256i *)words, choices + word * WORD_PAIRS, sums);
    }
    const __m256 *scales = (const __m256 *)(panel_scales(p, panel, 16 * first_word) + row);
    UNROLLED
    for (int v = 0; v < VECTORS; v++) ((__m256 *)(totals + row))[v] += sums[v] * scales[v];
}

static void multiply_panel(const void *argument, int64_t index, int worker TFT_UNUSED)
{
    const job *j = argument;
    const panel_product *p = &j->product;
    for (int64_t sample = 0; sample < p->batch; sample++) {
        _Alignas(32) float totals[PANEL_ROWS] = {0};
        const __m128 *choices = j->choices + sample * p->row_words * WORD_PAIRS;
        for (int64_t word = 0; word < p->row_words; word += SLAB_WORDS) {
            for (int row = 0; row < PANEL_ROWS; row += VECTORS * LANES)
                add_slab(p, panel_at(p, index), word, row, choices, totals);
        }
        write_totals(p, index, sample, totals);
    }
}

/* With AVX-512, cpu_tiled.c looks a pair up among all 16 of its codes, which is faster still. */
static bool supports(const tft_call *call)
{
    bool has_avx512 = ((const tft_cpu_services *)call->services)->features & TFT_CPU_AVX512;
    return is_arranged_as(call->node, "pairs") && is_exact_in_f32(call) && !has_avx512;
}

static int64_t workspace_bytes(const tft_call *call)
{
    const tft_tensor *x = tft_input_tensor(call->node, "x");
    return tft_tensor_rows(x) * tft_divide_up(tft_tensor_size(x, -1), 16) * WORD_PAIRS * (int64_t)sizeof(__m128);
}

static tft_error *launch(const tft_call *call)
{
    const panel_product *p = call->state;
    const job j = {*p, (__m128 *)((char *)call->workspace.buffer + call->workspace.offset_bytes)};
    int64_t pairs = p->row_words * WORD_PAIRS;
    for (int64_t sample = 0; sample < p->batch; sample++)
        list_choices(p->x + sample * p->form.columns, p->form.columns, pairs, j.choices + sample * pairs);
    tft_cpu_parallel(call, p->panel_count, multiply_panel, &j);
    return NULL;
}

tft_error *register_cpu_pairs(tft_registry *registry)
{
    static const tft_kernel kernel = {sizeof kernel,
                                      TFT_KERNEL_TUNED,
                                      "avx2_pairs",
                                      "arranged_linear",
                                      TFT_DIALECT_CPU,
                                      TFT_CPU_AVX2,
                                      .supports = supports,
                                      .workspace_bytes = workspace_bytes,
                                      .prepare = prepare_panel_product,
                                      .launch = launch};
    return tft_registry_add_kernel(registry, &kernel);
}

/* The discrete Fourier transform of any length: Stockham's passes where the length has small factors, and Bluestein's
 * convolution where it does not. Real and imaginary parts lie in arrays of their own. */

enum { LARGEST_RADIX = 31, FINE_ROOTS = 16 };

typedef struct complexes {
    double *re, *im;
} complexes;

HELPER complexes take_complexes(double **spare, int count)
{
    complexes taken;
    taken.re = take(spare, count);
    taken.im = take(spare, count);
    return taken;
}

HELPER void put_product(complexes to, int index, double a_re, double a_im, double b_re, double b_im)
{
    to.re[index] = a_re * b_re - a_im * b_im;
    to.im[index] = a_re * b_im + a_im * b_re;
}

/* exp(-2 pi i k / n) for k < n, as products of a coarse and a fine root, which spares most of the sines. */
ROUTINE complexes roots_of_unity(const series *s, int n, double **spare)
{
    complexes roots = {(double *)s->setup->welch_roots[0], (double *)s->setup->welch_roots[1]};
    if (n == WELCH_SEGMENT) return roots;
    int coarse = (n + FINE_ROOTS - 1) / FINE_ROOTS;
    roots = take_complexes(spare, coarse * FINE_ROOTS);
    double *rest = *spare;
    complexes parts = take_complexes(&rest, FINE_ROOTS + coarse);
    SHARE(i, 0, FINE_ROOTS + coarse) {
        int k = i < FINE_ROOTS ? i : (i - FINE_ROOTS) * FINE_ROOTS;
        point_on_circle(-k / (double)n, &parts.re[i], &parts.im[i]);
    }
    team_sync();
    EACH_CELL(i, coarse, j, FINE_ROOTS)
        put_product(roots, i * FINE_ROOTS + j, parts.re[FINE_ROOTS + i], parts.im[FINE_ROOTS + i], parts.re[j],
                    parts.im[j]);
    team_sync();
    return roots;
}

/* `stride` transforms lie interleaved, and each becomes `radix` shorter ones. */
typedef struct fourier_pass {
    complexes from, to, roots;
    int n, stride;
} fourier_pass;

HELPER void butterfly(const fourier_pass *pass, int stride, int place, int which)
{
    complexes from = pass->from, to = pass->to, roots = pass->roots;
    int quarter = pass->n / 4;
    int turn = place * stride;
    int a = turn + which, b = a + quarter, c = b + quarter, d = c + quarter;
    double even_re = from.re[a] + from.re[c], even_im = from.im[a] + from.im[c];
    double odd_re = from.re[b] + from.re[d], odd_im = from.im[b] + from.im[d];
    double across_re = from.re[a] - from.re[c], across_im = from.im[a] - from.im[c];
    double turned_re = from.im[b] - from.im[d], turned_im = from.re[d] - from.re[b];
    int out = 4 * turn + which;
    to.re[out] = even_re + odd_re;
    to.im[out] = even_im + odd_im;
    put_product(to, out + stride, across_re + turned_re, across_im + turned_im, roots.re[turn], roots.im[turn]);
    put_product(to, out + 2 * stride, even_re - odd_re, even_im - odd_im, roots.re[2 * turn], roots.im[2 * turn]);
    put_product(to, out + 3 * stride, across_re - turned_re, across_im - turned_im, roots.re[3 * turn],
                roots.im[3 * turn]);
}

/* The first two passes have too few transforms to fill a vector. */
ROUTINE void pass_of_four(fourier_pass pass)
{
    int places = pass.n / 4 / pass.stride;
    if (IS_VECTORISED && pass.stride == 1) {
        EACH(place, 0, places) butterfly(&pass, 1, place, 0);
    } else if (IS_VECTORISED && pass.stride == 4) {
        EACH_CELL(place, places, which, 4) butterfly(&pass, 4, place, which);
    } else {
        EACH_CELL(place, places, which, pass.stride) butterfly(&pass, pass.stride, place, which);
    }
}

HELPER void any_butterfly(const fourier_pass *pass, int radix, int place, int which)
{
    complexes from = pass->from, roots = pass->roots;
    int part = pass->n / radix;
    int turn = place * pass->stride;
    int first = turn + which;
    UNROLLED_IF_SHORT
    for (int k = 0; k < radix; k++) {
        double re = from.re[first], im = from.im[first];
        UNROLLED_IF_SHORT
        for (int term = 1, power = k; term < radix; term++, power += power + k < radix ? k : k - radix) {
            double term_re = from.re[first + term * part], term_im = from.im[first + term * part];
            double root_re = roots.re[power * part], root_im = roots.im[power * part];
            re = multiply_add(term_re, root_re, multiply_add(-term_im, root_im, re));
            im = multiply_add(term_re, root_im, multiply_add(term_im, root_re, im));
        }
        put_product(pass->to, radix * turn + k * pass->stride + which, re, im, roots.re[k * turn], roots.im[k * turn]);
    }
}

HELPER void pass_of(const fourier_pass *pass, int radix)
{
    int places = pass->n / radix / pass->stride;
    EACH_CELL(place, places, which, pass->stride) any_butterfly(pass, radix, place, which);
}

/* Only a radix that the compiler knows becomes vectors. */
ROUTINE void pass_of_any(fourier_pass pass, int radix)
{
    if (IS_VECTORISED && radix == 2) {
        pass_of(&pass, 2);
    } else if (IS_VECTORISED && radix == 3) {
        pass_of(&pass, 3);
    } else if (IS_VECTORISED && radix == 5) {
        pass_of(&pass, 5);
    } else if (IS_VECTORISED && radix == 7) {
        pass_of(&pass, 7);
    } else {
        pass_of(&pass, radix);
    }
}

/* The radix of the next pass, or 0 if `n` has no small factor. */
HELPER int next_radix(int n)
{
    if (n % 4 == 0) return 4;
    for (int radix = 2; radix <= LARGEST_RADIX; radix++) {
        if (n % radix == 0) return radix;
    }
    return 0;
}

/* Overwrites both `values` and `other`, and gives the one that has the transform. */
ROUTINE complexes smooth_transform(complexes values, complexes other, complexes roots, int n)
{
    fourier_pass pass = {values, other, roots, n, 1};
    while (pass.stride < n) {
        int radix = next_radix(n / pass.stride);
        if (radix == 4) {
            pass_of_four(pass);
        } else {
            pass_of_any(pass, radix);
        }
        team_sync();
        complexes done = pass.to;
        pass.to = pass.from;
        pass.from = done;
        pass.stride *= radix;
    }
    return pass.from;
}

/* exp(-pi i k^2 / n). */
ROUTINE complexes take_chirp(const series *s, int n, double **spare)
{
    complexes chirp = take_complexes(spare, n);
    double *rest = *spare;
    complexes roots = roots_of_unity(s, 2 * n, &rest);
    SHARE(k, 0, n) {
        int64_t turn = (int64_t)k * k % (2 * (int64_t)n);
        chirp.re[k] = roots.re[turn];
        chirp.im[k] = roots.im[turn];
    }
    team_sync();
    return chirp;
}

/* Coefficients 0 to n / 2 of real values, for which a convolution of 3 n / 2 points is long enough. */
ROUTINE complexes chirp_transform(const series *s, const double *values, int n, double *spare)
{
    int least = n + n / 2;
    int size = power_of_two_from(least);
    if (size / 4 * 3 >= least) size = size / 8 * 5 >= least ? size / 8 * 5 : size / 4 * 3;
    complexes chirp = take_chirp(s, n, &spare);
    complexes roots = roots_of_unity(s, size, &spare);
    complexes first = take_complexes(&spare, size), second = take_complexes(&spare, size);
    complexes third = take_complexes(&spare, size);
    SHARE(k, 0, size) {
        int distance = k <= n / 2 ? k : size - k;
        first.re[k] = k < n ? values[k] * chirp.re[k] : 0;
        first.im[k] = k < n ? values[k] * chirp.im[k] : 0;
        second.re[k] = distance < n ? chirp.re[distance] : 0;
        second.im[k] = distance < n ? -chirp.im[distance] : 0;
    }
    team_sync();
    complexes signal = smooth_transform(first, third, roots, size);
    complexes unused = signal.re == first.re ? third : first;
    complexes filter = smooth_transform(second, unused, roots, size);
    /* The inverse transform is the conjugate of the transform of the conjugate. */
    EACH(k, 0, size) put_product(signal, k, signal.re[k], -signal.im[k], filter.re[k], -filter.im[k]);
    team_sync();
    complexes result = smooth_transform(signal, filter, roots, size);
    double scale = 1.0 / size;
    EACH(k, 0, n / 2 + 1) put_product(result, k, scale * result.re[k], -scale * result.im[k], chirp.re[k], chirp.im[k]);
    team_sync();
    return result;
}

/* The even and the odd points go through one transform of half the length, as its real and imaginary parts. */
ROUTINE complexes halved_transform(const series *s, const double *values, int n, double *spare)
{
    int half = n / 2;
    complexes roots = roots_of_unity(s, n, &spare);
    complexes half_roots = take_complexes(&spare, half);
    complexes pairs = take_complexes(&spare, half), other = take_complexes(&spare, half);
    EACH(k, 0, half) {
        half_roots.re[k] = roots.re[2 * k];
        half_roots.im[k] = roots.im[2 * k];
        pairs.re[k] = values[2 * k];
        pairs.im[k] = values[2 * k + 1];
    }
    team_sync();
    complexes both = smooth_transform(pairs, other, half_roots, half);
    complexes result = both.re == pairs.re ? other : pairs;
    both.re[half] = both.re[0];
    both.im[half] = both.im[0];
    team_sync();
    EACH(k, 0, half + 1) {
        double even_re = (both.re[k] + both.re[half - k]) / 2, even_im = (both.im[k] - both.im[half - k]) / 2;
        double odd_re = (both.im[k] + both.im[half - k]) / 2, odd_im = (both.re[half - k] - both.re[k]) / 2;
        result.re[k] = even_re + (odd_re * roots.re[k] - odd_im * roots.im[k]);
        result.im[k] = even_im + (odd_re * roots.im[k] + odd_im * roots.re[k]);
    }
    team_sync();
    return result;
}

/* Coefficients 0 to n / 2. They lie in `spare`. */
ROUTINE complexes real_transform(const series *s, const double *values, int n, double *spare)
{
    int rest = n;
    for (int radix = next_radix(rest); radix; radix = next_radix(rest)) rest /= radix;
    if (rest > 1) return chirp_transform(s, values, n, spare);
    if (n % 2 == 0) return halved_transform(s, values, n, spare);
    complexes roots = roots_of_unity(s, n, &spare);
    complexes copy = take_complexes(&spare, n);
    EACH(k, 0, n) copy.re[k] = values[k];
    fill(copy.im, n, 0);
    return smooth_transform(copy, take_complexes(&spare, n), roots, n);
}

/* Entropies and complexities of the series as a string of symbols. */

enum { BINNINGS = 5, MOST_BINS = 100 };

HELPER int bins_of(int binning)
{
    static const int bins[BINNINGS] = {2, 3, 5, 10, MOST_BINS};
    return bins[binning];
}

/* The edges are NumPy's to the last bit, as sensors' values often lie on one. Such a value goes up or else down. */
HELPER void assign_bins(const double *values, int count, double least, double greatest, int bins, bool goes_up,
                        int *out)
{
    double width = (greatest - least) / bins;
    double scale = 1 / width;
    double last = bins - 1;
    EACH(i, 0, count) {
        /* The nearest edge, which leaves one comparison. `greater` takes the second if the first is NaN. */
        double edge = (int)lesser(greater((values[i] - least) * scale + 0.5, 1), last);
        double place = rounded_product(edge, width) + least;
        out[i] = (int)(edge - one_if(goes_up ? values[i] < place : values[i] <= place));
    }
    team_sync();
}

/* The entropy of `count` symbols below `kinds`. */
ROUTINE double entropy_of(const series *s, const int *symbols, int count, int kinds, double *spare)
{
    int *counts = take_cleared(&spare, kinds);
    SHARE(i, 0, count) team_count(&counts[symbols[i]]);
    team_sync();
    double whole = log_of_count(s, count);
    double sum = 0;
    if (kinds <= count) {
        SHARE(i, 0, kinds) sum += counts[i] * (whole - log_of_count(s, counts[i]));
    } else {
        SHARE(i, 0, count) sum += whole - log_of_count(s, counts[symbols[i]]);
    }
    team_sync();
    return team_sum(sum) / count;
}

ROUTINE double binned_entropy(const series *s, const double *values, int count, double least, double greatest, int bins,
                              double *spare)
{
    int *symbols = take_ints(&spare, count);
    assign_bins(values, count, least, greatest, bins, true, symbols);
    return entropy_of(s, symbols, count, bins, spare);
}

/* A window's pattern is the number of earlier values that exceed each of its values, read as a number in the factorial
 * base. That ranks equal values by position, and each dimension adds one digit to the patterns of the one before. */
ROUTINE void permutation_entropies(const series *s)
{
    const double *x = s->x;
    double *spare = s->spare;
    int n = s->n;
    int *patterns = take_cleared(&spare, n);  /* by the window's first point */
    int *exceeding = take_cleared(&spare, n); /* by its last */
    int kinds = 1;
    for (int reach = 1; reach < 7 && reach < n; reach++) {
        EACH(i, 0, n - reach) {
            exceeding[i + reach] += x[i] > x[i + reach];
            patterns[i] = patterns[i] * (reach + 1) + exceeding[i + reach];
        }
        team_sync();
        kinds *= reach + 1;
        if (reach > 1) s->row[AT_permutation_entropy + reach - 2] = entropy_of(s, patterns, n - reach, kinds, spare);
    }
}

/* The phrases so far form a tree. With few symbols each phrase has a row of children, and is known by where that
 * starts. The empty phrase is at 0, which also stands for no child. */
typedef struct dense_tree {
    int *children;
    int current, last, symbols;
} dense_tree;

/* Whether a phrase is new cannot be predicted, so nothing branches on that. */
HELPER void extend_dense(dense_tree *tree, int symbol)
{
    int *child = tree->children + tree->current + symbol;
    int if_new = -(*child == 0);
    tree->current = *child;
    tree->last += if_new & tree->symbols;
    *child |= if_new & tree->last;
}

/* With many symbols the tree is a hash table. A phrase is known by its slot, which holds the slot of the phrase that it
 * extends and the symbol by which it does. */
typedef struct hashed_tree {
    uint32_t *slots;
    uint32_t current; /* the table's size stands for the empty phrase */
    int size_bits, phrases;
} hashed_tree;

HELPER void extend_hashed(hashed_tree *tree, int symbol)
{
    uint32_t size = 1U << tree->size_bits;
    uint32_t key = tree->current * 128 + (uint32_t)symbol + 1;
    uint32_t slot = key * 2654435761U >> (32 - tree->size_bits);
    while ((uint64_t)tree->slots[slot] * (tree->slots[slot] ^ key) != 0) slot = (slot + 1) & (size - 1);
    uint32_t is_new = tree->slots[slot] == 0;
    tree->slots[slot] = key;
    tree->phrases += (int)is_new;
    tree->current = (slot & (is_new - 1)) | is_new << tree->size_bits;
}

/* A string has the most phrases when it holds every short one. */
HELPER int most_phrases(int count, int symbols)
{
    int phrases = 0, length = 1;
    for (int alike = symbols; alike < count / length; alike *= symbols, length++) {
        phrases += alike;
        count -= alike * length;
    }
    return phrases + count / length;
}

/* Each parse is serial, so the five go side by side: in lanes of their own, or in the pipeline of one core. */
ROUTINE void lempel_ziv_complexities(const series *s)
{
    enum { DENSE = BINNINGS - 1 };
    double *spare = s->spare;
    int n = s->n;
    int *symbols = take_ints(&spare, BINNINGS * n);
    for (int k = 0; k < BINNINGS; k++) assign_bins(s->x, n, s->least, s->greatest, bins_of(k), false, symbols + k * n);
    dense_tree trees[DENSE];
    UNROLLED
    for (int k = 0; k < DENSE; k++) {
        dense_tree empty = {take_cleared(&spare, (most_phrases(n, bins_of(k)) + 1) * bins_of(k)), 0, 0, bins_of(k)};
        trees[k] = empty;
    }
    int size_bits = 1;
    while (1 << size_bits < 3 * n) size_bits++;
    hashed_tree finest = {(uint32_t *)take_cleared(&spare, 1 << size_bits), 1U << size_bits, size_bits, 0};
    for (int i = 0; i < n; i++) {
        SHARE(k, 0, DENSE) extend_dense(&trees[k], symbols[k * n + i]);
        if (team_lane() == 0) extend_hashed(&finest, symbols[DENSE * n + i]);
    }
    double *out = s->row + AT_lempel_ziv_complexity;
    SHARE(k, 0, DENSE) out[k] = trees[k].last / (double)trees[k].symbols / n;
    if (team_lane() == 0) out[DENSE] = finest.phrases / (double)n;
}

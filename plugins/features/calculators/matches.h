/* Sample and approximate entropy, which compare every run of two or three points with every other.
 *
 * The points within a radius of one point are a range of ranks. For 64 consecutive points, a table gives as bits those
 * below each rank. Two look-ups then give all of them that match a point, and shifts join the matches into runs. That
 * takes n^2 / 62 steps for each radius, and O(n) memory. */

enum { RUNS_IN_WORD = 62 };

typedef struct matching {
    int *ranks, *order;   /* each is the other's inverse */
    int *from, *to;       /* the ranks that match each point */
    int *pairs, *triples; /* how many runs match the one that starts at each point, itself included */
    uint64_t *below, *near;
} matching;

/* A lane's stretch of work that is serial within it. */
HELPER int stretch_start(int count, int lane_index)
{
    return fewer(lane_index * ((count + team_size() - 1) / team_size()), count);
}

/* Equal values get their ranks in any order, which changes no count. */
ROUTINE void rank_points(const series *s, const matching *m)
{
    int *taken = m->pairs;
    clear_counts(taken, s->n);
    SHARE(i, 0, s->n) {
        int first = count_before(s->sorted, s->n, s->x[i], false);
        m->ranks[i] = first + team_count(&taken[first]);
        m->order[m->ranks[i]] = i;
    }
    team_sync();
}

ROUTINE void find_ranges(const series *s, const matching *m, double radius)
{
    const double *sorted = s->sorted;
    int start = stretch_start(s->n, team_lane()), end = stretch_start(s->n, team_lane() + 1);
    int from = 0, to = start;
    for (int rank = start; rank < end; rank++) {
        while (sorted[rank] - sorted[from] > radius) from++;
        while (sorted[to] - sorted[rank] <= radius) to++;
        m->from[m->order[rank]] = from;
        m->to[m->order[rank]] = to;
    }
    team_sync();
}

/* Bit j of below[rank] says whether point first + j has a lower rank. */
ROUTINE void tabulate_word(const matching *m, int n, int first)
{
    const int *order = m->order;
    uint64_t *below = m->below;
    int start = stretch_start(n, team_lane()), end = stretch_start(n, team_lane() + 1);
    uint64_t bits = 0;
    for (int j = 0; j < 64 && first + j < n && start > 0; j++) bits |= (uint64_t)(m->ranks[first + j] < start) << j;
    below[0] = 0;
    for (int rank = start; rank < end; rank++) {
        uint32_t j = (uint32_t)(order[rank] - first);
        bits |= (uint64_t)(j < 64) << (j & 63);
        below[rank + 1] = bits;
    }
    team_sync();
}

ROUTINE void count_matches(const series *s, const matching *m, double radius)
{
    const int *from = m->from, *to = m->to;
    const uint64_t *below = m->below;
    uint64_t *near = m->near;
    int *pairs = m->pairs, *triples = m->triples;
    int n = s->n;
    find_ranges(s, m, radius);
    clear_counts(pairs, n);
    clear_counts(triples, n);
    near[n] = 0;
    for (int first = 0; first < n - 1; first += RUNS_IN_WORD) {
        tabulate_word(m, n, first);
        SHARE(i, 0, n) near[i] = below[to[i]] ^ below[from[i]];
        team_sync();
        SHARE(i, 0, n - 1) {
            uint64_t two = near[i] & near[i + 1] >> 1 & ~0ULL >> (64 - RUNS_IN_WORD);
            pairs[i] += count_bits(two);
            triples[i] += count_bits(two & near[i + 2] >> 2);
        }
        team_sync();
    }
}

/* The mean logarithm of the share of the `count` runs that match each. */
ROUTINE double mean_log_share(const series *s, const int *matches, int count)
{
    double whole = log_of_count(s, count);
    double sum = 0;
    SHARE(i, 0, count) sum += log_of_count(s, matches[i]) - whole;
    return team_sum(sum) / count;
}

ROUTINE double matches_with_others(const int *matches, int count)
{
    double sum = 0;
    EACH_SUM(i, 0, count, sum) sum += matches[i] - 1;
    return team_sum(sum);
}

ROUTINE void match_entropies(const series *s, bool sample, bool approximate)
{
    int n = s->n;
    double *spare = s->spare;
    matching m = {take_ints(&spare, n), take_ints(&spare, n), take_ints(&spare, n),
                  take_ints(&spare, n), take_ints(&spare, n), take_ints(&spare, n)};
    m.below = (uint64_t *)take(&spare, n + 1);
    m.near = (uint64_t *)take(&spare, n + 1);
    if (!(s->deviation < INFINITY)) return;
    rank_points(s, &m);
    if (sample) {
        count_matches(s, &m, 0.2 * s->deviation);
        double triples = matches_with_others(m.triples, n - 2);
        s->row[AT_sample_entropy] = -logarithm(triples / matches_with_others(m.pairs, n - 1));
    }
    for (int k = 0; k < 5 && approximate; k++) {
        count_matches(s, &m, (2 * k + 1) / 10.0 * s->deviation);
        double change = n > 3 ? mean_log_share(s, m.pairs, n - 1) - mean_log_share(s, m.triples, n - 2) : 0;
        s->row[AT_approximate_entropy + k] = fabs(change);
    }
}

/* From features to classes. The kernel is asked for a block of rows at a time, so memory does not grow with them. */
#include "classifier.h"

enum { BLOCK_ENTRIES = 1 << 25, DIAGONAL_ROWS = 256, APART = 16 /* doubles, so that workers share no cache line */ };

typedef struct block {
    const support *support;
    const machine *machine;
    verdicts *verdicts;
    int64_t first;
    matrix kernel;
    matrix margins; /* for each worker, one for each pair */
} block;

static void find_margins(const block *b, const double *kernel, double *margins)
{
    int count = b->support->class_count;
    memcpy(margins, b->machine->biases, (size_t)pair_count(count) * sizeof *margins);
    for (int64_t row = 0; row < b->support->features.rows; row++) {
        const double *coefficients = b->machine->coefficients + row * (count - 1);
        int own = b->support->y[row];
        for (int other = 0; other < own; other++)
            margins[pair_of(count, other, own)] += coefficients[other] * kernel[row];
        for (int other = own + 1; other < count; other++)
            margins[pair_of(count, own, other)] += coefficients[other - 1] * kernel[row];
    }
}

/* A tie in votes goes to the earlier class, as in libsvm. */
static void decide_row(const void *argument, int64_t index, int worker)
{
    const block *b = argument;
    int count = b->support->class_count;
    int64_t row = b->first + index;
    double *margins = row_of(&b->margins, worker);
    find_margins(b, row_of(&b->kernel, index), margins);
    int most_votes = -1;
    for (int own = 0; own < count; own++) {
        int votes = 0;
        double sum = 0;
        double least = INFINITY;
        for (int other = 0; other < count; other++) {
            if (other == own) continue;
            double margin = own > other ? margins[pair_of(count, other, own)] : -margins[pair_of(count, own, other)];
            votes += own > other ? margin > 0 : margin >= 0;
            sum += margin;
            least = fmin(least, margin);
        }
        row_of(&b->verdicts->scores, row)[own] = votes + sum / (3 * (fabs(sum) + 1));
        if (votes <= most_votes) continue;
        most_votes = votes;
        b->verdicts->classes[row] = own;
        b->verdicts->decisions[row] = count == 2 ? margins[0] : least;
    }
}

static tft_error *ask_kernel(const host *h, const tft_similarity *kernel, const matrix *rows, const matrix *columns,
                             double *out)
{
    tft_gram_request request = {sizeof request,
                                rows->width,
                                rows->values,
                                rows->rows,
                                columns ? columns->values : NULL,
                                columns ? columns->rows : 0,
                                TFT_F64,
                                out,
                                .quiet = true};
    return kernel->gram(kernel, h->run, h->node, &request);
}

/* A similarity gives only whole matrices, so k(x, x) comes from the diagonals of small ones. */
static tft_error *normalise_block(const host *h, const matrix *features, double *square, block *b)
{
    for (int64_t first = 0; first < features->rows; first += DIAGONAL_ROWS) {
        matrix part = {tft_min(DIAGONAL_ROWS, features->rows - first), features->width, row_of(features, first)};
        TFT_TRY(ask_kernel(h, b->support->kernel, &part, NULL, square));
        for (int64_t i = 0; i < part.rows; i++) {
            double norm = sqrt(square[i * part.rows + i]);
            if (!(norm > 0))
                return tft_bad_input("a row's kernel with itself is not positive, so it cannot be normalised");
            for (int j = 0; j < b->kernel.width; j++) row_of(&b->kernel, first + i)[j] /= norm;
        }
    }
    return NULL;
}

static tft_error *decide_blocks(const host *h, const support *rows, const matrix *features, const machine *machines,
                                int count, tft_arena *scratch, verdicts *out_verdicts)
{
    int64_t block_rows = tft_min(tft_divide_up(BLOCK_ENTRIES, rows->features.rows), features->rows);
    block b = {rows};
    matrix square;
    TFT_TRY(matrix_create(scratch, block_rows, (int)rows->features.rows, &b.kernel));
    TFT_TRY(matrix_create(scratch, h->cpu->thread_count, pair_count(rows->class_count) + APART, &b.margins));
    TFT_TRY(matrix_create(scratch, DIAGONAL_ROWS, DIAGONAL_ROWS, &square));
    for (; b.first < features->rows; b.first += block_rows) {
        matrix part = {tft_min(block_rows, features->rows - b.first), features->width, row_of(features, b.first)};
        TFT_TRY(tft_runtime_poll(tft_run_runtime(h->run)));
        TFT_TRY(ask_kernel(h, rows->kernel, &part, &rows->features, b.kernel.values));
        if (tft_run_is_dry(h->run)) return NULL;
        if (rows->normalises) TFT_TRY(normalise_block(h, &part, square.values, &b));
        for (int i = 0; i < count; i++) {
            b.machine = &machines[i];
            b.verdicts = &out_verdicts[i];
            h->cpu->parallel(h->handle, part.rows, decide_row, &b);
        }
    }
    return NULL;
}

tft_error *decide(const host *h, const support *rows, const matrix *features, const machine *machines, int count,
                  tft_arena *arena, verdicts *out_verdicts)
{
    for (verdicts *v = out_verdicts; v < out_verdicts + count; v++) {
        v->classes = tft_arena_array(arena, features->rows, sizeof *v->classes);
        v->decisions = tft_arena_array(arena, features->rows, sizeof *v->decisions);
        if (!v->classes || !v->decisions) return tft_error_no_memory();
        TFT_TRY(matrix_create(arena, features->rows, rows->class_count, &v->scores));
    }
    tft_arena scratch = {0};
    tft_error *error = decide_blocks(h, rows, features, machines, count, &scratch, out_verdicts);
    tft_arena_clear(&scratch);
    return error;
}

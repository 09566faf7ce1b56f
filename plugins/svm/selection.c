/* Chooses C by cross-validation. Each fold fits its own PCA and scaling, and its one matrix serves every C. */
#include "classifier.h"

/* The folds of scikit-learn's StratifiedKFold, without shuffling: the rows are dealt out in the order of their classes,
 * which settles how many of each class a fold gets, and each class then fills the folds in the order of the table. */
static void deal_folds(const samples *training, int fold_count, int32_t *out_folds)
{
    bool is_dealt[MAX_CLASSES] = {0};
    int64_t dealt = 0;
    for (int64_t first = 0; first < training->x.rows; first++) {
        int32_t class = training->y[first];
        if (is_dealt[class]) continue;
        is_dealt[class] = true;
        int64_t count = 0;
        for (int64_t row = first; row < training->x.rows; row++) count += training->y[row] == class;
        int64_t row = first;
        for (int fold = 0; fold < fold_count; fold++) {
            int64_t turn = (fold + fold_count - dealt % fold_count) % fold_count;
            for (int64_t share = count / fold_count + (turn < count % fold_count); share > 0; row++) {
                if (training->y[row] != class) continue;
                out_folds[row] = fold;
                share--;
            }
        }
        dealt += count;
    }
}

typedef struct part {
    matrix x, features;
    int32_t *y;
} part;

typedef struct fold {
    tft_arena arena;
    int index;
    part fitted, held;
} fold;

static tft_error *take_part(const samples *training, const int32_t *folds, bool is_held, fold *f, part *out)
{
    int64_t count = 0;
    for (int64_t row = 0; row < training->x.rows; row++) count += (folds[row] == f->index) == is_held;
    TFT_TRY(matrix_create(&f->arena, count, training->x.width, &out->x));
    out->y = tft_arena_array(&f->arena, count, sizeof *out->y);
    if (!out->y) return tft_error_no_memory();
    for (int64_t row = 0, next = 0; row < training->x.rows; row++) {
        if ((folds[row] == f->index) != is_held) continue;
        memcpy(row_of(&out->x, next), row_of(&training->x, row), (size_t)training->x.width * sizeof(double));
        out->y[next++] = training->y[row];
    }
    return NULL;
}

static tft_error *prepare_fold(const host *h, const recipe *r, const samples *training, const int32_t *folds, fold *f)
{
    transform t;
    TFT_TRY(take_part(training, folds, false, f, &f->fitted));
    TFT_TRY(take_part(training, folds, true, f, &f->held));
    TFT_TRY(transform_fit(h, r, &f->fitted.x, &f->arena, &t));
    TFT_TRY(transform_apply(&t, &f->fitted.x, &f->arena, &f->fitted.features));
    return transform_apply(&t, &f->held.x, &f->arena, &f->held.features);
}

static double *scores_at(const recipe *r, const contender *tried, int c_index, int fold_index)
{
    return tried->fold_scores + ((int64_t)c_index * r->folds + fold_index) * SCORE_COUNT;
}

static tft_error *try_fold(const host *h, const recipe *r, int class_count, gram *k, fold *f, const contender *tried)
{
    support rows = {tried->kernel, r->normalises, class_count, f->fitted.features, f->fitted.y};
    machine *machines = tft_arena_array(&f->arena, r->c_count, sizeof *machines);
    verdicts *given = tft_arena_array(&f->arena, r->c_count, sizeof *given);
    if (!machines || !given) return tft_error_no_memory();
    if (!rows.kernel) TFT_TRY(rbf_create(&rows.features, &f->arena, &rows.kernel));
    TFT_TRY(gram_fill(h, r, rows.kernel, &rows.features, NULL, k));
    TFT_TRY(solve(h, r, k, rows.y, class_count, r->cs, r->c_count, &f->arena, machines));
    TFT_TRY(decide(h, &rows, &f->held.features, machines, r->c_count, &f->arena, given));
    for (int i = 0; i < r->c_count; i++) {
        scores got;
        TFT_TRY(scores_compute(&given[i], f->held.y, &f->arena, &got));
        memcpy(scores_at(r, tried, i, f->index), got.values, sizeof got.values);
        json_t *line = log_record(tried->stage);
        put_count(&line, "fold", f->index + 1);
        put_count(&line, "step", i + 1);
        put_number(&line, "c", r->cs[i]);
        put_count(&line, "rows", got.count);
        put_scores(&line, got.values);
        TFT_TRY(host_log(h, line));
    }
    return NULL;
}

static double mean_score(const recipe *r, const contender *tried, int c_index, int score)
{
    double sum = 0;
    for (int i = 0; i < r->folds; i++) sum += scores_at(r, tried, c_index, i)[score];
    return sum / r->folds;
}

/* Of values that tie, the first is taken. */
static void choose_c(const recipe *r, contender *tried)
{
    int best = 0;
    for (int i = 1; i < r->c_count; i++) best = mean_score(r, tried, i, F1) > mean_score(r, tried, best, F1) ? i : best;
    tried->c = r->cs[best];
}

static void tell_fold(const host *h, const recipe *r, const contender *tried, int fold_index)
{
    int best = 0;
    for (int i = 1; i < r->c_count; i++) {
        if (scores_at(r, tried, i, fold_index)[F1] > scores_at(r, tried, best, fold_index)[F1]) best = i;
    }
    tft_log(tft_run_runtime(h->run), TFT_LOG_INFO, "fold %d of %d: F1 %.4f at C = %g", fold_index + 1, r->folds,
            scores_at(r, tried, best, fold_index)[F1], r->cs[best]);
}

static void notice_rare_class(tft_run *run, const recipe *r, const samples *training)
{
    long long counts[MAX_CLASSES] = {0};
    int rarest = 0;
    for (int64_t row = 0; row < training->x.rows; row++) counts[training->y[row]]++;
    for (int i = 0; i < training->classes.count; i++) rarest = counts[i] < counts[rarest] ? i : rarest;
    if (counts[rarest] >= r->folds) return;
    tft_run_notice(run, "%s: the class \"%.200s\" has %lld row%s for %d folds, so cross-validation says little of it",
                   training->name, training->classes.names[rarest], counts[rarest], counts[rarest] == 1 ? "" : "s",
                   r->folds);
}

tft_error *cross_validate(const host *h, const recipe *r, const samples *training, gram *k, tft_arena *arena,
                          contender *contenders, int count)
{
    int32_t *folds = tft_arena_array(arena, training->x.rows, sizeof *folds);
    if (!folds) return tft_error_no_memory();
    deal_folds(training, r->folds, folds);
    notice_rare_class(h->run, r, training);
    for (int i = 0; i < count; i++) {
        contenders[i].fold_scores =
            tft_arena_array(arena, (int64_t)r->c_count * r->folds * SCORE_COUNT, sizeof(double));
        if (!contenders[i].fold_scores) return tft_error_no_memory();
    }
    for (int index = 0; index < r->folds; index++) {
        fold f = {.index = index};
        tft_error *error = prepare_fold(h, r, training, folds, &f);
        for (int i = 0; !error && i < count; i++)
            error = try_fold(h, r, training->classes.count, k, &f, &contenders[i]);
        tft_arena_clear(&f.arena);
        if (error) return tft_error_context(error, "fold %d", index + 1);
        tell_fold(h, r, contenders, index);
    }
    for (int i = 0; i < count; i++) choose_c(r, &contenders[i]);
    return NULL;
}

static json_t *trial_facts(const recipe *r, const contender *tried, int c_index)
{
    json_t *by_fold = json_array();
    for (int i = 0; i < r->folds; i++) append(&by_fold, tft_json_finite(scores_at(r, tried, c_index, i)[F1]));
    json_t *facts = json_object();
    put_number(&facts, "c", r->cs[c_index]);
    put(&facts, "f1_by_fold", by_fold);
    for (int i = 0; i < SCORE_COUNT; i++) put_number(&facts, score_names[i], mean_score(r, tried, c_index, i));
    return facts;
}

json_t *cross_validation_facts(const recipe *r, const contender *tried)
{
    if (!r->folds) return json_null();
    json_t *trials = json_array();
    for (int i = 0; i < r->c_count; i++) append(&trials, trial_facts(r, tried, i));
    return trials;
}

/* Scores as scikit-learn defines them: of the later class among two, and as a plain mean over more. */
#include <stdlib.h>

#include "classifier.h"

const char *const score_names[SCORE_COUNT] = {"accuracy", "precision", "recall", "f1", "balanced_accuracy", "roc_auc"};

typedef struct ranked {
    double value;
    bool is_positive;
} ranked;

static int by_value(const void *left, const void *right)
{
    double a = ((const ranked *)left)->value;
    double b = ((const ranked *)right)->value;
    return (a > b) - (a < b);
}

/* The chance that a row of the class ranks above one of another, with ties as a half. NaN without both kinds. */
static double area_of_class(const verdicts *given, const int32_t *y, int class, ranked *rows)
{
    int64_t count = 0;
    for (int64_t row = 0; row < given->scores.rows; row++) {
        double value = given->scores.width == 2 ? given->decisions[row] : row_of(&given->scores, row)[class];
        if (y[row] != NO_LABEL) rows[count++] = (ranked){value, y[row] == class};
    }
    qsort(rows, (size_t)count, sizeof *rows, by_value);
    double below = 0;
    double positives = 0;
    double wins = 0;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        double tied[2] = {0};
        do {
            tied[rows[end++].is_positive]++;
        } while (end < count && rows[end].value == rows[first].value);
        wins += tied[1] * (below + tied[0] / 2);
        below += tied[0];
        positives += tied[1];
    }
    return positives > 0 && below > 0 ? wins / (positives * below) : NAN;
}

static double mean_area(const verdicts *given, const int32_t *y, ranked *rows)
{
    double sum = 0;
    int count = 0;
    for (int i = given->scores.width == 2; i < given->scores.width; i++) {
        double area = area_of_class(given, y, i, rows);
        if (isnan(area)) continue;
        sum += area;
        count++;
    }
    return count ? sum / count : NAN;
}

/* A class counts towards the means if it is among the actual or the predicted labels. 0 of 0 is 0. */
static void score_classes(int class_count, scores *out)
{
    int averaged = 0;
    int present = 0;
    for (int i = 0; i <= class_count; i++) {
        double actual = 0;
        double predicted = 0;
        for (int j = 0; j < class_count; j++) actual += (double)out->confusion[i * class_count + j];
        for (int j = 0; i < class_count && j <= class_count; j++)
            predicted += (double)out->confusion[j * class_count + i];
        double right = i < class_count ? (double)out->confusion[i * class_count + i] : 0;
        present += actual > 0;
        out->values[BALANCED_ACCURACY] += right / fmax(actual, 1);
        if (class_count == 2 ? i != 1 : actual + predicted == 0) continue;
        averaged++;
        out->values[PRECISION] += right / fmax(predicted, 1);
        out->values[RECALL] += right / fmax(actual, 1);
        out->values[F1] += 2 * right / fmax(actual + predicted, 1);
    }
    for (int i = PRECISION; i <= F1; i++) out->values[i] /= averaged;
    out->values[BALANCED_ACCURACY] /= present;
}

tft_error *scores_compute(const verdicts *given, const int32_t *y, tft_arena *arena, scores *out)
{
    int class_count = given->scores.width;
    *out = (scores){.confusion = tft_arena_array(arena, (int64_t)(class_count + 1) * class_count, sizeof(int64_t))};
    ranked *rows = tft_arena_array(arena, given->scores.rows, sizeof *rows);
    if (!out->confusion || !rows) return tft_error_no_memory();
    for (int64_t row = 0; row < given->scores.rows; row++) {
        if (y[row] == NO_LABEL) continue;
        out->confusion[y[row] * class_count + given->classes[row]]++;
        out->correct += y[row] == given->classes[row];
        out->count++;
    }
    out->values[ACCURACY] = (double)out->correct / (double)out->count;
    out->values[ROC_AUC] = mean_area(given, y, rows);
    score_classes(class_count, out);
    return NULL;
}

void put_scores(json_t **facts, const double *values)
{
    for (int i = 0; i < SCORE_COUNT; i++) put_number(facts, score_names[i], values[i]);
}

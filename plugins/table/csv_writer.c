/* A table as CSV. A large batch is cut into slices of rows, which threads turn into text side by side. Ranks
 * that have the same batch each take a part of it first. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/ranks.h>

#include "csv.h"

enum {
    /* The same few times recur in every series. A prime, so that evenly spaced times take different slots. */
    KNOWN_TIMES = 509,
    /* A slice takes about a millisecond, which pays for starting a thread, and its text stays in the cache. */
    SLICE_CELLS = 1 << 15,
    MOST_THREADS = 16,
};

typedef struct known_time {
    int64_t time;
    tft_time_kind kind;
    tft_time_text text;
} known_time;

typedef struct writer writer;

typedef struct slice {
    const writer *out;
    const tft_batch *batch;
    int64_t first_row, end_row;
    tft_text text;
    char *numbers; /* where a row's numbers gather, so that they are appended together */
    pthread_t thread;
    bool has_thread;
    known_time times[KNOWN_TIMES];
} slice;

struct writer {
    tft_run *run;
    FILE *file;
    tft_column *columns;
    int column_count;
    bool writes_nan;
    const tft_zone *zone; /* NULL to write UTC as such */
    slice *slices;        /* one for each thread, taken in turn */
    int thread_count;
    tft_text *for_first_rank; /* where another rank's text waits; NULL on the first */
};

/* A spreadsheet would run text that starts as a formula does, so such text gets the apostrophe that marks text. */
static void append_text(tft_text *line, const char *text)
{
    bool is_formula = needs_formula_guard(text);
    /* Where the spreadsheet's separator is another, a formula could start in the middle of the text. */
    bool quoted = is_formula || strpbrk(text, ",;|\t\"\r\n");
    tft_text_append(line, "\"'", quoted + is_formula);
    for (const char *quote = strchr(text, '"'); quote; quote = strchr(text, '"')) {
        tft_text_append(line, text, (size_t)(quote - text));
        tft_text_append(line, "\"\"", 2);
        text = quote + 1;
    }
    tft_text_append(line, text, strlen(text));
    tft_text_append(line, "\"", quoted);
}

static void append_time(slice *part, int64_t time, tft_time_kind kind)
{
    const tft_zone *zone = kind == TFT_TIME_UTC ? part->out->zone : NULL;
    known_time *slot = &part->times[(uint64_t)time % KNOWN_TIMES];
    if (slot->time != time || slot->kind != kind)
        *slot = (known_time){time, kind, zone ? tft_zone_format(zone, time) : tft_time_format(time, kind)};
    tft_text_append(&part->text, slot->text.text, strlen(slot->text.text));
}

static inline size_t number_text(const writer *out, const tft_column *column, int64_t row, char *text)
{
    double value = ((const double *)column->cells)[row];
    if (!out->writes_nan || !isnan(value)) return format_number(value, column->type == TFT_COLUMN_FLOAT, text);
    memcpy(text, "NaN", sizeof "NaN");
    return 3;
}

static void append_label_cell(slice *part, const tft_column *column, int64_t row)
{
    if (column->type == TFT_COLUMN_TEXT) {
        const char *text = ((const char *const *)column->cells)[row];
        if (text) append_text(&part->text, text);
    } else {
        int64_t time = ((const int64_t *)column->cells)[row];
        if (time != TFT_TIME_MISSING) append_time(part, time, column->time_kind);
    }
}

static void append_row(slice *part, int64_t row)
{
    const writer *out = part->out;
    char *end = part->numbers;
    size_t size_before = part->text.size;
    for (int i = 0; i < out->column_count; i++) {
        const tft_column *column = &part->batch->columns[i];
        if (column->type == TFT_COLUMN_NUMBER || column->type == TFT_COLUMN_FLOAT) {
            end += number_text(out, column, row, end);
        } else {
            tft_text_append(&part->text, part->numbers, (size_t)(end - part->numbers));
            end = part->numbers;
            append_label_cell(part, column, row);
        }
        *end++ = i + 1 < out->column_count ? ',' : '\n';
    }
    /* Readers skip a blank line, so a row of one missing value gets quotes. */
    if (part->text.size == size_before && end == part->numbers + 1) tft_text_append(&part->text, "\"\"", 2);
    tft_text_append(&part->text, part->numbers, (size_t)(end - part->numbers));
}

static void *format_slice(void *self)
{
    slice *part = self;
    for (int64_t row = part->first_row; row < part->end_row; row++) append_row(part, row);
    return NULL;
}

/* Empties the text. */
static tft_error *write_text(const writer *out, tft_text *text)
{
    size_t size = text->size;
    text->size = 0;
    if (text->failed) return tft_error_no_memory();
    if (!out->for_first_rank) return tft_run_write(out->run, out->file, text->data, size);
    tft_text_append(out->for_first_rank, text->data, size);
    return out->for_first_rank->failed ? tft_error_no_memory() : NULL;
}

/* Waits for the slice even after an error, as it reads the batch. */
static tft_error *finish_slice(slice *part, tft_error *earlier)
{
    if (part->has_thread) {
        pthread_join(part->thread, NULL);
    } else if (!earlier) {
        format_slice(part);
    }
    part->has_thread = false;
    return earlier ? earlier : write_text(part->out, &part->text);
}

static tft_error *write_part(const writer *out, const tft_batch *batch, int64_t first_row, int64_t end_row)
{
    int64_t slice_rows = tft_divide_up(SLICE_CELLS, out->column_count);
    int64_t count = tft_divide_up(end_row - first_row, slice_rows);
    int64_t started = 0;
    tft_error *error = NULL;
    for (int64_t done = 0; done < (error ? started : count); done++) {
        for (; !error && started < tft_min(count, done + out->thread_count); started++) {
            slice *part = &out->slices[started % out->thread_count];
            part->batch = batch;
            part->first_row = first_row + started * slice_rows;
            part->end_row = tft_min(part->first_row + slice_rows, end_row);
            if (count > 1 && out->thread_count > 1)
                part->has_thread = pthread_create(&part->thread, NULL, format_slice, part) == 0;
        }
        error = finish_slice(&out->slices[done % out->thread_count], error);
    }
    return error;
}

static tft_error *write_batch(void *self, const tft_batch *batch)
{
    const writer *out = self;
    return out->for_first_rank ? NULL : write_part(out, batch, 0, batch->row_count);
}

static tft_error *write_batch_together(void *self, const tft_batch *batch)
{
    const writer *out = self;
    const tft_runtime *runtime = tft_run_runtime(out->run);
    int rank = tft_runtime_rank(runtime);
    TFT_TRY(write_part(out, batch, tft_ranks_share(runtime, rank, batch->row_count),
                       tft_ranks_share(runtime, rank + 1, batch->row_count)));
    tft_text *own = out->for_first_rank ? out->for_first_rank : &(tft_text){0};
    tft_arena arena = {0};
    tft_gathered all;
    tft_error *error = tft_ranks_gather(runtime, &arena, own->data, (int64_t)own->size, &all);
    if (!error)
        error = tft_run_write(out->run, out->file, all.data, (size_t)all.starts[tft_runtime_rank_count(runtime)]);
    own->size = 0;
    tft_arena_clear(&arena);
    return error;
}

static bool is_shared_by_ranks(const writer *out, const tft_table *table)
{
    return tft_runtime_rank_count(tft_run_runtime(out->run)) > 1 &&
           table->struct_size > offsetof(tft_table, is_same_on_ranks) && table->is_same_on_ranks;
}

static tft_error *write_header(const writer *out, const tft_table *table)
{
    tft_text *line = &out->slices[0].text;
    for (int i = 0; i < table->column_count; i++) {
        append_text(line, table->column_names[i]);
        tft_text_append(line, i + 1 < table->column_count ? "," : "\n", 1);
    }
    return write_text(out, line);
}

static tft_error *write_rows(writer *out, tft_arena *arena, const tft_table *table)
{
    if (tft_table_zone(table)) TFT_TRY(tft_zone_load(arena, tft_table_zone(table), &out->zone));
    for (int i = 0; i < table->column_count; i++) out->columns[i] = (tft_column){i, table->column_types[i]};
    for (int i = 0; i < out->thread_count; i++) {
        out->slices[i].out = out;
        out->slices[i].numbers = tft_arena_array(arena, out->column_count + 1, NUMBER_TEXT_BYTES);
        if (!out->slices[i].numbers) return tft_error_no_memory();
    }
    if (!out->for_first_rank) TFT_TRY(write_header(out, table));
    return table->scan(table, out->columns, out->column_count,
                       is_shared_by_ranks(out, table) ? write_batch_together : write_batch, out);
}

tft_error *write_csv(tft_node *node, tft_run *run, const tft_table *table)
{
    tft_text waiting = {0};
    writer out = {
        .run = run,
        .column_count = table->column_count,
        .writes_nan = tft_node_int(node, "nan"),
        .thread_count = (int)tft_min(tft_runtime_threads(tft_run_runtime(run)), MOST_THREADS),
        .for_first_rank = tft_runtime_rank(tft_run_runtime(run)) ? &waiting : NULL,
    };
    TFT_TRY(tft_run_stage(run, tft_node_string(node, "path"), &out.file));
    tft_arena arena = {0};
    out.columns = tft_arena_array(&arena, out.column_count, sizeof *out.columns);
    out.slices = tft_arena_array(&arena, out.thread_count, sizeof *out.slices);
    tft_error *error = out.columns && out.slices ? write_rows(&out, &arena, table) : tft_error_no_memory();
    for (int i = 0; out.slices && i < out.thread_count; i++) tft_text_clear(&out.slices[i].text);
    tft_text_clear(&waiting);
    tft_arena_clear(&arena);
    return error;
}

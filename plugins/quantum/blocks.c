/* Computes a Gram matrix in blocks. The smaller set of samples is *held*: a panel of its blocks stays on the device as
 * states, while the other set *passes* by, a block at a time. If one panel takes all, each state is prepared once.
 * In K(X, X), what passes a panel is the samples before it, and the panel then meets itself on one triangle. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/blocks.h>

#include "gram.h"

enum {
    USUAL_TILE = 1024,
    TILE_MULTIPLE = 128, /* of every tile of the product's kernels */
    FEW_BLOCKS = 2,      /* in a panel, when states are not precomputed */
};
enum { MARK_ROW, MARK_COLUMN, MARK_PLACE_IN_PANEL };

/* One of the two sets of samples, and room for some blocks of its states on the device. */
typedef struct side {
    const circuit *circuit;
    const double *features;
    int64_t count;
    int64_t tile, block_bytes, blocks;
    void *states;
    int task;
} side;

/* Some samples, and where their states are. */
typedef struct state_block {
    int64_t first, count;
    tft_window window;
} state_block;

typedef struct progress {
    const gram_job *job;
    gram_outcome *outcome;
    tft_runtime *runtime;
    tft_device *device, *host;
    gram_matrix matrix; /* of K(X, Y), only the band */
    int64_t first_row;  /* of a band of K(X, X); the samples before it only pass */
    side held, passing;
    bool is_symmetric, holds_columns;
    int product_task;

    int passes_done;    /* over the whole matrix */
    int64_t rows_done;  /* the held samples whose entries are all in the matrix */
    int64_t pairs_seen; /* for the progress bar */
    /* For each block of the panel. They count once its rows are whole, as a new round computes the others again. */
    moments *open_rows;
} progress;

/* Kernels are compiled and tuned for a block's shape, so sets of similar sizes get one shape while that is cheap. */
static int64_t size_class(const progress *p, int64_t count)
{
    enum { CHEAP_BYTES = 256 << 20 };
    if (p->device == p->host) return count;
    int64_t power = 64;
    while (power < count) power *= 2;
    tft_tensor state = circuit_states(&p->job->circuit, 1);
    if (power <= CHEAP_BYTES / tft_tensor_span_bytes(&state)) return power;
    return count > TILE_MULTIPLE ? tft_round_up(count, TILE_MULTIPLE) : count;
}

static int64_t pair_count(const progress *p)
{
    if (!p->is_symmetric) return p->held.count * p->passing.count;
    return (p->held.count - p->first_row) * (p->held.count + p->first_row - 1) / 2;
}

static void emit_state_block(void *self, tft_slot *slot, tft_builder *builder)
{
    const side *s = self;
    tft_value *extent = tft_slot_upload(slot, TFT_TENSOR(TFT_I64, EXTENT_SIZE));
    tft_value *angles = tft_slot_upload(slot, TFT_TENSOR(TFT_F64, s->tile, s->circuit->qubits));
    /* The host scales the features, so that one compiled kernel serves every scale. */
    circuit unscaled = *s->circuit;
    unscaled.scale = 1;
    tft_slot_write(slot, emit_states(builder, &unscaled, angles, extent));
}

static void emit_product_block(void *self, tft_slot *slot, tft_builder *builder)
{
    const progress *p = self;
    const circuit *c = &p->job->circuit;
    tft_value *extent = tft_slot_upload(slot, TFT_TENSOR(TFT_I64, EXTENT_SIZE));
    tft_value *rows = tft_slot_read(slot, circuit_states(c, p->held.tile));
    tft_value *columns = tft_slot_read(slot, circuit_states(c, p->passing.tile));
    tft_slot_download(slot, emit_overlaps(builder, rows, columns, extent, p->job->matrix.dtype));
}

/* Worth a progress bar. A classifier computes many small matrices, each of which would leave a line. */
static bool is_long(const progress *p)
{
    const double fewest_bytes = 1e10; /* of one state for each pair: about 0.1 s on two cores */
    tft_tensor state = circuit_states(&p->job->circuit, 1);
    return p->passing.count > p->passing.tile &&
           (double)pair_count(p) * (double)tft_tensor_span_bytes(&state) >= fewest_bytes;
}

static void count_block(progress *p, const gram_block *block, moments found, moments *open_rows)
{
    moments_add(open_rows, found);
    if (!p->passes_done) {
        p->outcome->blocks++;
        p->pairs_seen += (int64_t)found.count;
        if (found.count && is_long(p)) tft_progress(p->runtime, "Gram matrix", p->pairs_seen, pair_count(p), "");
    }
    bool ends_rows = p->is_symmetric ? block->is_triangle : block->first_column + block->width == p->passing.count;
    if (!ends_rows) return;
    if (!p->passes_done) moments_add(&p->outcome->off_diagonal, *open_rows);
    *open_rows = (moments){0};
    p->rows_done = block->first_row + block->height;
}

static tft_error *collect_product(void *self, const tft_block *block)
{
    progress *p = self;
    const int64_t *extent = block->uploads[0].data;
    gram_block done = {
        .values = block->downloads[0].data,
        .stride = p->passing.tile,
        .first_row = block->marks[MARK_ROW],
        .first_column = block->marks[MARK_COLUMN],
        .height = extent[EXTENT_ROWS],
        .width = extent[EXTENT_COLUMNS],
        .is_triangle = extent[EXTENT_IS_TRIANGLE],
        .as_is = !p->holds_columns,
        .turned = p->holds_columns || p->is_symmetric,
    };
    moments found = {0};
    TFT_TRY(matrix_place(p->host, p->matrix, done, &found));
    count_block(p, &done, found, &p->open_rows[block->marks[MARK_PLACE_IN_PANEL]]);
    return NULL;
}

static tft_error *add_side(progress *p, tft_stream *stream, side *s, int64_t tile, const char *name)
{
    /* No device has room for more, and a tensor that could not even be described would hide the bytes needed. */
    const int64_t most_amplitudes = INT64_C(1) << 38;
    s->tile = tft_min(tile, size_class(p, s->count));
    if (!s->circuit->is_product) s->tile = tft_min(s->tile, most_amplitudes >> s->circuit->qubits);
    tft_tensor states = circuit_states(s->circuit, s->tile);
    s->block_bytes = tft_round_up(tft_tensor_span_bytes(&states), 256);
    int64_t blocks = tft_divide_up(s->count, s->tile);
    /* In K(X, X) nothing passes a set that is one block. */
    if (p->is_symmetric && s == &p->passing && blocks == 1 && !p->first_row) blocks = 0;
    tft_task task = {sizeof task, name, s, emit_state_block, .expected_blocks = blocks * (1 + p->job->repeats)};
    return tft_stream_add_task(stream, &task, &s->task);
}

/* A second passing block is prepared while the first is in use, but a longer panel saves more. */
static void share_memory(progress *p, int64_t spare_bytes)
{
    side *held = &p->held;
    side *passing = &p->passing;
    int64_t wanted = tft_divide_up(held->count - (p->job->repeats ? p->first_row : p->rows_done), held->tile);
    bool precomputes = tft_runtime_number(p->runtime, "precompute", 1) != 0;
    int64_t most = precomputes ? wanted : tft_min(wanted, FEW_BLOCKS);
    bool is_alone = p->is_symmetric && !p->rows_done && most == wanted &&
                    (wanted == 1 || wanted <= spare_bytes / held->block_bytes);
    bool is_roomy = (spare_bytes - 2 * passing->block_bytes) / held->block_bytes >= tft_min(most, 4);
    passing->blocks = is_alone ? 0 : is_roomy && passing->count > passing->tile ? 2 : 1;
    held->blocks =
        tft_max(tft_min(most, (spare_bytes - passing->blocks * passing->block_bytes) / held->block_bytes), 1);
}

static tft_error *prepare_round(void *self, tft_stream *stream, int64_t tile)
{
    progress *p = self;
    TFT_TRY(add_side(p, stream, &p->held, tile, "held_state"));
    TFT_TRY(add_side(p, stream, &p->passing, tile, "passing_state"));
    int64_t down = tft_divide_up(p->held.count, p->held.tile);
    int64_t blocks = p->is_symmetric ? down * (down + 1) / 2 : down * tft_divide_up(p->passing.count, p->passing.tile);
    tft_task task = {sizeof task, "gram", p, emit_product_block, collect_product, blocks * (1 + p->job->repeats)};
    TFT_TRY(tft_stream_add_task(stream, &task, &p->product_task));
    share_memory(p, tft_stream_spare_bytes(stream));
    TFT_TRY(tft_stream_reserve(stream, "held_states", p->held.blocks * p->held.block_bytes, &p->held.states));
    if (!p->passing.blocks) return NULL;
    return tft_stream_reserve(stream, "passing_states", p->passing.blocks * p->passing.block_bytes, &p->passing.states);
}

/* Block `index` of the samples from `first` to `end`. Blocks take the side's room in turn. */
static state_block block_of(const side *s, int64_t first, int64_t end, int64_t index)
{
    first += index * s->tile;
    return (state_block){first, tft_min(s->tile, end - first), {s->states, index % s->blocks * s->block_bytes}};
}

static tft_error *submit_states(progress *p, tft_stream *stream, const side *s, state_block states)
{
    tft_block *block = NULL;
    TFT_TRY(tft_stream_next(stream, s->task, &block));
    const int64_t extent[EXTENT_SIZE] = {states.count};
    memcpy(block->uploads[0].data, extent, sizeof extent);
    const double *features = s->features + states.first * s->circuit->qubits;
    double *angles = block->uploads[1].data;
    int64_t count = states.count * s->circuit->qubits;
    for (int64_t i = 0; i < count; i++) angles[i] = s->circuit->scale * features[i];
    block->uploads[1].size_bytes = count * (int64_t)sizeof *angles;
    block->windows[0] = states.window;
    if (!p->passes_done) p->outcome->states_prepared += states.count;
    return tft_stream_submit(stream, block);
}

static tft_error *submit_product(progress *p, tft_stream *stream, state_block rows, state_block columns)
{
    tft_block *block = NULL;
    TFT_TRY(tft_stream_next(stream, p->product_task, &block));
    const int64_t extent[EXTENT_SIZE] = {rows.count, columns.count, p->is_symmetric && rows.first == columns.first};
    memcpy(block->uploads[0].data, extent, sizeof extent);
    block->marks[MARK_ROW] = rows.first;
    block->marks[MARK_COLUMN] = columns.first;
    block->marks[MARK_PLACE_IN_PANEL] = rows.window.offset_bytes / p->held.block_bytes;
    block->windows[0] = rows.window;
    block->windows[1] = columns.window;
    block->downloads[0].size_bytes = rows.count * p->passing.tile * tft_dtype_bytes(p->job->matrix.dtype);
    return tft_stream_submit(stream, block);
}

static tft_error *pass_panel(progress *p, tft_stream *stream, int64_t first, int64_t end)
{
    int64_t passing_end = p->is_symmetric ? first : p->passing.count;
    for (int64_t j = 0; j * p->passing.tile < passing_end; j++) {
        state_block columns = block_of(&p->passing, 0, passing_end, j);
        TFT_TRY(submit_states(p, stream, &p->passing, columns));
        for (int64_t i = 0; first + i * p->held.tile < end; i++)
            TFT_TRY(submit_product(p, stream, block_of(&p->held, first, end, i), columns));
    }
    return NULL;
}

static tft_error *submit_within_panel(progress *p, tft_stream *stream, int64_t first, int64_t end, int64_t i, int64_t j)
{
    return submit_product(p, stream, block_of(&p->held, first, end, i), block_of(&p->held, first, end, j));
}

/* Only a first panel may end early for a new round, since no work on its later rows is lost. */
static tft_error *run_panel(progress *p, tft_stream *stream, int64_t first, int64_t end)
{
    int64_t blocks = tft_divide_up(end - first, p->held.tile);
    for (int64_t i = 0; i < blocks; i++) TFT_TRY(submit_states(p, stream, &p->held, block_of(&p->held, first, end, i)));
    TFT_TRY(pass_panel(p, stream, first, end));
    for (int64_t i = 0; p->is_symmetric && i < blocks; i++) {
        /* Row i ends, and row i + 1 starts just before it does: so the tuner, which times the first block, meets a
         * whole one and not a triangle. */
        if (first == 0 && i > 0 && tft_stream_should_resize(stream)) return NULL;
        for (int64_t j = 1; j < i; j++) TFT_TRY(submit_within_panel(p, stream, first, end, i, j));
        if (i + 1 < blocks) TFT_TRY(submit_within_panel(p, stream, first, end, i + 1, 0));
        TFT_TRY(submit_within_panel(p, stream, first, end, i, i));
    }
    return NULL;
}

static tft_error *run_panels(progress *p, tft_stream *stream)
{
    int64_t panel = p->held.blocks * p->held.tile;
    for (int64_t first = p->rows_done; first < p->held.count; first += panel) {
        TFT_TRY(run_panel(p, stream, first, tft_min(first + panel, p->held.count)));
        if (first + panel < p->held.count && tft_stream_should_resize(stream)) break;
    }
    return tft_stream_drain(stream);
}

static tft_error *run_round(void *self, tft_stream *stream)
{
    progress *p = self;
    free(p->open_rows);
    p->open_rows = calloc((size_t)p->held.blocks, sizeof *p->open_rows);
    if (!p->open_rows) return tft_error_no_memory();
    p->outcome->tile = p->passing.tile;
    p->pairs_seen = (int64_t)p->outcome->off_diagonal.count;
    for (; p->passes_done <= p->job->repeats; p->passes_done++) {
        bool is_whole = p->rows_done == p->first_row;
        double start = tft_seconds();
        TFT_TRY(run_panels(p, stream));
        double seconds = tft_seconds() - start;
        if (p->passes_done) p->outcome->repeat_seconds += seconds;
        if (p->rows_done < p->held.count) return NULL;
        double *best = &p->outcome->warm_seconds;
        if (p->passes_done && is_whole) *best = fmin(*best ? *best : INFINITY, seconds);
        p->rows_done = p->first_row;
    }
    return NULL;
}

/* Which set is held does not depend on the band, as it decides how an entry is rounded. */
static void take_band(progress *p, gram_band band)
{
    const gram_job *job = p->job;
    side rows = {&job->circuit, job->rows, band.end};
    side columns = rows;
    p->matrix = job->matrix;
    p->is_symmetric = !job->columns;
    p->holds_columns = job->matrix.width < job->matrix.height;
    p->rows_done = p->first_row = p->is_symmetric ? band.first : 0;
    if (job->columns) {
        rows = (side){&job->circuit, job->rows + band.first * job->circuit.qubits, band.end - band.first};
        columns = (side){&job->circuit, job->columns, job->matrix.width};
        if (band.first)
            p->matrix.values =
                (char *)p->matrix.values + band.first * p->matrix.width * tft_dtype_bytes(p->matrix.dtype);
    }
    p->held = p->holds_columns ? columns : rows;
    p->passing = p->holds_columns ? rows : columns;
}

tft_error *gram_compute(tft_run *run, const tft_node *node, const gram_job *job, gram_band rows,
                        gram_outcome *out_outcome)
{
    const circuit *c = &job->circuit;
    progress p = {job, out_outcome, tft_run_runtime(run)};
    *out_outcome = (gram_outcome){0};
    take_band(&p, rows);
    TFT_TRY(tft_runtime_device(p.runtime, &p.device));
    TFT_TRY(tft_runtime_host_device(p.runtime, &p.host));
    char kind[96];
    snprintf(kind, sizeof kind, "gram %s of %d qubits, embedding %d, %d stages, %s%s",
             p.is_symmetric ? "triangle" : "rectangle", c->qubits, c->embedding, c->stages,
             tft_dtype_name(c->precision), c->is_product ? ", closed form" : "");
    tft_job blocks = {sizeof blocks,
                      "the Gram matrix",
                      &p,
                      prepare_round,
                      run_round,
                      .items = size_class(&p, p.passing.count),
                      .usual_tile = USUAL_TILE,
                      .tile_multiple = TILE_MULTIPLE,
                      .kind = kind,
                      .work = (double)(pair_count(&p) + 1) * (1 + job->repeats)};
    tft_error *error =
        tft_run_is_dry(run) ? tft_job_describe(p.device, &blocks, run, node) : tft_job_run(p.device, &blocks);
    free(p.open_rows);
    out_outcome->is_resident = out_outcome->states_prepared == p.held.count + (p.is_symmetric ? 0 : p.passing.count);
    return error;
}

/* Jobs that stream in blocks, and the switches that steer them. The job gives 2 x^2 for each row of x in two tasks,
 * which meet in a ring of windows, so a block that runs too early or too late spoils the result. */
#include <dlfcn.h>
#include <glob.h>
#include <tftrun/blocks.h>
#include <unistd.h>

#include "support.h"

enum { ROWS = 403, WIDTH = 256, USUAL_TILE = 16, BLOCKS = 26, RING = 3 };
enum { BLOCK_BYTES = USUAL_TILE * WIDTH * sizeof(float) };

typedef struct squares {
    tft_runtime *runtime;
    int64_t tile, done;
    int square_task, double_task;
    void *ring, *ballast;
    int64_t ballast_bytes; /* reserved for each row of a tile, and never used */
    int64_t failing_row;   /* whose block cannot be collected; 0 for none */
    int64_t window_shift_bytes;
    double work;
} squares;

static float input_at(int64_t index)
{
    return (float)(index % 1021);
}

static void emit_square(void *self, tft_slot *slot, tft_builder *builder)
{
    tft_value *x = tft_slot_upload(slot, TFT_TENSOR(TFT_F32, ((squares *)self)->tile, WIDTH));
    tft_slot_write(slot, tft_multiply(builder, x, x));
}

static void emit_double(void *self, tft_slot *slot, tft_builder *builder)
{
    tft_value *square = tft_slot_read(slot, TFT_TENSOR(TFT_F32, ((squares *)self)->tile, WIDTH));
    tft_slot_download(slot, tft_add(builder, square, square));
}

static tft_error *collect(void *self, const tft_block *block)
{
    squares *job = self;
    const float *values = block->downloads[0].data;
    int64_t rows = tft_min(job->tile, ROWS - job->done);
    ck_assert_int_eq(block->marks[0], job->done);
    if (job->failing_row && job->failing_row < job->done + rows) return tft_failure("the disk is full");
    int64_t wrong = 0;
    for (int64_t i = 0; i < rows * WIDTH; i++)
        wrong += values[i] != 2 * input_at(job->done * WIDTH + i) * input_at(job->done * WIDTH + i);
    ck_assert_msg(!wrong, "%lld values are wrong from row %lld on", (long long)wrong, (long long)job->done);
    job->done += rows;
    return NULL;
}

static int64_t window_bytes(const squares *job)
{
    return job->tile * WIDTH * (int64_t)sizeof(float);
}

static tft_error *prepare(void *self, tft_stream *stream, int64_t tile)
{
    squares *job = self;
    int64_t blocks = tft_divide_up(ROWS, tile);
    job->tile = tile;
    tft_task square = {sizeof square, "square", job, emit_square, NULL, blocks};
    tft_task twice = {sizeof twice, "double", job, emit_double, collect, blocks};
    TFT_TRY(tft_stream_add_task(stream, &square, &job->square_task));
    TFT_TRY(tft_stream_add_task(stream, &twice, &job->double_task));
    if (job->ballast_bytes) TFT_TRY(tft_stream_reserve(stream, "ballast", tile * job->ballast_bytes, &job->ballast));
    return tft_stream_reserve(stream, "ring", RING * window_bytes(job), &job->ring);
}

/* The ring is walked unevenly, so that a slot's window moves from block to block. */
static tft_error *submit_rows(squares *job, tft_stream *stream, int64_t first)
{
    int64_t place = first / job->tile % 5 % RING;
    tft_window window = {job->ring, place * window_bytes(job) + job->window_shift_bytes};
    tft_block *block = NULL;
    TFT_TRY(tft_stream_next(stream, job->square_task, &block));
    for (int64_t i = 0; i < job->tile * WIDTH; i++) ((float *)block->uploads[0].data)[i] = input_at(first * WIDTH + i);
    block->windows[0] = window;
    TFT_TRY(tft_stream_submit(stream, block));
    TFT_TRY(tft_stream_next(stream, job->double_task, &block));
    block->marks[0] = first;
    block->windows[0] = window;
    return tft_stream_submit(stream, block);
}

static tft_error *submit_all(void *self, tft_stream *stream)
{
    squares *job = self;
    for (int64_t first = job->done; first < ROWS && !tft_stream_should_resize(stream); first += job->tile)
        TFT_TRY(submit_rows(job, stream, first));
    return NULL;
}

/* `options` are NAME=VALUE, between spaces. Nothing is learnt unless they say so. */
static tft_error *try_job(squares *job, const char *options)
{
    job->runtime = make_runtime(NULL, NULL);
    char *rest = tft_arena_format(&scratch, "learn-tiles=false %s", options);
    for (char *name = strtok_r(rest, " =", &rest); name; name = strtok_r(NULL, " =", &rest))
        MUST(tft_runtime_set_option(job->runtime, name, strtok_r(NULL, " ", &rest)));
    tft_device *device = NULL;
    MUST(tft_runtime_device(job->runtime, &device));
    tft_job whole = {sizeof whole, "the squares", job, prepare, submit_all, ROWS, USUAL_TILE, 4, "squares", job->work};
    return tft_job_run(device, &whole);
}

static squares run_job(squares job, const char *options)
{
    MUST(try_job(&job, options));
    ck_assert_int_eq(job.done, ROWS);
    return job;
}

static int64_t counter(squares job, const char *name)
{
    return (int64_t)*tft_runtime_counter(job.runtime, name);
}

static void must_fail(tft_error *error, tft_error_kind kind, const char *expected)
{
    ck_assert_msg(error && strstr(tft_error_message(error), expected), "expected: %s; got: %s", expected,
                  error ? tft_error_message(error) : "no error");
    ck_assert_int_eq(tft_error_get_kind(error), kind);
    tft_error_destroy(error);
}

START_TEST(any_tile_serves)
{
    ck_assert_int_eq(counter(run_job((squares){0}, ""), "double_blocks"), BLOCKS);
    ck_assert_int_eq(counter(run_job((squares){0}, "state-tile=7"), "double_blocks"), 58);
    ck_assert_int_eq(counter(run_job((squares){0}, "state-tile=1000000"), "largest_tile"), ROWS);
    must_refuse(try_job(&(squares){0}, "state-tile=0"), "--state-tile is 0");
}
END_TEST

START_TEST(a_failure_ends_the_job_and_its_collecting)
{
    squares job = {.failing_row = 100};
    must_fail(try_job(&job, ""), TFT_ERROR_FAILURE, "the disk is full");
    ck_assert_int_eq(job.done, 96);
    must_fail(try_job(&(squares){.window_shift_bytes = 4}, ""), TFT_ERROR_FAILURE, "a window that is not aligned");
}
END_TEST

START_TEST(what_cannot_fit_fails_before_any_work)
{
    squares job = {.ballast_bytes = INT64_C(1) << 50};
    must_fail(try_job(&job, ""), TFT_ERROR_NO_MEMORY, "with a tile of 1 it needs 11258999");
    ck_assert_int_eq(counter(job, "square_blocks"), 0);
}
END_TEST

START_TEST(the_profile_names_the_buffers)
{
    squares job = run_job((squares){0}, "profile-memory=true num-streams=1");
    ck_assert_int_eq(counter(job, "peak_bytes.ring"), RING * BLOCK_BYTES);
    ck_assert_int_eq(counter(job, "peak_bytes.uploads"), BLOCK_BYTES);
    ck_assert_int_eq(counter(run_job((squares){0}, ""), "peak_bytes.ring"), 0);
    if (tests_cpu()) return;
    ck_assert_int_eq(counter(job, "uploaded_bytes"), BLOCKS * BLOCK_BYTES);
    ck_assert_int_eq(counter(job, "downloaded_bytes"), BLOCKS * BLOCK_BYTES);
    ck_assert_int_gt(counter(job, "upload_bytes_per_second"), 0);
    ck_assert_int_gt(counter(job, "download_bytes_per_second"), 0);
    ck_assert_double_gt(*tft_runtime_counter(job.runtime, "kernel_seconds.multiply"), 0);
}
END_TEST

static const int widths[] = {1, 2, 3, 4, 9};

START_TEST(blocks_overlap_on_as_many_streams_as_were_asked_for)
{
    squares job = run_job((squares){0}, tft_arena_format(&scratch, "num-streams=%d", widths[_i]));
    ck_assert_int_eq(counter(job, "streams"), widths[_i]);
    ck_assert_int_eq(counter(job, "most_blocks_under_way"), widths[_i]);
}
END_TEST

/* Each of the four slots launches its first block, and records its second. */
START_TEST(later_blocks_replay_a_graph)
{
    squares with = run_job((squares){0}, "");
    ck_assert_int_eq(counter(with, "kernel_launches"), 4);
    ck_assert_int_eq(counter(with, "graph_captures"), 4);
    ck_assert_int_eq(counter(with, "graph_replays"), 2 * BLOCKS - 4);
    ck_assert_int_gt(counter(with, "graph_updates"), 0);
    squares without = run_job((squares){0}, "cuda-graphs=false");
    ck_assert_int_eq(counter(without, "kernel_launches"), 2 * BLOCKS);
    ck_assert_int_eq(counter(without, "graph_captures") + counter(without, "graph_replays"), 0);
}
END_TEST

static int64_t peak_that_the_driver_saw(void)
{
    int64_t (*peak_bytes)(void) = NULL;
    *(void **)&peak_bytes = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "emulated_peak_bytes");
    ck_assert(peak_bytes);
    return peak_bytes();
}

/* The usual tile takes 16 MB. The cap is 20 MB, of which the context has 6. */
START_TEST(the_cap_holds_all_memory)
{
    setenv("EMULATED_MEMORY", "40000000", 1);
    setenv("EMULATED_CONTEXT", "6000000", 1);
    squares heavy = {.ballast_bytes = 1 << 20};
    squares capped = run_job(heavy, "vram-fraction=0.5");
    ck_assert_int_eq(counter(capped, "largest_tile"), USUAL_TILE / 2);
    ck_assert_int_eq(counter(capped, "memory_cap_bytes"), 20000000);
    ck_assert_int_le(peak_that_the_driver_saw(), counter(capped, "peak_device_bytes"));
    ck_assert_int_le(counter(capped, "peak_device_bytes"), 20000000);
    ck_assert_int_eq(counter(run_job(heavy, ""), "largest_tile"), USUAL_TILE);
    ck_assert_int_gt(peak_that_the_driver_saw(), 20000000);
    must_fail(try_job(&heavy, "vram-fraction=0.1"), TFT_ERROR_NO_MEMORY, "under --vram-fraction");
}
END_TEST

/* The driver would give each of 16384 threads 3 KB more. */
START_TEST(the_cap_counts_stacks)
{
    setenv("EMULATED_MEMORY", "80000000", 1);
    setenv("EMULATED_STACK", "4096", 1);
    must_fail(try_job(&(squares){0}, "vram-fraction=0.5 dynamic-batch=false"), TFT_ERROR_NO_MEMORY,
              "50331648 bytes (50.3 MB) are needed for its stacks");
    ck_assert_int_gt(counter(run_job((squares){0}, ""), "peak_device_bytes"), 50331648);
}
END_TEST

START_TEST(a_given_tile_shrinks_only_if_it_may)
{
    setenv("EMULATED_MEMORY", "16000000", 1);
    squares heavy = {.ballast_bytes = 1 << 20};
    squares shrunk = run_job(heavy, "state-tile=16");
    ck_assert_int_eq(counter(shrunk, "largest_tile"), 8);
    ck_assert_int_eq(counter(shrunk, "tile_shrinks"), 1);
    must_fail(try_job(&heavy, "state-tile=16 dynamic-batch=false"), TFT_ERROR_NO_MEMORY, "lower --state-tile");
}
END_TEST

static const char *const allocations[] = {
    "cuMemAlloc_v2:2:0:1",  "cuMemAlloc_v2:2:1:1",    "cuMemAlloc_v2:2:2:1",
    "cuMemAlloc_v2:2:3:1",  "cuMemAlloc_v2:2:4:1",    "cuMemHostAlloc:2:0:1",
    "cuMemHostAlloc:2:3:1", "cuModuleLoadData:2:1:1", "cuGraphInstantiateWithFlags:2:2:1",
};

START_TEST(blocks_shrink_after_a_failed_allocation_and_grow_back)
{
    setenv("EMULATED_FAIL", allocations[_i], 1);
    squares job = run_job((squares){0}, "");
    ck_assert_int_eq(counter(job, "failed_allocations"), 1);
    ck_assert_int_eq(counter(job, "smallest_tile"), USUAL_TILE / 2);
    ck_assert_int_eq(counter(job, "tile_shrinks"), 1);
    ck_assert_int_eq(counter(job, "tile_growths"), 1);
    ck_assert_int_eq(job.tile, USUAL_TILE);
}
END_TEST

START_TEST(a_failed_allocation_ends_a_job_that_may_not_shrink)
{
    setenv("EMULATED_FAIL", "cuMemAlloc_v2:2:3:1", 1);
    must_fail(try_job(&(squares){0}, "dynamic-batch=false"), TFT_ERROR_NO_MEMORY, "is out of memory");
}
END_TEST

START_TEST(memory_that_never_comes_back_ends_the_job)
{
    setenv("EMULATED_FAIL", "cuMemAlloc_v2:2:3", 1);
    must_fail(try_job(&(squares){0}, ""), TFT_ERROR_NO_MEMORY, "the squares, even with a tile of 1");
}
END_TEST

/* Another program takes all that is free once the slots are made, and no allocation of ours fails. */
START_TEST(blocks_make_room_for_a_neighbour)
{
    setenv("EMULATED_MEMORY", "40000000", 1);
    setenv("EMULATED_NEIGHBOUR", "31500000,10", 1);
    squares job = run_job((squares){.ballast_bytes = 1 << 20}, "state-tile=8");
    ck_assert_int_eq(counter(job, "failed_allocations"), 0);
    ck_assert_int_eq(counter(job, "tile_shrinks"), 1);
    ck_assert_int_lt(job.tile, 8);
}
END_TEST

START_TEST(a_small_job_goes_on_beside_a_neighbour)
{
    setenv("EMULATED_MEMORY", "1000000000", 1);
    setenv("EMULATED_NEIGHBOUR", _i ? "1000000000,10" : "985000000", 1);
    squares job = run_job((squares){0}, "state-tile=8");
    ck_assert_int_eq(counter(job, "tile_shrinks"), 0);
}
END_TEST

/* The tests share compiled kernels, but not a history. */
static void start_own_history(void)
{
    const char *kernels = tft_arena_format(&scratch, "%s/kernels", getenv("TFTRUN_CACHE_DIR"));
    MUST(tft_make_parents("cache/kernels"));
    ck_assert_int_eq(symlink(kernels, "cache/kernels"), 0);
    setenv("TFTRUN_CACHE_DIR", "cache", 1);
}

/* A claim of vast work makes a run the fastest, whatever its time. */
START_TEST(later_runs_start_from_the_best_tiling)
{
    start_own_history();
    run_job((squares){.work = 1e15}, "learn-tiles=true state-tile=8 num-streams=2");
    squares usual = run_job((squares){0}, "learn-tiles=true");
    ck_assert_msg(usual.tile == USUAL_TILE, "a tiling was taken that had beaten no other");
    ck_assert_int_eq(counter(usual, "tilings_recorded"), 1);
    run_job((squares){.work = 1e30}, "state-tile=7");
    run_job((squares){.work = 1e30}, "learn-tiles=true state-tile=7 cuda-graphs=false");
    squares later = run_job((squares){0}, "learn-tiles=true");
    ck_assert_int_eq(later.tile, 8);
    ck_assert_int_eq(counter(later, "streams"), 2);
    ck_assert_int_eq(counter(later, "learnt_tilings"), 1);
    ck_assert_int_eq(run_job((squares){0}, "").tile, USUAL_TILE);
    ck_assert_int_eq(run_job((squares){0}, "learn-tiles=true state-tile=7").tile, 7);
}
END_TEST

START_TEST(slow_runs_do_not_end_a_lead)
{
    start_own_history();
    run_job((squares){.work = 1e12}, "learn-tiles=true");
    run_job((squares){.work = 1e15}, "learn-tiles=true state-tile=8");
    for (int i = 0; i < 16; i++) ck_assert_int_eq(run_job((squares){0}, "learn-tiles=true").tile, 8);
}
END_TEST

START_TEST(a_damaged_history_is_ignored_and_replaced)
{
    start_own_history();
    run_job((squares){0}, "learn-tiles=true");
    run_job((squares){.work = 1e15}, "learn-tiles=true state-tile=8");
    glob_t found;
    ck_assert(glob("cache/history/*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
    ck_assert_int_eq(truncate(found.gl_pathv[0], 32), 0);
    globfree(&found);
    ck_assert_int_eq(run_job((squares){0}, "learn-tiles=true").tile, USUAL_TILE);
    ck_assert_int_eq(counter(run_job((squares){0}, "learn-tiles=true"), "learnt_tilings"), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, any_tile_serves);
    tcase_add_test(tests, a_failure_ends_the_job_and_its_collecting);
    tcase_add_test(tests, what_cannot_fit_fails_before_any_work);
    tcase_add_test(tests, the_profile_names_the_buffers);
    if (tests_cpu()) return;
    tcase_add_loop_test(tests, blocks_overlap_on_as_many_streams_as_were_asked_for, 0, TFT_COUNT(widths));
    tcase_add_test(tests, later_blocks_replay_a_graph);
    tcase_add_test(tests, later_runs_start_from_the_best_tiling);
    tcase_add_test(tests, slow_runs_do_not_end_a_lead);
    tcase_add_test(tests, a_damaged_history_is_ignored_and_replaced);
    if (getenv("TFTRUN_TEST_NEEDS_CARD")) return;
    tcase_add_test(tests, the_cap_holds_all_memory);
    tcase_add_test(tests, the_cap_counts_stacks);
    tcase_add_test(tests, a_given_tile_shrinks_only_if_it_may);
    tcase_add_loop_test(tests, blocks_shrink_after_a_failed_allocation_and_grow_back, 0, TFT_COUNT(allocations));
    tcase_add_test(tests, a_failed_allocation_ends_a_job_that_may_not_shrink);
    tcase_add_test(tests, memory_that_never_comes_back_ends_the_job);
    tcase_add_test(tests, blocks_make_room_for_a_neighbour);
    tcase_add_loop_test(tests, a_small_job_goes_on_beside_a_neighbour, 0, 2);
}

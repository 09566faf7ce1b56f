#include "streams.h"

#include <stdlib.h>
#include <string.h>

struct emulated_stream {
    bool is_lazy;
};

typedef struct pending {
    struct pending *older;
    const emulated_stream *stream;
    int64_t serial;
    int64_t awaited; /* the serial of other work, or 0 */
    emulated_work *work;
    max_align_t argument[];
} pending;

static pending *newest;
static int64_t latest_serial;
static double skipped_seconds;

static void *must_allocate(size_t size_bytes)
{
    void *memory = calloc(1, size_bytes);
    if (!memory) abort();
    return memory;
}

emulated_stream *stream_create(void)
{
    return must_allocate(sizeof(emulated_stream));
}

void stream_destroy(emulated_stream *stream)
{
    stream_wait(stream);
    free(stream);
}

static void add_pending(const emulated_stream *stream, emulated_work *work, const void *argument, size_t argument_bytes)
{
    pending *added = must_allocate(sizeof *added + argument_bytes);
    *added = (pending){newest, stream, ++latest_serial, .work = work};
    if (argument) memcpy(added->argument, argument, argument_bytes);
    newest = added;
}

int stream_queue(emulated_stream *stream, emulated_work *work, const void *argument, size_t argument_bytes)
{
    if (!stream || !stream->is_lazy) return work(argument);
    add_pending(stream, work, argument, argument_bytes);
    return 0;
}

typedef struct copy {
    void *to;
    const void *from;
    unsigned char value;
    size_t size_bytes;
} copy;

static int do_copy(const void *argument)
{
    const copy *wanted = argument;
    if (wanted->from) memcpy(wanted->to, wanted->from, wanted->size_bytes);
    if (!wanted->from) memset(wanted->to, wanted->value, wanted->size_bytes);
    return 0;
}

int stream_copy(emulated_stream *stream, void *to, const void *from, unsigned char value, size_t size_bytes)
{
    return stream_queue(stream, do_copy, &(copy){to, from, value, size_bytes}, sizeof(copy));
}

void stream_follow(emulated_stream *stream, const emulated_event *event)
{
    stream->is_lazy = true;
    add_pending(stream, NULL, NULL, 0);
    newest->awaited = event->serial;
}

static bool is_ready(const pending *work)
{
    for (const pending *other = work->older; other; other = other->older) {
        if (other->stream == work->stream || other->serial == work->awaited) return false;
    }
    return true;
}

/* The oldest work is always ready. */
static int do_newest_ready(void)
{
    pending **link = &newest;
    while (!is_ready(*link)) link = &(*link)->older;
    pending *chosen = *link;
    *link = chosen->older;
    int status = chosen->work ? chosen->work(chosen->argument) : 0;
    free(chosen);
    return status;
}

static bool has_pending(const emulated_stream *stream, int64_t serial)
{
    for (const pending *work = newest; work; work = work->older) {
        if (serial ? work->serial == serial : !stream || work->stream == stream) return true;
    }
    return false;
}

static int work_while_pending(const emulated_stream *stream, int64_t serial)
{
    int first_failure = 0;
    while (has_pending(stream, serial)) {
        int status = do_newest_ready();
        if (!first_failure) first_failure = status;
    }
    return first_failure;
}

int stream_wait(const emulated_stream *stream)
{
    return work_while_pending(stream, 0);
}

static int note_time(const void *argument)
{
    (*(emulated_event *const *)argument)->seconds = tft_seconds() + skipped_seconds;
    return 0;
}

void event_record(emulated_event *event, emulated_stream *stream)
{
    *event = (emulated_event){0};
    stream_queue(stream, note_time, &event, sizeof(emulated_event *));
    if (event->seconds == 0) event->serial = latest_serial;
}

int event_wait(const emulated_event *event)
{
    return event->serial ? work_while_pending(NULL, event->serial) : 0;
}

void streams_skip_time(double seconds)
{
    skipped_seconds += seconds;
}

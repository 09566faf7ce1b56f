/* The stand-in's streams and events.
 *
 * A stream that has never waited for an event does its work at once. Any other does it as late as it may, when the host
 * waits for it, and of the work that is ready then the newest goes first. So a missing wait, on the host or between
 * streams, shows as a wrong result. */
#ifndef EMULATOR_STREAMS_H
#define EMULATOR_STREAMS_H

#include <tftrun/support.h>

typedef struct emulated_stream emulated_stream;

typedef struct emulated_event {
    int64_t serial; /* of the work that records it */
    double seconds; /* 0 until that is done */
} emulated_event;

/* Work gives a status of the driver, as do the functions that may have done some. */
typedef int emulated_work(const void *argument);

emulated_stream *stream_create(void);
void stream_destroy(emulated_stream *stream);
/* The argument is copied. */
int stream_queue(emulated_stream *stream, emulated_work *work, const void *argument, size_t argument_bytes);
/* Fills with `value` where `from` is NULL. */
int stream_copy(emulated_stream *stream, void *to, const void *from, unsigned char value, size_t size_bytes);
void stream_follow(emulated_stream *stream, const emulated_event *event);
/* NULL for all streams. */
int stream_wait(const emulated_stream *stream);

void event_record(emulated_event *event, emulated_stream *stream);
int event_wait(const emulated_event *event);
/* Puts the clock of events ahead. */
void streams_skip_time(double seconds);

#endif

#include "journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define EVENT_FILES "events.out.tfevents.*.tftrun"

/* Seconds since 1970, to the millisecond. */
static double wall_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + round((double)now.tv_nsec / 1e6) / 1e3;
}

static void append_line(tft_text *lines, const json_t *record)
{
    char *line = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(13));
    if (line) tft_text_format(lines, "%s\n", line);
    lines->failed |= !line;
    free(line);
}

/* Each real of `values` but the time is a scalar, as is each counter, and an object within it is a group of them. */
static void append_scalars(tft_text *events, const json_t *record, const char *group, json_t *values)
{
    int64_t step = tft_json_integer_at(record, json_object_get(record, "trial") ? "trial" : "step");
    bool are_counters = strcmp(json_string_value(json_object_get(record, "stage")), "counters") == 0;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(values, key, value)
    {
        char tag[512];
        snprintf(tag, sizeof tag, "%s/%s", group, key);
        if (json_is_object(value)) append_scalars(events, record, tag, value);
        if ((are_counters ? json_is_number(value) : json_is_real(value)) && strcmp(key, "time") != 0)
            tensorboard_scalar(events, tft_json_number_at(record, "time"), step, tag, json_number_value(value));
    }
}

static void append_settings(tft_text *events, const json_t *record, const char *group, json_t *values)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(values, key, value)
    {
        char tag[512];
        snprintf(tag, sizeof tag, "%s/%s", group, key);
        if (json_is_object(value)) {
            append_settings(events, record, tag, value);
        } else if (values != record || (strcmp(key, "time") != 0 && strcmp(key, "stage") != 0)) {
            char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(13));
            events->failed |= !text;
            if (text)
                tensorboard_text(events, tft_json_number_at(record, "time"), tag,
                                 json_is_string(value) ? json_string_value(value) : text);
            free(text);
        }
    }
}

/* The tags are such as training/loss, for later members training_2/loss, and for folds validation_1/f1. */
static void append_events(tft_text *events, json_t *record)
{
    const char *stage = json_string_value(json_object_get(record, "stage"));
    long long member = tft_json_integer_at(record, "member");
    long long fold = tft_json_integer_at(record, "fold");
    char group[64];
    if (!stage) return;
    snprintf(group, sizeof group, "%.20s", stage);
    if (member > 1) snprintf(group, sizeof group, "%.20s_%lld", stage, member);
    if (fold) snprintf(group, sizeof group, "%.20s_%lld", stage, fold);
    if (strcmp(stage, "settings") == 0) {
        append_settings(events, record, group, record);
    } else {
        append_scalars(events, record, group, record);
    }
}

/* TensorBoard follows a new run only in a file of a new name, and would join it to any earlier file's steps. */
static void remove_earlier_events(const char *directory)
{
    DIR *listing = opendir(directory);
    if (!listing) return;
    for (const struct dirent *entry = NULL; (entry = readdir(listing));) {
        if (fnmatch(EVENT_FILES, entry->d_name, 0) == 0) unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
}

/* Gives an errno. A full disk takes the start of a record, which is then cut off again. */
static int append_whole(int descriptor, const tft_text *content)
{
    off_t earlier_bytes = lseek(descriptor, 0, SEEK_END);
    for (size_t done = 0; done < content->size;) {
        ssize_t count = write(descriptor, content->data + done, content->size - done);
        int cause = count < 0 && errno != EINTR ? errno : 0;
        if (cause) return ftruncate(descriptor, earlier_bytes) == 0 ? cause : errno;
        if (count > 0) done += (size_t)count;
    }
    return 0;
}

static tft_error *append_to_file(const char *path, const tft_text *content)
{
    int descriptor = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    int cause = descriptor < 0 ? errno : append_whole(descriptor, content);
    if (descriptor >= 0 && close(descriptor) != 0 && !cause) cause = errno;
    return cause ? tft_failure("cannot write %s: %s", path, strerror(cause)) : NULL;
}

/* Clears `content`. */
static tft_error *write_out(const journal *log, const char *path, tft_text *content)
{
    tft_error *error = content->failed ? tft_error_no_memory() : NULL;
    if (!error) error = log->written ? append_to_file(path, content) : tft_replace_file(path, content);
    tft_text_clear(content);
    return error;
}

static tft_error *write_lines(const journal *log)
{
    tft_text lines = {0};
    for (size_t i = log->written; i < json_array_size(log->records); i++)
        append_line(&lines, json_array_get(log->records, i));
    return write_out(log, log->log_path, &lines);
}

static tft_error *write_events(journal *log)
{
    tft_text events = {0};
    if (!log->written) {
        remove_earlier_events(log->event_directory);
        tft_text_clear(&log->event_path);
        tft_text_format(&log->event_path, "%s/events.out.tfevents.%.3f.tftrun", log->event_directory, wall_time());
        tensorboard_start(&events, tft_json_number_at(json_array_get(log->records, 0), "time"));
    }
    for (size_t i = log->written; i < json_array_size(log->records); i++)
        append_events(&events, json_array_get(log->records, i));
    events.failed |= log->event_path.failed;
    return write_out(log, log->event_path.data, &events);
}

tft_error *journal_add(journal *log, json_t *record)
{
    bool timed = !json_object_set_new(record, "time", json_real(wall_time()));
    if (json_array_append_new(log->records, record) || !timed) return tft_error_no_memory();
    if (log->log_path) TFT_TRY(write_lines(log));
    if (log->event_directory) TFT_TRY(write_events(log));
    log->written = json_array_size(log->records);
    return NULL;
}

void journal_clear(journal *log)
{
    json_decref(log->records);
    tft_text_clear(&log->event_path);
}

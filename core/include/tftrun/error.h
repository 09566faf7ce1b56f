/* Errors are objects that gain context on their way up. NULL means success. */
#ifndef TFTRUN_ERROR_H
#define TFTRUN_ERROR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TFT_API __attribute__((visibility("default")))
#define TFT_CHECKED __attribute__((warn_unused_result))
#define TFT_UNUSED __attribute__((unused))
#define TFT_PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))

typedef struct tft_error tft_error;

typedef enum tft_error_kind {
    TFT_ERROR_INPUT = 1,       /* a wrong command line, graph, table or model file */
    TFT_ERROR_FAILURE = 2,     /* the machine let us down: a full disk, a driver fault */
    TFT_ERROR_NO_MEMORY = 3,   /* on the host or on a device */
    TFT_ERROR_UNSUPPORTED = 4, /* valid, but nothing that is loaded can do it */
    TFT_ERROR_INTERRUPTED = 5, /* the run was asked to stop */
} tft_error_kind;

/* None of these returns NULL. Whoever ends up with an error destroys it. All are thread-safe. */
TFT_API TFT_CHECKED __attribute__((returns_nonnull)) tft_error *tft_error_new(tft_error_kind kind, const char *format,
                                                                              ...) TFT_PRINTF(2);
TFT_API TFT_CHECKED __attribute__((returns_nonnull)) tft_error *tft_error_no_memory(void);

/* Since 1.2. For a file that could not be read, from the errno: the user's mistake, or else the machine's fault. */
TFT_API TFT_CHECKED __attribute__((returns_nonnull)) tft_error *tft_error_of_reading(int cause);

/* Takes `error` and returns it with "context: " in front. NULL stays NULL. */
TFT_API TFT_CHECKED tft_error *tft_error_context(tft_error *error, const char *format, ...) TFT_PRINTF(2);

TFT_API tft_error_kind tft_error_get_kind(const tft_error *error);
/* One line, which lives as long as the error. */
TFT_API const char *tft_error_message(const tft_error *error);
TFT_API void tft_error_destroy(tft_error *error);

/* Clang's analyser does not read returns_nonnull, and would follow failures that look like success. */
#ifdef __clang_analyzer__
#define TFT_NEVER_NULL(call) ((call) ?: (__builtin_unreachable(), (tft_error *)NULL))
#define tft_error_new(...) TFT_NEVER_NULL(tft_error_new(__VA_ARGS__))
#define tft_error_no_memory() TFT_NEVER_NULL(tft_error_no_memory())
#define tft_error_of_reading(cause) TFT_NEVER_NULL(tft_error_of_reading(cause))
#endif

#define tft_bad_input(...) tft_error_new(TFT_ERROR_INPUT, __VA_ARGS__)
#define tft_failure(...) tft_error_new(TFT_ERROR_FAILURE, __VA_ARGS__)

/* Returns from the calling function when `call` fails. For functions with nothing to clean up. */
#define TFT_TRY(call)                            \
    do {                                         \
        tft_error *tft_try_error = (call);       \
        if (tft_try_error) return tft_try_error; \
    } while (0)

#endif

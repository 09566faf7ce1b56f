/* A runtime holds the options, the log and the open device. It belongs to one thread at a time. */
#ifndef TFTRUN_RUNTIME_H
#define TFTRUN_RUNTIME_H

#include <tftrun/plugin.h>

typedef enum tft_log_level { TFT_LOG_ERROR, TFT_LOG_WARN, TFT_LOG_INFO, TFT_LOG_DEBUG, TFT_LOG_TRACE } tft_log_level;

/* How the program that hosts the library hears from it. The library itself never prints. Any may be NULL.
 * They are called in the locale with which the thread came into the library. */
typedef struct tft_listener {
    uint32_t struct_size;
    void *self;
    void (*log)(void *self, tft_log_level level, const char *message);
    /* The last call of a task has done == total. */
    void (*progress)(void *self, const char *task, int64_t done, int64_t total, const char *detail);
    bool (*should_stop)(void *self);
} tft_listener;

/* Options start from the environment. `registry` must outlive the runtime; `listener` is copied, or NULL. */
TFT_API TFT_CHECKED tft_error *tft_runtime_create(const tft_registry *registry, const tft_listener *listener,
                                                  tft_runtime **out_runtime);
/* A runtime with the options that `parent` has now, and with devices of its own. `parent` must outlive it. */
TFT_API TFT_CHECKED tft_error *tft_runtime_derive(const tft_runtime *parent, const tft_listener *listener,
                                                  tft_runtime **out_runtime);
TFT_API void tft_runtime_destroy(tft_runtime *runtime);
TFT_API const tft_registry *tft_runtime_registry(const tft_runtime *runtime);

/* Checks `value` by the option's type. Set options before the device is first used. */
TFT_API TFT_CHECKED tft_error *tft_runtime_set_option(tft_runtime *runtime, const char *name, const char *value);
/* NULL, or `fallback`, for an option that is unset and has no default. */
TFT_API const char *tft_runtime_string(const tft_runtime *runtime, const char *name);
TFT_API double tft_runtime_number(const tft_runtime *runtime, const char *name, double fallback);
/* The option `threads`, or else the number of processors that this process may use. */
TFT_API int tft_runtime_threads(const tft_runtime *runtime);

/* The device of the backend named by the option `backend`, or else the best one. Opened on first use. */
TFT_API TFT_CHECKED tft_error *tft_runtime_device(tft_runtime *runtime, tft_device **out_device);
/* The best device with host memory, which is that same one if it has such. Opened on first use. */
TFT_API TFT_CHECKED tft_error *tft_runtime_host_device(tft_runtime *runtime, tft_device **out_device);

/* Since 1.2. Counters show what really ran, in the log and in a run's metrics. This gives the one with that name, which
 * starts at 0 and lives as long as the runtime. Never NULL. */
TFT_API double *tft_runtime_counter(tft_runtime *runtime, const char *name);
/* The counters in the order of their first use. NULL past the last. */
TFT_API const char *tft_runtime_counter_name(const tft_runtime *runtime, int index);

TFT_API void tft_log(const tft_runtime *runtime, tft_log_level level, const char *format, ...) TFT_PRINTF(3);
TFT_API void tft_progress(const tft_runtime *runtime, const char *task, int64_t done, int64_t total,
                          const char *detail);
/* Long work calls this often. It fails with TFT_ERROR_INTERRUPTED once the host wants the run to stop. */
TFT_API TFT_CHECKED tft_error *tft_runtime_poll(const tft_runtime *runtime);

#endif

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "command.h"

enum { BAR_WIDTH = 16, NARROWEST_BAR = 4 };
#define SECONDS_BETWEEN_FRAMES 0.1
#define SECONDS_BETWEEN_LINES 10.0

static volatile sig_atomic_t stop_requested;

static struct {
    bool is_terminal;
    bool bar_is_shown;
    bool task_is_running;
    int64_t first_done, last_done;
    double started;
    double shown;
} console;

/* The first signal asks the run to save its work and stop. A later one ends it at once, but not within a second
 * or so, since `timeout` and job schedulers signal both a process and its group. */
static void request_stop(int signal_number)
{
    static volatile sig_atomic_t first_second;
    sig_atomic_t second = (sig_atomic_t)(time(NULL) & 0xFFFFFF);
    if (!stop_requested) first_second = second;
    stop_requested = 1;
    if (((second - first_second) & 0xFFFFFF) < 2) return;
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static bool should_stop(void *self TFT_UNUSED)
{
    return stop_requested;
}

static void clear_bar(void)
{
    if (console.bar_is_shown) fputs("\r\033[K", stderr);
    console.bar_is_shown = false;
}

/* Messages quote users' text, which must not drive the terminal. */
static void print_message(void *self TFT_UNUSED, tft_log_level level, const char *message)
{
    clear_bar();
    fputs(level == TFT_LOG_ERROR ? "tftrun: " : level == TFT_LOG_WARN ? "notice: " : "", stderr);
    for (; *message; message++) fputc((unsigned char)*message < ' ' ? ' ' : *message, stderr);
    fputc('\n', stderr);
}

void console_report(const tft_error *error)
{
    print_message(NULL, TFT_LOG_ERROR, tft_error_message(error));
}

static void draw_bar(int64_t done, int64_t total, const char *line, bool finished)
{
    struct winsize size = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    /* On a narrow terminal the bar shrinks, but stays. */
    int width = (int)tft_max(tft_min(columns - 4 - (int)strlen(line), BAR_WIDTH), NARROWEST_BAR);
    int filled = (int)(done * width / total);
    fprintf(stderr, "\r\033[K[%.*s%*s] %.*s%s", filled, "================", width - filled, "",
            (int)tft_max(columns - 4 - width, 0), line, finished ? "\n" : "");
    fflush(stderr);
    console.bar_is_shown = !finished;
}

static void show_progress(void *self TFT_UNUSED, const char *task, int64_t done, int64_t total, const char *detail)
{
    double now = tft_seconds();
    if (!console.task_is_running || done < console.last_done) {
        console.first_done = done;
        console.started = now;
        console.shown = now;
    }
    console.task_is_running = done < total;
    console.last_done = done;
    if (done < total && now - console.shown < (console.is_terminal ? SECONDS_BETWEEN_FRAMES : SECONDS_BETWEEN_LINES))
        return;
    console.shown = now;
    double elapsed = now - console.started;
    long seconds =
        (long)(done < total ? elapsed * (double)(total - done) / (double)tft_max(done - console.first_done, 1)
                            : elapsed);
    char line[256];
    snprintf(line, sizeof line, "%s %lld/%lld%s%s, %ld:%02ld %s", task, (long long)done, (long long)total,
             *detail ? ", " : "", detail, seconds / 60, seconds % 60, done < total ? "left" : "in all");
    if (console.is_terminal) {
        draw_bar(done, total, line, done == total);
    } else {
        fprintf(stderr, "%s\n", line);
    }
}

tft_listener console_listener(void)
{
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* A write past `ulimit -f` then fails as one to a full disk does. */
    signal(SIGXFSZ, SIG_IGN);
    console.is_terminal = isatty(STDERR_FILENO);
    /* A line goes out in one write, so that other processes which share the log cannot break into it. */
    static char line[BUFSIZ];
    setvbuf(stderr, line, _IOLBF, sizeof line);
    return (tft_listener){sizeof(tft_listener), NULL, print_message, show_progress, should_stop};
}

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tftrun/c_locale.h>
#include <tftrun/error.h>

struct tft_error {
    tft_error_kind kind;
    char *message;
};

/* Never written or freed, so that running out of memory can always be reported. */
static const tft_error no_memory = {TFT_ERROR_NO_MEMORY, "out of memory"};

tft_error *(tft_error_no_memory)(void)
{
    return (tft_error *)&no_memory;
}

/* Messages quote users' text, which must not break the line or drive the terminal. */
static void blank_control_characters(char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text < ' ') *text = ' ';
    }
}

tft_error *(tft_error_new)(tft_error_kind kind, const char *format, ...)
{
    TFT_USE_C_LOCALE();
    tft_error *error = malloc(sizeof *error);
    if (!error) return tft_error_no_memory();
    va_list args;
    va_start(args, format);
    int length = vasprintf(&error->message, format, args);
    va_end(args);
    if (length < 0) {
        free(error);
        return tft_error_no_memory();
    }
    blank_control_characters(error->message);
    error->kind = kind;
    return error;
}

tft_error *(tft_error_of_reading)(int cause)
{
    if (cause == ENOMEM) return tft_error_no_memory();
    bool is_machines = cause == EIO || cause == EMFILE || cause == ENFILE || cause == ESTALE;
    return tft_error_new(is_machines ? TFT_ERROR_FAILURE : TFT_ERROR_INPUT, "%s", strerror(cause));
}

tft_error *tft_error_context(tft_error *error, const char *format, ...)
{
    if (!error) return NULL;
    char *context = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&context, format, args);
    va_end(args);
    if (length < 0) return error;
    tft_error *outer = tft_error_new(error->kind, "%s: %s", context, error->message);
    free(context);
    tft_error_destroy(error);
    return outer;
}

tft_error_kind tft_error_get_kind(const tft_error *error)
{
    return error->kind;
}

const char *tft_error_message(const tft_error *error)
{
    return error->message;
}

void tft_error_destroy(tft_error *error)
{
    if (!error || error == &no_memory) return;
    free(error->message);
    free(error);
}

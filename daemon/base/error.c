#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(3, 0)
static void compose(struct error *error, const char *tail, const char *format, va_list arguments)
{
    struct error composed;

    vsnprintf(composed.text, sizeof composed.text, format, arguments);
    if (tail) {
        size_t used = strlen(composed.text);

        snprintf(composed.text + used, sizeof composed.text - used, ": %.600s", tail);
    }
    *error = composed;
}

void error_describe(struct error *error, const char *format, ...)
{
    int saved = errno;
    va_list arguments;

    va_start(arguments, format);
    compose(error, NULL, format, arguments);
    va_end(arguments);
    errno = saved;
}

int error_from_errno(struct error *error, const char *format, ...)
{
    int code = errno ? errno : EIO;
    va_list arguments;

    va_start(arguments, format);
    compose(error, strerror(code), format, arguments);
    va_end(arguments);
    return -code;
}

int error_locate(struct error *error, int result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    struct error cause = *error;
    compose(error, cause.text, format, arguments);
    va_end(arguments);
    return result;
}

#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

void log_line(const char *level, const char *format, ...)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    buffer_append(&line, slice_of(level));
    text_append_printable(&line, slice_of(text));
    buffer_append(&line, SLICE("\n"));
    if (!line.failed)
        fwrite(line.data, 1, line.length, stderr);
}

bool log_is_due(_Atomic int64_t *due_us)
{
    int64_t now_us = clock_monotonic_us();
    int64_t seen_us = atomic_load(due_us);

    return now_us >= seen_us &&
           atomic_compare_exchange_strong(due_us, &seen_us, now_us + 10 * US_PER_S);
}

/* Lines on stderr, from any thread. Control characters are escaped, so a line stays one line. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

void log_line(const char *level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_info(...) log_line("", __VA_ARGS__)
#define log_warning(...) log_line("warning: ", __VA_ARGS__)
#define log_error(...) log_line("error: ", __VA_ARGS__)

bool log_is_due(_Atomic int64_t *due_us);

/* For what clients or peers can cause at will: each such place logs once in ten seconds. */
#define log_warning_rarely(...)                                                                    \
    do {                                                                                           \
        static _Atomic int64_t due_us;                                                             \
        if (log_is_due(&due_us))                                                                   \
            log_warning(__VA_ARGS__);                                                              \
    } while (0)

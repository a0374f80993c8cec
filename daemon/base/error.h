/* Why something failed, in words for an operator.
 *
 * A function that can fail returns zero or a negative errno, and describes the failure once, where
 * it is understood. Callers add the place, and the edge of the program reports it. */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct error {
    char text[640];
};

void error_describe(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Describes the failure and is worth -code: `return error_set(error, EINVAL, "…")`. */
#define error_set(error, code, ...) (error_describe((error), __VA_ARGS__), -(code))
#define error_no_memory(error) error_set((error), ENOMEM, "out of memory")

/* Describes the failure, followed by the text of errno, and returns -errno. */
int error_from_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "PLACE: " in front of the description and returns `result`. */
int error_locate(struct error *error, int result, const char *format, ...) PRINTF_LIKE(3, 4);

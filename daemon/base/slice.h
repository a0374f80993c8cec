/* A view of bytes that someone else owns. It is not ended by a NUL. Case folding is ASCII only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t length;
};

/* SLICE_INIT is for static tables, SLICE for expressions. Both take a string literal. */
#define SLICE_INIT(literal)                                                                        \
    {                                                                                              \
        "" literal, sizeof(literal) - 1                                                            \
    }
#define SLICE(literal) ((struct slice)SLICE_INIT(literal))

/* The arguments for "%.*s". */
#define SLICE_PRINT(slice) (int)(slice).length, ((slice).data ? (slice).data : "")

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, text ? strlen(text) : 0};
}

/* What follows the first `count` bytes, which must exist. */
static inline struct slice slice_after(struct slice text, size_t count)
{
    return count ? (struct slice){text.data + count, text.length - count} : text;
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline char ascii_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter);
}

static inline bool slice_equal_fold(struct slice a, struct slice b)
{
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (a.data[i] != b.data[i] && ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return false;
    return true;
}

/* Removes `prefix`, in any case, from the front of `text`, and says whether it was there. */
bool slice_skip_fold(struct slice *text, struct slice prefix);

/* Whether `text` starts with `prefix`, or would if more of it came. */
bool slice_may_start_with(struct slice text, struct slice prefix);

/* Without spaces, tabs and line ends at either side. */
struct slice slice_trim(struct slice text);

/* Returns what precedes the first `separator`, or everything, and leaves the rest in `text`. */
struct slice slice_cut(struct slice *text, char separator);

/* Reads decimal digits and nothing else. Fails on a number above `max`. */
bool slice_to_number(struct slice text, uint64_t max, uint64_t *number);

/* Copies into a C string. Fails if it does not fit in `size` or holds a NUL. */
bool slice_to_string(struct slice text, char *string, size_t size);

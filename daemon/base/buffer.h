/* A growing run of bytes. All zeros is an empty buffer.
 *
 * A failed allocation sets `failed`, which stays set, so a writer checks once, at the end. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
};

#define NUMBER_TEXT_MAX 20

/* Writes decimal digits, without a NUL, and returns them. */
struct slice number_format(uint64_t number, char text[static NUMBER_TEXT_MAX]);

bool buffer_grow(struct buffer *buffer, size_t extra);

/* Returns room for `extra` bytes at the end, or NULL. The caller adds what it used to `length`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->capacity - buffer->length <= extra && !buffer_grow(buffer, extra))
        return NULL;
    return buffer->data + buffer->length;
}

static inline void buffer_append(struct buffer *buffer, struct slice text)
{
    char *end = text.length ? buffer_reserve(buffer, text.length) : NULL;

    if (end) {
        memcpy(end, text.data, text.length);
        buffer->length += text.length;
    }
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->length};
}

void buffer_append_number(struct buffer *buffer, uint64_t number);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Appends the rest of a file, gzipped or not. Zero or a negative errno: -EFBIG past `max_bytes`,
 * -EBADMSG for a damaged or cut-off gzip stream. Closes `descriptor`. */
int buffer_read_file(struct buffer *buffer, int descriptor, size_t max_bytes);

/* The contents as a C string, valid until the next change, or NULL if the buffer has failed. */
const char *buffer_string(struct buffer *buffer);

/* Drops the first `count` bytes. */
void buffer_consume(struct buffer *buffer, size_t count);

/* Frees the memory and leaves an empty buffer. Suits CLEANUP(). */
void buffer_free(struct buffer *buffer);

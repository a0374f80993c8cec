#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

/* Holds most HTTP heads, and is small enough for malloc's per-thread cache. */
enum { FIRST_CAPACITY = 1024, READ_BYTES = 64 * 1024 };

struct slice number_format(uint64_t number, char text[static NUMBER_TEXT_MAX])
{
    char *first = text + NUMBER_TEXT_MAX;

    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return (struct slice){first, (size_t)(text + NUMBER_TEXT_MAX - first)};
}

bool buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->length + extra + 1;
    size_t capacity = MAX(needed, buffer->capacity ? buffer->capacity * 2 : FIRST_CAPACITY);
    char *data = extra < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;

    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_append_number(struct buffer *buffer, uint64_t number)
{
    char text[NUMBER_TEXT_MAX];

    buffer_append(buffer, number_format(number, text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    buffer_append(buffer, (struct slice){text, (size_t)length});
    free(text);
}

static int read_all(struct buffer *buffer, gzFile file, size_t max_bytes)
{
    for (size_t total = 0; total <= max_bytes;) {
        char *end = buffer_reserve(buffer, READ_BYTES);
        if (!end)
            return -ENOMEM;

        int count = gzread(file, end, READ_BYTES);
        if (count <= 0) {
            int code;

            gzerror(file, &code);
            return code == Z_OK ? 0 : code == Z_ERRNO ? -errno : -EBADMSG;
        }
        buffer->length += (size_t)count;
        total += (size_t)count;
    }
    return -EFBIG;
}

int buffer_read_file(struct buffer *buffer, int descriptor, size_t max_bytes)
{
    gzFile file = gzdopen(descriptor, "rb");

    if (!file) {
        close(descriptor);
        return -ENOMEM;
    }
    int result = read_all(buffer, file, max_bytes);
    gzclose(file);
    return result;
}

const char *buffer_string(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 0);

    if (!end || buffer->failed)
        return NULL;
    *end = '\0';
    return buffer->data;
}

void buffer_consume(struct buffer *buffer, size_t count)
{
    buffer->length -= count;
    if (count && buffer->length)
        memmove(buffer->data, buffer->data + count, buffer->length);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

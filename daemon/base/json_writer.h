/* Writes JSON straight into a buffer. All zeros is a writer with nothing written.
 *
 * `name` is the member's name inside an object, and NULL in an array or at the top. Whatever bytes
 * a string holds, the result is valid JSON. Check `text.failed` once, at the end. */
#pragma once

#include "base/buffer.h"

struct json_writer {
    struct buffer text;
    bool needs_comma;
};

void json_open_object(struct json_writer *writer, const char *name);
void json_close_object(struct json_writer *writer);
void json_open_array(struct json_writer *writer, const char *name);
void json_close_array(struct json_writer *writer);

void json_put_slice(struct json_writer *writer, const char *name, struct slice value);
void json_put_number(struct json_writer *writer, const char *name, uint64_t value);
void json_put_bool(struct json_writer *writer, const char *name, bool value);

/* Null if `value` is NULL or empty. */
void json_put_string(struct json_writer *writer, const char *name, const char *value);

/* `value` is JSON already. */
void json_put_raw(struct json_writer *writer, const char *name, struct slice value);

/* As RFC 3339 in UTC, to the second. */
void json_put_time(struct json_writer *writer, const char *name, int64_t wall_us);

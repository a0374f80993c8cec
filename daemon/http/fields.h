/* The headers or trailers of a message that is being received, with their text.
 *
 * The text may move as it grows, so a field is held as offsets until the list is sealed. All zeros
 * is an empty list. */
#pragma once

#include "base/buffer.h"
#include "http/message.h"

struct span {
    size_t offset;
    size_t length;
};

struct field {
    struct span name;
    struct span value;
};

struct fields {
    struct buffer text;
    struct buffer spans;
    struct buffer headers;
    size_t count;
};

/* Adds a field with nothing in it. NULL past HTTP_HEADERS_MAX, or without memory. */
struct field *fields_add(struct fields *fields);

static inline struct field *fields_at(const struct fields *fields, size_t index)
{
    return (struct field *)(void *)fields->spans.data + index;
}

/* Appends to the text. */
struct span fields_keep(struct fields *fields, struct slice text);

static inline struct slice fields_text(const struct fields *fields, struct span span)
{
    return slice_after((struct slice){fields->text.data, span.offset + span.length}, span.offset);
}

/* Adds a field and its text. Fails like fields_add(). */
bool fields_add_copy(struct fields *fields, struct slice name, struct slice value);

/* Gives the fields as headers, which last until the list changes. False without memory. */
bool fields_seal(struct fields *fields, struct header_list *headers);

/* Removes from a sealed list what must not pass to another connection. */
void fields_drop_hop_by_hop(struct fields *fields, struct header_list *headers);

/* Empties the list. Clearing keeps the memory of a small one for the next message. */
void fields_clear(struct fields *fields);
void fields_free(struct fields *fields);

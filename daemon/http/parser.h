/* Reads one HTTP/1 message at a time, through llhttp, and refuses any framing that servers might
 * read in different ways. It does no I/O. All zeros is a parser that has yet to begin. */
#pragma once

#include <llhttp.h>

#include "http/fields.h"

enum parser_event {
    PARSER_NEEDS_MORE,
    PARSER_HEAD,
    PARSER_BODY,
    PARSER_END,
    PARSER_FAULT, /* and every call after it */
};

struct parser {
    /* From PARSER_HEAD until the next message begins. `headers` is all of them, as they came. */
    struct slice method;
    struct slice start; /* the target or the reason */
    unsigned status;
    bool is_http10;
    bool keeps_alive;
    bool upgrades_to_websocket;
    struct header_list headers;
    int64_t body_length;
    bool ends_at_close;

    struct slice body;           /* for PARSER_BODY: a part of the input */
    struct header_list trailers; /* for PARSER_END */
    enum http_fault fault;

    /* The rest is the parser's own. */
    enum { IN_HEAD, IN_COUNTED_BODY, IN_CHUNKS, IN_TRAILERS, IN_OPEN_BODY, AT_END } step;
    bool past_first_line;
    bool paused_at_boundary;
    uint32_t max_head_bytes;
    uint64_t body_bytes_left;
    size_t framing_bytes; /* since the last byte of the body */
    const char *feeding;
    struct span start_span;
    struct fields *section;
    struct fields head;
    struct fields tail;
    llhttp_t llhttp;
};

/* `max_head_bytes` bounds trailers and chunk extensions too. */
void parser_begin(struct parser *parser, llhttp_type_t type, uint32_t max_head_bytes);

/* Uses up the input as far as the next event. */
enum parser_event parser_next(struct parser *parser, struct slice *input);

/* After PARSER_HEAD: the message has no body, whatever its headers say. */
void parser_skip_body(struct parser *parser);

void parser_free(struct parser *parser);

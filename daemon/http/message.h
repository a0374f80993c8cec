/* What requests and responses have in common, on any version of HTTP. */
#pragma once

#include "base/header.h"

/* A message with more is too large, whatever its size in bytes. */
#define HTTP_HEADERS_MAX 256

/* For a body's length, beside a count of bytes. */
#define HTTP_NO_BODY INT64_C(-1)
#define HTTP_UNKNOWN_LENGTH INT64_C(-2)

/* Why a request cannot be served. */
enum http_fault {
    HTTP_NO_FAULT,
    HTTP_MALFORMED,
    HTTP_TOO_SLOW,
    HTTP_TARGET_TOO_LONG,
    HTTP_HEADERS_TOO_LARGE,
    HTTP_BODY_TOO_LARGE,
    HTTP_BAD_EXPECTATION,
    HTTP_ADDRESS_AT_CAP,
    HTTP_SERVER_AT_CAP,
    HTTP_FAULT_COUNT
};

/* The lists in these two hold no framing or other hop-by-hop header, whichever way they go. A
 * request that is received may list Host; one that is sent must not. */
struct http_request {
    struct slice method;
    struct slice target; /* the path and query, or "*" */
    struct slice host;
    struct header_list headers;
    int64_t body_length;
    bool websocket; /* it asks to become one */
};

struct http_response {
    unsigned status;     /* 101 accepts a WebSocket */
    struct slice reason; /* empty for the usual one */
    struct header_list headers;
    int64_t body_length; /* for HEAD and 304, what it would have been */
    bool closes;         /* the connection, afterwards */
};

static inline bool http_has_body(int64_t body_length)
{
    return body_length > 0 || body_length == HTTP_UNKNOWN_LENGTH;
}

static inline bool http_response_has_body(unsigned status, bool answers_head)
{
    return !answers_head && status >= 200 && status != 204 && status != 304;
}

/* Whether a header speaks only to the next hop, and so must not be passed on.
 * `connection` is its message's Connection header, or NULL. */
bool http_is_hop_by_hop(const struct header *header, const struct header *connection);

bool http_is_valid_host(struct slice host);

/* The value of a Date header for this second, which lasts until this thread's next call. */
struct slice http_date(void);

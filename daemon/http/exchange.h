/* One request and its response, as a server's handler sees them, over HTTP/1 or HTTP/2.
 *
 * The handler holds an exchange from `request` until it calls exchange_finish() or
 * exchange_abort(), or hears `lost`. No function here calls the handler back before it returns,
 * and the request's text stays readable until the handler returns to the reactor. */
#pragma once

#include "base/address.h"
#include "http/message.h"

struct http_peer {
    struct address
        address; /* the source in a PROXY header, if there was one; zeros on a Unix socket */
    bool is_unix;
    bool secure;
    void *entrance; /* the context of the entrance that it came by */
};

struct exchange {
    const struct http_peer *peer;
    /* With a fault, the handler must refuse the request, and `request` may be empty. */
    enum http_fault fault;
    struct http_request request;
    void *owner; /* the handler's */
    const struct exchange_protocol *protocol;
};

/* What is passed is lent for the call. After a 101, `body` carries the WebSocket's bytes. */
struct exchange_handler {
    void (*request)(void *context, struct exchange *exchange);
    /* These three come only while the body is being read, and only if there is one. */
    void (*body)(void *owner, struct slice bytes);
    void (*body_ended)(void *owner, struct header_list trailers);
    void (*body_failed)(void *owner, enum http_fault fault);
    void (*drained)(void *owner);
    void (*lost)(void *owner); /* the client has gone */
};

struct exchange_protocol {
    void (*read_body)(struct exchange *exchange, bool wanted);
    void (*respond)(struct exchange *exchange, const struct http_response *response);
    bool (*send)(struct exchange *exchange, struct slice bytes);
    void (*finish)(struct exchange *exchange, struct header_list trailers);
    void (*abort)(struct exchange *exchange);
};

/* Starts or pauses the body. The first start answers `Expect: 100-continue`. A body that is never
 * read is thrown away. */
static inline void exchange_read_body(struct exchange *exchange, bool wanted)
{
    exchange->protocol->read_body(exchange, wanted);
}

static inline void exchange_respond(struct exchange *exchange, const struct http_response *response)
{
    exchange->protocol->respond(exchange, response);
}

/* False if the source should pause until `drained`. Sends nothing in answer to HEAD. */
static inline bool exchange_send(struct exchange *exchange, struct slice bytes)
{
    return exchange->protocol->send(exchange, bytes);
}

static inline void exchange_finish(struct exchange *exchange, struct header_list trailers)
{
    exchange->protocol->finish(exchange, trailers);
}

/* Breaks the response off, in a way that the client cannot take for its end. */
static inline void exchange_abort(struct exchange *exchange)
{
    exchange->protocol->abort(exchange);
}

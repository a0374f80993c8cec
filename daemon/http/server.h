/* An HTTP server on one reactor: it accepts connections, holds them to their bounds, and hands
 * each request to a handler, whichever protocol carried it. */
#pragma once

#include <stdatomic.h>

#include "http/census.h"
#include "http/exchange.h"
#include "net/reactor.h"

struct tls_server;

struct http_bounds {
    uint32_t header_timeout_ms;
    uint32_t body_timeout_ms;
    uint32_t send_timeout_ms;
    uint32_t idle_timeout_ms;
    uint32_t max_header_bytes;
    uint64_t max_body_bytes;
    uint32_t max_connections;
    uint32_t max_connections_per_address;
    uint32_t max_streams;
    uint32_t max_stream_resets;
};

/* Connections over a cap are kept just long enough to tell them so, up to this many more. */
static inline uint32_t http_spare_connections(uint32_t cap)
{
    return MIN(cap / 8 + 4, 1024);
}

struct http_server_options {
    struct http_bounds bounds;
    bool unmetered;        /* its connections are an operator's, and stay out of the metrics */
    struct census *census; /* shared by the servers that share the caps */
    /* Any thread may set it, to end the patience of http_server_stop(). May be NULL. */
    const atomic_bool *out_of_time;
    const struct exchange_handler *handler;
    void *context;
    /* Whether a peer's PROXY header is believed. Needed only by an entrance that takes one. */
    bool (*trusts)(void *context, const struct http_peer *peer);
    /* Sets whom to count the peer's connections against, or returns false. May be NULL. */
    bool (*name_client)(void *context, const struct http_peer *peer, struct address *client);
};

struct http_entrance_options {
    bool proxy_protocol;
    struct tls_server *const *tls; /* looked at for each connection; NULL for plain text */
    void *context;
};

struct http_server;

/* NULL without memory. */
struct http_server *http_server_create(struct reactor *reactor,
                                       const struct http_server_options *options);

/* Takes over a listening socket, even if it fails. False without memory. */
bool http_server_listen(struct http_server *server, int listener,
                        const struct http_entrance_options *options);

/* For connections and requests that begin from now on. */
void http_server_set_bounds(struct http_server *server, const struct http_bounds *bounds);

/* Stops accepting. Each connection then closes after its next response, or once it has been idle
 * for `idle_ms`, and at the latest after `patience_ms`. When the last has gone the server is
 * freed, and `stopped` is called with the options' context. */
void http_server_stop(struct http_server *server, uint32_t idle_ms, uint32_t patience_ms,
                      void (*stopped)(void *context));

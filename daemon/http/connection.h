/* A client's connection, as the server and its two protocols share it. */
#pragma once

#include "http/server.h"
#include "net/stream.h"

struct connection;
TAILQ_HEAD(connection_list, connection);

struct http_server {
    struct reactor *reactor;
    struct http_server_options options;
    LIST_HEAD(, entrance) entrances;
    struct connection_list waiting; /* for a request, longest first */
    struct connection_list serving;
    SLIST_HEAD(, h1_exchange) spare_exchanges;
    size_t spare_exchange_count;

    bool stopping;
    uint32_t stop_idle_ms;
    uint64_t stop_began_ms;
    uint64_t stop_by_ms;
    uv_timer_t stop_timer;
    void (*stopped)(void *context);
};

struct connection_protocol {
    /* The server is stopping, and the connection should end when it is done. May be NULL. */
    void (*wind_down)(struct connection *connection);
    /* Says goodbye to a client that has no request under way. NULL means just closing. */
    void (*dismiss)(struct connection *connection);
    /* Frees the protocol's state, and tells the handler of the exchanges that it loses. */
    void (*release)(struct connection *connection);
};

struct connection {
    TAILQ_ENTRY(connection) link;
    struct http_server *server;
    struct stream *stream;
    const struct connection_protocol *protocol;
    void *state;               /* the protocol's */
    uint64_t waiting_since_ms; /* 0 while it is serving */
    struct http_peer peer;
    enum http_fault over_cap; /* what its request is refused for */
    bool counts_client;
    struct address client;
};

/* Takes over the socket. NULL if it is closed at once, being far over a cap. */
struct connection *connection_open(struct http_server *server, int descriptor,
                                   const struct http_peer *peer);

/* Counts it against its client, once that is known. False if it must be closed at once. */
bool connection_count_client(struct connection *connection);

/* Says whether a request is under way. Only a connection without one is closed to make room. */
void connection_set_serving(struct connection *connection, bool serving);

/* Whether the server is stopping, and requests that were on their way have had time to arrive. */
static inline bool connection_must_stop(const struct connection *connection)
{
    const struct http_server *server = connection->server;

    return server->stopping &&
           reactor_now_ms(server->reactor) - server->stop_began_ms >= server->stop_idle_ms;
}

/* How long the connection may take over a request's head. */
uint32_t connection_header_timeout_ms(const struct connection *connection);

/* The two ways for a connection to end. Closing drops it at once. Leaving releases the protocol,
 * sends what is left, and if `linger` then reads until the client closes, since closing on unread
 * input would reset the connection and could destroy the response. */
void connection_close(struct connection *connection);
void connection_leave(struct connection *connection, bool linger);

/* For the `failed` event of a protocol's stream, when the cause is not its deadline. */
void connection_fail(struct connection *connection, int cause);

/* What a request's head must be refused for, on either protocol. Counts the fault. */
enum http_fault connection_judge(const struct connection *connection,
                                 const struct http_request *request, struct header_list headers);

/* Counts a fault against its bound. Returns it. */
enum http_fault connection_count_fault(enum http_fault fault, bool in_body);

/* Counts a connection that is about to be closed for having asked nothing. */
void connection_count_idle(const struct connection *connection);

/* A body must bring this many bytes within each `body_timeout`. */
#define BODY_PROGRESS_BYTES 1024

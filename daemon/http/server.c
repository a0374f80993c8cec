#include <stdlib.h>
#include <unistd.h>

#include "http/h1.h"
#include "http/opening.h"
#include "net/acceptor.h"

enum {
    STOP_CHECK_MS = 10,
    /* A connection that has only just been accepted is about to bring a request. */
    FIRST_REQUEST_MS = 250,
};

struct entrance {
    LIST_ENTRY(entrance) link;
    struct http_server *server;
    struct acceptor *acceptor;
    struct http_entrance_options options;
};

struct http_server *http_server_create(struct reactor *reactor,
                                       const struct http_server_options *options)
{
    struct http_server *server = malloc(sizeof *server);
    if (!server)
        return NULL;

    *server = (struct http_server){.reactor = reactor, .options = *options};
    TAILQ_INIT(&server->waiting);
    TAILQ_INIT(&server->serving);
    return server;
}

static void on_accepted(void *context, int descriptor, const union socket_address *address)
{
    struct entrance *entrance = context;
    struct http_peer peer = {.entrance = entrance->options.context};

    peer.is_unix = !address_from_socket(&address->any, &peer.address);

    struct connection *connection = connection_open(entrance->server, descriptor, &peer);
    if (connection)
        opening_start(connection, &entrance->options);
}

bool http_server_listen(struct http_server *server, int listener,
                        const struct http_entrance_options *options)
{
    struct entrance *entrance = malloc(sizeof *entrance);

    if (!entrance) {
        close(listener);
        return false;
    }
    *entrance = (struct entrance){.server = server, .options = *options};
    LIST_INSERT_HEAD(&server->entrances, entrance, link);
    entrance->acceptor = acceptor_start(server->reactor, listener, on_accepted, entrance);
    return entrance->acceptor != NULL;
}

void http_server_set_bounds(struct http_server *server, const struct http_bounds *bounds)
{
    server->options.bounds = *bounds;
}

static void destroy(uv_handle_t *handle)
{
    struct http_server *server = CONTAINER_OF(handle, struct http_server, stop_timer);

    for (struct entrance *entrance = LIST_FIRST(&server->entrances), *next; entrance;
         entrance = next) {
        next = LIST_NEXT(entrance, link);
        free(entrance);
    }
    h1_free_spares(server);
    if (server->stopped)
        server->stopped(server->options.context);
    free(server);
}

static void dismiss_idle(struct http_server *server, uint64_t now_ms)
{
    struct connection *next;

    for (struct connection *idle = TAILQ_FIRST(&server->waiting); idle; idle = next) {
        uint64_t idle_ms = now_ms - idle->waiting_since_ms;

        next = TAILQ_NEXT(idle, link);
        if (!idle->protocol || idle_ms < server->stop_idle_ms)
            continue;
        if (idle->protocol->dismiss)
            idle->protocol->dismiss(idle);
        else if (idle_ms >= FIRST_REQUEST_MS)
            connection_close(idle);
    }
}

static void close_all(struct connection_list *connections)
{
    while (!TAILQ_EMPTY(connections))
        connection_close(TAILQ_FIRST(connections));
}

static void go_on_stopping(uv_timer_t *timer)
{
    struct http_server *server = CONTAINER_OF(timer, struct http_server, stop_timer);
    uint64_t now_ms = reactor_now_ms(server->reactor);

    dismiss_idle(server, now_ms);
    if (now_ms >= server->stop_by_ms ||
        (server->options.out_of_time && *server->options.out_of_time)) {
        close_all(&server->waiting);
        close_all(&server->serving);
    }
    if (TAILQ_EMPTY(&server->waiting) && TAILQ_EMPTY(&server->serving))
        uv_close((uv_handle_t *)timer, destroy);
}

static void wind_down_all(struct connection_list *connections, uint64_t now_ms)
{
    struct connection *connection;

    TAILQ_FOREACH (connection, connections, link) {
        if (connection->waiting_since_ms)
            connection->waiting_since_ms = now_ms;
        if (connection->protocol && connection->protocol->wind_down)
            connection->protocol->wind_down(connection);
    }
}

void http_server_stop(struct http_server *server, uint32_t idle_ms, uint32_t patience_ms,
                      void (*stopped)(void *context))
{
    uint64_t now_ms = reactor_now_ms(server->reactor);
    struct entrance *entrance;

    LIST_FOREACH (entrance, &server->entrances, link)
        acceptor_stop(entrance->acceptor);
    server->stopping = true;
    server->stop_idle_ms = idle_ms;
    server->stop_began_ms = now_ms;
    server->stop_by_ms = now_ms + patience_ms;
    server->stopped = stopped;
    wind_down_all(&server->waiting, now_ms);
    wind_down_all(&server->serving, now_ms);
    uv_timer_init(&server->reactor->loop, &server->stop_timer);
    uv_timer_start(&server->stop_timer, go_on_stopping, 0, STOP_CHECK_MS);
}

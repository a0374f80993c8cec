#include "http/connection.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/metrics.h"

enum {
    EVICTABLE_AFTER_MS = 1000,
    OVER_CAP_HEADER_MS = 1000,
    LINGER_SILENCE_MS = 2000,
};

static struct connection_list *list_of(struct connection *connection)
{
    struct http_server *server = connection->server;

    return connection->waiting_since_ms ? &server->waiting : &server->serving;
}

void connection_set_serving(struct connection *connection, bool serving)
{
    TAILQ_REMOVE(list_of(connection), connection, link);
    connection->waiting_since_ms = serving ? 0 : reactor_now_ms(connection->server->reactor);
    TAILQ_INSERT_TAIL(list_of(connection), connection, link);
}

/* Idle and dawdling connections must not keep out a client that has something to ask. */
static bool evict_longest_waiting(struct http_server *server)
{
    struct connection *longest = TAILQ_FIRST(&server->waiting);

    if (!longest ||
        reactor_now_ms(server->reactor) - longest->waiting_since_ms < EVICTABLE_AFTER_MS)
        return false;
    connection_close(longest);
    return true;
}

struct connection *connection_open(struct http_server *server, int descriptor,
                                   const struct http_peer *peer)
{
    static const struct stream_events no_events;
    uint32_t cap = server->options.bounds.max_connections;
    uint32_t open = census_add(server->options.census);

    if (open > cap) {
        metric_count(METRIC_BOUND_CONNECTIONS);
        log_warning_rarely("all %u connections are in use; closing idle ones and refusing new ones",
                           cap);
        if (evict_longest_waiting(server))
            open--;
    }
    struct connection *connection = open <= cap || open - cap <= http_spare_connections(cap)
                                        ? malloc(sizeof *connection)
                                        : NULL;
    struct stream *stream = NULL;

    if (connection)
        stream = stream_adopt(server->reactor, descriptor, &no_events, NULL);
    else
        close(descriptor);
    if (!stream) {
        census_remove(server->options.census);
        free(connection);
        return NULL;
    }
    *connection = (struct connection){.server = server,
                                      .stream = stream,
                                      .waiting_since_ms = reactor_now_ms(server->reactor),
                                      .peer = *peer,
                                      .over_cap = open > cap ? HTTP_SERVER_AT_CAP : HTTP_NO_FAULT};
    TAILQ_INSERT_TAIL(list_of(connection), connection, link);
    stream_set_send_timeout(stream, server->options.bounds.send_timeout_ms);
    if (!server->options.unmetered)
        metric_count(METRIC_CONNECTIONS_OPENED);
    return connection;
}

bool connection_count_client(struct connection *connection)
{
    const struct http_server_options *options = &connection->server->options;
    uint32_t cap = options->bounds.max_connections_per_address;

    if (!options->name_client ||
        !options->name_client(options->context, &connection->peer, &connection->client))
        return true;

    uint32_t open = census_add_client(options->census, &connection->client);
    connection->counts_client = open > 0;
    if (open <= cap)
        return true;
    metric_count(METRIC_BOUND_ADDRESS_CONNECTIONS);
    connection->over_cap = HTTP_ADDRESS_AT_CAP;
    return open - cap <= http_spare_connections(cap);
}

uint32_t connection_header_timeout_ms(const struct connection *connection)
{
    uint32_t timeout_ms = connection->server->options.bounds.header_timeout_ms;

    return connection->over_cap ? MIN(timeout_ms, OVER_CAP_HEADER_MS) : timeout_ms;
}

static void release_protocol(struct connection *connection)
{
    if (connection->protocol)
        connection->protocol->release(connection);
    connection->protocol = NULL;
    connection->state = NULL;
}

void connection_close(struct connection *connection)
{
    struct census *census = connection->server->options.census;

    release_protocol(connection);
    stream_close(connection->stream);
    TAILQ_REMOVE(list_of(connection), connection, link);
    if (connection->counts_client)
        census_remove_client(census, &connection->client);
    census_remove(census);
    if (!connection->server->options.unmetered)
        metric_count(METRIC_CONNECTIONS_CLOSED);
    free(connection);
}

void connection_fail(struct connection *connection, int cause)
{
    if (cause == -ETIME)
        metric_count(METRIC_BOUND_SEND_TIME);
    connection_close(connection);
}

static void close_owner(void *owner)
{
    connection_close(owner);
}

static void fail_owner(void *owner, int cause)
{
    connection_fail(owner, cause);
}

static void ignore_bytes(void *owner UNUSED, struct slice bytes UNUSED)
{
}

static void ignore_end(void *owner UNUSED)
{
}

static const struct stream_events closing_events = {
    .received = ignore_bytes, .drained = close_owner, .ended = ignore_end, .failed = fail_owner};

/* Lingering ends at a short silence, and at the latest after `body_timeout`. */
static void linger_on(void *owner, struct slice bytes UNUSED)
{
    struct connection *connection = owner;
    uint64_t until_ms =
        connection->waiting_since_ms + connection->server->options.bounds.body_timeout_ms;
    uint64_t now_ms = reactor_now_ms(connection->server->reactor);

    stream_set_deadline(connection->stream,
                        now_ms < until_ms ? MIN(until_ms - now_ms, LINGER_SILENCE_MS) : 1);
}

static void start_lingering(void *owner)
{
    static const struct stream_events events = {
        .received = linger_on, .ended = close_owner, .failed = fail_owner};
    struct connection *connection = owner;

    connection_set_serving(connection, false);
    stream_set_owner(connection->stream, &events, connection);
    linger_on(connection, (struct slice){0});
}

static void forgo_lingering(void *owner)
{
    struct connection *connection = owner;

    stream_set_owner(connection->stream, &closing_events, connection);
}

void connection_leave(struct connection *connection, bool linger)
{
    static const struct stream_events before_lingering = {.received = ignore_bytes,
                                                          .drained = start_lingering,
                                                          .ended = forgo_lingering,
                                                          .failed = fail_owner};

    release_protocol(connection);
    connection_set_serving(connection, true);
    stream_set_owner(connection->stream, linger ? &before_lingering : &closing_events, connection);
    stream_set_deadline(connection->stream, 0);
    stream_resume(connection->stream);
    stream_end(connection->stream, linger);
}

enum http_fault connection_count_fault(enum http_fault fault, bool in_body)
{
    if (fault == HTTP_MALFORMED || fault == HTTP_BAD_EXPECTATION)
        metric_count(METRIC_MALFORMED_REQUESTS);
    else if (fault == HTTP_TOO_SLOW)
        metric_count(in_body ? METRIC_BOUND_BODY_TIME : METRIC_BOUND_HEADER_TIME);
    else if (fault == HTTP_TARGET_TOO_LONG || fault == HTTP_HEADERS_TOO_LARGE)
        metric_count(METRIC_BOUND_HEADER_BYTES);
    else if (fault == HTTP_BODY_TOO_LARGE)
        metric_count(METRIC_BOUND_BODY_BYTES);
    return fault;
}

void connection_count_idle(const struct connection *connection)
{
    if (!connection->server->options.unmetered && !connection->over_cap)
        metric_count(METRIC_BOUND_IDLE_TIME);
}

static bool is_valid_target(const struct http_request *request)
{
    if (request->target.length && request->target.data[0] == '/')
        return !slice_equal(request->method, SLICE("CONNECT"));
    return slice_equal(request->target, SLICE("*")) &&
           slice_equal(request->method, SLICE("OPTIONS"));
}

enum http_fault connection_judge(const struct connection *connection,
                                 const struct http_request *request, struct header_list headers)
{
    const struct header *expect = header_find(headers, HEADER_EXPECT);
    enum http_fault fault = connection->over_cap;

    if (!is_valid_target(request) || !http_is_valid_host(request->host))
        fault = HTTP_MALFORMED;
    else if (expect && !slice_equal_fold(expect->value, SLICE("100-continue")))
        fault = HTTP_BAD_EXPECTATION;
    else if (request->body_length > 0 &&
             (uint64_t)request->body_length > connection->server->options.bounds.max_body_bytes)
        fault = HTTP_BODY_TOO_LARGE;
    return connection_count_fault(fault, false);
}

#include "http/opening.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/metrics.h"
#include "http/h1.h"
#include "http/h2.h"
#include "net/proxy_header.h"

/* How HTTP/2 starts, with or without TLS. No HTTP/1 method starts so. */
#define H2_START SLICE("PRI ")

struct opening {
    struct connection *connection;
    const struct http_entrance_options *entrance;
    enum { AWAITING_PROXY_HEADER, AWAITING_HANDSHAKE, AWAITING_REQUEST } step;
    struct buffer held; /* bytes that are too few to act on */
};

static void release(struct connection *connection)
{
    struct opening *opening = connection->state;

    buffer_free(&opening->held);
    free(opening);
}

static const struct connection_protocol protocol = {.release = release};

/* The peer is known. `bytes` is what it has sent so far. False if the connection must close. */
static bool greet(struct opening *opening, struct slice *bytes)
{
    struct connection *connection = opening->connection;
    struct slice handshake = *bytes;

    if (!connection_count_client(connection))
        return false;
    stream_set_deadline(connection->stream, connection_header_timeout_ms(connection));
    opening->step = opening->entrance->tls ? AWAITING_HANDSHAKE : AWAITING_REQUEST;
    if (!opening->entrance->tls)
        return true;
    *bytes = (struct slice){0};
    connection->peer.secure = true;
    return stream_accept_tls(connection->stream, *opening->entrance->tls, handshake);
}

static bool refuse_proxy_header(const struct http_peer *peer, const char *why)
{
    char text[ADDRESS_TEXT_MAX];

    metric_count(METRIC_BAD_PROXY_HEADERS);
    log_warning_rarely("closed a connection from %s to a proxy_protocol listener: %s",
                       peer->is_unix ? "a Unix socket" : address_format(&peer->address, text), why);
    return false;
}

static bool read_proxy_header(struct opening *opening, struct slice *bytes)
{
    struct http_peer *peer = &opening->connection->peer;
    struct proxy_header header;
    int result = proxy_header_parse(*bytes, &header);

    if (result < 0)
        return result == -EAGAIN || refuse_proxy_header(peer, "it sent no valid PROXY header");
    if (header.has_source) {
        peer->address = header.source;
        peer->is_unix = false;
    }
    *bytes = slice_after(*bytes, header.length);
    return greet(opening, bytes);
}

static void on_received(void *owner, struct slice bytes)
{
    struct opening *opening = owner;
    struct connection *connection = opening->connection;
    CLEANUP(buffer_free) struct buffer held = opening->held;

    opening->held = (struct buffer){0};
    if (held.length)
        buffer_append(&held, bytes);
    if (held.data)
        bytes = buffer_slice(&held);
    if (held.failed ||
        (opening->step == AWAITING_PROXY_HEADER && !read_proxy_header(opening, &bytes))) {
        connection_close(connection);
        return;
    }
    bool may_be_h2 = slice_may_start_with(bytes, H2_START);

    if (opening->step != AWAITING_REQUEST || (may_be_h2 && bytes.length < H2_START.length)) {
        buffer_append(&opening->held, bytes);
        return;
    }
    release(connection);
    connection->protocol = NULL;
    (may_be_h2 ? h2_start : h1_start)(connection, bytes);
}

static void on_handshake(void *owner)
{
    struct opening *opening = owner;

    metric_count(stream_tls_was_resumed(opening->connection->stream) ? METRIC_TLS_RESUMED
                                                                     : METRIC_TLS_HANDSHAKES);
    opening->step = AWAITING_REQUEST;
}

static void on_failed(void *owner, int cause)
{
    struct opening *opening = owner;

    if (cause == -ETIMEDOUT)
        connection_count_fault(HTTP_TOO_SLOW, false);
    else if (cause == -EPROTO)
        metric_count(METRIC_TLS_FAILED);
    connection_close(opening->connection);
}

static bool await_proxy_header(struct connection *connection)
{
    const struct http_server_options *options = &connection->server->options;

    stream_set_deadline(connection->stream, connection_header_timeout_ms(connection));
    return options->trusts(options->context, &connection->peer) ||
           refuse_proxy_header(&connection->peer, "it is not in trusted_proxies");
}

void opening_start(struct connection *connection, const struct http_entrance_options *entrance)
{
    static const struct stream_events events = {
        .connected = on_handshake, .received = on_received, .failed = on_failed};
    struct opening *opening = malloc(sizeof *opening);

    if (opening) {
        *opening = (struct opening){.connection = connection, .entrance = entrance};
        connection->protocol = &protocol;
        connection->state = opening;
        stream_set_owner(connection->stream, &events, opening);
    }
    if (!opening || !(entrance->proxy_protocol ? await_proxy_header(connection)
                                               : greet(opening, &(struct slice){0})))
        connection_close(connection);
}

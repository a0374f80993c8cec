#include <stdlib.h>

#include "http/h1_state.h"

enum { BACKLOG_PAUSE_BYTES = 32 * 1024, SPARE_EXCHANGES_MAX = 256 };

static const struct http_server_options *options_of(const struct h1 *h1)
{
    return &h1->connection->server->options;
}

static bool handler_holds(const struct h1_exchange *current)
{
    return current && current->request != REQUEST_HEAD && current->response < RESPONSE_DONE;
}

static bool begin_exchange(struct h1 *h1)
{
    struct http_server *server = h1->connection->server;
    struct h1_exchange *current = SLIST_FIRST(&server->spare_exchanges);

    if (current) {
        SLIST_REMOVE_HEAD(&server->spare_exchanges, spare);
        server->spare_exchange_count--;
    } else if (!(current = calloc(1, sizeof *current))) {
        return false;
    }
    memset(current, 0, offsetof(struct h1_exchange, parser));
    current->exchange.peer = &h1->connection->peer;
    current->exchange.protocol = &h1_exchange_protocol;
    current->h1 = h1;
    parser_begin(&current->parser, HTTP_REQUEST, server->options.bounds.max_header_bytes);
    h1->current = current;
    return true;
}

static void free_exchange(struct h1_exchange *current)
{
    parser_free(&current->parser);
    free(current);
}

static void drop_exchange(struct h1 *h1)
{
    struct http_server *server = h1->connection->server;

    if (server->spare_exchange_count < SPARE_EXCHANGES_MAX) {
        SLIST_INSERT_HEAD(&server->spare_exchanges, h1->current, spare);
        server->spare_exchange_count++;
    } else {
        free_exchange(h1->current);
    }
    h1->current = NULL;
}

void h1_free_spares(struct http_server *server)
{
    for (struct h1_exchange *spare; (spare = SLIST_FIRST(&server->spare_exchanges));) {
        SLIST_REMOVE_HEAD(&server->spare_exchanges, spare);
        free_exchange(spare);
    }
}

/* Absolute form names the host, and then the Host header does not count. */
static bool read_target(struct parser *parser, struct http_request *request)
{
    size_t hosts = 0;

    for (size_t i = 0; i < parser->headers.count; i++) {
        if (parser->headers.items[i].id == HEADER_HOST) {
            request->host = parser->headers.items[i].value;
            hosts++;
        }
    }
    struct slice rest = request->target = parser->start;

    if (rest.length && rest.data[0] != '/' &&
        (slice_skip_fold(&rest, SLICE("http://")) || slice_skip_fold(&rest, SLICE("https://")))) {
        request->host = slice_cut(&rest, '/');
        request->target = rest.length ? (struct slice){rest.data - 1, rest.length + 1} : SLICE("/");
    }
    return hosts == 1 || (hosts == 0 && parser->is_http10);
}

static void hand_over(struct h1 *h1, enum http_fault fault)
{
    struct h1_exchange *current = h1->current;
    const struct http_server_options *options = options_of(h1);

    current->exchange.fault = fault;
    if (fault) {
        current->request = REQUEST_BROKEN;
        h1->closes = true;
    }
    connection_set_serving(h1->connection, true);
    stream_set_deadline(h1->connection->stream, 0);
    options->handler->request(options->context, &current->exchange);
}

static void hear_head(struct h1 *h1)
{
    struct h1_exchange *current = h1->current;
    struct parser *parser = &current->parser;
    struct http_request *request = &current->exchange.request;
    bool has_body = http_has_body(parser->body_length);

    request->method = parser->method;
    request->headers = parser->headers;
    request->body_length = parser->body_length;
    request->websocket = parser->upgrades_to_websocket && !has_body && !parser->is_http10 &&
                         slice_equal(parser->method, SLICE("GET"));
    current->request = has_body ? REQUEST_BODY : REQUEST_DONE;
    current->owes_continue =
        has_body && !parser->is_http10 && header_find(parser->headers, HEADER_EXPECT);
    h1->closes = !parser->keeps_alive;

    enum http_fault fault = read_target(parser, request)
                                ? connection_judge(h1->connection, request, parser->headers)
                                : connection_count_fault(HTTP_MALFORMED, false);

    fields_drop_hop_by_hop(&parser->head, &request->headers);
    hand_over(h1, fault);
}

static void hear_fault(struct h1 *h1, enum http_fault fault)
{
    struct h1_exchange *current = h1->current;

    connection_count_fault(fault, current->request != REQUEST_HEAD);
    if (current->request == REQUEST_HEAD) {
        hand_over(h1, fault);
        return;
    }
    current->request = REQUEST_BROKEN;
    h1->closes = true;
    stream_set_deadline(h1->connection->stream, 0);
    if (handler_holds(current))
        options_of(h1)->handler->body_failed(current->exchange.owner, fault);
}

void h1_time_body(struct h1_exchange *current)
{
    bool runs =
        current->request == REQUEST_BODY && (current->body_wanted || !handler_holds(current));

    current->body_bytes_when_timed = current->body_bytes;
    stream_set_deadline(current->h1->connection->stream,
                        runs ? options_of(current->h1)->bounds.body_timeout_ms : 0);
}

static void hear_body(struct h1 *h1, struct slice bytes)
{
    struct h1_exchange *current = h1->current;

    current->body_bytes += bytes.length;
    if (current->body_bytes > options_of(h1)->bounds.max_body_bytes) {
        hear_fault(h1, HTTP_BODY_TOO_LARGE);
        return;
    }
    if (current->body_bytes - current->body_bytes_when_timed >= BODY_PROGRESS_BYTES)
        h1_time_body(current);
    if (handler_holds(current))
        options_of(h1)->handler->body(current->exchange.owner, bytes);
}

static void hear_end(struct h1 *h1)
{
    struct h1_exchange *current = h1->current;

    current->request = REQUEST_DONE;
    h1_time_body(current);
    if (handler_holds(current))
        options_of(h1)->handler->body_ended(current->exchange.owner, current->parser.trailers);
}

enum progress { MOVED, NEEDS_INPUT, NEEDS_OTHERS, MUST_END };

static enum progress parse(struct h1 *h1, struct slice *input)
{
    struct h1_exchange *current = h1->current;

    switch (parser_next(&current->parser, input)) {
    case PARSER_HEAD:
        hear_head(h1);
        break;
    case PARSER_BODY:
        hear_body(h1, current->parser.body);
        break;
    case PARSER_END:
        hear_end(h1);
        break;
    case PARSER_FAULT:
        hear_fault(h1, current->parser.fault);
        break;
    case PARSER_NEEDS_MORE:
        if (current->request == REQUEST_HEAD && !current->head_is_timed)
            stream_set_deadline(h1->connection->stream,
                                connection_header_timeout_ms(h1->connection));
        current->head_is_timed = true;
        return NEEDS_INPUT;
    }
    return MOVED;
}

static enum progress await_request(struct h1 *h1, struct slice *input)
{
    /* Some clients follow a body with a line end. */
    while (input->length && (input->data[0] == '\r' || input->data[0] == '\n'))
        *input = slice_after(*input, 1);
    if (input->length == 0)
        return NEEDS_INPUT;
    /* A client that pipelines must take its responses. */
    if (stream_is_congested(h1->connection->stream))
        return NEEDS_OTHERS;
    return begin_exchange(h1) ? MOVED : MUST_END;
}

static enum progress relay_tunnel(struct h1 *h1, struct slice *input)
{
    struct slice bytes = *input;

    *input = slice_after(*input, bytes.length);
    if (bytes.length)
        options_of(h1)->handler->body(h1->current->exchange.owner, bytes);
    else if (h1->peer_ended)
        hear_end(h1);
    else
        return NEEDS_INPUT;
    return MOVED;
}

static enum progress take_step(struct h1 *h1, struct slice *input)
{
    struct h1_exchange *current = h1->current;

    if (!current)
        return await_request(h1, input);
    if (current->request == REQUEST_HEAD)
        return parse(h1, input);
    if (handler_holds(current)) {
        if (current->request >= REQUEST_DONE || !current->body_wanted)
            return NEEDS_OTHERS;
        return current->request == REQUEST_TUNNEL ? relay_tunnel(h1, input) : parse(h1, input);
    }
    if (h1->closes)
        return MUST_END;
    if (current->request == REQUEST_BODY)
        return parse(h1, input);
    drop_exchange(h1);
    connection_set_serving(h1->connection, false);
    stream_set_deadline(h1->connection->stream, options_of(h1)->bounds.idle_timeout_ms);
    return MOVED;
}

/* Keeps what could not be used yet, which is either the rest of the backlog or fresh input. */
static bool keep_input(struct h1 *h1, struct slice input)
{
    if (input.length == 0) {
        if (h1->backlog.data)
            buffer_free(&h1->backlog);
    } else if (h1->backlog.length == 0) {
        buffer_append(&h1->backlog, input);
    }
    h1->backlog_used = h1->backlog.length - MIN(input.length, h1->backlog.length);
    if (input.length >= BACKLOG_PAUSE_BYTES)
        stream_pause(h1->connection->stream);
    else
        stream_resume(h1->connection->stream);
    return !h1->backlog.failed;
}

/* Without a length or chunks, only a reset tells a broken response from a whole one. */
static bool must_reset(const struct h1_exchange *current)
{
    return current &&
           (current->response == RESPONSE_BODY || current->response == RESPONSE_ABORTED) &&
           current->parser.is_http10;
}

static void advance(struct h1 *h1, struct slice input)
{
    enum progress progress;

    h1->advancing = true;
    while ((progress = take_step(h1, &input)) == MOVED)
        continue;
    h1->advancing = false;

    struct h1_exchange *current = h1->current;

    if (progress != MUST_END && !(progress == NEEDS_INPUT && h1->peer_ended)) {
        if (!keep_input(h1, input))
            connection_close(h1->connection);
        return;
    }
    if (must_reset(current)) {
        connection_close(h1->connection);
        return;
    }
    bool unread = input.length || (current && current->request != REQUEST_DONE);
    bool unannounced = current && current->parser.keeps_alive;

    connection_leave(h1->connection, !h1->peer_ended && (unread || unannounced) &&
                                         !(current && current->response == RESPONSE_ABORTED));
}

static void advance_backlog(struct h1 *h1)
{
    advance(h1, slice_after(buffer_slice(&h1->backlog), h1->backlog_used));
}

static void advance_deferred(struct deferred *deferred)
{
    advance_backlog(CONTAINER_OF(deferred, struct h1, advance));
}

void h1_wake(struct h1 *h1)
{
    if (!h1->advancing)
        reactor_defer(h1->connection->server->reactor, &h1->advance);
}

static void on_received(void *owner, struct slice bytes)
{
    struct h1 *h1 = owner;

    if (h1->backlog.length == 0) {
        advance(h1, bytes);
        return;
    }
    buffer_consume(&h1->backlog, h1->backlog_used);
    h1->backlog_used = 0;
    buffer_append(&h1->backlog, bytes);
    advance_backlog(h1);
}

static void on_drained(void *owner)
{
    struct h1 *h1 = owner;

    h1_wake(h1);
    if (handler_holds(h1->current))
        options_of(h1)->handler->drained(h1->current->exchange.owner);
}

/* A client may shut its side once it has asked. One that does so in the middle of a response has
 * left, and a quiet event stream would otherwise never find out. */
static void on_ended(void *owner)
{
    struct h1 *h1 = owner;
    const struct h1_exchange *current = h1->current;

    h1->peer_ended = true;
    if (current && current->response == RESPONSE_BODY && current->request == REQUEST_DONE &&
        current->sends_chunks)
        connection_close(h1->connection);
    else
        advance_backlog(h1);
}

static void on_failed(void *owner, int cause)
{
    struct h1 *h1 = owner;

    if (cause != -ETIMEDOUT || !stream_is_usable(h1->connection->stream)) {
        connection_fail(h1->connection, cause);
    } else if (h1->current) {
        hear_fault(h1, HTTP_TOO_SLOW);
        h1_wake(h1);
    } else {
        connection_count_idle(h1->connection);
        connection_leave(h1->connection, false);
    }
}

static void dismiss(struct connection *connection)
{
    struct h1 *h1 = connection->state;

    if (!h1->current && h1->backlog.length == 0)
        connection_leave(connection, false);
}

static void release(struct connection *connection)
{
    struct h1 *h1 = connection->state;

    if (must_reset(h1->current))
        stream_reset_on_close(connection->stream);
    if (handler_holds(h1->current))
        options_of(h1)->handler->lost(h1->current->exchange.owner);
    if (h1->current)
        drop_exchange(h1);
    reactor_cancel(connection->server->reactor, &h1->advance);
    buffer_free(&h1->backlog);
    free(h1);
}

void h1_start(struct connection *connection, struct slice bytes)
{
    static const struct connection_protocol protocol = {.dismiss = dismiss, .release = release};
    static const struct stream_events events = {
        .received = on_received, .drained = on_drained, .ended = on_ended, .failed = on_failed};
    struct h1 *h1 = malloc(sizeof *h1);

    if (!h1) {
        connection_close(connection);
        return;
    }
    *h1 = (struct h1){.connection = connection, .advance.run = advance_deferred};
    connection->protocol = &protocol;
    connection->state = h1;
    stream_set_owner(connection->stream, &events, h1);
    advance(h1, bytes);
}

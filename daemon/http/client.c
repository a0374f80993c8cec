#include "http/client.h"

#include <stdlib.h>

#include "http/parser.h"
#include "http/writer.h"

enum { RESPONSE_HEAD_MAX_BYTES = 64 * 1024, INTERIM_RESPONSES_MAX = 16 };

struct http_client {
    struct stream *stream; /* NULL once closed */
    const struct http_client_events *events;
    void *owner;
    enum { CLIENT_IDLE, CLIENT_AWAITING, CLIENT_TUNNEL } state;
    bool receiving; /* so that closing leaves the freeing to on_received() */
    bool answered;
    bool reusable;
    bool asked_head;
    bool asked_websocket;
    bool sends_chunks;
    bool request_ended;
    uint8_t interim_responses;
    struct parser parser;
};

static void fail(struct http_client *client, int cause, const char *reason)
{
    client->events->failed(client->owner, cause, reason);
}

static void end_response(struct http_client *client, bool reusable)
{
    client->state = CLIENT_IDLE;
    client->reusable = reusable;
    client->events->ended(client->owner, client->parser.trailers);
}

static void hear_head(struct http_client *client)
{
    struct parser *parser = &client->parser;
    unsigned status = parser->status;

    if (status / 100 == 1 && status != 101 && client->interim_responses++ < INTERIM_RESPONSES_MAX) {
        parser_begin(parser, HTTP_RESPONSE, RESPONSE_HEAD_MAX_BYTES);
        return;
    }
    if (status == 101 && client->asked_websocket && parser->upgrades_to_websocket) {
        client->state = CLIENT_TUNNEL;
    } else if (status < 200) {
        fail(client, -EPROTO, "its response has a status that the request does not allow");
        return;
    }
    struct http_response response = {.status = status,
                                     .reason = parser->start,
                                     .headers = parser->headers,
                                     .body_length = parser->body_length};

    if (!http_response_has_body(status, client->asked_head)) {
        parser_skip_body(parser);
        if (response.body_length < 0 || status == 204 || status == 101)
            response.body_length = HTTP_NO_BODY;
    }
    fields_drop_hop_by_hop(&parser->head, &response.headers);
    client->events->head(client->owner, &response);
}

/* Returns whether there may be more to do with these bytes. */
static bool take_step(struct http_client *client, struct slice *bytes)
{
    struct parser *parser = &client->parser;

    if (client->state == CLIENT_IDLE) {
        fail(client, -EPROTO, "it sent something that no request asked for");
        return false;
    }
    if (client->state == CLIENT_TUNNEL) {
        if (bytes->length)
            client->events->body(client->owner, *bytes);
        return false;
    }
    switch (parser_next(parser, bytes)) {
    case PARSER_HEAD:
        hear_head(client);
        return true;
    case PARSER_BODY:
        client->events->body(client->owner, parser->body);
        return true;
    case PARSER_END:
        end_response(client, parser->keeps_alive && client->request_ended && bytes->length == 0);
        break;
    case PARSER_FAULT:
        fail(client, -EPROTO,
             parser->fault == HTTP_MALFORMED ? "its response is not valid HTTP/1.1"
                                             : "its response's headers are too large");
        break;
    case PARSER_NEEDS_MORE:
        break;
    }
    return false;
}

static void destroy(struct http_client *client)
{
    parser_free(&client->parser);
    free(client);
}

static void on_received(void *owner, struct slice bytes)
{
    struct http_client *client = owner;

    client->answered = client->receiving = true;
    while (take_step(client, &bytes) && client->stream)
        continue;
    client->receiving = false;
    if (!client->stream)
        destroy(client);
}

static void on_ended(void *owner)
{
    struct http_client *client = owner;

    if (client->state == CLIENT_TUNNEL ||
        (client->state == CLIENT_AWAITING && client->parser.step == IN_OPEN_BODY))
        end_response(client, false);
    else
        fail(client, -ECONNRESET, "it closed the connection before the end of a response");
}

static void on_connected(void *owner)
{
    struct http_client *client = owner;

    if (client->events->connected)
        client->events->connected(client->owner);
}

static void on_drained(void *owner)
{
    struct http_client *client = owner;

    if (client->events->drained)
        client->events->drained(client->owner);
}

static void on_failed(void *owner, int cause)
{
    struct http_client *client = owner;

    fail(client, cause, stream_failure(client->stream));
}

static const struct stream_events stream_events = {.connected = on_connected,
                                                   .received = on_received,
                                                   .drained = on_drained,
                                                   .ended = on_ended,
                                                   .failed = on_failed};

struct http_client *http_client_connect(struct reactor *reactor, const struct endpoint *server,
                                        struct tls_client *tls,
                                        const struct http_client_events *events, void *owner)
{
    struct http_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;

    http_client_set_owner(client, events, owner);
    client->stream = stream_connect(reactor, server, tls, &stream_events, client);
    if (!client->stream) {
        free(client);
        return NULL;
    }
    return client;
}

void http_client_set_owner(struct http_client *client, const struct http_client_events *events,
                           void *owner)
{
    client->events = events;
    client->owner = owner;
}

void http_client_send(struct http_client *client, const struct http_request *request)
{
    client->state = CLIENT_AWAITING;
    client->answered = client->reusable = false;
    client->interim_responses = 0;
    client->asked_head = slice_equal(request->method, SLICE("HEAD"));
    client->asked_websocket = request->websocket;
    client->sends_chunks = request->body_length == HTTP_UNKNOWN_LENGTH;
    client->request_ended = !http_has_body(request->body_length);
    parser_begin(&client->parser, HTTP_RESPONSE, RESPONSE_HEAD_MAX_BYTES);
    writer_put_request(stream_output(client->stream), request);
}

bool http_client_send_body(struct http_client *client, struct slice bytes)
{
    writer_put_body(client->stream, client->sends_chunks, bytes);
    return !stream_is_congested(client->stream);
}

void http_client_end_body(struct http_client *client, struct header_list trailers)
{
    client->request_ended = true;
    if (client->state == CLIENT_TUNNEL)
        stream_end(client->stream, true);
    else if (client->sends_chunks)
        writer_put_last_chunk(stream_output(client->stream), trailers);
}

void http_client_pause(struct http_client *client)
{
    stream_pause(client->stream);
}

void http_client_resume(struct http_client *client)
{
    stream_resume(client->stream);
}

void http_client_set_deadline(struct http_client *client, uint64_t after_ms)
{
    stream_set_deadline(client->stream, after_ms);
}

bool http_client_was_answered(const struct http_client *client)
{
    return client->answered;
}

bool http_client_is_reusable(const struct http_client *client)
{
    return client->reusable;
}

void http_client_close(struct http_client *client)
{
    if (!client)
        return;
    stream_close(client->stream);
    client->stream = NULL;
    if (!client->receiving)
        destroy(client);
}

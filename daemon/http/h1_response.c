#include "http/h1_state.h"
#include "http/writer.h"

/* Of a body that no one wants, this much is read and dropped to keep the connection. */
enum { DISCARD_MAX_BYTES = 64 * 1024 };

static struct h1_exchange *current_of(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct h1_exchange, exchange);
}

static struct stream *stream_of(const struct h1_exchange *current)
{
    return current->h1->connection->stream;
}

static void read_body(struct exchange *exchange, bool wanted)
{
    struct h1_exchange *current = current_of(exchange);

    if (current->body_wanted == wanted || current->request >= REQUEST_DONE)
        return;
    current->body_wanted = wanted;
    if (current->owes_continue && current->response == RESPONSE_NONE) {
        stream_write(stream_of(current), SLICE("HTTP/1.1 100 Continue\r\n\r\n"));
        current->owes_continue = false;
    }
    h1_time_body(current);
    if (wanted)
        h1_wake(current->h1);
}

/* Whether we can be sure to find where the next request starts, at a bearable cost. */
static bool can_skip_body(const struct h1_exchange *current)
{
    if (current->request != REQUEST_BODY)
        return true;
    return !current->owes_continue && current->parser.body_length >= 0 &&
           current->parser.body_bytes_left <= DISCARD_MAX_BYTES;
}

static void respond(struct exchange *exchange, const struct http_response *response)
{
    struct h1_exchange *current = current_of(exchange);
    struct h1 *h1 = current->h1;
    bool is_http10 = exchange->request.method.length && current->parser.is_http10;
    bool open_ended = response->body_length < 0;
    struct slice framing = {0};

    current->response = RESPONSE_BODY;
    current->sends_body = http_response_has_body(
        response->status, slice_equal(exchange->request.method, SLICE("HEAD")));
    current->sends_chunks = current->sends_body && open_ended && !is_http10;
    if (response->status == 101) {
        current->request = REQUEST_TUNNEL;
        current->sends_body = true;
    }
    if (response->closes || h1->connection->server->stopping || !can_skip_body(current) ||
        (current->sends_body && open_ended && !current->sends_chunks))
        h1->closes = true;
    if (h1->closes)
        framing = SLICE("Connection: close\r\n");
    else if (is_http10)
        framing = SLICE("Connection: keep-alive\r\n");
    writer_put_response(stream_output(stream_of(current)), response, current->sends_chunks,
                        framing);
}

static bool send_body(struct exchange *exchange, struct slice bytes)
{
    struct h1_exchange *current = current_of(exchange);

    if (current->sends_body)
        writer_put_body(stream_of(current), current->sends_chunks, bytes);
    return !stream_is_congested(stream_of(current));
}

static void finish(struct exchange *exchange, struct header_list trailers)
{
    struct h1_exchange *current = current_of(exchange);

    if (current->sends_chunks)
        writer_put_last_chunk(stream_output(stream_of(current)), trailers);
    current->response = RESPONSE_DONE;
    if (current->request == REQUEST_BODY)
        h1_time_body(current);
    h1_wake(current->h1);
}

static void abort_response(struct exchange *exchange)
{
    struct h1_exchange *current = current_of(exchange);

    current->response = RESPONSE_ABORTED;
    current->h1->closes = true;
    h1_wake(current->h1);
}

const struct exchange_protocol h1_exchange_protocol = {read_body, respond, send_body, finish,
                                                       abort_response};

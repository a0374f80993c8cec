#include "http/h2_state.h"

/* A response's own headers, those that the gate adds, and :status, date and content-length. */
enum { PAIRS_MAX = HTTP_HEADERS_MAX + 128, FRAME_HEADER_BYTES = 9 };

static struct h2_stream *stream_of(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct h2_stream, exchange);
}

/* nghttp2 copies both, and puts the name in lower case. */
static nghttp2_nv pair_of(struct slice name, struct slice value)
{
    return (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)(value.data ? value.data : ""),
                        name.length, value.length, NGHTTP2_NV_FLAG_NONE};
}

static size_t add_pairs(nghttp2_nv *pairs, size_t count, struct header_list headers)
{
    for (size_t i = 0; i < headers.count && count < PAIRS_MAX; i++) {
        pairs[count] = pair_of(headers.items[i].name, headers.items[i].value);
        /* It never repeats, so it would only push useful entries out of the client's table. */
        if (slice_equal(headers.items[i].name, SLICE("X-Request-Id")))
            pairs[count].flags = NGHTTP2_NV_FLAG_NO_INDEX;
        count++;
    }
    return count;
}

static void read_body(struct exchange *exchange, bool wanted)
{
    struct h2_stream *stream = stream_of(exchange);

    if (stream->body_wanted == wanted || !stream->body_is_open)
        return;
    stream->body_wanted = wanted;
    if (stream->owes_continue && !stream->responded) {
        nghttp2_nv status = pair_of(SLICE(":status"), SLICE("100"));

        nghttp2_submit_headers(stream->h2->session, 0, stream->id, NULL, &status, 1, NULL);
        stream->owes_continue = false;
    }
    h2_time_body(stream);
    h2_wake_stream(stream);
}

static void time_sending(struct h2_stream *stream, bool waiting)
{
    struct h2 *h2 = stream->h2;

    stream->send_due_ms =
        waiting ? h2_due(h2, h2->connection->server->options.bounds.send_timeout_ms) : 0;
}

void h2_write_data(struct h2_stream *stream, const uint8_t *frame_header, size_t length)
{
    struct buffer *output = stream_output(stream->h2->connection->stream);
    struct slice waiting = slice_after(buffer_slice(&stream->output), stream->output_used);

    buffer_append(output, (struct slice){(const char *)frame_header, FRAME_HEADER_BYTES});
    buffer_append(output, (struct slice){waiting.data, length});
    stream->output_used += length;
    if (stream->output_used == stream->output.length) {
        stream->output.length = stream->output_used = 0;
        if (stream->congested)
            h2_wake_stream(stream);
    }
    time_sending(stream, stream->output.length > 0);
}

static bool submit_trailers(struct h2_stream *stream)
{
    nghttp2_nv pairs[PAIRS_MAX];
    struct header_list trailers;

    return stream->response_trailers.count && fields_seal(&stream->response_trailers, &trailers) &&
           nghttp2_submit_trailer(stream->h2->session, stream->id, pairs,
                                  add_pairs(pairs, 0, trailers)) == 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): nghttp2's signature */
static ssize_t offer_data(nghttp2_session *session UNUSED, int32_t id UNUSED, uint8_t *bytes UNUSED,
                          size_t room, uint32_t *flags, nghttp2_data_source *source,
                          void *context UNUSED)
{
    struct h2_stream *stream = source->ptr;
    size_t waiting = stream->output.length - stream->output_used;

    if (stream->output.failed)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (waiting == 0 && !stream->response_ended) {
        stream->deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (waiting <= room && stream->response_ended) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (submit_trailers(stream))
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    }
    return (ssize_t)MIN(waiting, room);
}

static void respond(struct exchange *exchange, const struct http_response *response)
{
    struct h2_stream *stream = stream_of(exchange);

    nghttp2_session *session = stream->h2->session;
    const nghttp2_data_provider provider = {.source.ptr = stream, .read_callback = offer_data};
    char status[NUMBER_TEXT_MAX];
    char length[NUMBER_TEXT_MAX];
    nghttp2_nv pairs[PAIRS_MAX];
    size_t count = 0;

    pairs[count++] = pair_of(SLICE(":status"), number_format(response->status, status));
    if (response->body_length >= 0)
        pairs[count++] = pair_of(SLICE("content-length"),
                                 number_format((uint64_t)response->body_length, length));
    if (!header_find(response->headers, HEADER_DATE))
        pairs[count++] = pair_of(SLICE("date"), http_date());
    count = add_pairs(pairs, count, response->headers);

    stream->responded = true;
    stream->sends_body =
        response->body_length != 0 &&
        http_response_has_body(response->status,
                               slice_equal(exchange->request.method, SLICE("HEAD")));
    if (nghttp2_submit_response(session, stream->id, pairs, count,
                                stream->sends_body ? &provider : NULL) < 0)
        nghttp2_submit_rst_stream(session, 0, stream->id, NGHTTP2_INTERNAL_ERROR);
    /* A faulty request spoils an HTTP/1 connection, but here only its own stream. */
    stream->closes_connection =
        (response->closes && !stream->fault) || stream->h2->connection->over_cap;
    h2_wake(stream->h2);
}

static void offer_more(struct h2_stream *stream)
{
    if (stream->deferred)
        nghttp2_session_resume_data(stream->h2->session, stream->id);
    stream->deferred = false;
    h2_wake(stream->h2);
}

static bool send_body(struct exchange *exchange, struct slice bytes)
{
    struct h2_stream *stream = stream_of(exchange);

    if (!stream->sends_body)
        return true;
    buffer_append(&stream->output, bytes);
    if (stream->send_due_ms == 0)
        time_sending(stream, stream->output.length > 0);
    offer_more(stream);
    if (stream->output.length >= H2_OUTPUT_CONGESTED_BYTES)
        stream->congested = true;
    return !stream->congested;
}

static void let_go(struct h2_stream *stream)
{
    stream->stage = H2_RELEASED;
    stream->body_wanted = false;
    stream->receive_due_ms = 0;
    if (stream->input.length)
        h2_wake_stream(stream);
}

static void finish(struct exchange *exchange, struct header_list trailers)
{
    struct h2_stream *stream = stream_of(exchange);

    for (size_t i = 0; i < trailers.count; i++)
        fields_add_copy(&stream->response_trailers, trailers.items[i].name,
                        trailers.items[i].value);
    stream->response_ended = true;
    /* Even the empty frame that ends a response waits for the client's window. */
    if (stream->send_due_ms == 0)
        time_sending(stream, stream->sends_body);
    let_go(stream);
    offer_more(stream);
}

static void abort_response(struct exchange *exchange)
{
    struct h2_stream *stream = stream_of(exchange);

    nghttp2_submit_rst_stream(stream->h2->session, 0, stream->id, NGHTTP2_INTERNAL_ERROR);
    let_go(stream);
    h2_wake(stream->h2);
}

const struct exchange_protocol h2_exchange_protocol = {read_body, respond, send_body, finish,
                                                       abort_response};

#include <stdlib.h>

#include "base/metrics.h"
#include "http/h2_state.h"

enum {
    CONNECTION_WINDOW_BYTES = 4 * 1024 * 1024,
    QUEUED_FRAMES_MAX = 256,
    RESET_PERIOD_MS = 10000,
};

static const struct http_bounds *bounds_of(const struct h2 *h2)
{
    return &h2->connection->server->options.bounds;
}

static uint64_t now_ms(const struct h2 *h2)
{
    return reactor_now_ms(h2->connection->server->reactor);
}

void h2_wake(struct h2 *h2)
{
    reactor_defer(h2->connection->server->reactor, &h2->pump);
}

void h2_wake_stream(struct h2_stream *stream)
{
    if (!stream->needs_attention)
        TAILQ_INSERT_TAIL(&stream->h2->attention, stream, attention);
    stream->needs_attention = true;
    h2_wake(stream->h2);
}

uint64_t h2_due(struct h2 *h2, uint32_t after_ms)
{
    uint64_t due_ms = now_ms(h2) + after_ms;

    if (h2->alarm_ms == 0 || due_ms < h2->alarm_ms) {
        h2->alarm_ms = due_ms;
        stream_set_deadline(h2->connection->stream, MAX(after_ms, 1));
    }
    return due_ms;
}

static void free_stream(struct h2_stream *stream)
{
    fields_free(&stream->head);
    free(stream);
}

static void free_spares(struct h2 *h2)
{
    for (struct h2_stream *spare; (spare = LIST_FIRST(&h2->spares));) {
        LIST_REMOVE(spare, link);
        free_stream(spare);
    }
}

/* Streams that are under way still finish. It follows the response, since some clients read
 * nothing after it. */
static void admit_no_more(struct h2 *h2)
{
    if (!h2->said_goodbye)
        nghttp2_submit_goaway(h2->session, 0, nghttp2_session_get_last_proc_stream_id(h2->session),
                              NGHTTP2_NO_ERROR, NULL, 0);
    h2->said_goodbye = true;
}

static void retire(struct h2_stream *stream)
{
    struct h2 *h2 = stream->h2;

    if (stream->closes_connection || connection_must_stop(h2->connection))
        admit_no_more(h2);

    if (stream->stage == H2_HANDLED)
        h2->connection->server->options.handler->lost(stream->exchange.owner);
    if (stream->needs_attention)
        TAILQ_REMOVE(&h2->attention, stream, attention);
    h2->wide_streams -= stream->is_wide;
    fields_clear(&stream->head);
    fields_free(&stream->trailers);
    fields_free(&stream->response_trailers);
    buffer_free(&stream->cookies);
    buffer_free(&stream->input);
    buffer_free(&stream->output);
    LIST_REMOVE(stream, link);
    LIST_INSERT_HEAD(&h2->spares, stream, link);
    if (LIST_EMPTY(&h2->streams)) {
        connection_set_serving(h2->connection, false);
        h2_due(h2, bounds_of(h2)->idle_timeout_ms);
    }
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct h2 *h2 = context;
    struct h2_stream *stream = LIST_FIRST(&h2->spares);

    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (stream)
        LIST_REMOVE(stream, link);
    else if (!(stream = calloc(1, sizeof *stream)))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    memset(stream, 0, offsetof(struct h2_stream, head));
    stream->exchange.peer = &h2->connection->peer;
    stream->exchange.protocol = &h2_exchange_protocol;
    stream->h2 = h2;
    stream->id = frame->hd.stream_id;
    stream->receive_due_ms = h2_due(h2, connection_header_timeout_ms(h2->connection));
    if (LIST_EMPTY(&h2->streams))
        connection_set_serving(h2->connection, true);
    LIST_INSERT_HEAD(&h2->streams, stream, link);
    return nghttp2_session_set_stream_user_data(session, stream->id, stream);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length,
                     uint8_t flags UNUSED, void *context)
{
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (!stream)
        return 0;
    h2_note_header(stream, (struct slice){(const char *)name, name_length},
                   (struct slice){(const char *)value, value_length});
    /* Headers that are too large get their 431, unless they never seem to end. */
    return stream->header_bytes / 4 > bounds_of(context)->max_header_bytes
               ? NGHTTP2_ERR_CALLBACK_FAILURE
               : 0;
}

static int on_invalid_header(nghttp2_session *session UNUSED, const nghttp2_frame *frame UNUSED,
                             const uint8_t *name UNUSED, size_t name_length UNUSED,
                             const uint8_t *value UNUSED, size_t value_length UNUSED,
                             uint8_t flags UNUSED, void *context UNUSED)
{
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_invalid_frame(nghttp2_session *session UNUSED, const nghttp2_frame *frame UNUSED,
                            int cause, void *context UNUSED)
{
    if (cause == NGHTTP2_ERR_REFUSED_STREAM)
        metric_count(METRIC_BOUND_STREAMS);
    else if (cause != NGHTTP2_ERR_STREAM_CLOSED)
        connection_count_fault(HTTP_MALFORMED, false);
    return 0;
}

/* A stream that ends in a reset costs us work and does not count against `max_streams`, whether
 * the client sends the reset or provokes it. */
static void count_reset(struct h2 *h2)
{
    if (now_ms(h2) - h2->resets_since_ms >= RESET_PERIOD_MS) {
        h2->resets_since_ms = now_ms(h2);
        h2->resets = 0;
    }
    if (h2->resets++ == bounds_of(h2)->max_stream_resets) {
        metric_count(METRIC_BOUND_STREAM_RESETS);
        nghttp2_session_terminate_session(h2->session, NGHTTP2_ENHANCE_YOUR_CALM);
    }
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);

    if (frame->hd.type == NGHTTP2_RST_STREAM)
        count_reset(context);
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        stream->request_ended = true;
        h2_time_body(stream);
        h2_wake_stream(stream);
    }
    if (stream->stage == H2_HEAD)
        h2_note_head_end(stream);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags UNUSED, int32_t id, const uint8_t *data,
                   size_t length, void *context UNUSED)
{
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(session, id);

    if (stream)
        h2_note_body(stream, (struct slice){(const char *)data, length});
    /* Only a stream's own window holds it back, so one that waits never stalls its neighbours. */
    return nghttp2_session_consume_connection(session, length);
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    if (frame->hd.type == NGHTTP2_RST_STREAM && frame->rst_stream.error_code != NGHTTP2_NO_ERROR &&
        frame->rst_stream.error_code != NGHTTP2_INTERNAL_ERROR)
        count_reset(context);
    if ((frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) ||
        !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;

    struct h2_stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!stream)
        return 0;

    /* The response is whole, and the rest of the request is thrown away for one `body_timeout`.
     * Resetting the stream at once would be lawful, but some clients then lose the response. */
    stream->send_due_ms = 0;
    if (!stream->request_ended)
        stream->receive_due_ms = h2_due(context, bounds_of(context)->body_timeout_ms);
    return 0;
}

static int on_send_data(nghttp2_session *session UNUSED, nghttp2_frame *frame UNUSED,
                        const uint8_t *frame_header, size_t length, nghttp2_data_source *source,
                        void *context)
{
    struct h2 *h2 = context;

    h2_write_data(source->ptr, frame_header, length);
    return stream_is_congested(h2->connection->stream) ? NGHTTP2_ERR_PAUSE : 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t cause UNUSED,
                            void *context UNUSED)
{
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(session, id);

    if (stream) {
        stream->closed = true;
        h2_wake_stream(stream);
    }
    return 0;
}

static void attend_to_streams(struct h2 *h2)
{
    for (struct h2_stream *stream; (stream = TAILQ_FIRST(&h2->attention));) {
        TAILQ_REMOVE(&h2->attention, stream, attention);
        stream->needs_attention = false;
        if (stream->closed)
            retire(stream);
        else
            h2_attend(stream);
    }
}

static bool send_frames(struct h2 *h2)
{
    struct stream *stream = h2->connection->stream;
    const uint8_t *frame;
    ssize_t length = 0;

    while (!stream_is_congested(stream) &&
           (length = nghttp2_session_mem_send(h2->session, &frame)) > 0)
        stream_write(stream, (struct slice){(const char *)frame, (size_t)length});
    return length >= 0;
}

/* A client that does not read must not make us queue answers without end. One that is only slow
 * is still heard, since it may have more to ask, send or cancel. */
static bool is_swamped(const struct h2 *h2)
{
    return stream_is_congested(h2->connection->stream) &&
           nghttp2_session_get_outbound_queue_size(h2->session) >= QUEUED_FRAMES_MAX;
}

static void pump(struct deferred *deferred)
{
    struct h2 *h2 = CONTAINER_OF(deferred, struct h2, pump);

    attend_to_streams(h2);
    if (!send_frames(h2))
        connection_close(h2->connection);
    else if (!nghttp2_session_want_read(h2->session) && !nghttp2_session_want_write(h2->session))
        connection_leave(h2->connection, true);
    else if (is_swamped(h2))
        stream_pause(h2->connection->stream);
}

static void on_received(void *owner, struct slice bytes)
{
    struct h2 *h2 = owner;

    if (nghttp2_session_mem_recv(h2->session, (const uint8_t *)bytes.data, bytes.length) < 0) {
        connection_count_fault(HTTP_MALFORMED, false);
        connection_close(h2->connection);
        return;
    }
    h2_wake(h2);
}

static void on_drained(void *owner)
{
    struct h2 *h2 = owner;

    stream_resume(h2->connection->stream);
    h2_wake(h2);
}

static void dismiss(struct connection *connection)
{
    struct h2 *h2 = connection->state;

    nghttp2_session_terminate_session(h2->session, NGHTTP2_NO_ERROR);
    h2_wake(h2);
}

/* Whether the time has come. If it has yet to, the connection will look again. */
static bool is_overdue(struct h2 *h2, uint64_t *due_ms)
{
    if (*due_ms > now_ms(h2))
        h2_due(h2, (uint32_t)(*due_ms - now_ms(h2)));
    if (*due_ms == 0 || *due_ms > now_ms(h2))
        return false;
    *due_ms = 0;
    return true;
}

static void check_stream(struct h2_stream *stream)
{
    struct h2 *h2 = stream->h2;

    if (is_overdue(h2, &stream->send_due_ms)) {
        /* While the socket is what holds things up, its own time-out decides. */
        if (stream_is_congested(h2->connection->stream)) {
            stream->send_due_ms = h2_due(h2, bounds_of(h2)->send_timeout_ms);
            return;
        }
        metric_count(METRIC_BOUND_SEND_TIME);
        nghttp2_submit_rst_stream(h2->session, 0, stream->id, NGHTTP2_CANCEL);
    }
    if (!is_overdue(h2, &stream->receive_due_ms))
        return;
    if (stream->stage == H2_RELEASED) {
        nghttp2_submit_rst_stream(h2->session, 0, stream->id, NGHTTP2_NO_ERROR);
        return;
    }
    h2_note_fault(stream, HTTP_TOO_SLOW);
    /* Nothing else can be sent on a connection until a block of headers ends. */
    if (stream->stage == H2_HEAD)
        nghttp2_session_terminate_session(h2->session, NGHTTP2_ENHANCE_YOUR_CALM);
}

static void on_failed(void *owner, int cause)
{
    struct h2 *h2 = owner;
    struct h2_stream *stream;

    if (cause != -ETIMEDOUT || !stream_is_usable(h2->connection->stream)) {
        connection_fail(h2->connection, cause);
        return;
    }
    uint64_t idle_due_ms = h2->connection->waiting_since_ms + bounds_of(h2)->idle_timeout_ms;

    h2->alarm_ms = 0;
    free_spares(h2);
    LIST_FOREACH (stream, &h2->streams, link)
        check_stream(stream);
    if (LIST_EMPTY(&h2->streams) && (is_overdue(h2, &idle_due_ms) || h2->connection->over_cap)) {
        connection_count_idle(h2->connection);
        dismiss(h2->connection);
    }
    h2_wake(h2);
}

/* The notice stops new streams, and still admits those that are on their way. */
static void wind_down(struct connection *connection)
{
    struct h2 *h2 = connection->state;

    nghttp2_submit_shutdown_notice(h2->session);
    h2_wake(h2);
}

static void release(struct connection *connection)
{
    struct h2 *h2 = connection->state;

    while (!LIST_EMPTY(&h2->streams))
        retire(LIST_FIRST(&h2->streams));
    free_spares(h2);
    nghttp2_session_del(h2->session);
    reactor_cancel(connection->server->reactor, &h2->pump);
    free(h2);
}

static bool create_session(struct h2 *h2)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *option = NULL;

    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
        nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_send_data_callback(callbacks, on_send_data);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
        nghttp2_option_set_no_auto_window_update(option, 1);
        nghttp2_option_set_no_closed_streams(option, 1);
        nghttp2_option_set_max_send_header_block_length(option, 256 * 1024);
        nghttp2_session_server_new2(&h2->session, callbacks, h2, option);
    }
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);

    const nghttp2_settings_entry streams = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                            bounds_of(h2)->max_streams};

    return h2->session && nghttp2_submit_settings(h2->session, 0, &streams, 1) == 0 &&
           nghttp2_session_set_local_window_size(h2->session, 0, 0, CONNECTION_WINDOW_BYTES) == 0;
}

void h2_start(struct connection *connection, struct slice bytes)
{
    static const struct connection_protocol protocol = {wind_down, dismiss, release};
    static const struct stream_events events = {
        .received = on_received, .drained = on_drained, .failed = on_failed};
    struct h2 *h2 = calloc(1, sizeof *h2);

    if (h2) {
        h2->connection = connection;
        h2->pump.run = pump;
        TAILQ_INIT(&h2->attention);
        connection->protocol = &protocol;
        connection->state = h2;
    }
    if (!h2 || !create_session(h2)) {
        connection_close(connection);
        return;
    }
    stream_set_owner(connection->stream, &events, h2);
    h2_due(h2, MIN(connection_header_timeout_ms(connection), bounds_of(h2)->idle_timeout_ms));
    if (connection->server->stopping)
        wind_down(connection);
    on_received(h2, bytes);
}

#include "http/h2_state.h"

/* A stream's window bounds the body that we hold for it. It starts at the protocol's 64 KiB, which
 * is slow over a long path, so a few uploads at a time get more. */
enum { WIDE_WINDOW_BYTES = 512 * 1024, WIDE_STREAMS_MAX = 4 };

static const struct http_server_options *options_of(const struct h2_stream *stream)
{
    return &stream->h2->connection->server->options;
}

void h2_note_fault(struct h2_stream *stream, enum http_fault fault)
{
    if (stream->fault)
        return;
    stream->fault = connection_count_fault(fault, stream->stage != H2_HEAD);
    h2_wake_stream(stream);
}

/* nghttp2 has checked the names, the values and the order of the pseudo-headers. */
void h2_note_header(struct h2_stream *stream, struct slice name, struct slice value)
{
    struct fields *fields = stream->stage == H2_HEAD ? &stream->head : &stream->trailers;

    stream->header_bytes += name.length + value.length + strlen(": \r\n");
    if (stream->header_bytes > options_of(stream)->bounds.max_header_bytes) {
        h2_note_fault(stream, slice_equal(name, SLICE(":path")) ? HTTP_TARGET_TOO_LONG
                                                                : HTTP_HEADERS_TOO_LARGE);
    } else if (slice_equal(name, SLICE(":method"))) {
        stream->method = fields_keep(fields, value);
    } else if (slice_equal(name, SLICE(":path"))) {
        stream->path = fields_keep(fields, value);
    } else if (slice_equal(name, SLICE(":authority"))) {
        stream->authority = fields_keep(fields, value);
    } else if (slice_equal(name, SLICE("cookie")) && stream->stage == H2_HEAD) {
        /* HTTP/2 may split this header, and HTTP/1.1 must have it whole. */
        if (stream->cookies.length)
            buffer_append(&stream->cookies, SLICE("; "));
        buffer_append(&stream->cookies, value);
    } else if (name.data[0] != ':' && !fields_add_copy(fields, name, value)) {
        h2_note_fault(stream, HTTP_HEADERS_TOO_LARGE);
    }
}

/* HTTP/2 carries methods and targets that an HTTP/1.1 upstream would misread. */
static bool suits_http1(const struct http_request *request)
{
    for (size_t i = 0; i < request->method.length; i++)
        if ((request->method.data[i] < 'A' || request->method.data[i] > 'Z') &&
            request->method.data[i] != '-')
            return false;
    for (size_t i = 0; i < request->target.length; i++)
        if ((uint8_t)request->target.data[i] <= ' ' || request->target.data[i] == '\x7f')
            return false;
    return true;
}

static enum http_fault read_head(struct h2_stream *stream, struct http_request *request)
{
    struct fields *head = &stream->head;

    if (stream->cookies.failed ||
        (stream->cookies.length &&
         !fields_add_copy(head, SLICE("cookie"), buffer_slice(&stream->cookies))) ||
        !fields_seal(head, &request->headers))
        return connection_count_fault(HTTP_HEADERS_TOO_LARGE, false);

    const struct header *host = header_find(request->headers, HEADER_HOST);
    const struct header *length = header_find(request->headers, HEADER_CONTENT_LENGTH);
    uint64_t declared;

    request->method = fields_text(head, stream->method);
    request->target = fields_text(head, stream->path);
    request->host =
        host && !stream->authority.length ? host->value : fields_text(head, stream->authority);
    request->body_length = stream->request_ended ? HTTP_NO_BODY : HTTP_UNKNOWN_LENGTH;
    if (length && slice_to_number(length->value, INT64_MAX, &declared))
        request->body_length = (int64_t)declared;
    stream->body_is_open = http_has_body(request->body_length);
    stream->owes_continue = stream->body_is_open && header_find(request->headers, HEADER_EXPECT);

    enum http_fault fault =
        suits_http1(request) && (!host || slice_equal_fold(host->value, request->host))
            ? connection_judge(stream->h2->connection, request, request->headers)
            : connection_count_fault(HTTP_MALFORMED, false);

    fields_drop_hop_by_hop(head, &request->headers);
    return fault;
}

void h2_note_head_end(struct h2_stream *stream)
{
    if (!stream->fault)
        stream->fault = read_head(stream, &stream->exchange.request);
    stream->stage = H2_READY;
    stream->header_bytes = 0;
    stream->receive_due_ms = 0;
    h2_wake_stream(stream);
}

void h2_time_body(struct h2_stream *stream)
{
    stream->body_bytes_when_timed = stream->body_bytes;
    stream->receive_due_ms = stream->body_wanted && !stream->request_ended
                                 ? h2_due(stream->h2, options_of(stream)->bounds.body_timeout_ms)
                                 : 0;
}

void h2_note_body(struct h2_stream *stream, struct slice bytes)
{
    stream->body_bytes += bytes.length;
    if (stream->stage == H2_RELEASED || stream->fault) {
        nghttp2_session_consume_stream(stream->h2->session, stream->id, bytes.length);
        return;
    }
    buffer_append(&stream->input, bytes);
    if (stream->body_bytes > options_of(stream)->bounds.max_body_bytes || stream->input.failed)
        h2_note_fault(stream, HTTP_BODY_TOO_LARGE);
    if (stream->body_bytes - stream->body_bytes_when_timed >= BODY_PROGRESS_BYTES)
        h2_time_body(stream);
    h2_wake_stream(stream);
}

static bool awaits_body(const struct h2_stream *stream)
{
    return stream->stage == H2_HANDLED && stream->body_wanted && stream->body_is_open;
}

static void take_input(struct h2_stream *stream)
{
    struct h2 *h2 = stream->h2;

    if (stream->stage == H2_HANDLED && !stream->fault)
        options_of(stream)->handler->body(stream->exchange.owner, buffer_slice(&stream->input));
    nghttp2_session_consume_stream(h2->session, stream->id, stream->input.length);
    stream->input.length = 0;
    if (stream->request_ended || stream->is_wide || h2->wide_streams == WIDE_STREAMS_MAX)
        return;
    stream->is_wide = true;
    h2->wide_streams++;
    nghttp2_session_set_local_window_size(h2->session, 0, stream->id, WIDE_WINDOW_BYTES);
}

static void end_body(struct h2_stream *stream)
{
    const struct exchange_handler *handler = options_of(stream)->handler;
    struct header_list trailers = {0};

    stream->body_is_open = false;
    if (stream->fault) {
        handler->body_failed(stream->exchange.owner, stream->fault);
        return;
    }
    if (stream->trailers.count && fields_seal(&stream->trailers, &trailers))
        fields_drop_hop_by_hop(&stream->trailers, &trailers);
    handler->body_ended(stream->exchange.owner, trailers);
}

void h2_attend(struct h2_stream *stream)
{
    const struct http_server_options *options = options_of(stream);

    if (stream->stage == H2_READY) {
        stream->stage = H2_HANDLED;
        stream->exchange.fault = stream->fault;
        options->handler->request(options->context, &stream->exchange);
    }
    if (stream->input.length && (awaits_body(stream) || stream->stage == H2_RELEASED))
        take_input(stream);
    if (awaits_body(stream) && (stream->request_ended || stream->fault))
        end_body(stream);
    if (stream->congested && stream->output.length == 0 && stream->stage == H2_HANDLED) {
        stream->congested = false;
        options->handler->drained(stream->exchange.owner);
    }
}

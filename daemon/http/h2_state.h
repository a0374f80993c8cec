/* What the HTTP/2 files share: h2.c runs the connection, h2_request.c reads a stream's request,
 * and h2_response.c answers it.
 *
 * nghttp2's callbacks only take notes. The handler is called afterwards, from h2_attend(), so it
 * never runs inside nghttp2, and a stream that is reset in the same read never reaches it. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "http/fields.h"
#include "http/h2.h"

struct h2 {
    struct connection *connection;
    nghttp2_session *session;
    LIST_HEAD(, h2_stream) streams;
    TAILQ_HEAD(, h2_stream) attention; /* streams with news for the handler */
    LIST_HEAD(, h2_stream) spares;
    struct deferred pump;
    uint64_t alarm_ms; /* no later than any stream's `due_ms`; 0 if none has one */
    uint64_t resets_since_ms;
    uint32_t resets;
    uint32_t wide_streams;
    bool said_goodbye;
};

struct h2_stream {
    struct exchange exchange;
    struct h2 *h2;
    int32_t id;
    LIST_ENTRY(h2_stream) link;
    TAILQ_ENTRY(h2_stream) attention;
    bool needs_attention;
    bool closed; /* nghttp2 has forgotten it */
    enum { H2_HEAD, H2_READY, H2_HANDLED, H2_RELEASED } stage;

    struct span method, path, authority;
    size_t header_bytes;
    enum http_fault fault; /* that the handler has yet to hear of */
    bool request_ended;
    bool body_is_open; /* the handler has yet to hear of its end */
    bool body_wanted;
    bool is_wide; /* its window has been widened */
    bool owes_continue;
    uint64_t body_bytes;
    uint64_t body_bytes_when_timed;
    uint64_t receive_due_ms; /* 0 unless we wait for the client to send, or to read */
    uint64_t send_due_ms;

    bool responded;
    bool closes_connection;
    bool sends_body;
    bool response_ended;
    bool deferred; /* nghttp2 waits to be told that there is more to send */
    bool congested;
    size_t output_used;

    /* From here on, a stream that is used again is not zeroed. */
    struct fields head;
    struct fields trailers;
    struct fields response_trailers;
    struct buffer cookies;
    struct buffer input;
    struct buffer output;
};

extern const struct exchange_protocol h2_exchange_protocol;

/* Has the connection attend to its streams and send, before the reactor sleeps. */
void h2_wake(struct h2 *h2);
void h2_wake_stream(struct h2_stream *stream);

/* The time `after_ms` from now, by when the connection will look for streams that are overdue. */
uint64_t h2_due(struct h2 *h2, uint32_t after_ms);

/* For nghttp2's callbacks. */
void h2_note_header(struct h2_stream *stream, struct slice name, struct slice value);
void h2_note_head_end(struct h2_stream *stream);
void h2_note_body(struct h2_stream *stream, struct slice bytes);
void h2_note_fault(struct h2_stream *stream, enum http_fault fault);

/* Gives the client another `body_timeout`, or stops its clock if we are the ones holding back. */
void h2_time_body(struct h2_stream *stream);

/* Tells the handler what has happened to the stream. */
void h2_attend(struct h2_stream *stream);

/* Writes the payload of a DATA frame. */
void h2_write_data(struct h2_stream *stream, const uint8_t *frame_header, size_t length);

#define H2_OUTPUT_CONGESTED_BYTES (64 * 1024)

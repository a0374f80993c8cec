/* What the files that make up a stream share: stream.c, stream_send.c and stream_timer.c. */
#pragma once

#include "net/stream.h"
#include "net/tls_session.h"

struct stream {
    const struct stream_events *events;
    void *owner;
    struct reactor *reactor;
    struct tls_session *tls;
    int descriptor; /* -1 until it is connected */

    bool dialled; /* by us */
    bool paused;
    bool peer_ended;
    bool congested; /* the owner waits for `drained` */
    bool ending;
    bool half_closes;
    bool dead; /* failed or closed, so that no event follows */
    uint8_t open_handles;

    struct deferred delivery;
    const char *input;   /* in the reactor, until it is delivered */
    ssize_t input_count; /* its length, 0 for the end, or a negative errno */

    struct buffer output;
    struct deferred flush;
    struct sending *sending; /* what the socket did not take at once */
    int send_error;

    uint32_t send_timeout_ms;
    uint64_t deadline_ms;
    uint64_t stall_check_ms;
    uint64_t alarm_ms; /* when the timer rings, or 0 */
    size_t unsent_at_last_check;

    struct dial *dial;
    struct buffer early_handshake;
    const char *failure;
    uv_timer_t timer;
    uv_tcp_t socket; /* libuv reads and writes a Unix socket through this just as well */
};

/* Reports the one failure that ends a stream. `reason` may be NULL. */
void stream_fail(struct stream *stream, int cause, const char *reason);

/* What `flush` runs. Sends what the socket will take now, and leaves the rest to libuv. The streams
 * that are next in the reactor's queue are flushed with it. */
void stream_flush(struct deferred *flush);

/* Starts the send time-out anew, for a write that has to wait. */
void stream_watch_sending(struct stream *stream);

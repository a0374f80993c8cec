/* A connection over TCP or a Unix socket, with or without TLS. It belongs to one reactor.
 *
 * No function here calls the owner back before it returns. An idle stream holds no buffer. */
#pragma once

#include "base/buffer.h"
#include "base/endpoint.h"
#include "net/reactor.h"

struct stream;
struct tls_client;
struct tls_server;

/* `connected`, `drained` and `ended` may be NULL. The owner may close the stream in any of them. */
struct stream_events {
    /* The connection that we asked for is made, or a TLS handshake has finished. */
    void (*connected)(void *owner);
    /* The bytes are lent for the call. */
    void (*received)(void *owner, struct slice bytes);
    /* The stream was congested, and all of its output has now left. */
    void (*drained)(void *owner);
    /* The peer will send no more. Without this, that is a failure with -ECONNRESET. */
    void (*ended)(void *owner);
    /* A negative errno, which stream_failure() puts in words; -ETIMEDOUT for the deadline, which
     * leaves the stream usable. After any other, the owner must close it. */
    void (*failed)(void *owner, int cause);
};

/* Both return NULL without memory or descriptors, and start reading. Adopting takes over a
 * connected socket, even if it fails. Connecting resolves a name in the background and tries each
 * of its addresses; output may be written at once. `tls` may be NULL. */
struct stream *stream_adopt(struct reactor *reactor, int descriptor,
                            const struct stream_events *events, void *owner);
struct stream *stream_connect(struct reactor *reactor, const struct endpoint *endpoint,
                              struct tls_client *tls, const struct stream_events *events,
                              void *owner);

void stream_set_owner(struct stream *stream, const struct stream_events *events, void *owner);

/* Speaks TLS as a server from here on. `received` holds any of the handshake that the owner has
 * been given already, and is only lent. False without memory. */
bool stream_accept_tls(struct stream *stream, struct tls_server *server, struct slice received);
bool stream_tls_was_resumed(const struct stream *stream);

/* Where to append what is to be sent. It leaves before the reactor sleeps. Ask anew each time. */
struct buffer *stream_output(struct stream *stream);

/* The same as appending, but a long run goes straight to the socket if it can. */
void stream_write(struct stream *stream, struct slice bytes);

/* Whether so much output waits that its source should pause until `drained`. */
bool stream_is_congested(struct stream *stream);

/* Sends nothing after the output so far. `drained` follows once that has left. If `half_close`,
 * the peer is then told, and may go on sending. */
void stream_end(struct stream *stream, bool half_close);

/* What has been read from the socket already may still be received after a pause. */
void stream_pause(struct stream *stream);
void stream_resume(struct stream *stream);

/* Replaces the one deadline; 0 clears it. Cheap enough to call for every message. */
void stream_set_deadline(struct stream *stream, uint64_t after_ms);

/* Fails the stream with -ETIME if output waits this long while the peer takes none of it. */
void stream_set_send_timeout(struct stream *stream, uint32_t timeout_ms);

/* False once it has failed, which tells a time-out in the kernel from the deadline. */
bool stream_is_usable(const struct stream *stream);

/* Makes its closing reach the peer as an error, and frees at once what the kernel holds for it. */
void stream_reset_on_close(struct stream *stream);

/* Valid during `failed`. */
const char *stream_failure(const struct stream *stream);

/* Closes at once, dropping unsent output. No event follows. Accepts NULL. */
void stream_close(struct stream *stream);

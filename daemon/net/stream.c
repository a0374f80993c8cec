/* A stream's life, and its input. */
#include <stdlib.h>
#include <unistd.h>

#include "net/dial.h"
#include "net/stream_state.h"

void stream_fail(struct stream *stream, int cause, const char *reason)
{
    if (stream->dead)
        return;
    stream->dead = true;
    stream->failure = reason ? reason : strerror(-cause);
    stream->events->failed(stream->owner, cause);
}

const char *stream_failure(const struct stream *stream)
{
    return stream->failure ? stream->failure : "timed out";
}

bool stream_is_usable(const struct stream *stream)
{
    return !stream->dead;
}

void stream_reset_on_close(struct stream *stream)
{
    const struct linger no_time = {.l_onoff = 1};

    setsockopt(stream->descriptor, SOL_SOCKET, SO_LINGER, &no_time, sizeof no_time);
}

static void hear_end(struct stream *stream)
{
    if (stream->peer_ended)
        return;
    stream->peer_ended = true;
    uv_read_stop((uv_stream_t *)&stream->socket);
    if (stream->send_error)
        stream_fail(stream, stream->send_error, NULL);
    else if (stream->events->ended)
        stream->events->ended(stream->owner);
    else
        stream_fail(stream, -ECONNRESET, "the connection was closed");
}

static void decrypt(struct stream *stream, struct slice bytes)
{
    struct tls_session *tls = stream->tls;
    char *plain = stream->reactor->decrypted;
    enum tls_event event = TLS_DATA;

    tls->received = bytes;
    while (!stream->dead && (event == TLS_DATA || event == TLS_ESTABLISHED)) {
        size_t length = REACTOR_READ_BYTES;

        event = tls_session_read(tls, plain, &length);
        if (event == TLS_DATA)
            stream->events->received(stream->owner, (struct slice){plain, length});
        else if (event == TLS_ESTABLISHED && stream->events->connected)
            stream->events->connected(stream->owner);
    }
    tls->received = (struct slice){0};
    if (stream->dead)
        return;
    if (tls->to_send.length || stream->output.length)
        reactor_defer(stream->reactor, &stream->flush);
    if (event == TLS_CLOSED) {
        hear_end(stream);
    } else if (event == TLS_FAILED) {
        /* The alert tells the peer why. */
        if (!stream->sending && tls->to_send.length)
            send(stream->descriptor, tls->to_send.data, tls->to_send.length, MSG_NOSIGNAL);
        stream_fail(stream, -EPROTO, tls->failure);
    }
}

static void deliver(struct deferred *delivery)
{
    struct stream *stream = CONTAINER_OF(delivery, struct stream, delivery);
    struct slice bytes = {stream->input, (size_t)stream->input_count};

    if (stream->dead)
        return;
    if (stream->input_count == 0)
        hear_end(stream);
    else if (stream->input_count < 0)
        stream_fail(stream, (int)stream->input_count, NULL);
    else if (stream->tls)
        decrypt(stream, bytes);
    else
        stream->events->received(stream->owner, bytes);

    /* The owner may have switched to TLS in the middle of these bytes. */
    if (stream->early_handshake.length && !stream->dead) {
        decrypt(stream, buffer_slice(&stream->early_handshake));
        buffer_free(&stream->early_handshake);
    }
}

/* Given no room, libuv only says that the socket is readable. Its own read() would go by way of
 * the file layer, which recv() skips. */
static void lend_no_room(uv_handle_t *handle UNUSED, size_t suggested UNUSED, uv_buf_t *room)
{
    *room = (uv_buf_t){0};
}

static void on_readable(uv_stream_t *handle, ssize_t status UNUSED, const uv_buf_t *room UNUSED)
{
    struct stream *stream = handle->data;
    struct reactor *reactor = stream->reactor;
    char *input = reactor->input + reactor->input_used;

    if (stream->delivery.queued)
        return;

    ssize_t count = recv(stream->descriptor, input, REACTOR_READ_BYTES, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    stream->input = input;
    stream->input_count = count < 0 ? -errno : count;

    /* The next read needs its room too. Input that leaves none is handled at once. */
    size_t used = reactor->input_used + (size_t)MAX(count, 0);
    if (used + REACTOR_READ_BYTES > sizeof reactor->input) {
        deliver(&stream->delivery);
        return;
    }
    reactor->input_used = used;
    reactor_defer(reactor, &stream->delivery);
}

static void start_reading(struct stream *stream)
{
    if (stream->descriptor >= 0 && !stream->paused && !stream->peer_ended && !stream->dead)
        uv_read_start((uv_stream_t *)&stream->socket, lend_no_room, on_readable);
}

void stream_pause(struct stream *stream)
{
    if (!stream->paused && stream->descriptor >= 0)
        uv_read_stop((uv_stream_t *)&stream->socket);
    stream->paused = true;
}

void stream_resume(struct stream *stream)
{
    if (!stream->paused)
        return;
    stream->paused = false;
    start_reading(stream);
}

static struct stream *create(struct reactor *reactor, const struct stream_events *events,
                             void *owner)
{
    struct stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;

    *stream = (struct stream){.events = events,
                              .owner = owner,
                              .reactor = reactor,
                              .descriptor = -1,
                              .open_handles = 2,
                              .delivery.run = deliver,
                              .flush.run = stream_flush};
    uv_timer_init(&reactor->loop, &stream->timer);
    uv_tcp_init(&reactor->loop, &stream->socket);
    stream->timer.data = stream->socket.data = stream;
    return stream;
}

static int take_socket(struct stream *stream, int descriptor)
{
    int result = uv_tcp_open(&stream->socket, descriptor);

    if (result < 0) {
        close(descriptor);
        return result;
    }
    stream->descriptor = descriptor;
    start_reading(stream);
    return 0;
}

struct stream *stream_adopt(struct reactor *reactor, int descriptor,
                            const struct stream_events *events, void *owner)
{
    struct stream *stream = create(reactor, events, owner);

    if (!stream) {
        close(descriptor);
    } else if (take_socket(stream, descriptor) < 0) {
        stream_close(stream);
        return NULL;
    }
    return stream;
}

static void on_dialled(void *context, int result, const char *reason)
{
    struct stream *stream = context;

    stream->dial = NULL;
    if (result >= 0)
        result = take_socket(stream, result);
    if (result < 0) {
        stream_fail(stream, result, reason);
        return;
    }
    reactor_defer(stream->reactor, &stream->flush);
    if (stream->tls)
        decrypt(stream, (struct slice){0});
    else if (stream->events->connected)
        stream->events->connected(stream->owner);
}

struct stream *stream_connect(struct reactor *reactor, const struct endpoint *endpoint,
                              struct tls_client *tls, const struct stream_events *events,
                              void *owner)
{
    struct stream *stream = create(reactor, events, owner);
    if (!stream)
        return NULL;

    stream->tls = tls ? tls_session_connect(tls, endpoint->host) : NULL;
    stream->dialled = true;
    stream->dial = dial_start(reactor, endpoint, on_dialled, stream);
    if (!stream->dial || (tls && !stream->tls)) {
        stream_close(stream);
        return NULL;
    }
    return stream;
}

void stream_set_owner(struct stream *stream, const struct stream_events *events, void *owner)
{
    stream->events = events;
    stream->owner = owner;
}

bool stream_accept_tls(struct stream *stream, struct tls_server *server, struct slice received)
{
    stream->tls = tls_session_accept(server);
    buffer_append(&stream->early_handshake, received);
    return stream->tls && !stream->early_handshake.failed;
}

bool stream_tls_was_resumed(const struct stream *stream)
{
    return stream->tls && tls_session_was_resumed(stream->tls);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct stream *stream = handle->data;

    if (--stream->open_handles)
        return;
    tls_session_free(stream->tls);
    buffer_free(&stream->early_handshake);
    buffer_free(&stream->output);
    free(stream);
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    stream->dead = true;
    if (stream->dial)
        dial_cancel(stream->dial);
    reactor_cancel(stream->reactor, &stream->delivery);
    reactor_cancel(stream->reactor, &stream->flush);
    uv_close((uv_handle_t *)&stream->timer, on_handle_closed);
    uv_close((uv_handle_t *)&stream->socket, on_handle_closed);
}

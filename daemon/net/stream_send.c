/* A stream's output: gathered during a turn of the loop, and sent at its end. */
#include <stdlib.h>

#include "net/stream_state.h"

enum {
    CONGESTED_BYTES = 64 * 1024,
    /* From this length on, a copy costs more than a system call of its own. */
    DIRECT_BYTES = 16 * 1024,
};

struct sending {
    uv_write_t request;
    struct buffer bytes;
};

struct buffer *stream_output(struct stream *stream)
{
    reactor_defer(stream->reactor, &stream->flush);
    reactor_lend_memory(stream->reactor, &stream->output);
    return &stream->output;
}

static bool can_send(const struct stream *stream)
{
    return stream->descriptor >= 0 && !stream->sending && !stream->send_error;
}

/* Sends the output and then `bytes`, and returns what is left of those. The flush that follows
 * will meet any error again. */
static struct slice send_directly(struct stream *stream, struct slice bytes)
{
    struct iovec parts[] = {{stream->output.data, stream->output.length},
                            {(char *)bytes.data, bytes.length}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    ssize_t result = sendmsg(stream->descriptor, &message, MSG_NOSIGNAL);
    size_t sent = result > 0 ? (size_t)result : 0;
    size_t of_output = MIN(sent, stream->output.length);

    buffer_consume(&stream->output, of_output);
    return slice_after(bytes, sent - of_output);
}

void stream_write(struct stream *stream, struct slice bytes)
{
    if (bytes.length >= DIRECT_BYTES && !stream->tls && !stream->output.failed && can_send(stream))
        bytes = send_directly(stream, bytes);
    buffer_append(stream_output(stream), bytes);
}

bool stream_is_congested(struct stream *stream)
{
    size_t waiting = stream->output.length + (stream->sending ? stream->sending->bytes.length : 0);

    if (waiting >= CONGESTED_BYTES)
        stream->congested = true;
    return stream->congested;
}

void stream_end(struct stream *stream, bool half_close)
{
    stream->ending = stream->congested = true;
    stream->half_closes = half_close;
    reactor_defer(stream->reactor, &stream->flush);
}

/* A server that has stopped reading may have said why, as with an early 413, so its input gets a
 * turn before the failure is reported. A client that has gone has nothing more to say. */
static void fail_sending(struct stream *stream, int cause)
{
    stream->send_error = cause;
    if (!stream->dialled || stream->paused || stream->peer_ended ||
        (cause != -EPIPE && cause != -ECONNRESET))
        stream_fail(stream, cause, NULL);
}

static void on_sent(uv_write_t *request, int status)
{
    struct stream *stream = request->handle->data;

    buffer_free(&stream->sending->bytes);
    free(stream->sending);
    stream->sending = NULL;
    if (status < 0)
        fail_sending(stream, status);
    else if (!stream->dead)
        reactor_defer(stream->reactor, &stream->flush);
}

static struct buffer *wire_of(struct stream *stream)
{
    return stream->tls ? &stream->tls->to_send : &stream->output;
}

/* Turns the output into the bytes for the socket. */
static bool encode(struct stream *stream)
{
    struct tls_session *tls = stream->tls;

    if (stream->output.failed)
        return false;
    if (!tls || !tls->established)
        return true;
    reactor_lend_memory(stream->reactor, &tls->to_send);
    if (!tls_session_write(tls, buffer_slice(&stream->output)))
        return false;
    reactor_take_memory(stream->reactor, &stream->output);
    if (stream->ending)
        tls_session_say_goodbye(tls);
    return true;
}

/* Given what the socket took, empties the wire. Zero or a negative errno. */
static int queue_rest(struct stream *stream, ssize_t result)
{
    struct buffer *wire = wire_of(stream);
    size_t sent = result > 0 ? (size_t)result : 0;

    if (result < 0 && result != -EAGAIN && result != -EINTR)
        return (int)result;
    if (sent == wire->length) {
        reactor_take_memory(stream->reactor, wire);
        return 0;
    }
    struct sending *sending = malloc(sizeof *sending);
    uv_buf_t rest = {.base = wire->data + sent, .len = wire->length - sent};
    int queued =
        sending ? uv_write(&sending->request, (uv_stream_t *)&stream->socket, &rest, 1, on_sent)
                : -ENOMEM;

    if (queued < 0) {
        free(sending);
        return queued;
    }
    sending->bytes = *wire;
    *wire = (struct buffer){0};
    stream->sending = sending;
    stream_watch_sending(stream);
    return 0;
}

static void report(struct stream *stream)
{
    if (stream->dead)
        return;
    if (stream->send_error) {
        fail_sending(stream, stream->send_error);
        return;
    }
    if (!stream->congested || stream->sending || stream->output.length || stream->flush.queued)
        return;
    if (stream->half_closes)
        shutdown(stream->descriptor, SHUT_WR);
    stream->congested = false;
    if (stream->events->drained)
        stream->events->drained(stream->owner);
}

/* Takes the flushes at the front of the queue, and returns how many have a socket to send on. */
static size_t gather(struct deferred *flush, struct stream *streams[static SENDER_ORDERS_MAX])
{
    struct reactor *reactor = CONTAINER_OF(flush, struct stream, flush)->reactor;
    size_t count = 0;

    do {
        struct stream *stream = CONTAINER_OF(flush, struct stream, flush);

        reactor_cancel(reactor, flush);
        if (!stream->dead && can_send(stream))
            streams[count++] = stream;
        flush = TAILQ_FIRST(&reactor->deferred);
    } while (count < SENDER_ORDERS_MAX && flush && flush->run == stream_flush);
    return count;
}

/* An owner may write to any stream, or close it, so none is called until all have been sent. */
void stream_flush(struct deferred *flush)
{
    struct stream *streams[SENDER_ORDERS_MAX];
    struct stream *ordering[SENDER_ORDERS_MAX];
    struct send_order orders[SENDER_ORDERS_MAX];
    size_t count = gather(flush, streams);
    size_t order_count = 0;

    for (size_t i = 0; i < count; i++) {
        struct stream *stream = streams[i];

        if (!encode(stream)) {
            stream->send_error = -ENOMEM;
        } else if (wire_of(stream)->length == 0) {
            reactor_take_memory(stream->reactor, wire_of(stream));
        } else {
            ordering[order_count] = stream;
            orders[order_count++] =
                (struct send_order){stream->descriptor, buffer_slice(wire_of(stream)), 0};
        }
    }
    sender_send(&CONTAINER_OF(flush, struct stream, flush)->reactor->sender, orders, order_count);
    for (size_t i = 0; i < order_count; i++)
        ordering[i]->send_error = queue_rest(ordering[i], orders[i].result);
    for (size_t i = 0; i < count; i++)
        report(streams[i]);
}

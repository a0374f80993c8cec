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
    else
        stream_flush(stream);
}

/* Empties `wire`. Zero or a negative errno. */
static int send_or_queue(struct stream *stream, struct buffer *wire)
{
    ssize_t result =
        wire->length ? send(stream->descriptor, wire->data, wire->length, MSG_NOSIGNAL) : 0;
    size_t sent = result > 0 ? (size_t)result : 0;

    if (result < 0 && errno != EAGAIN && errno != EINTR)
        return -errno;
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

/* The bytes for the socket, or NULL if they could not be made. */
static struct buffer *encode(struct stream *stream)
{
    struct tls_session *tls = stream->tls;

    if (stream->output.failed)
        return NULL;
    if (!tls)
        return &stream->output;
    if (tls->established) {
        reactor_lend_memory(stream->reactor, &tls->to_send);
        if (!tls_session_write(tls, buffer_slice(&stream->output)))
            return NULL;
        reactor_take_memory(stream->reactor, &stream->output);
        if (stream->ending)
            tls_session_say_goodbye(tls);
    }
    return &tls->to_send;
}

void stream_flush(struct stream *stream)
{
    if (stream->dead || !can_send(stream))
        return;

    struct buffer *wire = encode(stream);
    int result = wire ? send_or_queue(stream, wire) : -ENOMEM;

    if (result < 0) {
        fail_sending(stream, result);
        return;
    }
    if (stream->sending || stream->output.length || !stream->congested)
        return;
    if (stream->half_closes)
        shutdown(stream->descriptor, SHUT_WR);
    stream->congested = false;
    if (stream->events->drained)
        stream->events->drained(stream->owner);
}

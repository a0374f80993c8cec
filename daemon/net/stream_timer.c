/* A stream's deadline and send time-out, on one timer.
 *
 * Deadlines mostly move later, and moving a timer is a heap operation. So the timer is only ever
 * brought forward, and one that rings early is set again. */
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "net/stream_state.h"

static void on_alarm(uv_timer_t *timer);

static void ring_by(struct stream *stream, uint64_t due_ms)
{
    if (due_ms == 0 || (stream->alarm_ms && stream->alarm_ms <= due_ms))
        return;
    stream->alarm_ms = due_ms;
    uv_timer_start(&stream->timer, on_alarm, due_ms - MIN(due_ms, reactor_now_ms(stream->reactor)),
                   0);
}

void stream_set_deadline(struct stream *stream, uint64_t after_ms)
{
    stream->deadline_ms = after_ms ? reactor_now_ms(stream->reactor) + after_ms : 0;
    ring_by(stream, stream->deadline_ms);
}

void stream_set_send_timeout(struct stream *stream, uint32_t timeout_ms)
{
    stream->send_timeout_ms = timeout_ms;
}

/* The socket turns writable only when much of its buffer is free, which a slow but steady reader
 * may not manage in time. So what the kernel holds is counted too. */
static size_t unsent_bytes(struct stream *stream)
{
    int in_kernel = 0;

    ioctl(stream->descriptor, SIOCOUTQ, &in_kernel);
    return (size_t)in_kernel + uv_stream_get_write_queue_size((uv_stream_t *)&stream->socket);
}

void stream_watch_sending(struct stream *stream)
{
    if (stream->send_timeout_ms == 0)
        return;
    stream->unsent_at_last_check = unsent_bytes(stream);
    stream->stall_check_ms = reactor_now_ms(stream->reactor) + stream->send_timeout_ms;
    ring_by(stream, stream->stall_check_ms);
}

static void on_alarm(uv_timer_t *timer)
{
    struct stream *stream = timer->data;
    uint64_t now_ms = reactor_now_ms(stream->reactor);

    stream->alarm_ms = 0;
    if (!stream->sending)
        stream->stall_check_ms = 0;
    if (stream->stall_check_ms && stream->stall_check_ms <= now_ms) {
        if (unsent_bytes(stream) >= stream->unsent_at_last_check) {
            /* An orderly close would leave the kernel holding the output for minutes more. */
            stream_reset_on_close(stream);
            stream_fail(stream, -ETIME, "the peer stopped reading");
            return;
        }
        stream_watch_sending(stream);
    }
    ring_by(stream, stream->stall_check_ms);
    if (stream->deadline_ms == 0 || stream->deadline_ms > now_ms) {
        ring_by(stream, stream->deadline_ms);
    } else if (!stream->dead) {
        stream->deadline_ms = 0;
        stream->events->failed(stream->owner, -ETIMEDOUT);
    }
}

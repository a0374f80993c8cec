#include "net/reactor.h"

#include <stdlib.h>

enum { SPARE_MAX_BYTES = 8192 };

static void run_deferred(uv_prepare_t *handle)
{
    struct reactor *reactor = CONTAINER_OF(handle, struct reactor, before_sleep);

    for (struct deferred *next; (next = TAILQ_FIRST(&reactor->deferred));) {
        reactor_cancel(reactor, next);
        next->run(next);
    }
    reactor->input_used = 0;
    uv_unref((uv_handle_t *)handle);
}

int reactor_create(struct reactor **reactor, struct error *error)
{
    struct reactor *created = malloc(sizeof *created);
    if (!created)
        return error_no_memory(error);

    int result = uv_loop_init(&created->loop);
    if (result < 0) {
        free(created);
        return error_set(error, -result, "cannot make an event loop: %s", uv_strerror(result));
    }
    TAILQ_INIT(&created->deferred);
    created->sender = (struct sender){0};
    created->spare_count = created->input_used = 0;
    uv_prepare_init(&created->loop, &created->before_sleep);
    uv_prepare_start(&created->before_sleep, run_deferred);
    uv_unref((uv_handle_t *)&created->before_sleep);
    *reactor = created;
    return 0;
}

void reactor_destroy(struct reactor *reactor)
{
    if (!reactor)
        return;
    while (uv_run(&reactor->loop, UV_RUN_DEFAULT))
        continue;
    uv_close((uv_handle_t *)&reactor->before_sleep, NULL);
    uv_run(&reactor->loop, UV_RUN_DEFAULT);
    uv_loop_close(&reactor->loop);
    sender_free(&reactor->sender);
    while (reactor->spare_count)
        buffer_free(&reactor->spares[--reactor->spare_count]);
    free(reactor);
}

void reactor_defer(struct reactor *reactor, struct deferred *deferred)
{
    if (deferred->queued)
        return;
    /* Only queued work keeps the loop alive. */
    if (TAILQ_EMPTY(&reactor->deferred))
        uv_ref((uv_handle_t *)&reactor->before_sleep);
    deferred->queued = true;
    TAILQ_INSERT_TAIL(&reactor->deferred, deferred, link);
}

void reactor_cancel(struct reactor *reactor, struct deferred *deferred)
{
    if (!deferred->queued)
        return;
    deferred->queued = false;
    TAILQ_REMOVE(&reactor->deferred, deferred, link);
}

void reactor_lend_memory(struct reactor *reactor, struct buffer *buffer)
{
    if (!buffer->data && !buffer->failed && reactor->spare_count)
        *buffer = reactor->spares[--reactor->spare_count];
}

void reactor_take_memory(struct reactor *reactor, struct buffer *buffer)
{
    if (!buffer->data || buffer->capacity > SPARE_MAX_BYTES ||
        reactor->spare_count == REACTOR_SPARE_BUFFERS) {
        buffer_free(buffer);
        return;
    }
    reactor->spares[reactor->spare_count++] =
        (struct buffer){.data = buffer->data, .capacity = buffer->capacity};
    *buffer = (struct buffer){0};
}

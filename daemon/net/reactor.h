/* One thread's event loop, and what its streams share. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

#include "base/buffer.h"
#include "base/error.h"
#include "net/sender.h"

#define REACTOR_READ_BYTES (64 * 1024)
#define REACTOR_SPARE_BUFFERS 256

/* Work to do once, after the events at hand and before the loop sleeps, in the order queued.
 *
 * This gives a turn three phases: every ready socket is read, then all that came is handled, then
 * all output is sent. The kernel's network code would otherwise push ours out of the processor's
 * caches between any two requests. All that a turn has for one peer also leaves in one call. */
struct deferred {
    TAILQ_ENTRY(deferred) link;
    void (*run)(struct deferred *deferred);
    bool queued;
};

struct reactor {
    uv_loop_t loop;
    uv_prepare_t before_sleep;
    TAILQ_HEAD(, deferred) deferred;
    struct sender sender;
    size_t spare_count;
    struct buffer spares[REACTOR_SPARE_BUFFERS];
    size_t input_used;
    char input[3 * REACTOR_READ_BYTES]; /* what the streams have read in this turn */
    char decrypted[REACTOR_READ_BYTES];
};

/* Run it with uv_run(&reactor->loop, …), on any one thread at a time. */
int reactor_create(struct reactor **reactor, struct error *error);

/* Runs the loop until the handles, which their owners have closed, are gone. Accepts NULL. */
void reactor_destroy(struct reactor *reactor);

/* Deferring what is queued already, or cancelling what is not, does nothing. */
void reactor_defer(struct reactor *reactor, struct deferred *deferred);
void reactor_cancel(struct reactor *reactor, struct deferred *deferred);

/* Gives an empty buffer memory that another has finished with, and takes it back. */
void reactor_lend_memory(struct reactor *reactor, struct buffer *buffer);
void reactor_take_memory(struct reactor *reactor, struct buffer *buffer);

/* Monotonic, as of this turn of the loop. */
static inline uint64_t reactor_now_ms(const struct reactor *reactor)
{
    return uv_now(&reactor->loop);
}

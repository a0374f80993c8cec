/* One thread's event loop, and what its streams share. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

#include "base/error.h"

#define REACTOR_READ_BYTES (64 * 1024)

/* Work to do once, after the events at hand and before the loop sleeps. Writes wait for this
 * moment, so all that one turn has for a peer leaves in one system call. */
struct deferred {
    TAILQ_ENTRY(deferred) link;
    void (*run)(struct deferred *deferred);
    bool queued;
};

struct reactor {
    uv_loop_t loop;
    uv_prepare_t before_sleep;
    TAILQ_HEAD(, deferred) deferred;
    char input[REACTOR_READ_BYTES];     /* every stream reads into this */
    char decrypted[REACTOR_READ_BYTES]; /* and TLS into this */
};

/* Run it with uv_run(&reactor->loop, …), on any one thread at a time. */
int reactor_create(struct reactor **reactor, struct error *error);

/* Runs the loop until the handles, which their owners have closed, are gone. Accepts NULL. */
void reactor_destroy(struct reactor *reactor);

/* Deferring what is queued already, or cancelling what is not, does nothing. */
void reactor_defer(struct reactor *reactor, struct deferred *deferred);
void reactor_cancel(struct reactor *reactor, struct deferred *deferred);

/* Monotonic, as of this turn of the loop. */
static inline uint64_t reactor_now_ms(const struct reactor *reactor)
{
    return uv_now(&reactor->loop);
}

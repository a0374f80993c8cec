/* The control socket: an HTTP and JSON API for operators. It runs on the main thread's reactor. */
#pragma once

#include "base/buffer.h"
#include "gate/gate.h"
#include "net/reactor.h"

struct activity;
struct kernel;

/* The running daemon, as the control socket and the monitor see it. It outlives them. */
struct daemon_view {
    struct reactor *reactor;
    const struct policy *policy; /* replaced by a reload: retain it to use it off this thread */
    struct store *store;
    struct store_session *session; /* the main thread's, like the gate */
    struct gate *gate;
    struct kernel *kernel; /* NULL if the daemon works alone */
    struct activity *activity;
    int64_t started_us;
    unsigned workers;

    void *context;
    /* Loads the file again, and returns once the next request will see it. Appends the changed
     * fields that need a restart. A failure changes nothing. */
    int (*reload)(void *context, struct buffer *restart_fields, struct error *error);
    /* Brings the kernel's limits in line with the overrides, now and not in a moment. */
    int (*apply_overrides)(void *context, struct error *error);
};

struct control;

/* Takes over a listening socket. NULL without memory. */
struct control *control_start(const struct daemon_view *daemon, int descriptor);

/* Changes under way finish as the reactor runs on. Accepts NULL. */
void control_stop(struct control *control);

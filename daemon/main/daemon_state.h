/* What the files of the daemon's life share: startup.c puts it together, events.c runs it, and
 * daemon.c takes it apart. Only the main thread touches it, but for `overrides_changed`. */
#pragma once

#include <stdatomic.h>

#include "control/control.h"
#include "control/monitor/monitor.h"
#include "main/daemon.h"
#include "main/keeper.h"
#include "main/privileges.h"
#include "main/takeover.h"
#include "main/workers.h"
#include "proxy/lookup.h"

enum { DAEMON_SIGNALS = 4, DAEMON_MONITORS_MAX = 8 };

struct daemon {
    const struct daemon_options *options;
    struct daemon_view view;
    struct proxy_commons commons;
    struct edition *edition;
    struct identity identity;
    struct keeper keeper;

    struct descriptors listeners;
    struct descriptors control_sockets;
    struct descriptors monitor_sockets;
    struct descriptors folder_handles; /* the lock and the takeover socket */
    struct descriptors inherited;
    int predecessor; /* the channel to it, or -1 */

    struct lookups *lookups; /* for `explain` */
    struct workers *workers;
    struct control *control;
    struct monitor *monitors[DAEMON_MONITORS_MAX];
    struct takeover *takeover;

    uv_signal_t signals[DAEMON_SIGNALS];
    uv_timer_t ticker;
    atomic_bool overrides_changed;
    uint64_t leave_by_ms; /* 0 until SIGTERM */
    bool serving;
    bool stopping;
    bool replaced;
};

/* Loads and checks the configuration, into `edition`, `commons.opened` and `identity`. */
int startup_load(struct daemon *daemon, const struct policy_source *source, struct error *error);

/* Whether a store could be opened as the policy says, so that a reload accepts no file that the
 * next start would refuse. */
int startup_check_store(struct daemon *daemon, const struct policy *policy, struct error *error);

/* Opens, attaches and starts everything. After a failure, what was made must be taken apart. */
int startup_run(struct daemon *daemon, struct error *error);

/* Starts following signals, successors and the clock. */
int events_start(struct daemon *daemon, struct error *error);

/* Stops taking work. The main reactor is stopped once the workers have finished theirs. */
void events_stop(struct daemon *daemon, uint32_t idle_ms, uint32_t patience_ms);

void daemon_log_warnings(const struct policy *policy);

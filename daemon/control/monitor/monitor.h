/* The read-only listener: /metrics, /healthz and the status page. It runs on the main thread. */
#pragma once

#include "control/control.h"

struct monitor;

/* Takes over a listening socket. NULL without memory. */
struct monitor *monitor_start(const struct daemon_view *daemon, int descriptor);

/* Accepts NULL. */
void monitor_stop(struct monitor *monitor);

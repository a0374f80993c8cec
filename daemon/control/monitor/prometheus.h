/* The daemon's metrics in Prometheus's text format. For the main thread.
 *
 * Every label's values come from the program or the configuration, never from a client. */
#pragma once

#include "control/control.h"

void prometheus_write(const struct daemon_view *daemon, struct buffer *text);

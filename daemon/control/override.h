/* The endpoints that set and drop overrides. They check each against the running policy. */
#pragma once

#include "control/call.h"

/* On the thread pool. */
call_handler override_set, override_reset;

/* On the reactor, after either: brings the kernel in line. */
call_handler override_apply;

/* The endpoints about the daemon as a whole. They run on the reactor, and never wait for the store,
 * so they answer while it is down. */
#pragma once

#include "control/call.h"

call_handler status_show, status_reload, status_top, status_shadow, status_reset_shadow;

/* Whether an override fits the running configuration. */
#pragma once

#include "control/call.h"

/* Gives the override the file's spelling of its target and limit. Returns -ENOENT if either is
 * missing, and -EINVAL for numbers that cannot be meant. May block on the store. */
int override_check(struct call *call, struct override *override);

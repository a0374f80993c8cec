/* Makes a connected socket: resolves the name, then tries its addresses in turn. */
#pragma once

#include "base/endpoint.h"
#include "net/reactor.h"

struct dial;

/* `result` is the socket, or a negative errno that `reason` puts in words. */
typedef void dial_done(void *context, int result, const char *reason);

/* Calls `done` once, later, and is gone afterwards. NULL without memory. */
struct dial *dial_start(struct reactor *reactor, const struct endpoint *endpoint, dial_done *done,
                        void *context);

/* Before `done`, which is then never called. */
void dial_cancel(struct dial *dial);

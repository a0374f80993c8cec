/* One request's way through the proxy: it asks the gate, then refuses or forwards. */
#pragma once

#include "gate/gate.h"
#include "http/exchange.h"
#include "proxy/upstream.h"

/* What the relays of one worker share. It is the context of `relay_handler`. */
struct relay_shared {
    struct gate *gate;
    struct upstreams *upstreams;
    /* For the list that is being put together: a message's own headers, and the gate's. */
    struct header headers[HTTP_HEADERS_MAX + 128];
};

/* The context of each entrance. */
struct relay_entrance {
    bool decides;
};

extern const struct exchange_handler relay_handler;

/* A small HTTP server of whole requests and whole responses, for the control socket and the
 * monitor. It belongs to one reactor. Slow clients time out, and hold up no one else. */
#pragma once

#include "base/buffer.h"
#include "base/header.h"
#include "net/reactor.h"

/* It lasts until it is answered, even if the client leaves. */
struct service_call {
    struct slice method;
    struct slice target;
    struct header_list headers;
    struct buffer body; /* the handler may take it */
};

struct service_options {
    uint64_t max_body_bytes;
    uint32_t max_connections;
    /* Answers each call exactly once, now or later. */
    void (*handle)(void *context, struct service_call *call);
    void *context;
};

struct service;

/* Takes over a listening socket. NULL without memory. */
struct service *service_start(struct reactor *reactor, int descriptor,
                              const struct service_options *options);

/* Takes no more calls, and frees the service once its calls are answered. Accepts NULL. */
void service_stop(struct service *service);

/* Copies the response, and frees the call. */
void service_answer(struct service_call *answered, unsigned status, struct header_list headers,
                    struct slice body);

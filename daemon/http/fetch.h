/* One whole HTTP request and its whole response, on a connection of their own. */
#pragma once

#include "base/endpoint.h"
#include "base/header.h"
#include "net/reactor.h"

struct tls_client;

struct fetch_result {
    int failure; /* zero or a negative errno, which `reason` puts in words */
    const char *reason;
    unsigned status;
    struct slice body;
};

/* It is copied. */
struct fetch_request {
    const struct endpoint *server;
    struct tls_client *tls; /* or NULL */
    struct slice method;
    struct slice target;
    struct header_list headers;
    struct slice body;
    uint64_t timeout_ms; /* for all of it; 0 for none */
    size_t max_response_bytes;
    /* Called once, later. The result is lent, and the fetch is gone afterwards. */
    void (*done)(void *context, const struct fetch_result *result);
    void *context;
};

struct fetch;

/* NULL without memory or descriptors. */
struct fetch *fetch_start(struct reactor *reactor, const struct fetch_request *request);

/* Before `done`, which is then never called. */
void fetch_cancel(struct fetch *fetch);

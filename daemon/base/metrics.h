/* Counters of what the HTTP layer does. Each thread adds to its own copy, and any may read sums. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Id, name, Prometheus label or "", help. Rows of one name stand together. */
#define METRICS(ROW)                                                                               \
    ROW(CONNECTIONS_OPENED, "connections_opened", "", "Client connections accepted.")              \
    ROW(CONNECTIONS_CLOSED, "connections_closed", "", "Client connections closed.")                \
    ROW(TLS_HANDSHAKES, "tls_handshakes", "result=\"full\"", "TLS handshakes with clients.")       \
    ROW(TLS_RESUMED, "tls_handshakes", "result=\"resumed\"", "")                                   \
    ROW(TLS_FAILED, "tls_handshakes", "result=\"failed\"", "")                                     \
    ROW(BOUND_CONNECTIONS, "bounds_hit", "bound=\"max_connections\"",                              \
        "Times a client met one of the http bounds.")                                              \
    ROW(BOUND_ADDRESS_CONNECTIONS, "bounds_hit", "bound=\"max_connections_per_address\"", "")      \
    ROW(BOUND_HEADER_BYTES, "bounds_hit", "bound=\"max_header_bytes\"", "")                        \
    ROW(BOUND_BODY_BYTES, "bounds_hit", "bound=\"max_body_bytes\"", "")                            \
    ROW(BOUND_HEADER_TIME, "bounds_hit", "bound=\"header_timeout\"", "")                           \
    ROW(BOUND_BODY_TIME, "bounds_hit", "bound=\"body_timeout\"", "")                               \
    ROW(BOUND_SEND_TIME, "bounds_hit", "bound=\"send_timeout\"", "")                               \
    ROW(BOUND_IDLE_TIME, "bounds_hit", "bound=\"idle_timeout\"", "")                               \
    ROW(BOUND_STREAMS, "bounds_hit", "bound=\"max_streams\"", "")                                  \
    ROW(BOUND_STREAM_RESETS, "bounds_hit", "bound=\"max_stream_resets\"", "")                      \
    ROW(MALFORMED_REQUESTS, "malformed_requests", "", "Requests refused for their framing.")       \
    ROW(BAD_PROXY_HEADERS, "bad_proxy_headers", "",                                                \
        "Connections closed for a missing, malformed or untrusted PROXY header.")                  \
    ROW(UNTRUSTED_FORWARDING, "untrusted_forwarded_for", "",                                       \
        "Requests with X-Forwarded-For from a peer that is not a trusted proxy.")                  \
    ROW(ACCEPTED_KEYS_DISPLACED, "accepted_keys_displaced", "",                                    \
        "Keys forgotten early by the table that lets them work through a lock-out.")               \
    ROW(UPSTREAM_CONNECTIONS, "upstream_connections", "", "Connections opened to upstreams.")      \
    ROW(UPSTREAM_WAITS, "upstream_waits", "", "Requests that waited for a free descriptor.")       \
    ROW(UPSTREAM_RETRIES, "upstream_retries", "", "Requests sent again on another connection.")    \
    ROW(UPSTREAM_UNAVAILABLE, "upstream_failures", "cause=\"unavailable\"",                        \
        "Requests that no upstream answered in full.")                                             \
    ROW(UPSTREAM_TIMEOUTS, "upstream_failures", "cause=\"timeout\"", "")                           \
    ROW(LOOKUPS, "key_lookups", "result=\"answered\"", "Calls to keys.lookup.")                    \
    ROW(LOOKUPS_FAILED, "key_lookups", "result=\"failed\"", "")                                    \
    ROW(LOOKUPS_SHED, "key_lookups", "result=\"too_many\"", "")

enum metric {
#define ROW(id, name, label, help) METRIC_##id,
    METRICS(ROW)
#undef ROW
        METRIC_COUNT
};

void metric_count(enum metric metric);
uint64_t metric_total(enum metric metric);

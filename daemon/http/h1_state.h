/* What h1.c, which reads requests, shares with h1_response.c, which answers them. */
#pragma once

#include "http/h1.h"
#include "http/parser.h"

struct h1 {
    struct connection *connection;
    struct h1_exchange *current; /* NULL between requests, so that an idle connection is small */
    struct deferred advance;
    struct buffer backlog; /* input that had to wait */
    size_t backlog_used;
    bool advancing;
    bool peer_ended;
    bool closes; /* after the current response */
};

struct h1_exchange {
    struct exchange exchange;
    struct h1 *h1;
    SLIST_ENTRY(h1_exchange) spare;
    enum { REQUEST_HEAD, REQUEST_BODY, REQUEST_TUNNEL, REQUEST_DONE, REQUEST_BROKEN } request;
    enum { RESPONSE_NONE, RESPONSE_BODY, RESPONSE_DONE, RESPONSE_ABORTED } response;
    bool head_is_timed;
    bool body_wanted;
    bool owes_continue;
    bool sends_body;
    bool sends_chunks;
    uint64_t body_bytes;
    uint64_t body_bytes_when_timed;
    struct parser parser;
};

extern const struct exchange_protocol h1_exchange_protocol;

/* Has the connection look at its state again, once the handler has returned. */
void h1_wake(struct h1 *h1);

/* Gives the client another `body_timeout`, or stops its clock if we are the ones holding back. */
void h1_time_body(struct h1_exchange *current);

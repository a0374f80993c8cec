/* One worker's connections to the upstream servers, and what it knows of their health. */
#pragma once

#include "http/client.h"
#include "policy/policy.h"

struct upstreams;

struct upstream_link {
    struct http_client *client;
    bool connected;
    bool reused;

    /* The rest is the pool's own. */
    struct upstream_server *server;
    TAILQ_ENTRY(upstream_link) idle;
    uint64_t idle_since_ms;
};

/* How much it would matter if a pooled connection turned out to have just been closed. */
enum upstream_freshness {
    UPSTREAM_ANY,    /* the request can be sent again */
    UPSTREAM_RECENT, /* it cannot, so avoid a connection near a server's idle time-out */
    UPSTREAM_NEW,
};

/* A request in line for a link. */
struct upstream_waiter {
    /* Called once: with true when upstream_take() has room, or with false after a few seconds. */
    void (*resume)(struct upstream_waiter *waiter, bool has_room);
    TAILQ_ENTRY(upstream_waiter) link;
    uint64_t until_ms; /* 0 when it is not in line */
};

/* NULL without memory. */
struct upstreams *upstreams_create(struct reactor *reactor, uint32_t max_links);

/* Every link has been given back, and no one is in line. Accepts NULL. */
void upstreams_destroy(struct upstreams *upstreams);

/* False if the request must wait, since `max_links` are in use or others are in line. */
bool upstreams_have_room(const struct upstreams *upstreams);
void upstreams_join_line(struct upstreams *upstreams, struct upstream_waiter *waiter);
void upstreams_leave_line(struct upstreams *upstreams, struct upstream_waiter *waiter);

/* Takes the group's servers in turn, passing over those that are down while any is up. There must
 * be room, as there is after giving a link back. NULL without memory. */
struct upstream_link *upstream_take(struct upstreams *upstreams, const struct upstream_group *group,
                                    enum upstream_freshness freshness,
                                    const struct http_client_events *events, void *owner);

const struct endpoint *upstream_endpoint(const struct upstream_link *link);
void upstream_note_connected(struct upstream_link *link);

/* Logs the failure. One that came before the connection was made marks the server as down. */
void upstream_note_failure(struct upstream_link *link, const char *reason);

/* Pools the connection if it can carry another request, and closes it if not. Accepts NULL. */
void upstream_give_back(struct upstream_link *link);

/* One connection to one server: logging in, pipelining, the time-out and the breaker.
 *
 * A link connects when it is first used. A failure takes it down, and while it is down calls fail
 * at once, until link_revive() has logged in again. A time-out closes the connection, so a late
 * reply can answer no other call. It belongs to one reactor. */
#pragma once

#include "net/reactor.h"
#include "store/redis/call.h"
#include "store/redis/settings.h"

/* The longest that a link stays down once its server answers again. */
uint64_t link_recovery_ms(const struct redis_settings *settings);

enum link_purpose {
    LINK_DECISIONS, /* counts as up only once a script that may write has been answered */
    LINK_RECORDS,
    LINK_SENTINEL,
};

enum link_state { LINK_IDLE, LINK_OPENING, LINK_READY, LINK_DOWN, LINK_REOPENING };

struct link;

/* Neither may destroy the link. */
struct link_events {
    /* The call has its fate. An error reply counts as an answer here. */
    void (*settled)(void *owner, struct link *link, struct redis_call *call);
    /* A message on a channel. May be NULL. */
    void (*pushed)(void *owner, const redisReply *channel, const redisReply *message);
};

struct link {
    struct endpoint endpoint;
    enum link_state state;
    enum call_fate down_fate; /* of calls while it is down */
    struct error problem;     /* why it is down */
    int64_t client_id;        /* the server's number for this connection */

    struct reactor *reactor;
    const struct redis_settings *settings;
    const struct redis_login *login;
    enum link_purpose purpose;
    const struct link_events *events;
    void *owner;
    struct stream *stream;
    redisReader *reader;
    struct call_queue calls;
    unsigned greeting_step;
    bool overdue, dispatching;
    uint64_t revive_at_ms;
};

/* NULL without memory. */
struct link *link_create(struct reactor *reactor, const struct redis_settings *settings,
                         const struct endpoint *endpoint, const struct redis_login *login,
                         enum link_purpose purpose, const struct link_events *events, void *owner);

/* Settles the calls that are open. Accepts NULL. */
void link_destroy(struct link *link);

/* The call may be settled before this returns. */
void link_send(struct link *link, struct redis_call *call);

static inline bool link_is_down(const struct link *link)
{
    return link->state >= LINK_DOWN;
}

static inline bool link_is_busy(const struct link *link)
{
    return link->dispatching || !TAILQ_EMPTY(&link->calls);
}

/* Starts to reconnect, if the link is down and has rested. */
void link_revive(struct link *link);

/* Makes the next call connect anew, unless calls are open. */
void link_hang_up(struct link *link);

/* The store as requests use it. A session belongs to one reactor's thread, and never blocks it.
 *
 * A question returns true if it has its answer already, as the embedded store's always do. If not,
 * its `done` is called later, exactly once, within the store's time-outs, and until then the
 * question and all that it points to must stay as they are. */
#pragma once

#include "limit/decision.h"
#include "store/store.h"

struct reactor;
struct store_session;

int store_session_open(struct store *store, struct reactor *reactor, struct store_session **session,
                       struct error *error);

/* Questions that are still open fail first. The reactor must run on to let its handles close. */
void store_session_close(struct store_session *session);

/* The time that the store's records go by. */
int64_t store_now_us(const struct store_session *session);

enum key_status {
    KEY_KNOWN,
    KEY_UNKNOWN,
    KEY_REVOKED,   /* by an operator, which no look-up may override */
    KEY_UNCHECKED, /* the store cannot say */
};

struct key_question {
    struct key_hash hash;
    void (*done)(struct key_question *question);

    enum key_status status;
    struct account account; /* if it is known */
};

bool store_identify(struct store_session *session, struct key_question *question);

/* The same from this node's memory alone: false, and no `done`, if Redis would have to be asked. */
bool store_identify_from_memory(struct store_session *session, struct key_question *question);

struct counter_name {
    struct slice limit;
    struct subject subject;
};

enum decision_outcome {
    OUTCOME_PASSED,
    OUTCOME_REFUSED,
    OUTCOME_UNAVAILABLE, /* the store failed, and the request must get 503 */
    OUTCOME_UNMETERED,   /* the store failed, and the request goes through with no standings */
};

struct limit_question {
    enum decision_mode mode;
    size_t count; /* 1 to LIMIT_CHECKS_MAX */
    const struct counter_name *names;
    struct limit_check *checks;
    void (*done)(struct limit_question *question);

    enum decision_outcome outcome;
    int64_t now_us; /* what the standings are counted from */
};

bool store_decide(struct store_session *session, struct limit_question *question);

/* On counters that this node keeps to itself and never saves. Always answers at once. */
void store_decide_privately(struct store_session *session, struct limit_question *question);

struct access_standing {
    bool allowed;            /* an allow beats any ban */
    int64_t banned_until_us; /* the latest end of the bans that cover it, or 0 */
};

/* From memory. Costs next to nothing while the lists are empty. */
struct access_standing store_check_access(struct store_session *session,
                                          const struct address *address, int64_t now_us);

/* From memory. Costs next to nothing while the scope has no overrides. */
bool store_find_override(struct store_session *session, enum override_scope scope,
                         struct slice target, struct slice limit, int64_t now_us,
                         struct override_values *values);

struct automatic_ban {
    struct prefix prefix;
    uint32_t first_s; /* doubled for each ban of this prefix in the last day */
    uint32_t longest_s;
    const char *reason;
};

/* Bans and logs it, unless the prefix is banned already. This node's next request sees the ban;
 * the observer, the disk and other nodes hear of it moments later. */
void store_ban_automatically(struct store_session *session, const struct automatic_ban *ban);

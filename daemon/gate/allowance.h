/* The limits in force: the file's numbers under the operator's overrides, and whom they count.
 *
 * A function that takes a session runs on that session's thread. None of them waits. */
#pragma once

#include "policy/policy.h"
#include "store/session.h"

/* Someone whose requests are counted. Any part may be missing. */
struct caller {
    const struct address *client; /* already cut by prefix_of_client() */
    const struct key_hash *key;
    struct slice account;
    const struct plan *plan;
};

/* One limit of a plan or of a route, or `rejections`, which has neither. */
struct allowance {
    const struct limit *limit;
    const struct plan *plan;
    const struct route *route;

    struct limit_rule rule; /* with the overrides */
    bool overridden;
    enum override_scope scope; /* of the override that has the last word */
    struct counter_name name;
};

/* Lays overrides over the file's numbers, the strongest last. */
struct limit_rule allowance_override(const struct limit *limit,
                                     const struct override_values *overrides, size_t count);

/* Given `limit` and its `plan` or `route`, sets `rule`, `overridden` and `scope`. An account's
 * override beats a plan's, and also a route's if the limit counts keys or accounts. */
void allowance_resolve(struct allowance *allowance, struct store_session *session,
                       struct slice account, int64_t now_us);

/* Names a limit's counter, for a caller who lacks any header that it asks for. Points into the
 * caller. These fill in place, since copying a name that was just written stalls the processor. */
void allowance_name(struct counter_name *name, const struct limit *limit,
                    const struct caller *caller);
void allowance_name_address(struct counter_name *name, struct slice limit,
                            const struct address *client);

/* What it is shown lasts as long as the policy and the caller. */
typedef void allowance_visitor(void *context, const struct allowance *allowance);

/* Visits the limits that count this caller. Give a `client` alone for an address; or an account or
 * a key, with its plan. An account with a `key` gets the limits of both; without, only its own.
 * Limits that share a counter are each visited. */
void allowance_visit(const struct policy *policy, struct store_session *session,
                     const struct caller *caller, allowance_visitor *visit, void *context);

/* The counter of an address's refusals. Reset it with the others, and when a ban is lifted. */
struct counter_name allowance_escalation_counter(const struct address *client);

/* A month is taken at its shortest. */
double allowance_rate_per_s(struct rate rate);

struct allowance_peak {
    uint32_t per_s;
    uint32_t burst;
};

/* The most that any limit lets one client send. Any thread; it walks every override. */
struct allowance_peak allowance_find_peak(const struct policy *policy, struct store *store);

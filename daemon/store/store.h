/* Where counters, accounts, keys, bans, allows and overrides live: in this process, or in Redis.
 *
 * This header opens a store. store/session.h serves requests, and store/admin.h operators. */
#pragma once

#include "store/records.h"

enum store_failure_mode { STORE_FAIL_LOCAL, STORE_FAIL_REFUSE, STORE_FAIL_ALLOW };

struct store_redis_options {
    const char *url;
    const char *const *sentinels;
    size_t sentinel_count;
    const char *master;
    bool cluster;
    const char *prefix;
    struct slice ca_pem;
    uint32_t timeout_ms;
    enum store_failure_mode on_failure;
};

/* Hears of changes, one call at a time, on any thread. It must not call store/admin.h. */
struct store_observer {
    void *context;
    /* Every ban and allow, from those found at opening on. An entry that has ended or been lifted
     * comes with `until_us` 0, and any other ends by this host's wall clock, not Redis's. A failure
     * fails the operator's command, which is then undone. */
    int (*access_changed)(void *context, const struct access_entry *entries, size_t count,
                          struct error *error);
    /* Some override was set, was reset or has ended. */
    void (*overrides_changed)(void *context);
};

/* All of it is copied. */
struct store_options {
    const char *state_dir; /* exists, and is ours alone but for a predecessor that is leaving */
    uint32_t max_counters;
    const struct store_redis_options *redis; /* NULL for the embedded store */
    struct store_observer observer;
    /* What store_hand_over() gave the process that is being replaced, or -1. Taken over. */
    int inherited_counters;
    /* Tests set the time. NULL means the wall clock, and Redis's for its decisions. */
    int64_t (*clock_us)(void);
};

struct store_health {
    const char *kind; /* "embedded", "redis", "sentinel" or "cluster" */
    bool healthy;
    char problem[640];       /* why it is not; never holds a secret */
    char warning[256];       /* such as that Redis may evict keys */
    uint64_t accounts, keys; /* held by this node */
    uint64_t bans, allows, overrides;
    uint64_t counters, max_counters;
    uint64_t overflow_decisions; /* made on a shared counter because the table was full */
    uint64_t failures;           /* calls to Redis, or writes to disk, that failed */
    uint64_t degraded_decisions; /* made under `on_failure` */
};

struct store;

/* Checks options without touching a file or the network. */
int store_check(const struct store_options *options, struct error *error);

/* Opens every file that the store will need, so that the process may then give up its privileges.
 * Starts no thread. A damaged or newer file is refused by name and left as it is. */
int store_open(const struct store_options *options, struct store **store, struct error *error);

/* Starts the background work. When it returns, the observer knows every ban and allow, unless
 * Redis did not answer in a couple of seconds, which is no failure. */
int store_start(struct store *store, struct error *error);

/* Stops writing to disk, so that a successor may open the store, and returns a descriptor of the
 * counters, which stays ours. Both processes then count in the same memory. Until
 * store_take_back(), which is for a successor that fails, changes by operators are refused. */
int store_hand_over(struct store *store, struct error *error);
void store_take_back(struct store *store);

/* Saves the counters and frees. All sessions are closed. Accepts NULL. */
void store_close(struct store *store);

/* Any thread; does not wait. */
void store_read_health(struct store *store, struct store_health *health);

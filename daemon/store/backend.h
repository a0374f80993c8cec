/* What the store's front asks of a backend, and what it lends to one.
 *
 * The front owns the parts in memory. It validates what operators give, runs their changes one at
 * a time, keeps bans, allows and overrides in memory and the observer in step with them, counts
 * strikes, ends what has expired and sweeps the counter table. A backend makes changes durable,
 * tells the front what it finds or hears of, and keeps the directory. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "store/admin.h"
#include "store/memory/access_table.h"
#include "store/memory/counter_table.h"
#include "store/memory/directory.h"
#include "store/memory/override_table.h"

struct store {
    const struct store_backend *backend;
    void *state; /* the backend's */

    struct counter_table *counters;
    struct directory *directory;
    struct access_table *access;
    struct override_table *overrides;

    int64_t (*clock_us)(void);       /* the tests' clock, or NULL */
    _Atomic int64_t clock_offset_us; /* a backend may set it; added to the wall clock */

    /* The rest is the front's. Locks are taken in this order. */
    _Alignas(64) pthread_mutex_t command_lock; /* over a whole change, the backend's part too */
    pthread_mutex_t observer_lock;             /* never held while the backend is called */
    struct store_observer observer;
    uint64_t announcements; /* calls of `access_changed`; under `observer_lock` */
    atomic_bool handed_over;
    struct upkeep *upkeep;
};

/* A backend's session starts with this. */
struct store_session {
    struct store *store;
};

struct batch_key {
    struct key_hash hash;
    size_t record; /* the index of its account */
};

/* Names are valid, and no key is given to two accounts. An account may come more than once. */
struct account_batch {
    const struct account_record *records;
    size_t count;
    const struct batch_key *keys; /* of all records, sorted, each once */
    size_t key_count;
};

/* The hashes that start with some hex digits. Both ends are included. */
struct key_range {
    struct slice hex; /* in lower case */
    struct key_hash first;
    struct key_hash last;
};

/* The meanings are those of store.h, session.h and admin.h. Arguments have been validated, and
 * `progress` is never NULL. Those marked "optional" may be NULL. */
struct store_backend {
    int (*check)(const struct store_options *options, struct error *error); /* optional */
    /* Copies what it needs of `options`. close() is called even if this fails. */
    int (*open)(struct store *store, const struct store_options *options, struct error *error);
    int (*start)(struct store *store, struct error *error);
    int (*hand_over)(struct store *store, struct error *error); /* optional */
    void (*take_back)(struct store *store);                     /* optional */
    void (*close)(struct store *store);
    /* The front has set `healthy`, and the figures of the parts in memory. */
    void (*read_health)(struct store *store, struct store_health *health);

    /* The backend allocates and frees a session, and the front sets its `store` afterwards. */
    int (*session_open)(struct store *store, struct reactor *reactor,
                        struct store_session **session, struct error *error);
    void (*session_close)(struct store_session *session);
    bool (*identify)(struct store_session *session, struct key_question *question);
    bool (*identify_from_memory)(struct store_session *session, struct key_question *question);
    bool (*decide)(struct store_session *session, struct limit_question *question);

    /* Reads, from any thread, several at once. */
    int (*get_account)(struct store *store, const char *name, account_visitor *visit, void *context,
                       struct error *error);
    int (*list_accounts)(struct store *store, struct store_page *page, account_visitor *visit,
                         void *context, struct error *error);
    int (*find_key)(struct store *store, const struct key_range *range, struct key_hash *hash,
                    struct account *account, struct error *error);

    /* Changes, one at a time. These three bring the directory up to date themselves. */
    int (*put_accounts)(struct store *store, const struct account_batch *batch,
                        struct store_progress *progress, struct error *error);
    int (*remove_account)(struct store *store, const char *name, struct error *error);
    int (*revoke_key)(struct store *store, const struct key_hash *hash, struct error *error);

    /* These only save; the front changes memory once they succeed, and has checked that what is
     * removed exists. Automatic bans come through put_access() too, again and again until it
     * succeeds. An entry is to be kept until access_forget_us(). */
    int (*put_access)(struct store *store, const struct access_entry *entries, size_t count,
                      struct store_progress *progress, struct error *error);
    int (*remove_access)(struct store *store, enum access_list list, const struct prefix *prefix,
                         struct error *error);
    int (*put_override)(struct store *store, const struct override *override, struct error *error);
    int (*remove_override)(struct store *store, const struct override *override,
                           struct error *error);
    /* Optional. Drops the saved bans, allows and overrides that no longer matter. */
    int (*prune)(struct store *store, int64_t now_us, struct error *error);
    /* The front has just forgotten them in the counter table. */
    int (*reset_counters)(struct store *store, const struct counter_name *names, size_t count,
                          struct error *error);
};

extern const struct store_backend embedded_backend;
extern const struct store_backend redis_backend;

static inline int64_t store_clock_us(const struct store *store)
{
    if (store->clock_us)
        return store->clock_us();
    return clock_wall_us() + atomic_load_explicit(&store->clock_offset_us, memory_order_relaxed);
}

/* A backend reports what it has loaded or heard of, from start() on, on any thread but a worker's,
 * even while a change is waiting for it. These update memory and tell the observer of whatever is
 * news. An `until_us` of 0 removes. With `complete`, whatever is not listed is removed too, but for
 * automatic bans that have yet to be saved. */
int store_learn_access(struct store *store, const struct access_entry *entries, size_t count,
                       bool complete, struct error *error);
int store_learn_overrides(struct store *store, const struct override *overrides, size_t count,
                          bool complete, struct error *error);

/* Tells the observer, after a backend has filled the table of overrides itself. */
void store_announce_overrides(struct store *store);

/* For what is read back from a file or Redis: the checks that operators' input passes. */
int store_validate_account(const struct account_record *account, struct error *error);
int store_validate_access(const struct access_entry *entry, struct error *error);
int store_validate_override(const struct override *override, struct error *error);

/* Failures that read the same on every backend. Each returns its negative errno. */
int store_no_such_account(const char *name, struct error *error);
int store_key_is_taken(const struct key_hash *hash, const char *owner, struct error *error);
int store_key_matches(const struct key_range *range, size_t matches,
                      struct error *error); /* 1: 0 */
int store_bad_cursor(struct error *error);

/* Does at once all that the front's thread would do in time. For tests, which set the clock. */
void store_catch_up(struct store *store);

/* `put_accounts` calls this for each revoked key of a record. */
void store_note_revival(struct store_progress *progress, size_t record);

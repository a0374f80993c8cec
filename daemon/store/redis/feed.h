/* News from every primary: which keys and accounts were written, by anyone, and that rules changed.
 *
 * Redis's client-side tracking reports plain writes and needs no server setting. The feed takes
 * written keys out of the cache by itself, and leaves the rest as notes. It belongs to the
 * follower's reactor. */
#pragma once

#include "store/redis/link.h"
#include "store/redis/redis.h"

#define FEED_WRITTEN_MAX 8192

struct feed {
    struct redis_store *redis;
    struct reactor *reactor; /* is stopped whenever there is a new note */
    LIST_HEAD(, subscription) subscriptions;

    /* Notes, for the owner to clear. */
    bool rules_changed;
    bool had_gap;               /* anything may have changed unheard */
    bool keys_are_doubtful;     /* since a gap; the key cache is to be emptied */
    struct buffer written_keys; /* of struct key_hash */
    bool written_overflowed;
};

/* Subscribes to primaries that are new or back, and drops those that are gone. With `ping`, also
 * checks that the others still answer. Does not wait. */
void feed_tend(struct feed *feed, bool ping);

/* Zero if every primary is heard, -EINPROGRESS if that is yet to be seen, or -EIO. */
int feed_check(const struct feed *feed, enum call_fate *fate, struct error *error);

void feed_close(struct feed *feed);

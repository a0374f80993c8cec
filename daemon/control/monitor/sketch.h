/* Finds the most frequent keys of a stream in fixed memory, by Space-Saving within small sets.
 *
 * A key that makes up more than an eighth of its set's traffic is never displaced. Its counts are
 * those since it last entered, so they can fall short and never run over. A key that is displaced
 * or cleared is wiped. A sketch belongs to one thread; a feed carries counts to it from another. */
#pragma once

#include <pthread.h>

#include "base/slice.h"

struct tally {
    uint64_t passed;
    uint64_t refused;
    int64_t last_us;
};

struct sketch_entry {
    uint64_t hash;
    uint64_t weight; /* the tally, and that of the keys it displaced; 0 in a vacant entry */
    struct tally tally;
    struct slice key;
};

struct sketch_size {
    size_t keys;      /* a power of two, 8 or more */
    size_t key_bytes; /* a longer key is cut */
};

struct sketch {
    struct sketch_size size;
    size_t count;
    struct sketch_entry *entries;
    char *keys;
};

/* False without memory. Freeing is safe after a failure, and on all zeros. */
bool sketch_init(struct sketch *sketch, struct sketch_size size);
void sketch_free(struct sketch *sketch);

void sketch_add(struct sketch *sketch, struct slice key, struct tally tally);
void sketch_merge(struct sketch *into, const struct sketch *from);

/* Wipes the keys that were last seen before a time. */
void sketch_expire(struct sketch *sketch, int64_t before_us);
void sketch_clear(struct sketch *sketch);

/* Keeps in `ranked` the `max` highest tallies of the sketch and of the `count` already there, the
 * highest first, and returns how many there are now. They last until the sketch changes. */
size_t sketch_rank(const struct sketch *sketch, const struct sketch_entry **ranked, size_t count,
                   size_t max);

/* One thread adds and another drains. The drainer holds the lock only to swap the two halves. */
struct sketch_feed {
    pthread_mutex_t lock;
    struct sketch filling;
    struct sketch draining;
};

bool sketch_feed_init(struct sketch_feed *feed, struct sketch_size size);
void sketch_feed_free(struct sketch_feed *feed);
void sketch_feed_add(struct sketch_feed *feed, struct slice key, struct tally tally);
void sketch_feed_drain(struct sketch_feed *feed, struct sketch *into);

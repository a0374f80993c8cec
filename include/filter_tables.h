/* The memory that the program and the daemon share, but for the lists. The daemon maps it, so
 * neither side makes a call to reach it. Times are nanoseconds on the monotonic clock. */
#pragma once

#include "filter_address.h"
#include "outcome.h"

#define FILTER_NS_PER_S 1000000000LL

/* Each limit before FILTER_NEWCOMERS has a table of its own, so no flood against one can push
 * buckets out of another. All newcomers share a single bucket. */
enum filter_limit_id {
    FILTER_CONNECTIONS,
    FILTER_PACKETS,
    FILTER_PREFIX_CONNECTIONS,
    FILTER_NEWCOMERS,
    FILTER_LIMIT_COUNT
};

struct filter_limit {
    __s64 interval_ns; /* to earn one token; 0 if the limit is off */
    __s64 depth_ns;    /* to fill an empty bucket */
};

struct filter_rules {
    struct filter_limit limits[FILTER_LIMIT_COUNT];
    struct filter_address client_mask; /* for IPv6 */
    __u64 shadow;
    __u64 ports[65536 / 64];
};

/* The time is origin_ns + jiffies * tick_ns. Reading jiffies costs no call, unlike any clock. */
struct filter_clock {
    __s64 origin_ns;
    __s64 tick_ns;
    __s64 wall_offset_ns;
};

struct filter_control {
    struct filter_clock clock;
    struct filter_hash_key key; /* an upgrade passes it on, with the served addresses */
    struct filter_hash_key list_key;
    __u64 active; /* the daemon fills the other set of rules, then switches */
    struct filter_rules rules[2];
};

FILTER_INLINE struct filter_address filter_client(const struct filter_rules *rules,
                                                  struct filter_address address)
{
    return filter_address_is_v4(address) ? address
                                         : filter_address_masked(address, &rules->client_mask);
}

#define BUCKET_SET_BITS 16
#define BUCKET_SETS (1U << BUCKET_SET_BITS)
#define BUCKET_WAYS 4
#define BUCKET_TABLES FILTER_NEWCOMERS

/* How far two CPUs' readings of the clock may be apart. */
#define BUCKET_SKEW_NS FILTER_NS_PER_S

/* A token bucket is the time at which it will be full, so one atomic operation charges it. */
struct bucket {
    __u64 owner; /* the hash of an address; 0 for nobody */
    __s64 full_at_ns;
};

/* One cache line. */
struct bucket_set {
    struct bucket ways[BUCKET_WAYS];
};

/* Alone in its cache line, since every CPU writes it. */
struct shared_bucket {
    __s64 full_at_ns;
} __attribute__((aligned(64)));

FILTER_INLINE __u32 bucket_set_index(enum filter_limit_id limit, __u64 hash)
{
    return (__u32)limit * BUCKET_SETS + (__u32)(hash >> (64 - BUCKET_SET_BITS));
}

#define SERVED_SET_BITS 17
#define SERVED_SETS (1U << SERVED_SET_BITS)
#define SERVED_WAYS 8
#define SERVED_FOR_NS (60 * FILTER_NS_PER_S)

/* A mark is one word, so that it is written whole: 32 bits of a client's hash, then the time until
 * which it is no newcomer, in steps of about a second. */
struct served_set {
    __u64 marks[SERVED_WAYS];
};

/* Follows the last set, for the process that takes over. */
struct served_label {
    __u64 format; /* changes with the sets' layout and with filter_hash() */
    struct filter_hash_key key;
};

#define SERVED_FORMAT 0x736c756963650001ULL

FILTER_INLINE __u32 served_set_index(__u64 hash)
{
    return (__u32)(hash >> (64 - SERVED_SET_BITS));
}

FILTER_INLINE __u64 served_mark(__u64 hash, __s64 time_ns)
{
    return hash << 32 | (__u32)(time_ns >> 30);
}

/* Each set has a byte of hints, with a bit set for each of its marks. The hints fit a cache, and
 * spare most newcomers a look at their set. */
FILTER_INLINE __u8 served_hint(__u64 mark)
{
    return (__u8)(1U << (mark >> 32) % 8);
}

FILTER_INLINE bool served_set_has(const struct served_set *set, __u64 hash, __s64 now_ns)
{
    __u64 now = served_mark(hash, now_ns);

    for (int way = 0; way < SERVED_WAYS; way++) {
        if (set->marks[way] - now <= served_mark(0, 2 * SERVED_FOR_NS))
            return true;
    }
    return false;
}

#define SOURCE_BITS 12
#define SOURCES (1U << SOURCE_BITS)
#define SOURCE_FOR_NS (60 * FILTER_NS_PER_S)

/* The client that holds the majority of the drops that hash here. CPUs write it without a lock,
 * so a reader checks `client` against `hash`. */
struct dropped_source {
    struct filter_address client;
    __u64 hash;
    __u64 dropped;
    __s64 lead; /* its drops, less those of its rivals */
    __s64 last_ns;
    __u64 outcome;
};

/* One for each CPU. */
struct filter_counters {
    __u64 packets[OUTCOME_COUNT];
    __u64 would_drop[OUTCOME_COUNT];
    __u64 evictions;
    __s64 tick_began_ns;
    __u64 drops_this_tick;
};

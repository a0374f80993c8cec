/* An address as the filter's tables see it, and the keyed hash that places it in them. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define FILTER_INLINE static inline __attribute__((always_inline, unused))

#define FILTER_V4_MARK 0xffffULL

/* A 128-bit number. IPv4 is in its mapped form, ::ffff:a.b.c.d. */
struct filter_address {
    __u64 high;
    __u64 low;
};

/* Drawn at start-up, so that nobody can choose addresses that share a set. */
struct filter_hash_key {
    __u64 factors[4];
    __u64 offset;
};

FILTER_INLINE struct filter_address filter_address_v4(__u32 number)
{
    return (struct filter_address){0, FILTER_V4_MARK << 32 | number};
}

FILTER_INLINE bool filter_address_is_v4(struct filter_address address)
{
    return (address.high | (address.low >> 32 ^ FILTER_V4_MARK)) == 0;
}

/* Passed by value, a mask in a table would be copied a byte at a time. */
FILTER_INLINE struct filter_address filter_address_masked(struct filter_address address,
                                                          const struct filter_address *mask)
{
    return (struct filter_address){address.high & mask->high, address.low & mask->low};
}

/* The /24 or /48 whose newcomers share a bucket. */
FILTER_INLINE struct filter_address filter_address_network(struct filter_address address)
{
    if (filter_address_is_v4(address))
        return (struct filter_address){0, address.low & ~0xffULL};
    return (struct filter_address){address.high & ~0xffffULL, 0};
}

/* A multilinear hash, which is universal, and a mixing step that breaks up runs of addresses.
 * `salt` tells apart prefixes that begin at one address. Tables take their index from the top. */
FILTER_INLINE __u64 filter_hash(const struct filter_hash_key *key, struct filter_address address,
                                __u64 salt)
{
    __u64 hash = key->factors[0] * (address.high >> 32) + key->factors[1] * (__u32)address.high +
                 key->factors[2] * (address.low >> 32) + key->factors[3] * (__u32)address.low +
                 key->offset * (salt + 1);

    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
}

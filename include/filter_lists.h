/* Bans and allows, as the daemon writes them and the program reads them.
 *
 * Each entry stands alone in a chained hash table, under its prefix. An address is looked up once
 * for each prefix length that might cover it, and a screen, with a cell for each region of the
 * address space, says which lengths those are. Most cells say none. */
#pragma once

#include "filter_address.h"

#define LIST_ENTRIES_MAX 1500000
#define LIST_CHAIN_BITS 20
#define LIST_CHAIN_MAX 32
#define LIST_LENGTHS_MAX 129
#define LIST_REGION_BITS 18
#define LIST_REGIONS (1U << LIST_REGION_BITS)

/* Bits, so that a look-up can return all that cover an address. */
enum list_kind { LIST_BAN = 1, LIST_ALLOW = 2, LIST_EXEMPT = 4 };

enum list_family { LIST_V4, LIST_V6, LIST_FAMILY_COUNT };

/* Entries are numbered from 1, and 0 ends a chain. */
struct list_entry {
    struct filter_address address;
    __s64 until_us; /* on the wall clock; 0 while the entry is free */
    __u32 next;
    __u16 bits;
    __u16 kind;
};

struct list_chains {
    __u32 first[1U << LIST_CHAIN_BITS];
};

struct list_length {
    struct filter_address mask;
    __u64 bits;
};

/* The length at position N is worth trying where bit N % 32 of a cell is set. A bit too many
 * costs only time. */
struct list_screen {
    __u32 length_count;
    __u32 everywhere; /* joins every cell, for prefixes that span too many of them */
    struct list_length lengths[LIST_LENGTHS_MAX];
    struct list_length first_lengths[32]; /* the same again, by list_place_of() their bits */
    __u32 cells[LIST_REGIONS];
};

/* A different number below 32 for each lowest set bit, by a de Bruijn sequence, since BPF has no
 * instruction that finds a bit. */
FILTER_INLINE __u32 list_place_of(__u32 bits)
{
    return (bits & -bits) * 0x077cb531U >> 27;
}

/* A region is an IPv4 /18, or the IPv6 /32s that fold onto one cell. */
FILTER_INLINE __u32 list_region(struct filter_address address, enum list_family family)
{
    __u64 region = family == LIST_V4 ? address.low >> (32 - LIST_REGION_BITS)
                                     : address.high >> 32 ^ address.high >> (32 + LIST_REGION_BITS);

    return region & (LIST_REGIONS - 1);
}

FILTER_INLINE __u32 list_chain(const struct filter_hash_key *key, struct filter_address address,
                               __u64 bits)
{
    return (__u32)(filter_hash(key, address, bits) >> (64 - LIST_CHAIN_BITS));
}

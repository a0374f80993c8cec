/* Looks an address up among the bans and allows. include/filter_lists.h has the layout.
 *
 * Each function yields the kinds of the live entries that it finds. A short search, inlined,
 * settles nearly every packet, since a call costs as much as all the rest. The full search is made
 * of global functions, which the verifier checks once and not for each path that leads to them. */
#pragma once

#include "maps.h"

#define SHORT_SEARCH_LENGTHS 3
#define SHORT_SEARCH_ENTRIES 2

struct list_probe {
    struct filter_address prefix;
    __u32 bits;
    __u32 index; /* of the next entry to look at */
};

FILTER_INLINE struct list_probe list_probe_for(struct filter_address source,
                                               const struct list_length *length)
{
    const struct list_chains *chains = array_at(&list_chains, 0);
    struct list_probe probe = {filter_address_masked(source, &length->mask), (__u32)length->bits,
                               0};

    if (chains)
        probe.index = chains->first[list_chain(&control.list_key, probe.prefix, probe.bits)];
    return probe;
}

/* Multiplying is quicker than dividing. An end that would overflow is two centuries away. */
FILTER_INLINE bool list_entry_is_live(const struct list_entry *entry, __s64 now_ns)
{
    __s64 until_us = READ_ONCE(entry->until_us);

    return until_us >= 1LL << 53 || until_us * 1000 > now_ns + control.clock.wall_offset_ns;
}

FILTER_INLINE int list_walk(struct list_probe *probe, int steps, __s64 now_ns)
{
    int kinds = 0;

    for (int step = 0; probe->index && step < steps; step++) {
        const struct list_entry *entry = array_at(&list_entries, probe->index);

        if (!entry)
            break;

        __u64 difference = (entry->address.high ^ probe->prefix.high) |
                           (entry->address.low ^ probe->prefix.low) | (entry->bits ^ probe->bits);

        OPAQUE(difference);
        if (!difference && list_entry_is_live(entry, now_ns))
            kinds |= entry->kind;
        probe->index = entry->next;
    }
    return kinds;
}

/* Global functions take only a few numbers. */
int list_search_chain(__u64 high, __u64 low, __u32 bits, __u32 index, __s64 now_ns);
int list_search_fully(__u64 high, __u64 low, __u32 family, __u32 cell, __s64 now_ns);

/* NOLINTBEGIN(misc-definitions-in-headers) */
__noinline int list_search_chain(__u64 high, __u64 low, __u32 bits, __u32 index, __s64 now_ns)
{
    return list_walk(&(struct list_probe){{high, low}, bits, index}, LIST_CHAIN_MAX, now_ns);
}

__noinline int list_search_fully(__u64 high, __u64 low, __u32 family, __u32 cell, __s64 now_ns)
{
    const struct list_screen *screen = &screens[family % LIST_FAMILY_COUNT];
    int kinds = 0;

    for (__u32 i = 0; i < LIST_LENGTHS_MAX && i < READ_ONCE(screen->length_count); i++) {
        __u32 wanted = cell;

        /* On a copy, or the verifier would follow each combination of bits by itself. */
        OPAQUE(wanted);
        if (!(wanted >> i % 32 & 1))
            continue;

        struct list_probe probe =
            list_probe_for((struct filter_address){high, low}, &screen->lengths[i]);

        if (probe.index)
            kinds |= list_search_chain(probe.prefix.high, probe.prefix.low, probe.bits, probe.index,
                                       now_ns);
    }
    return kinds;
}
/* NOLINTEND(misc-definitions-in-headers) */

FILTER_INLINE int list_search(struct filter_address source, __s64 now_ns)
{
    enum list_family family = filter_address_is_v4(source) ? LIST_V4 : LIST_V6;
    const struct list_screen *screen = &screens[family];

    if (!screen->length_count)
        return 0;

    __u32 region = list_region(source, family);

    /* The compiler may bound it before an exclusive or, which older verifiers cannot follow. */
    OPAQUE(region);

    __u32 cell = screen->cells[region % LIST_REGIONS] | screen->everywhere;
    __u32 left = cell;
    int kinds = 0;

    /* With more lengths than that, a bit stands for several. */
    for (int tries = 0; left && tries < SHORT_SEARCH_LENGTHS && screen->length_count <= 32;
         tries++) {
        struct list_probe probe =
            list_probe_for(source, &screen->first_lengths[list_place_of(left)]);

        kinds |= list_walk(&probe, SHORT_SEARCH_ENTRIES, now_ns);
        if (RARELY(probe.index))
            break;
        left &= left - 1;
    }
    return RARELY(left) ? list_search_fully(source.high, source.low, family, cell, now_ns) : kinds;
}

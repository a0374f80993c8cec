/* Looks an address up among the bans and allows. include/filter_lists.h has the layout. */
#pragma once

#include "maps.h"

/* The kinds of the live entries for one prefix. `first_and_bits` packs two arguments.
 *
 * The function is global so that the verifier checks it once, and not for each prefix length. */
int list_search_chain(__u64 high, __u64 low, __u64 first_and_bits, __s64 now_ns);

/* NOLINTNEXTLINE(misc-definitions-in-headers) */
__noinline int list_search_chain(__u64 high, __u64 low, __u64 first_and_bits, __s64 now_ns)
{
    __s64 wall_us = (__s64)((__u64)(now_ns + control.clock.wall_offset_ns) / 1000);
    __u32 index = (__u32)(first_and_bits >> 8);
    int kinds = 0;

    for (int step = 0; index && step < LIST_CHAIN_MAX; step++) {
        const struct list_entry *entry = array_at(&list_entries, index);

        if (!entry)
            break;
        if (entry->address.low == low && entry->address.high == high &&
            entry->bits == (__u8)first_and_bits && entry->until_us > wall_us)
            kinds |= entry->kind;
        index = entry->next;
    }
    return kinds;
}

/* The kinds of all live entries that cover `source`. */
FILTER_INLINE int list_search(struct filter_address source, __s64 now_ns)
{
    const struct list_screen *screen = &screens[LIST_V6];
    __u32 region = list_region(source, LIST_V6);

    if (filter_address_is_v4(source)) {
        screen = &screens[LIST_V4];
        region = list_region(source, LIST_V4);
    }
    if (!screen->length_count)
        return 0;

    __u32 cell = screen->cells[region] | screen->everywhere;

    if (!cell)
        return 0;

    const struct list_chains *chains = array_at(&list_chains, 0);
    int kinds = 0;

    for (__u32 i = 0; chains && i < LIST_LENGTHS_MAX && i < READ_ONCE(screen->length_count); i++) {
        __u32 wanted = cell;

        /* On a copy, or the verifier would follow each combination of bits by itself. */
        OPAQUE(wanted);
        if (!(wanted >> i % 32 & 1))
            continue;

        const struct list_length *length = &screen->lengths[i];
        struct filter_address prefix = filter_address_masked(source, length->mask);
        __u64 first = chains->first[list_chain(&control.key, prefix, length->bits)];

        if (first)
            kinds |= list_search_chain(prefix.high, prefix.low, first << 8 | length->bits, now_ns);
    }
    return kinds;
}

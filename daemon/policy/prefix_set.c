/* A set of prefixes that is searched by halving. IPv4 sorts before IPv6, since an IPv6 prefix may
 * span the mapped addresses without containing them. */
#include <stdlib.h>

#include "policy/policy.h"

static int compare_addresses(const struct address *a, const struct address *b)
{
    int order = address_is_v4(b) - address_is_v4(a);

    return order ? order : memcmp(a, b, sizeof *a);
}

static int compare_prefixes(const void *a, const void *b)
{
    const struct prefix *first = a;
    const struct prefix *second = b;
    int order = compare_addresses(&first->address, &second->address);

    return order ? order : first->bits - second->bits;
}

struct prefix_set prefix_set_make(struct prefix *prefixes, size_t count)
{
    size_t kept = 0;

    if (count)
        qsort(prefixes, count, sizeof *prefixes, compare_prefixes);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || !prefix_contains(&prefixes[kept - 1], &prefixes[i].address))
            prefixes[kept++] = prefixes[i];
    return (struct prefix_set){prefixes, kept};
}

bool prefix_set_contains(const struct prefix_set *set, const struct address *address)
{
    size_t low = 0;
    size_t high = set->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare_addresses(&set->items[middle].address, address) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && prefix_contains(&set->items[low - 1], address);
}

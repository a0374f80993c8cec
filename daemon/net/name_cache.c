#include "net/name_cache.h"

#include <pthread.h>

#include "base/clock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
    struct endpoint endpoint;
    int64_t resolved_us;
    struct socket_addresses addresses;
} entries[64];

static struct entry *own_or_oldest(const struct endpoint *endpoint)
{
    struct entry *oldest = entries;

    for (struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (endpoint_equal(&entry->endpoint, endpoint))
            return entry;
        if (entry->resolved_us < oldest->resolved_us)
            oldest = entry;
    }
    return oldest;
}

bool name_cache_get(const struct endpoint *endpoint, uint64_t max_age_ms,
                    struct socket_addresses *addresses)
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = own_or_oldest(endpoint);
    bool found = endpoint_equal(&entry->endpoint, endpoint) &&
                 (uint64_t)((clock_monotonic_us() - entry->resolved_us) / US_PER_MS) <= max_age_ms;

    if (found)
        *addresses = entry->addresses;
    pthread_mutex_unlock(&lock);
    return found;
}

void name_cache_put(const struct endpoint *endpoint, const struct socket_addresses *addresses)
{
    pthread_mutex_lock(&lock);
    *own_or_oldest(endpoint) = (struct entry){*endpoint, clock_monotonic_us(), *addresses};
    pthread_mutex_unlock(&lock);
}

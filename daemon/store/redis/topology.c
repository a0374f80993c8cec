#include "store/redis/topology.h"

static bool maps_are_equal(const struct slot_map *a, const struct slot_map *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!endpoint_equal(&a->primaries[i], &b->primaries[i]))
            return false;
    return a->count == b->count && memcmp(a->owners, b->owners, sizeof a->owners) == 0;
}

bool topology_publish(struct topology *topology, const struct slot_map *map)
{
    pthread_mutex_lock(&topology->lock);
    bool is_news = !maps_are_equal(&topology->map, map);

    if (is_news) {
        topology->map = *map;
        topology->generation++;
    }
    pthread_mutex_unlock(&topology->lock);
    return is_news;
}

/* CRC-16/XMODEM, a byte at a time. */
static uint16_t checksum(struct slice text)
{
    unsigned sum = 0;

    for (size_t i = 0; i < text.length; i++) {
        unsigned top = (sum >> 8) ^ (uint8_t)text.data[i];

        top ^= top >> 4;
        sum = ((sum << 8) ^ (top << 12) ^ (top << 5) ^ top) & UINT16_MAX;
    }
    return (uint16_t)sum;
}

uint16_t slot_of_key(struct slice key)
{
    struct slice rest = key;

    slice_cut(&rest, '{');
    if (rest.length && rest.data[0] != '}' && memchr(rest.data, '}', rest.length))
        key = slice_cut(&rest, '}');
    return checksum(key) % CLUSTER_SLOTS;
}

bool endpoint_from_redis(struct slice host, uint64_t port, const struct endpoint *teller,
                         struct endpoint *endpoint)
{
    if (host.length == 0 || slice_equal(host, SLICE("?")))
        host = teller->is_unix ? SLICE("127.0.0.1") : slice_of(teller->host);
    *endpoint = (struct endpoint){.port = (uint16_t)port};
    return port > 0 && port <= UINT16_MAX &&
           slice_to_string(host, endpoint->host, sizeof endpoint->host);
}

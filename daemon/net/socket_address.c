#include "net/socket_address.h"

#include <uv.h>

socklen_t socket_address_length(const union socket_address *address)
{
    if (address->any.sa_family == AF_UNIX)
        return sizeof address->local;
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

bool socket_address_equal(const union socket_address *a, const union socket_address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    if (a->any.sa_family == AF_UNIX)
        return strncmp(a->local.sun_path, b->local.sun_path, sizeof a->local.sun_path) == 0;
    if (a->any.sa_family == AF_INET)
        return a->v4.sin_port == b->v4.sin_port && a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
    return a->v6.sin6_port == b->v6.sin6_port &&
           IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

bool socket_addresses_of_literal(const struct endpoint *endpoint,
                                 struct socket_addresses *addresses)
{
    union socket_address *address = &addresses->items[0];

    if (endpoint->is_unix) {
        address->local = (struct sockaddr_un){.sun_family = AF_UNIX};
        slice_to_string(slice_of(endpoint->host), address->local.sun_path,
                        sizeof address->local.sun_path);
    } else if (uv_ip4_addr(endpoint->host, endpoint->port, &address->v4) < 0 &&
               uv_ip6_addr(endpoint->host, endpoint->port, &address->v6) < 0) {
        return false;
    }
    addresses->count = 1;
    return true;
}

void socket_addresses_of_found(const struct addrinfo *found, uint16_t port,
                               struct socket_addresses *addresses)
{
    addresses->count = 0;
    for (; found && addresses->count < SOCKET_ADDRESSES_MAX; found = found->ai_next) {
        union socket_address *address = &addresses->items[addresses->count];
        bool is_new = true;

        memcpy(address, found->ai_addr, MIN(found->ai_addrlen, sizeof *address));
        address->v4.sin_port = htons(port); /* in the same place for both families */
        for (size_t i = 0; i < addresses->count; i++)
            is_new = is_new && !socket_address_equal(address, &addresses->items[i]);
        addresses->count += is_new;
    }
}

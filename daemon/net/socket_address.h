/* Endpoints in the form that sockets take. */
#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include "base/endpoint.h"

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

#define SOCKET_ADDRESSES_MAX 8

struct socket_addresses {
    union socket_address items[SOCKET_ADDRESSES_MAX];
    size_t count;
};

socklen_t socket_address_length(const union socket_address *address);
bool socket_address_equal(const union socket_address *a, const union socket_address *b);

/* False if the endpoint's host is a name, which needs resolving. */
bool socket_addresses_of_literal(const struct endpoint *endpoint,
                                 struct socket_addresses *addresses);

/* Takes the first different addresses that getaddrinfo() found. */
void socket_addresses_of_found(const struct addrinfo *found, uint16_t port,
                               struct socket_addresses *addresses);

/* Opens listening sockets, or takes them from those that a predecessor handed over. */
#pragma once

#include <sys/types.h>

#include "base/endpoint.h"
#include "main/descriptors.h"

struct socket_request {
    const struct endpoint *endpoint;
    mode_t mode;     /* of a Unix socket */
    unsigned copies; /* for each address; the kernel spreads connections over them */
    size_t listener;
};

/* Adds to `opened`. A name is opened on each of its addresses that this host has. Every inherited
 * socket of the address is taken, even past `copies`, since connections may be waiting on it. */
int sockets_open(const struct socket_request *request, struct descriptors *inherited,
                 struct descriptors *opened, struct error *error);

/* Binds and listens at a path, replacing a socket that nothing listens on any more. Returns the
 * descriptor or a negative errno. */
int sockets_open_unix(const char *path, int type, mode_t mode);

/* Of an address's copies, only the first and those inherited take connections before this. So a
 * successor with more workers draws none away from its predecessor until it can serve them. */
int sockets_listen(const struct descriptors *opened, struct error *error);

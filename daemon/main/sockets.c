#include "main/sockets.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/socket_address.h"

/* The kernel cuts it down to net.core.somaxconn. */
enum { BACKLOG = 65535 };

static int close_failed(int descriptor)
{
    int cause = errno;

    if (descriptor >= 0)
        close(descriptor);
    return -cause;
}

static bool is_stale(const struct sockaddr_un *address, int type)
{
    struct stat status;
    if (lstat(address->sun_path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return false;

    int probe = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool refused = probe >= 0 &&
                   connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 &&
                   errno == ECONNREFUSED;

    close_failed(probe);
    return refused;
}

int sockets_open_unix(const char *path, int type, mode_t mode)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (!slice_to_string(slice_of(path), address.sun_path, sizeof address.sun_path))
        return -ENAMETOOLONG;
    if (is_stale(&address, type))
        unlink(path);

    /* No one can connect before listen(), so the mode is set in time. */
    int descriptor = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || bind(descriptor, (const struct sockaddr *)&address, sizeof address) < 0 ||
        chmod(path, mode) < 0 || listen(descriptor, BACKLOG) < 0)
        return close_failed(descriptor);
    return descriptor;
}

enum tcp_role { TCP_PROBE, TCP_FIRST, TCP_FURTHER };

static int bind_tcp(const union socket_address *address, enum tcp_role role)
{
    const int on = 1;
    const int off = 0;
    int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* Accepted sockets inherit TCP_NODELAY, which saves a call for each. */
    if (descriptor < 0 || setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        (role != TCP_PROBE &&
         setsockopt(descriptor, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on) < 0) ||
        (address->any.sa_family == AF_INET6 &&
         setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) < 0) ||
        bind(descriptor, &address->any, socket_address_length(address)) < 0 ||
        (role == TCP_FIRST && listen(descriptor, BACKLOG) < 0))
        return close_failed(descriptor);
    return descriptor;
}

/* `first` is an open socket of the same address, or -1. */
static int open_copy(const union socket_address *address, mode_t mode, int first)
{
    if (address->any.sa_family == AF_UNIX) {
        if (first < 0)
            return sockets_open_unix(address->local.sun_path, SOCK_STREAM, mode);
        int copy = fcntl(first, F_DUPFD_CLOEXEC, 0);
        return copy < 0 ? -errno : copy;
    }
    /* SO_REUSEPORT would quietly share the port with another program, so ask first without it. */
    if (first < 0) {
        int probe = bind_tcp(address, TCP_PROBE);

        if (probe < 0)
            return probe;
        close(probe);
    }
    return bind_tcp(address, first < 0 ? TCP_FIRST : TCP_FURTHER);
}

static int take_inherited(struct descriptors *inherited, const union socket_address *address)
{
    for (size_t i = 0; i < descriptors_count(inherited); i++) {
        struct held *held = descriptors_at(inherited, i);
        union socket_address bound = {.local = {0}};

        if (held->purpose == PURPOSE_LISTENER &&
            getsockname(held->descriptor, &bound.any, &(socklen_t){sizeof bound}) == 0 &&
            socket_address_equal(&bound, address)) {
            held->purpose = PURPOSE_NONE;
            return held->descriptor;
        }
    }
    return -1;
}

static int open_address(const struct socket_request *request, const union socket_address *address,
                        struct descriptors *inherited, struct descriptors *opened)
{
    int first = -1;

    for (unsigned count = 0;; count++) {
        int descriptor = take_inherited(inherited, address);

        if (descriptor < 0 && count >= request->copies)
            return 0;
        if (descriptor < 0)
            descriptor = open_copy(address, request->mode, first);
        if (descriptor < 0)
            return descriptor;
        if (!descriptors_add(opened,
                             (struct held){PURPOSE_LISTENER, descriptor, request->listener}))
            return -ENOMEM;
        first = descriptor;
    }
}

static const char *advice_for(int cause, const struct endpoint *endpoint)
{
    if (cause == EADDRINUSE)
        return endpoint->is_unix ? "; something else has that path"
                                 : "; something else listens there";
    if (cause == EACCES && !endpoint->is_unix)
        return "; a port below 1024 needs root or CAP_NET_BIND_SERVICE";
    return cause == EADDRNOTAVAIL ? "; it is not an address of this host" : "";
}

int sockets_open(const struct socket_request *request, struct descriptors *inherited,
                 struct descriptors *opened, struct error *error)
{
    const struct endpoint *endpoint = request->endpoint;
    struct socket_addresses addresses;
    char text[ENDPOINT_TEXT_MAX];

    endpoint_format(endpoint, text);
    if (!socket_addresses_of_literal(endpoint, &addresses)) {
        struct addrinfo *found;
        int status = getaddrinfo(endpoint->host, NULL,
                                 &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);

        if (status != 0)
            return error_set(error, EHOSTUNREACH, "cannot listen on %s: %s", text,
                             gai_strerror(status));
        socket_addresses_of_found(found, endpoint->port, &addresses);
        freeaddrinfo(found);
    }
    int result = -EADDRNOTAVAIL;

    for (size_t i = 0; i < addresses.count; i++) {
        int outcome = open_address(request, &addresses.items[i], inherited, opened);

        if (outcome == -EADDRNOTAVAIL || outcome == -EAFNOSUPPORT)
            continue;
        result = outcome;
        if (result < 0)
            break;
    }
    if (result < 0)
        error_describe(error, "cannot listen on %s: %s%s", text, strerror(-result),
                       advice_for(-result, endpoint));
    return result;
}

int sockets_listen(const struct descriptors *opened, struct error *error)
{
    for (size_t i = 0; i < descriptors_count(opened); i++)
        if (listen(descriptors_at(opened, i)->descriptor, BACKLOG) < 0)
            return error_from_errno(error, "cannot listen for each worker");
    return 0;
}

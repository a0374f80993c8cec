#include "net/dial.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/name_cache.h"

/* With other addresses to try, a silent one is given up after its second SYN. */
enum { SILENT_ADDRESS_MS = 1200 };

struct dial {
    struct reactor *reactor;
    struct endpoint endpoint;
    dial_done *done; /* NULL once cancelled */
    void *context;
    enum { DIAL_STARTING, DIAL_RESOLVING, DIAL_CONNECTING, DIAL_CLOSING } step;
    struct deferred start;
    uv_getaddrinfo_t resolving;
    uv_poll_t connecting;
    struct socket_addresses addresses;
    size_t tried;
    int descriptor;
    int failure; /* of the last address tried */
};

static void finish(struct dial *dial, int result, const char *reason)
{
    if (dial->done)
        dial->done(dial->context, result, reason);
    free(dial);
}

static int begin_connecting(const union socket_address *address, unsigned patience_ms)
{
    int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;

    if (address->any.sa_family != AF_UNIX)
        setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (patience_ms)
        setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience_ms, sizeof patience_ms);
    if (connect(descriptor, &address->any, socket_address_length(address)) == 0 ||
        errno == EINPROGRESS)
        return descriptor;

    int cause = errno;
    close(descriptor);
    return -cause;
}

static void try_next_address(struct dial *dial);

static void on_attempt_over(uv_handle_t *handle)
{
    struct dial *dial = CONTAINER_OF(handle, struct dial, connecting);

    if (dial->failure || !dial->done) {
        close(dial->descriptor);
        try_next_address(dial);
        return;
    }
    if (dial->tried < dial->addresses.count)
        setsockopt(dial->descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){0}, sizeof(int));
    finish(dial, dial->descriptor, NULL);
}

static void end_attempt(struct dial *dial)
{
    dial->step = DIAL_CLOSING;
    uv_close((uv_handle_t *)&dial->connecting, on_attempt_over);
}

static void on_writable(uv_poll_t *handle, int status, int events UNUSED)
{
    struct dial *dial = CONTAINER_OF(handle, struct dial, connecting);
    int cause = 0;

    if (status < 0)
        getsockopt(dial->descriptor, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    dial->failure = cause ? -cause : status;
    end_attempt(dial);
}

static void try_next_address(struct dial *dial)
{
    while (dial->done && dial->tried < dial->addresses.count) {
        const union socket_address *address = &dial->addresses.items[dial->tried++];
        bool is_last = dial->tried == dial->addresses.count;

        dial->failure = dial->descriptor =
            begin_connecting(address, is_last ? 0 : SILENT_ADDRESS_MS);
        if (dial->descriptor < 0)
            continue;
        dial->failure = uv_poll_init(&dial->reactor->loop, &dial->connecting, dial->descriptor);
        if (dial->failure == 0) {
            dial->step = DIAL_CONNECTING;
            uv_poll_start(&dial->connecting, UV_WRITABLE, on_writable);
            return;
        }
        close(dial->descriptor);
    }
    finish(dial, dial->failure, strerror(-dial->failure));
}

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *found)
{
    struct dial *dial = CONTAINER_OF(request, struct dial, resolving);

    /* While the resolver is down, the addresses it last gave are the best guess. */
    if (status == 0)
        socket_addresses_of_found(found, dial->endpoint.port, &dial->addresses);
    else if (!name_cache_get(&dial->endpoint, UINT64_MAX, &dial->addresses)) {
        finish(dial, -EHOSTUNREACH, "its name does not resolve");
        return;
    }
    uv_freeaddrinfo(found);
    name_cache_put(&dial->endpoint, &dial->addresses);
    try_next_address(dial);
}

static void start(struct deferred *deferred)
{
    struct dial *dial = CONTAINER_OF(deferred, struct dial, start);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};

    if (socket_addresses_of_literal(&dial->endpoint, &dial->addresses) ||
        name_cache_get(&dial->endpoint, NAME_FRESH_MS, &dial->addresses)) {
        try_next_address(dial);
        return;
    }
    dial->step = DIAL_RESOLVING;

    int result = uv_getaddrinfo(&dial->reactor->loop, &dial->resolving, on_resolved,
                                dial->endpoint.host, NULL, &hints);
    if (result < 0)
        finish(dial, result, uv_strerror(result));
}

struct dial *dial_start(struct reactor *reactor, const struct endpoint *endpoint, dial_done *done,
                        void *context)
{
    struct dial *dial = malloc(sizeof *dial);
    if (!dial)
        return NULL;

    *dial = (struct dial){.reactor = reactor,
                          .endpoint = *endpoint,
                          .done = done,
                          .context = context,
                          .start.run = start,
                          .failure = -EHOSTUNREACH};
    reactor_defer(reactor, &dial->start);
    return dial;
}

void dial_cancel(struct dial *dial)
{
    dial->done = NULL;
    if (dial->step == DIAL_RESOLVING) {
        uv_cancel((uv_req_t *)&dial->resolving);
    } else if (dial->step == DIAL_CONNECTING) {
        end_attempt(dial);
    } else if (dial->step == DIAL_STARTING) {
        reactor_cancel(dial->reactor, &dial->start);
        free(dial);
    }
}

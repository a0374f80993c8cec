/* What the two floors share: one epoll set, and sockets whose writes block. */
#pragma once

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define FLOOR_EVENTS_MAX 256
#define FLOOR_READ_BYTES 65536

static inline struct sockaddr_in floor_address(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* Accepted sockets inherit the options. */
static inline int floor_socket(void)
{
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    int on = 1;

    if (descriptor < 0 || setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
        setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0)
        err(EXIT_FAILURE, "socket");
    return descriptor;
}

static inline void floor_watch(int poller, int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};

    if (epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event) < 0)
        err(EXIT_FAILURE, "epoll_ctl");
}

/* Listens on loopback for ever. */
static inline _Noreturn void floor_serve(const char *port, void (*accepted)(int poller, int client),
                                         void (*readable)(int descriptor))
{
    struct sockaddr_in address = floor_address(port);
    int listener = floor_socket();
    int poller = epoll_create1(0);

    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        err(EXIT_FAILURE, "port %s", port);
    floor_watch(poller, listener);
    for (;;) {
        struct epoll_event events[FLOOR_EVENTS_MAX];
        int count = epoll_wait(poller, events, FLOOR_EVENTS_MAX, -1);

        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == listener)
                accepted(poller, accept(listener, NULL, NULL));
            else
                readable(events[i].data.fd);
        }
    }
}

/* A client that ignores refusals. Each connection sends a request as soon as the last is answered,
 * and is replaced if it is closed or hears nothing for a second. Prints how many answers came. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS 200
#define PATIENCE_MS 1000
#define TICK_MS 50

struct connection {
    int descriptor;
    struct sockaddr_in source;
    int64_t heard_ms;
};

static const char request[] =
    "GET /v1/links HTTP/1.1\r\nHost: localhost\r\nX-API-Key: key-0\r\n\r\n";
static struct connection connections[CONNECTIONS];
static struct sockaddr_in server;
static int poller;
static int64_t now_ms;
static unsigned long answers;

static int64_t read_clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct sockaddr_in address_of(const char *host, const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(port, NULL, 10))};

    if (inet_pton(AF_INET, host, &address.sin_addr) != 1)
        errx(2, "%s is not an IPv4 address", host);
    return address;
}

static void dial(struct connection *connection)
{
    struct epoll_event event = {.events = EPOLLOUT, .data.ptr = connection};
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

    if (bind(descriptor, (struct sockaddr *)&connection->source, sizeof(connection->source)) < 0 ||
        (connect(descriptor, (struct sockaddr *)&server, sizeof(server)) < 0 &&
         errno != EINPROGRESS) ||
        epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event) < 0)
        err(EXIT_FAILURE, "cannot connect");
    connection->descriptor = descriptor;
    connection->heard_ms = now_ms;
}

static void redial(struct connection *connection)
{
    close(connection->descriptor);
    dial(connection);
}

static void advance(struct connection *connection, uint32_t events)
{
    struct epoll_event reading = {.events = EPOLLIN, .data.ptr = connection};
    char reply[4096];

    if (events & EPOLLOUT) {
        epoll_ctl(poller, EPOLL_CTL_MOD, connection->descriptor, &reading);
    } else if (recv(connection->descriptor, reply, sizeof(reply), 0) > 0) {
        answers++;
    } else {
        redial(connection);
        return;
    }
    connection->heard_ms = now_ms;
    if (send(connection->descriptor, request, sizeof(request) - 1, MSG_NOSIGNAL) < 0)
        redial(connection);
}

int main(int count, char **arguments)
{
    if (count < 5)
        errx(2, "usage: hammer SECONDS HOST PORT SOURCE...");
    now_ms = read_clock_ms();

    int64_t end_ms = now_ms + 1000 * strtol(arguments[1], NULL, 10);

    server = address_of(arguments[2], arguments[3]);
    poller = epoll_create1(0);
    for (int i = 0; i < CONNECTIONS; i++) {
        connections[i].source = address_of(arguments[4 + i % (count - 4)], "0");
        dial(&connections[i]);
    }
    while (now_ms < end_ms) {
        struct epoll_event events[CONNECTIONS];
        int ready = epoll_wait(poller, events, CONNECTIONS, TICK_MS);

        now_ms = read_clock_ms();
        for (int i = 0; i < ready; i++)
            advance(events[i].data.ptr, events[i].events);
        for (int i = 0; i < CONNECTIONS; i++)
            if (now_ms - connections[i].heard_ms > PATIENCE_MS)
                redial(&connections[i]);
    }
    printf("%lu\n", answers);
    return 0;
}

/* Copies bytes between each client and its own upstream connection: the floor for forwarding. */
#include <errno.h>

#include "floor.h"

#define DESCRIPTORS_MAX 65536

static struct sockaddr_in upstream_address;
static int partners[DESCRIPTORS_MAX]; /* 0 once closed */

static void pair_up(int poller, int client)
{
    int upstream = floor_socket();

    if (client < 0 || client >= DESCRIPTORS_MAX || upstream >= DESCRIPTORS_MAX ||
        connect(upstream, (struct sockaddr *)&upstream_address, sizeof(upstream_address)) < 0)
        err(EXIT_FAILURE, "cannot relay another client");
    partners[client] = upstream;
    partners[upstream] = client;
    floor_watch(poller, client);
    floor_watch(poller, upstream);
}

static void copy(int from)
{
    static char data[FLOOR_READ_BYTES];
    int to = partners[from];

    /* An event may be for a pair that was closed earlier in its batch. */
    if (!to)
        return;

    ssize_t count = recv(from, data, sizeof(data), MSG_DONTWAIT);

    if (count > 0 ? send(to, data, (size_t)count, MSG_NOSIGNAL) > 0 : count < 0 && errno == EAGAIN)
        return;
    close(from);
    close(to);
    partners[from] = partners[to] = 0;
}

int main(int count, char **arguments)
{
    if (count != 3)
        errx(2, "usage: relay PORT UPSTREAM_PORT");
    upstream_address = floor_address(arguments[2]);
    floor_serve(arguments[1], pair_up, copy);
}

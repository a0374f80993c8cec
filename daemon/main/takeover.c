#include "main/takeover.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "main/sockets.h"
#include "net/acceptor.h"
#include "net/stream.h"

enum { SEND_PATIENCE_S = 5, OFFER_PATIENCE_S = 60 };

/* One packet. With PURPOSE_NONE it is the last, and `refusal` is empty unless it is one. */
struct offer {
    uint32_t purpose;
    struct error refusal;
};

union descriptor_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

struct takeover {
    struct reactor *reactor;
    struct acceptor *acceptor;
    struct stream *successor;
    struct takeover_hooks hooks;
};

/* By way of the descriptor, since a socket's path may be far shorter than a folder's. */
static struct sockaddr_un address_in(int folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/takeover.sock", folder);
    return address;
}

int takeover_open_socket(int folder, struct error *error)
{
    struct sockaddr_un address = address_in(folder);
    int listener = sockets_open_unix(address.sun_path, SOCK_SEQPACKET, 0600);

    if (listener < 0)
        error_describe(error, "cannot make takeover.sock in the state folder: %s",
                       strerror(-listener));
    return listener;
}

/* Returns 1 if more will follow. */
static int receive_offer(int channel, struct descriptors *inherited, struct error *error)
{
    struct offer offer = {0};
    union descriptor_room room;
    struct iovec part = {&offer, sizeof offer - 1};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &room, .msg_controllen = sizeof room};
    struct held held = {0};

    if (recvmsg(channel, &message, MSG_CMSG_CLOEXEC) <= 0)
        return error_set(
            error, EPIPE,
            "the running daemon did not hand over; it is stopping, or being replaced already");
    if (offer.purpose == PURPOSE_NONE)
        return offer.refusal.text[0]
                   ? error_set(error, EBUSY, "the running daemon cannot hand over: %.580s",
                               offer.refusal.text)
                   : 0;
    if (!CMSG_FIRSTHDR(&message))
        return error_set(error, EMFILE, "there are too few descriptors to take over");
    held.purpose = (enum purpose)offer.purpose;
    memcpy(&held.descriptor, CMSG_DATA(&room.header), sizeof held.descriptor);
    return descriptors_add(inherited, held) ? 1 : error_no_memory(error);
}

int takeover_request(int folder, struct descriptors *inherited, struct error *error)
{
    const struct sockaddr_un address = address_in(folder);
    const struct timeval patience = {.tv_sec = OFFER_PATIENCE_S};
    int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    int result = 1;

    if (channel < 0 ||
        setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        connect(channel, (const struct sockaddr *)&address, sizeof address) < 0)
        result = error_from_errno(error, "cannot reach the running daemon through takeover.sock");
    while (result > 0)
        result = receive_offer(channel, inherited, error);
    if (result == 0)
        return channel;
    if (channel >= 0)
        close(channel);
    return result == -ECONNREFUSED ? -ENOENT : result;
}

void takeover_confirm(int channel)
{
    send(channel, "!", 1, MSG_NOSIGNAL);
    close(channel);
}

int takeover_offer(int channel, enum purpose purpose, int descriptor, struct error *error)
{
    uint32_t number = purpose;
    union descriptor_room room = {.header = {.cmsg_len = CMSG_LEN(sizeof descriptor),
                                             .cmsg_level = SOL_SOCKET,
                                             .cmsg_type = SCM_RIGHTS}};
    struct iovec part = {&number, sizeof number};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &room, .msg_controllen = sizeof room};

    memcpy(CMSG_DATA(&room.header), &descriptor, sizeof descriptor);
    return sendmsg(channel, &message, MSG_NOSIGNAL) < 0
               ? error_from_errno(error, "cannot pass a descriptor")
               : 0;
}

static void hang_up(struct takeover *takeover)
{
    stream_close(takeover->successor);
    takeover->successor = NULL;
}

static void on_confirmed(void *owner, struct slice bytes UNUSED)
{
    struct takeover *takeover = owner;

    hang_up(takeover);
    takeover->hooks.replaced(takeover->hooks.context);
}

static void on_abandoned(void *owner, int cause UNUSED)
{
    struct takeover *takeover = owner;

    hang_up(takeover);
    log_warning("the new process gave up before it was ready; carrying on");
    takeover->hooks.take_back(takeover->hooks.context);
}

static void on_successor(void *context, int channel, const union socket_address *peer UNUSED)
{
    static const struct stream_events events = {.received = on_confirmed, .failed = on_abandoned};
    const struct timeval patience = {.tv_sec = SEND_PATIENCE_S};
    struct takeover *takeover = context;
    struct offer last = {.purpose = PURPOSE_NONE};

    if (takeover->successor) {
        close(channel);
        return;
    }
    /* The offers are few and small, so they are simply sent while the main thread waits. */
    fcntl(channel, F_SETFL, 0);
    setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    takeover->hooks.hand_over(takeover->hooks.context, channel, &last.refusal);
    send(channel, &last, sizeof last, MSG_NOSIGNAL);
    takeover->successor = stream_adopt(takeover->reactor, channel, &events, takeover);
    if (!takeover->successor)
        on_abandoned(takeover, -ENOMEM);
}

struct takeover *takeover_start(struct reactor *reactor, int listener,
                                const struct takeover_hooks *hooks)
{
    struct takeover *takeover = malloc(sizeof *takeover);
    struct acceptor *acceptor = acceptor_start(reactor, listener, on_successor, takeover);

    if (!takeover || !acceptor) {
        acceptor_stop(acceptor);
        free(takeover);
        return NULL;
    }
    *takeover = (struct takeover){.reactor = reactor, .acceptor = acceptor, .hooks = *hooks};
    return takeover;
}

bool takeover_is_under_way(const struct takeover *takeover)
{
    return takeover && takeover->successor;
}

void takeover_stop(struct takeover *takeover)
{
    if (!takeover)
        return;
    hang_up(takeover);
    acceptor_stop(takeover->acceptor);
    free(takeover);
}

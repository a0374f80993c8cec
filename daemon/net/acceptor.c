#include "net/acceptor.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

enum {
    /* So that a flood of connections leaves time for the ones that are open. */
    ACCEPTS_A_TURN = 32,
    REST_MS = 100,
};

struct acceptor {
    uv_poll_t poll;
    uv_timer_t rest;
    int listener;
    acceptor_accepted *accepted;
    void *context;
};

static void on_readable(uv_poll_t *poll, int status, int events);

static void listen_again(uv_timer_t *timer)
{
    uv_poll_start(&CONTAINER_OF(timer, struct acceptor, rest)->poll, UV_READABLE, on_readable);
}

/* The connection stays in the kernel's queue, so polling on would spin. */
static void rest(struct acceptor *acceptor, int cause)
{
    log_warning_rarely("cannot accept connections for now: %s", strerror(cause));
    uv_poll_stop(&acceptor->poll);
    uv_timer_start(&acceptor->rest, listen_again, REST_MS, 0);
}

static void on_readable(uv_poll_t *poll, int status, int events UNUSED)
{
    struct acceptor *acceptor = CONTAINER_OF(poll, struct acceptor, poll);

    if (status < 0) {
        rest(acceptor, -status);
        return;
    }
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        union socket_address peer;
        int descriptor = accept4(acceptor->listener, &peer.any, &(socklen_t){sizeof peer},
                                 SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (descriptor < 0) {
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
                rest(acceptor, errno);
            return;
        }
        acceptor->accepted(acceptor->context, descriptor, &peer);
    }
}

struct acceptor *acceptor_start(struct reactor *reactor, int listener, acceptor_accepted *accepted,
                                void *context)
{
    struct acceptor *acceptor = malloc(sizeof *acceptor);

    if (!acceptor || uv_poll_init(&reactor->loop, &acceptor->poll, listener) < 0) {
        free(acceptor);
        close(listener);
        return NULL;
    }
    uv_timer_init(&reactor->loop, &acceptor->rest);
    acceptor->listener = listener;
    acceptor->accepted = accepted;
    acceptor->context = context;
    listen_again(&acceptor->rest);
    return acceptor;
}

static void on_rest_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct acceptor, rest));
}

static void on_poll_closed(uv_handle_t *handle)
{
    uv_close((uv_handle_t *)&CONTAINER_OF(handle, struct acceptor, poll)->rest, on_rest_closed);
}

void acceptor_stop(struct acceptor *acceptor)
{
    if (!acceptor)
        return;
    uv_timer_stop(&acceptor->rest);
    uv_close((uv_handle_t *)&acceptor->poll, on_poll_closed);
    close(acceptor->listener);
}

/* Hands a running daemon's descriptors to its successor, over a socket in the state folder.
 *
 * The successor connects and gets them all. Both then serve, on the same listening sockets and
 * counters, until it says that it is ready. If it hangs up first, the old daemon carries on. */
#pragma once

#include "main/descriptors.h"
#include "net/reactor.h"

/* For the successor. Returns the channel, -ENOENT if no daemon runs there, or another errno. */
int takeover_request(int folder, struct descriptors *inherited, struct error *error);

/* Tells the predecessor to leave, and closes the channel. */
void takeover_confirm(int channel);

/* Returns the listening socket or a negative errno. */
int takeover_open_socket(int folder, struct error *error);

struct takeover_hooks {
    void *context;
    /* Offers each descriptor with takeover_offer(). */
    int (*hand_over)(void *context, int channel, struct error *error);
    void (*replaced)(void *context);
    void (*take_back)(void *context);
};

/* The descriptor stays ours too. */
int takeover_offer(int channel, enum purpose purpose, int descriptor, struct error *error);

struct takeover;

/* Awaits successors, one at a time. Takes over the socket. NULL without memory. */
struct takeover *takeover_start(struct reactor *reactor, int listener,
                                const struct takeover_hooks *hooks);

bool takeover_is_under_way(const struct takeover *takeover);

/* Accepts NULL. */
void takeover_stop(struct takeover *takeover);

/* Accepts the connections of one listening socket. It belongs to one reactor. */
#pragma once

#include "net/reactor.h"
#include "net/socket_address.h"

struct acceptor;

/* Takes over the descriptor, which does not block. */
typedef void acceptor_accepted(void *context, int descriptor, const union socket_address *peer);

/* Takes over the listening socket, even if it fails. NULL without memory. */
struct acceptor *acceptor_start(struct reactor *reactor, int listener, acceptor_accepted *accepted,
                                void *context);

/* Closes its descriptor. Accepts NULL. */
void acceptor_stop(struct acceptor *acceptor);

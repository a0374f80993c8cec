/* Sends to many sockets in one system call, which saves a quarter of what Sluice adds to a refusal.
 *
 * It uses io_uring for nothing but that: each send completes inside the call. Where io_uring is
 * forbidden, as in most containers, the sends are made one by one. It belongs to one thread. */
#pragma once

#include <sys/types.h>

#include "base/slice.h"

#define SENDER_ORDERS_MAX 64

struct send_order {
    int descriptor;
    struct slice bytes;
    ssize_t result; /* what the socket took, or a negative errno */
};

/* All zeros is a sender. */
struct sender {
    struct io_uring *ring;
    bool tried_ring;
};

/* Never waits, and raises no signal. */
void sender_send(struct sender *sender, struct send_order *orders, size_t count);

void sender_free(struct sender *sender);

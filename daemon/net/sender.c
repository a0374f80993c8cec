#include "net/sender.h"

#include <errno.h>
#include <liburing.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL,
    /* For fewer sends, the ring costs more than it saves. */
    RING_MIN_ORDERS = 3,
};

static bool has_ring(struct sender *sender)
{
    if (sender->tried_ring)
        return sender->ring != NULL;
    sender->tried_ring = true;
    sender->ring = malloc(sizeof *sender->ring);
    if (sender->ring && io_uring_queue_init(SENDER_ORDERS_MAX, sender->ring, 0) < 0) {
        free(sender->ring);
        sender->ring = NULL;
    }
    return sender->ring != NULL;
}

/* Returns how many of the orders, from the first, have their result. */
static size_t send_by_ring(struct io_uring *ring, struct send_order *orders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct io_uring_sqe *entry = io_uring_get_sqe(ring);

        io_uring_prep_send(entry, orders[i].descriptor, orders[i].bytes.data,
                           orders[i].bytes.length, SEND_FLAGS);
        io_uring_sqe_set_data(entry, &orders[i]);
    }
    int submitted = io_uring_submit(ring);

    for (int i = 0; i < submitted; i++) {
        struct io_uring_cqe *completion;

        while (io_uring_wait_cqe(ring, &completion) < 0)
            continue;
        ((struct send_order *)io_uring_cqe_get_data(completion))->result = completion->res;
        io_uring_cqe_seen(ring, completion);
    }
    return submitted > 0 ? (size_t)submitted : 0;
}

void sender_send(struct sender *sender, struct send_order *orders, size_t count)
{
    size_t done = 0;

    if (count >= RING_MIN_ORDERS && has_ring(sender)) {
        done = send_by_ring(sender->ring, orders, count);
        /* What the kernel did not take is still in the ring, and must never be sent from there. */
        if (done < count)
            sender_free(sender);
    }
    for (struct send_order *order = orders + done; order < orders + count; order++) {
        ssize_t sent = send(order->descriptor, order->bytes.data, order->bytes.length, SEND_FLAGS);

        order->result = sent < 0 ? -errno : sent;
    }
}

void sender_free(struct sender *sender)
{
    if (sender->ring)
        io_uring_queue_exit(sender->ring);
    free(sender->ring);
    sender->ring = NULL;
}

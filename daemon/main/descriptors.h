/* Open descriptors with their purposes: what a daemon holds, and hands to its successor. */
#pragma once

#include "base/buffer.h"

/* These cross from one release to the next, so the numbers never change. */
enum purpose {
    PURPOSE_NONE = 0,
    PURPOSE_LOCK = 1,
    PURPOSE_LISTENER = 2, /* any listening socket; its address says which */
    PURPOSE_TAKEOVER = 3,
    PURPOSE_COUNTERS = 4,
    PURPOSE_KERNEL_LINK = 5,
};

struct held {
    enum purpose purpose; /* PURPOSE_NONE once it has been taken */
    int descriptor;
    size_t listener; /* its index in the policy, for a client listener that we opened */
};

/* All zeros is an empty list. It owns its descriptors. */
struct descriptors {
    struct buffer items;
};

static inline size_t descriptors_count(const struct descriptors *list)
{
    return list->items.length / sizeof(struct held);
}

static inline struct held *descriptors_at(const struct descriptors *list, size_t index)
{
    return (struct held *)(void *)list->items.data + index;
}

/* Without memory it closes the descriptor and returns false. */
bool descriptors_add(struct descriptors *list, struct held held);

/* The first of this purpose, or NULL. */
struct held *descriptors_find(const struct descriptors *list, enum purpose purpose);

/* Gives up the first of this purpose, or returns -1. */
int descriptors_take(struct descriptors *list, enum purpose purpose);

void descriptors_close(struct descriptors *list);

/* A hash table of nodes that live inside their owners. All zeros is an empty table.
 *
 * It grows by one chain at a time (linear hashing), so no insertion pauses to rehash. It takes no
 * lock and compares no keys: the caller walks the nodes of one hash and picks its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_node {
    struct table_node *next;
    uint64_t hash;
};

struct table {
    struct table_node **chains;
    size_t round_size; /* chains at the start of this doubling, a power of two */
    size_t split;      /* chains that have been split since */
    size_t count;
};

/* The first node with this hash, and the next one with the same hash; NULL at the end. */
struct table_node *table_find(const struct table *table, uint64_t hash);
struct table_node *table_find_next(const struct table_node *node);

/* False only if the first chains cannot be allocated. */
bool table_insert(struct table *table, struct table_node *node, uint64_t hash);
void table_remove(struct table *table, struct table_node *node);

/* Visits the nodes of up to `chains` chains from `*cursor`, which starts at 0, and says whether
 * any are left. `visit` may remove and free its node. If the table changes between calls, a node
 * that stays in it is still visited at least once. */
bool table_scan(struct table *table, size_t *cursor, size_t chains,
                void (*visit)(struct table_node *node, void *context), void *context);

/* Passes every node to `release`, unless that is NULL, and leaves an empty table. */
void table_free(struct table *table, void (*release)(struct table_node *node, void *context),
                void *context);

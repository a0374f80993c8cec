/* Prefixes that may overlap in any way, in path-compressed binary tries. It takes no lock.
 *
 * The first 16 bits of an address pick a trie, so a look-up among a million IPv4 prefixes visits
 * about five nodes. Shorter prefixes have a trie of their own. All zeros is an empty set. */
#pragma once

#include "base/address.h"

#define PREFIX_TRIE_ROOTS_PER_FAMILY (1 + (1 << 16))
#define PREFIX_TRIE_COVERING_MAX 129

/* The start of an allocation. A node that is not a member only joins its two children. */
struct prefix_node {
    struct prefix_node *children[2];
    struct prefix prefix;
    bool is_member;
};

struct prefix_trie {
    struct prefix_node *roots[2 * PREFIX_TRIE_ROOTS_PER_FAMILY];
};

struct prefix_node *prefix_trie_find(const struct prefix_trie *trie, const struct prefix *prefix);

/* Lists the members that contain an address, shortest first, and returns how many. */
size_t prefix_trie_covering(const struct prefix_trie *trie, const struct address *address,
                            struct prefix_node *members[static PREFIX_TRIE_COVERING_MAX]);

/* The first member after a prefix, or the first of all after NULL. IPv4 comes first. */
struct prefix_node *prefix_trie_next(const struct prefix_trie *trie, const struct prefix *after);

/* Takes over a node whose prefix is no member yet. If it needs a joint too, it takes `*joint` and
 * sets that to NULL. */
void prefix_trie_insert(struct prefix_trie *trie, struct prefix_node *node,
                        struct prefix_node **joint);

/* The node is freed, now or later. */
void prefix_trie_remove(struct prefix_trie *trie, struct prefix_node *node);

void prefix_trie_free(struct prefix_trie *trie);

#include "store/memory/prefix_trie.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>

static size_t root_of(const struct address *address, unsigned bits)
{
    bool is_v4 = address_is_v4(address);
    unsigned offset = is_v4 ? ADDRESS_V4_OFFSET_BITS : 0;
    const uint8_t *top = &address->bytes[offset / 8];
    size_t family = is_v4 ? 0 : PREFIX_TRIE_ROOTS_PER_FAMILY;

    return bits < offset + 16 ? family : family + 1 + ((size_t)top[0] << 8 | top[1]);
}

static unsigned bit_at(const struct address *address, unsigned index)
{
    return address->bytes[index / 8] >> (7 - index % 8) & 1;
}

static unsigned common_bits(const struct address *a, const struct address *b)
{
    uint64_t first[2];
    uint64_t second[2];

    memcpy(first, a, sizeof first);
    memcpy(second, b, sizeof second);
    for (unsigned i = 0; i < 2; i++)
        if (first[i] != second[i])
            return 64 * i + (unsigned)__builtin_clzll(be64toh(first[i] ^ second[i]));
    return 128;
}

static bool covers(const struct prefix_node *node, const struct address *address)
{
    return common_bits(&node->prefix.address, address) >= node->prefix.bits;
}

/* Whether a prefix belongs somewhere below the node. */
static bool is_above(const struct prefix_node *node, const struct prefix *prefix)
{
    return node && node->prefix.bits < prefix->bits && covers(node, &prefix->address);
}

static bool is_for(const struct prefix_node *node, const struct prefix *prefix)
{
    return node && memcmp(&node->prefix, prefix, sizeof *prefix) == 0;
}

struct prefix_node *prefix_trie_find(const struct prefix_trie *trie, const struct prefix *prefix)
{
    struct prefix_node *node = trie->roots[root_of(&prefix->address, prefix->bits)];

    while (is_above(node, prefix))
        node = node->children[bit_at(&prefix->address, node->prefix.bits)];
    return is_for(node, prefix) && node->is_member ? node : NULL;
}

size_t prefix_trie_covering(const struct prefix_trie *trie, const struct address *address,
                            struct prefix_node *members[static PREFIX_TRIE_COVERING_MAX])
{
    const size_t roots[] = {root_of(address, 0), root_of(address, 128)};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        struct prefix_node *node = trie->roots[roots[i]];

        while (node && covers(node, address)) {
            if (node->is_member)
                members[count++] = node;
            if (node->prefix.bits == 128)
                break;
            node = node->children[bit_at(address, node->prefix.bits)];
        }
    }
    return count;
}

/* A node sorts before all that is below it, since the bits past a prefix are zero. */
static struct prefix_node *first_after(struct prefix_node *node, const struct prefix *after)
{
    if (!node)
        return NULL;
    if (!after || memcmp(&node->prefix, after, sizeof *after) > 0) {
        while (!node->is_member)
            node = node->children[0];
        return node;
    }
    if (!covers(node, &after->address))
        return NULL;

    struct prefix_node *found = first_after(node->children[0], after);
    return found ? found : first_after(node->children[1], after);
}

struct prefix_node *prefix_trie_next(const struct prefix_trie *trie, const struct prefix *after)
{
    size_t root = after ? root_of(&after->address, after->bits) : 0;
    struct prefix_node *found = first_after(trie->roots[root], after);

    while (!found && ++root < COUNT_OF(trie->roots))
        found = first_after(trie->roots[root], NULL);
    return found;
}

/* The link where a prefix is or would go, and in `*above` the link to its parent, or NULL. */
static struct prefix_node **descend(struct prefix_trie *trie, const struct prefix *prefix,
                                    struct prefix_node ***above)
{
    struct prefix_node **link = &trie->roots[root_of(&prefix->address, prefix->bits)];

    for (*above = NULL; is_above(*link, prefix);) {
        *above = link;
        link = &(*link)->children[bit_at(&prefix->address, (*link)->prefix.bits)];
    }
    return link;
}

static void adopt(struct prefix_node *parent, struct prefix_node *child)
{
    parent->children[bit_at(&child->prefix.address, parent->prefix.bits)] = child;
}

void prefix_trie_insert(struct prefix_trie *trie, struct prefix_node *node,
                        struct prefix_node **joint)
{
    struct prefix_node **above;
    struct prefix_node **link = descend(trie, &node->prefix, &above);
    struct prefix_node *former = *link;

    *node = (struct prefix_node){.prefix = node->prefix, .is_member = true};
    *link = node;
    if (!former)
        return;
    if (is_for(former, &node->prefix)) {
        memcpy(node->children, former->children, sizeof node->children);
        free(former);
    } else if (is_above(node, &former->prefix)) {
        adopt(node, former);
    } else {
        unsigned shared = common_bits(&node->prefix.address, &former->prefix.address);

        *link = *joint;
        *joint = NULL;
        **link = (struct prefix_node){.prefix = prefix_of(&node->prefix.address, shared)};
        adopt(*link, node);
        adopt(*link, former);
    }
}

static void drop_if_needless(struct prefix_node **link)
{
    struct prefix_node *node = *link;

    assert(node);
    if (node->is_member || (node->children[0] && node->children[1]))
        return;
    *link = node->children[node->children[0] ? 0 : 1];
    free(node);
}

void prefix_trie_remove(struct prefix_trie *trie, struct prefix_node *node)
{
    struct prefix_node **above;
    struct prefix_node **link = descend(trie, &node->prefix, &above);

    node->is_member = false;
    drop_if_needless(link);
    if (above)
        drop_if_needless(above);
}

static void free_below(struct prefix_node *node)
{
    if (!node)
        return;
    free_below(node->children[0]);
    free_below(node->children[1]);
    free(node);
}

void prefix_trie_free(struct prefix_trie *trie)
{
    for (size_t i = 0; i < COUNT_OF(trie->roots); i++)
        free_below(trie->roots[i]);
}

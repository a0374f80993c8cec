#include "base/table.h"

#include <stdlib.h>

enum { FIRST_CHAINS = 16 };

static struct table_node **chain_of(const struct table *table, uint64_t hash)
{
    size_t index = hash & (table->round_size - 1);

    return &table->chains[index < table->split ? hash & (2 * table->round_size - 1) : index];
}

static struct table_node *first_with_hash(struct table_node *node, uint64_t hash)
{
    while (node && node->hash != hash)
        node = node->next;
    return node;
}

struct table_node *table_find(const struct table *table, uint64_t hash)
{
    return table->count ? first_with_hash(*chain_of(table, hash), hash) : NULL;
}

struct table_node *table_find_next(const struct table_node *node)
{
    return first_with_hash(node->next, node->hash);
}

static void push(struct table_node **chain, struct table_node *node)
{
    node->next = *chain;
    *chain = node;
}

/* Without memory for more chains the table still works, with longer ones. */
static void split_one_chain(struct table *table)
{
    if (table->split == 0) {
        struct table_node **chains =
            reallocarray(table->chains, 2 * table->round_size, sizeof(struct table_node *));
        if (!chains)
            return;
        table->chains = chains;
    }
    struct table_node *node = table->chains[table->split];

    table->chains[table->split] = NULL;
    table->chains[table->split + table->round_size] = NULL;
    if (++table->split == table->round_size) {
        table->round_size *= 2;
        table->split = 0;
    }
    for (struct table_node *next; node; node = next) {
        next = node->next;
        push(chain_of(table, node->hash), node);
    }
}

bool table_insert(struct table *table, struct table_node *node, uint64_t hash)
{
    if (!table->chains) {
        table->chains = calloc(FIRST_CHAINS, sizeof(struct table_node *));
        if (!table->chains)
            return false;
        table->round_size = FIRST_CHAINS;
    }
    node->hash = hash;
    push(chain_of(table, hash), node);
    if (++table->count > table->round_size + table->split)
        split_one_chain(table);
    return true;
}

void table_remove(struct table *table, struct table_node *node)
{
    struct table_node **link = chain_of(table, node->hash);

    while (*link != node)
        link = &(*link)->next;
    *link = node->next;
    table->count--;
}

bool table_scan(struct table *table, size_t *cursor, size_t chains,
                void (*visit)(struct table_node *node, void *context), void *context)
{
    size_t end = table->round_size + table->split;

    for (; chains && *cursor < end; chains--, ++*cursor) {
        for (struct table_node *node = table->chains[*cursor], *next; node; node = next) {
            next = node->next;
            visit(node, context);
        }
    }
    return *cursor < end;
}

void table_free(struct table *table, void (*release)(struct table_node *node, void *context),
                void *context)
{
    size_t cursor = 0;

    if (release)
        table_scan(table, &cursor, SIZE_MAX, release, context);
    free(table->chains);
    *table = (struct table){0};
}

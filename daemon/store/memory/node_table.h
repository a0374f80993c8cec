/* Two conveniences for base/table.h, where each node is the start of its own allocation. */
#pragma once

#include <stdlib.h>

#include "base/macros.h"
#include "base/table.h"

/* Allocates a table's first chains, so that no insertion can fail. */
static inline bool table_reserve(struct table *table)
{
    struct table_node node;

    if (!table_insert(table, &node, 0))
        return false;
    table_remove(table, &node);
    return true;
}

/* For table_free(). */
static inline void table_free_node(struct table_node *node, void *context UNUSED)
{
    free(node);
}

/* Builds the index that route_find() searches. */
#pragma once

#include "policy/arena.h"
#include "policy/policy.h"
#include "policy/target.h"

#define ROUTE_QUERY_MAX 8 /* parameters on one route */
#define ROUTE_QUERY_BYTES_MAX 255

struct parameter {
    struct slice name;
    struct slice value;
};

/* One entry of a route's `match`, with the route's host and query. */
struct pattern {
    struct slice method; /* empty for any, like `host` */
    struct slice host;
    const struct slice *segments; /* decoded; one without data is "*" */
    size_t segment_count;
    bool takes_rest; /* ends in "**" */
    const struct parameter *query;
    size_t query_count;
};

/* The table's memory comes from `arena`, but for what route_table_destroy() frees. */
struct route_table *route_table_create(struct arena *arena);

/* Accepts NULL. */
void route_table_destroy(struct route_table *table);

/* Patterns are added in file order, and what they point to must outlive the table. `*hidden_by` is
 * set to a route that already takes all that the pattern matches, or NULL. False without memory. */
bool route_table_add(struct route_table *table, const struct pattern *pattern,
                     const struct route *route, const struct route **hidden_by);

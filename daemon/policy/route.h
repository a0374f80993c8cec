/* Picks the route for a request. A table is immutable, so any thread may ask. */
#pragma once

#include "policy/policy.h"

/* Sets `*route` to the first match, owned by the policy, or to NULL. `target` is the path and
 * query as the client sent them, and `host` the Host header; every spelling of them finds the same
 * route. Fails for a target that servers read in different ways, which must get 400. */
int route_find(const struct route_table *table, struct slice method, struct slice host,
               struct slice target, const struct route **route);

/* Finds the next parameter called `name` in `*query`, which is what follows the "?", and moves
 * past it. Names are compared decoded, in any case. The value is left as it was sent. */
bool query_next(struct slice *query, struct slice name, struct slice *value);

/* Decodes escapes and "+" into `decoded`, which has room for `value.length` bytes. */
struct slice query_decode(struct slice value, char *decoded);

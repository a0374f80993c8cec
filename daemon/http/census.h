/* Counts the open connections of all workers, in all and for each client. Any thread may call. */
#pragma once

#include "base/address.h"

struct census;

/* NULL without memory. */
struct census *census_create(void);
void census_destroy(struct census *census);

/* Returns how many are open, with this one. */
uint32_t census_add(struct census *census);
void census_remove(struct census *census);

/* The same for one client; 0, and nothing to remove, without memory. */
uint32_t census_add_client(struct census *census, const struct address *client);
void census_remove_client(struct census *census, const struct address *client);

/* The addresses that names last resolved to, shared by all threads. */
#pragma once

#include "net/socket_address.h"

#define NAME_FRESH_MS 5000

/* False if the name is unknown, or was resolved more than `max_age_ms` ago. */
bool name_cache_get(const struct endpoint *endpoint, uint64_t max_age_ms,
                    struct socket_addresses *addresses);

/* When the cache is full, the name that was resolved longest ago gives way. */
void name_cache_put(const struct endpoint *endpoint, const struct socket_addresses *addresses);

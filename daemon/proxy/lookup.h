/* Asks `keys.lookup` about keys that the store lacks. It belongs to one reactor. */
#pragma once

#include "net/reactor.h"
#include "net/tls.h"
#include "policy/policy.h"
#include "proxy/lookup_cache.h"

struct lookups;

/* NULL without memory. */
struct lookups *lookups_create(struct reactor *reactor, struct lookup_cache *cache);

/* Questions that are still open are answered with KEY_UNCHECKED. Accepts NULL. */
void lookups_destroy(struct lookups *lookups);

/* On the terms of store_identify(). Questions about one key share a call. */
bool lookups_ask(struct lookups *lookups, const struct key_policy *keys,
                 struct key_question *question);

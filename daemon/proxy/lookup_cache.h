/* What `keys.lookup` has said lately. Any thread may call. */
#pragma once

#include "store/session.h"

struct lookup_cache;

/* NULL without memory. */
struct lookup_cache *lookup_cache_create(void);
void lookup_cache_clear(struct lookup_cache *cache);

/* Accepts NULL. */
void lookup_cache_destroy(struct lookup_cache *cache);

/* Answers the question, if it can. Times are monotonic. */
bool lookup_cache_get(struct lookup_cache *cache, struct key_question *question, uint64_t now_ms);

/* Remembers a question that was answered with KEY_KNOWN or KEY_UNKNOWN. */
void lookup_cache_put(struct lookup_cache *cache, const struct key_question *question,
                      uint64_t asked_ms);

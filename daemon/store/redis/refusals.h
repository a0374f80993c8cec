/* One reactor's recent refusals. A client that hammers asks the same question again and again, and
 * gets the same answer without Redis, until something would come free or 100 ms have passed. */
#pragma once

#include "store/redis/charge.h"

#define REFUSAL_PLACES 1024

struct refusals {
    struct refusal *places[REFUSAL_PLACES]; /* by hash; a newer one takes an older one's place */
    uint32_t charges[REFUSAL_PLACES];       /* by a counter's hash: how often it was charged */
};

/* Takes note of any decision by Redis. One that charges a counter ends the refusals that show it.
 */
void refusals_note(struct refusals *refusals, const struct charge *charge,
                   const struct redis_store *redis);

/* Answers the charge, if it repeats a refusal that still holds. */
bool refusals_answer(struct refusals *refusals, struct charge *charge,
                     const struct redis_store *redis);

void refusals_free(struct refusals *refusals);

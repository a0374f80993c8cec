/* The questions that the follower keeps asking about Redis itself. */
#pragma once

#include "store/redis/pipeline.h"

/* Checks the version of the key layout, and records ours in a Redis that has none. */
int survey_layout(struct pipeline *pipeline, struct error *error);

/* Checks that Redis takes writes, sets the store's clock by Redis's, prunes the rules, and notes
 * whether keys may be evicted. */
int survey_server(struct pipeline *pipeline, struct error *error);

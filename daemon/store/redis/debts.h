/* What one reactor admitted while Redis was away, to be added to Redis's counters afterwards. */
#pragma once

#include "base/table.h"
#include "store/redis/batcher.h"

/* Counters. What is admitted on any more is limited locally, and never added. */
#define DEBTS_MAX 100000

struct debts;

/* NULL without memory. */
struct debts *debts_create(struct batcher *batcher);

/* The batcher has been closed. What is still owed is lost. Accepts NULL. */
void debts_destroy(struct debts *debts);

/* Takes note of a local decision. */
void debts_add(struct debts *debts, const struct charge *charge);

/* Sends what is owed on this charge's counters, so that it is decided after that. */
void debts_repay_before(struct debts *debts, const struct charge *charge);

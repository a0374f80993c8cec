/* Counters in memory, exact across threads, and across two processes during an upgrade.
 *
 * A counter is found by a keyed hash of its name, so the table holds no address. Any thread may
 * call anything. Limits' names compare without regard to case. */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "store/session.h"

#define COUNTER_SHARDS 64

/* One name has a counter in each space. Private ones are never saved. */
enum counter_space { COUNTERS_ORDINARY, COUNTERS_PRIVATE };

struct counter_table;

/* Takes over `inherited`, another process's counter_table_descriptor(), unless it is -1. */
int counter_table_open(uint32_t max_counters, int inherited, struct counter_table **table,
                       struct error *error);
void counter_table_close(struct counter_table *table);
int counter_table_descriptor(const struct counter_table *table);

/* Sets the question's outcome, time and standings. OUTCOME_UNAVAILABLE means that there was no
 * memory even for an overflow counter. */
void counter_table_decide(struct counter_table *table, enum counter_space space,
                          struct limit_question *question, int64_t now_us);

/* Copies out an ordinary counter as it was last stored, not advanced; false if there is none. */
bool counter_table_get(struct counter_table *table, const struct counter_name *name,
                       enum limit_kind kind, struct counter *counter);

/* Replaces an ordinary counter, such as with a balance that Redis reported. False, and nothing is
 * stored, if it is new and the table is full. */
bool counter_table_put(struct counter_table *table, const struct counter_name *name,
                       const struct counter *counter);

/* Of every kind, in both spaces. */
void counter_table_forget(struct counter_table *table, const struct counter_name *name);

/* Drops one shard's counters that no longer matter, and gives back the memory. */
void counter_table_sweep(struct counter_table *table, unsigned shard, int64_t now_us);

/* Sets `counters`, `max_counters` and `overflow_decisions`. */
void counter_table_read_health(struct counter_table *table, struct store_health *health);

/* Makes a change of many writes all or nothing, and puts the changes of all nodes in one order.
 *
 * One command as large as an import would stall every request, and a Cluster could not run it. So
 * the holder of a fleet-wide lock stages the change in chunks, commits them with one write, and
 * then applies them one by one. If it stops half way, whoever takes the lock next applies the rest.
 */
#pragma once

#include "store/redis/pipeline.h"

/* A chunk's first byte. What follows is words, each ended by a NUL. */
enum chunk_kind {
    CHUNK_PLANS = 'p', /* an account and its plan, and so on */
    CHUNK_KEYS = 'k',  /* a key's hash in hex and its account */
    CHUNK_RULES = 'r', /* the three arguments that lua/save_rules.lua takes for a rule */
};

/* It starts as all zeros. */
struct journal {
    struct pipeline *pipeline; /* while the lock may be ours */
    char token[33];
    struct buffer next; /* the first committed chunk that is yet to be applied, if any */
    struct buffer draft;
    size_t draft_items, staged;
};

/* Waits for the lock, for a bounded time, and applies what an earlier holder left. Unlocking drops
 * what was staged and not committed, and suits CLEANUP(). */
int journal_lock(struct journal *journal, struct pipeline *pipeline, struct error *error);
void journal_unlock(struct journal *journal);

/* Due before each chunk of other work. Fails if the lock has been lost. */
int journal_renew(struct journal *journal, struct error *error);

/* Adds one item's words to the change. */
int journal_stage(struct journal *journal, enum chunk_kind kind, const struct slice *words,
                  size_t count, struct error *error);

/* Commits and applies the change, and meanwhile raises `progress` to `total`. */
int journal_commit(struct journal *journal, struct store_progress *progress, size_t total,
                   struct error *error);

/* For a thread that cannot wait. The first takes the lock if a committed change has been abandoned,
 * which sets `pipeline`. The second then applies one chunk, and unlocks after the last. */
void journal_adopt(struct journal *journal, struct pipeline *pipeline);
void journal_continue(struct journal *journal);

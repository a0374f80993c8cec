/* The daemon's side of the buckets, the served addresses and the dropped sources. The program uses
 * them all the while, so nothing here takes a lock. */
#pragma once

#include "kernel/program.h"

#define TABLES_SLICES 64

void tables_note_served(struct program *program, const struct address *address);
bool tables_is_served(const struct program *program, const struct address *address);

/* If the descriptor is another process's `served_table`, copies what it can and returns true.
 * Call it before attaching. */
bool tables_inherit_served(struct program *program, int descriptor);

/* How long the bucket that this address draws on will take to fill. */
int64_t tables_debt_ns(const struct program *program, enum filter_limit_id limit,
                       const struct address *address);

/* After a change of limit: each bucket keeps its tokens, up to its new size, and a full one stays
 * full. */
void tables_convert_buckets(struct program *program, enum filter_limit_id limit,
                            const struct filter_limit *from, const struct filter_limit *to);

/* Erases, from one of TABLES_SLICES slices, every trace of addresses that no longer matter. */
void tables_forget(struct program *program, size_t slice);

/* Estimates from one slice. */
uint64_t tables_count_buckets(const struct program *program);
uint64_t tables_count_served(const struct program *program);

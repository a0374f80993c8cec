/* counters.db: the counter table's copy on disk. One thread at a time may use it.
 *
 * A shard's counters of one keeping make a segment, which is saved as a few large rows. Changes to
 * keys' and accounts' counters are appended, and the segment is written afresh once it is mostly
 * out of date. Addresses' segments are only ever written afresh, in turn, so that a counter that
 * the table has dropped soon leaves the disk too. */
#pragma once

#include "store/memory/counter_table.h"

#define CHECKPOINT_INTERVAL_MS 500

struct counter_file;

enum checkpoint_depth {
    CHECKPOINT_ROUTINE, /* one in each interval */
    CHECKPOINT_DURABLE, /* keys' and accounts' changes and all resets, synced */
    CHECKPOINT_FULL,    /* everything, synced */
};

/* Fills the table, unless it `is_inherited` and so newer than the file. */
int counter_file_open(const char *folder, struct counter_table *table, bool is_inherited,
                      struct counter_file **file, struct error *error);
void counter_file_close(struct counter_file *file);

/* After a failure, the next checkpoint makes up for it. */
int counter_file_checkpoint(struct counter_file *file, enum checkpoint_depth depth,
                            struct error *error);

/* Another process has written the file: the next checkpoint writes it all afresh. */
void counter_file_distrust(struct counter_file *file);

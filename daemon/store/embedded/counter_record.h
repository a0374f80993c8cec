/* Counters as bytes for the disk. docs/storage.md gives the format. */
#pragma once

#include "store/memory/counter_shard.h"

/* Appends a shard's counters of one keeping: all, or those changed since they were last exported.
 * False without memory. */
bool counter_records_export(struct shard *shard, enum counter_keeping keeping, bool all,
                            struct buffer *records);

/* Each record replaces the counter of its id. Zero, -EBADMSG or -ENOMEM. */
int counter_records_import(struct shard *shard, enum counter_keeping keeping, struct slice records);

/* The memory that counters live in: a sparse file in RAM that two processes can map at once.
 *
 * It holds numbers, never pointers. Each shard has a lock and a run of equal cells, in blocks that
 * are added and mapped as they are needed. Raise COUNTER_LAYOUT with any change to what the structs
 * of the file mean, to struct bucket or struct fixed_window, or to how names are hashed. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "store/memory/counter_table.h"

#define COUNTER_LAYOUT 1
#define BLOCK_CELLS 2048
#define SHARD_BLOCKS_MAX 768 /* all shards' blocks stay under Linux's default limit on mappings */
#define CELL_SLOTS 4

/* Besides these, a cell's kind is the enum limit_kind of its counter. */
enum { CELL_FREE = 0, CELL_MORE_SLOTS = 0xff };

/* When a counter's changes reach the disk. Saved: the numbers never change. */
enum counter_keeping { KEEP_LAZILY = 0, KEEP_PROMPTLY = 1, KEEP_NEVER = 2 };

/* What a counter is counted against. Saved: the numbers never change. */
enum counter_pool { POOL_BOUNDED = 0, POOL_ACCOUNTS = 1, POOL_OVERFLOW = 2 };

/* Cells are numbered within their shard, and 0 is none. */
struct cell {
    uint32_t next; /* in its hash chain, or among one counter's further slots */
    uint8_t kind;
    uint8_t keeping;
    uint8_t pool;
    uint8_t slot_count;
    union {
        struct {
            struct hash128 id;
            int64_t stamp_us;
            union {
                struct bucket bucket;
                struct fixed_window fixed;
                struct {
                    int64_t last_us; /* of its oldest slot */
                    uint32_t count;
                    uint32_t period_s;
                    uint32_t more;
                } rolling;
            };
        };
        struct {
            int64_t last_us[CELL_SLOTS];
            uint32_t counts[CELL_SLOTS];
        } slots;
    };
};

struct block {
    uint32_t chains[BLOCK_CELLS];
    uint64_t used[BLOCK_CELLS / 64];
    uint64_t unsaved[BLOCK_CELLS / 64];
    _Alignas(4096) struct cell cells[BLOCK_CELLS];
};

/* What has happened to a shard's counters of one keeping since someone last asked. */
struct counter_news {
    bool changed;
    bool reset;       /* one that still mattered was removed */
    uint32_t dropped; /* by sweeps */
};

struct shard_state {
    _Alignas(128) pthread_mutex_t lock;
    uint32_t block_count;
    uint32_t round_size; /* linear hashing, as in base/table.h */
    uint32_t split;
    uint32_t overflow_count;
    bool needs_mending;
    struct counter_news news[KEEP_NEVER + 1];
    uint32_t counter_count;
    uint32_t used_cells;
    uint32_t first_free; /* no cell before this one is free */
    uint32_t cell_end;   /* no cell from this one on is used, or resident */
    uint64_t overflow_decisions;
    uint32_t blocks[SHARD_BLOCKS_MAX]; /* their places in the file */
};

struct counter_header {
    char magic[12];
    uint32_t layout;
    struct hash_key key;
    char gap[96]; /* every decision reads the key, and what follows is written */
    _Atomic uint32_t bounded_count;
    _Atomic uint32_t block_count;
    struct shard_state shards[COUNTER_SHARDS];
};

/* This process's view of a shard, which the shard's lock guards too. */
struct shard {
    struct shard_state *state;
    struct counter_table *table;
    uint32_t mapped;
    struct block *blocks[SHARD_BLOCKS_MAX];
};

struct counter_table {
    struct counter_header *header;
    int descriptor;
    uint32_t max_counters;
    _Alignas(16) pthread_mutex_t walk_lock; /* a sweep moves cells, which an export would miss */
    struct shard shards[COUNTER_SHARDS];
};

static inline struct block *block_of(const struct shard *shard, uint32_t number)
{
    return shard->blocks[number / BLOCK_CELLS];
}

static inline struct cell *cell_at(const struct shard *shard, uint32_t number)
{
    return &block_of(shard, number)->cells[number % BLOCK_CELLS];
}

/* A cell's bit in `used` and `unsaved`. */
static inline size_t cell_word(uint32_t number)
{
    return number % BLOCK_CELLS / 64;
}

static inline uint64_t cell_bit(uint32_t number)
{
    return UINT64_C(1) << number % 64;
}

/* The rest needs the shard's lock. */

/* Maps the blocks that another process has added. */
bool shard_map_blocks(struct shard *shard);

/* The lowest free cell, which is all zeros, or 0 without memory. */
uint32_t shard_take_cell(struct shard *shard);
void shard_release_cell(struct shard *shard, uint32_t number);

/* Gives back the memory past the last cell in use. */
void shard_trim(struct shard *shard);

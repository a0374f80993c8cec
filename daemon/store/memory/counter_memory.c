#include "store/memory/counter_memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Offsets in the file are multiples of this, which suits every size of page. */
#define STRIDE_BYTES (128 * 1024)
#define HEADER_BYTES (2 * STRIDE_BYTES)

_Static_assert(sizeof(struct cell) == 56, "a cell and its share of a block make 64 bytes");
_Static_assert(sizeof(struct block) <= STRIDE_BYTES, "a block fits its stride");
_Static_assert(sizeof(struct counter_header) <= HEADER_BYTES, "the header fits");

static const char magic[12] = "sluice count";

static off_t block_offset(uint32_t place)
{
    return HEADER_BYTES + (off_t)place * STRIDE_BYTES;
}

static void *map(const struct counter_table *table, off_t offset, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, table->descriptor, offset);

    return memory == MAP_FAILED ? NULL : memory;
}

/* Unlike ftruncate(), this cannot shrink a file that another process has just made longer. */
static bool extend(const struct counter_table *table, off_t end)
{
    return fallocate(table->descriptor, 0, end - 1, 1) == 0;
}

bool shard_map_blocks(struct shard *shard)
{
    for (; shard->mapped < shard->state->block_count; shard->mapped++) {
        off_t offset = block_offset(shard->state->blocks[shard->mapped]);

        shard->blocks[shard->mapped] = map(shard->table, offset, STRIDE_BYTES);
        if (!shard->blocks[shard->mapped])
            return false;
    }
    return true;
}

static bool add_block(struct shard *shard)
{
    struct shard_state *state = shard->state;

    if (state->block_count == SHARD_BLOCKS_MAX)
        return false;

    /* A place that could not be used is kept for the next try. Places count from 1. */
    uint32_t *place = &state->blocks[state->block_count];
    if (!*place)
        *place = ++shard->table->header->block_count;
    if (!extend(shard->table, block_offset(*place) + (off_t)sizeof(struct block)))
        return false;
    shard->blocks[shard->mapped] = map(shard->table, block_offset(*place), STRIDE_BYTES);
    if (!shard->blocks[shard->mapped])
        return false;
    if (shard->mapped == 0)
        shard->blocks[0]->used[0] = cell_bit(0);
    state->block_count = ++shard->mapped;
    return true;
}

uint32_t shard_take_cell(struct shard *shard)
{
    struct shard_state *state = shard->state;

    for (uint32_t number = state->first_free & ~63U;; number += 64) {
        state->first_free = number;
        if (number / BLOCK_CELLS == state->block_count && !add_block(shard))
            return 0;

        uint64_t *used = &block_of(shard, number)->used[cell_word(number)];
        if (*used != UINT64_MAX) {
            number += (uint32_t)__builtin_ctzll(~*used);
            state->cell_end = MAX(state->cell_end, number + 1);
            state->used_cells++;
            *used |= cell_bit(number);
            return number;
        }
    }
}

void shard_release_cell(struct shard *shard, uint32_t number)
{
    struct block *block = block_of(shard, number);

    memset(cell_at(shard, number), 0, sizeof(struct cell));
    block->used[cell_word(number)] &= ~cell_bit(number);
    block->unsaved[cell_word(number)] &= ~cell_bit(number);
    shard->state->first_free = MIN(shard->state->first_free, number);
    shard->state->used_cells--;
}

void shard_trim(struct shard *shard)
{
    static const uint64_t none[BLOCK_CELLS / 64];
    struct shard_state *state = shard->state;

    while (state->cell_end > BLOCK_CELLS) {
        uint32_t last = (state->cell_end - 1) / BLOCK_CELLS;

        if (memcmp(shard->blocks[last]->used, none, sizeof none) != 0)
            return;
        fallocate(shard->table->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  block_offset(state->blocks[last]) + (off_t)offsetof(struct block, cells),
                  sizeof shard->blocks[last]->cells);
        state->cell_end = last * BLOCK_CELLS;
    }
}

static int create(struct counter_table *table, struct error *error)
{
    pthread_mutexattr_t attributes;

    table->descriptor = memfd_create("sluice-counters", MFD_CLOEXEC);
    if (table->descriptor < 0 || !extend(table, HEADER_BYTES) ||
        !(table->header = map(table, 0, HEADER_BYTES)))
        return error_from_errno(error, "cannot make the counter table");

    memcpy(table->header->magic, magic, sizeof magic);
    table->header->layout = COUNTER_LAYOUT;
    random_fill(&table->header->key, sizeof table->header->key);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    for (size_t i = 0; i < COUNTER_SHARDS; i++) {
        pthread_mutex_init(&table->header->shards[i].lock, &attributes);
        table->header->shards[i].round_size = 1;
    }
    pthread_mutexattr_destroy(&attributes);
    return 0;
}

static int adopt(struct counter_table *table, struct error *error)
{
    struct {
        char magic[sizeof magic];
        uint32_t layout;
    } start;

    if (pread(table->descriptor, &start, sizeof start, 0) != sizeof start ||
        memcmp(start.magic, magic, sizeof magic) != 0)
        return error_set(error, EINVAL, "what the running daemon handed over is no counter table");
    if (start.layout != COUNTER_LAYOUT)
        return error_set(error, EPROTO,
                         "the running daemon keeps its counters in layout %u and this version in "
                         "layout %d, so they cannot run side by side; restart it instead, which "
                         "keeps every count",
                         start.layout, COUNTER_LAYOUT);
    if (fcntl(table->descriptor, F_SETFD, FD_CLOEXEC) < 0 ||
        !(table->header = map(table, 0, HEADER_BYTES)))
        return error_from_errno(error, "cannot map the running daemon's counters");
    return 0;
}

int counter_table_open(uint32_t max_counters, int inherited, struct counter_table **table,
                       struct error *error)
{
    struct counter_table *made = calloc(1, sizeof *made);

    if (!made) {
        if (inherited >= 0)
            close(inherited);
        return error_no_memory(error);
    }
    made->descriptor = inherited;
    made->max_counters = max_counters;
    pthread_mutex_init(&made->walk_lock, NULL);

    int result = inherited < 0 ? create(made, error) : adopt(made, error);
    if (result < 0) {
        counter_table_close(made);
        return result;
    }
    for (size_t i = 0; i < COUNTER_SHARDS; i++) {
        made->shards[i].state = &made->header->shards[i];
        made->shards[i].table = made;
    }
    *table = made;
    return 0;
}

void counter_table_close(struct counter_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < COUNTER_SHARDS; i++)
        for (uint32_t block = 0; block < table->shards[i].mapped; block++)
            munmap(table->shards[i].blocks[block], STRIDE_BYTES);
    if (table->header)
        munmap(table->header, HEADER_BYTES);
    if (table->descriptor >= 0)
        close(table->descriptor);
    free(table);
}

int counter_table_descriptor(const struct counter_table *table)
{
    return table->descriptor;
}

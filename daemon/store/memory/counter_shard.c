#include "store/memory/counter_shard.h"

enum { CELLS_PER_LOCKING = 512 };

bool cell_is_counter(const struct cell *cell)
{
    return cell->kind != CELL_FREE && cell->kind != CELL_MORE_SLOTS;
}

struct counter_label cell_label(const struct cell *cell)
{
    return (struct counter_label){cell->id, cell->keeping, cell->pool};
}

static uint32_t *chain_at(const struct shard *shard, uint32_t index)
{
    return &block_of(shard, index)->chains[index % BLOCK_CELLS];
}

static uint32_t *chain_of(const struct shard *shard, struct hash128 id)
{
    const struct shard_state *state = shard->state;
    uint32_t index = (uint32_t)id.low & (state->round_size - 1);

    return chain_at(shard,
                    index < state->split ? (uint32_t)id.low & (2 * state->round_size - 1) : index);
}

static void push(struct shard *shard, uint32_t number)
{
    struct cell *cell = cell_at(shard, number);
    uint32_t *chain = chain_of(shard, cell->id);

    cell->next = *chain;
    *chain = number;
}

/* There are never more chains than counters, so the blocks always have room for them. */
static void split_one_chain(struct shard *shard)
{
    struct shard_state *state = shard->state;
    uint32_t number = *chain_at(shard, state->split);

    *chain_at(shard, state->split) = 0;
    if (++state->split == state->round_size) {
        state->round_size *= 2;
        state->split = 0;
    }
    for (uint32_t next; number; number = next) {
        next = cell_at(shard, number)->next;
        push(shard, number);
    }
}

static void link_counter(struct shard *shard, uint32_t number)
{
    struct shard_state *state = shard->state;

    push(shard, number);
    state->overflow_count += cell_at(shard, number)->pool == POOL_OVERFLOW;
    if (++state->counter_count > state->round_size + state->split)
        split_one_chain(shard);
}

uint32_t shard_find(const struct shard *shard, struct hash128 id)
{
    uint32_t number = shard->mapped ? *chain_of(shard, id) : 0;

    while (number) {
        const struct cell *cell = cell_at(shard, number);

        if (cell->id.low == id.low && cell->id.high == id.high)
            break;
        number = cell->next;
    }
    return number;
}

static uint32_t load_slots(const struct shard *shard, const struct cell *cell,
                           struct rolling_window *window)
{
    uint32_t highest = 0;

    window->period_s = cell->rolling.period_s;
    window->slots[0] = (struct rolling_slot){cell->rolling.last_us, cell->rolling.count};
    window->length = MIN(cell->slot_count, 1);
    for (uint32_t more = cell->rolling.more; more; more = cell_at(shard, more)->next) {
        const struct cell *slots = cell_at(shard, more);

        for (size_t i = 0; i < CELL_SLOTS && window->length < cell->slot_count; i++)
            window->slots[window->length++] =
                (struct rolling_slot){slots->slots.last_us[i], slots->slots.counts[i]};
        highest = MAX(highest, more);
    }
    return highest;
}

uint32_t shard_load(const struct shard *shard, uint32_t number, struct counter *counter)
{
    const struct cell *cell = cell_at(shard, number);
    uint32_t highest = 0;

    counter->kind = cell->kind;
    counter->changed = false;
    counter->stamp_us = cell->stamp_us;
    if (cell->kind == LIMIT_BUCKET)
        counter->bucket = cell->bucket;
    else if (cell->kind == LIMIT_FIXED)
        counter->fixed = cell->fixed;
    else
        highest = load_slots(shard, cell, &counter->rolling);
    return MAX(number, highest);
}

static void release_slots(struct shard *shard, uint32_t *link)
{
    uint32_t number = *link;

    *link = 0;
    for (uint32_t next; number; number = next) {
        next = cell_at(shard, number)->next;
        shard_release_cell(shard, number);
    }
}

static void store_slots(struct shard *shard, struct cell *cell, const struct rolling_window *window)
{
    uint32_t *link = &cell->rolling.more;
    int64_t *last_us = &cell->rolling.last_us;
    uint32_t *count = &cell->rolling.count;
    uint32_t stored = MIN(window->length, 1);

    cell->rolling.period_s = window->period_s;
    *last_us = stored ? window->slots[0].last_us : 0;
    *count = stored ? window->slots[0].count : 0;
    while (stored < window->length && (*link || (*link = shard_take_cell(shard)))) {
        struct cell *more = cell_at(shard, *link);

        more->kind = CELL_MORE_SLOTS;
        for (size_t i = 0; i < CELL_SLOTS && stored < window->length; i++, stored++) {
            last_us = &more->slots.last_us[i];
            count = &more->slots.counts[i];
            *last_us = window->slots[stored].last_us;
            *count = window->slots[stored].count;
        }
        link = &more->next;
    }
    cell->slot_count = (uint8_t)stored;
    for (; stored < window->length; stored++) {
        *last_us = window->slots[stored].last_us;
        *count += window->slots[stored].count;
    }
    release_slots(shard, link);
}

void shard_store(struct shard *shard, uint32_t number, const struct counter *counter)
{
    struct cell *cell = cell_at(shard, number);

    cell->stamp_us = counter->stamp_us;
    if (counter->kind == LIMIT_BUCKET)
        cell->bucket = counter->bucket;
    else if (counter->kind == LIMIT_FIXED)
        cell->fixed = counter->fixed;
    else
        store_slots(shard, cell, &counter->rolling);

    /* Last, so that a process that dies here leaves no half-made counter. */
    atomic_signal_fence(memory_order_release);
    cell->kind = (uint8_t)counter->kind;
    shard->state->news[cell->keeping].changed = true;
    if (cell->keeping == KEEP_PROMPTLY)
        block_of(shard, number)->unsaved[cell_word(number)] |= cell_bit(number);
}

static bool claim(_Atomic uint32_t *count, uint32_t bound)
{
    uint32_t seen = atomic_load_explicit(count, memory_order_relaxed);

    while (seen < bound)
        if (atomic_compare_exchange_weak(count, &seen, seen + 1))
            return true;
    return false;
}

bool shard_add(struct shard *shard, const struct counter_label *label,
               const struct counter *counter, uint32_t bound)
{
    _Atomic uint32_t *bounded_count = &shard->table->header->bounded_count;

    if (label->pool == POOL_BOUNDED && !claim(bounded_count, bound))
        return false;

    uint32_t number = shard_take_cell(shard);
    if (!number) {
        *bounded_count -= label->pool == POOL_BOUNDED;
        return false;
    }
    struct cell *cell = cell_at(shard, number);
    cell->id = label->id;
    cell->keeping = (uint8_t)label->keeping;
    cell->pool = (uint8_t)label->pool;
    shard_store(shard, number, counter);
    link_counter(shard, number);
    return true;
}

bool shard_put(struct shard *shard, const struct counter_label *label,
               const struct counter *counter, uint32_t bound)
{
    uint32_t number = shard_find(shard, label->id);

    if (!number)
        return shard_add(shard, label, counter, bound);
    shard_store(shard, number, counter);
    return true;
}

void shard_remove(struct shard *shard, uint32_t number)
{
    struct cell *cell = cell_at(shard, number);
    uint32_t *link = chain_of(shard, cell->id);

    while (*link != number)
        link = &cell_at(shard, *link)->next;
    *link = cell->next;
    shard->state->counter_count--;
    shard->state->overflow_count -= cell->pool == POOL_OVERFLOW;
    if (cell->pool == POOL_BOUNDED)
        shard->table->header->bounded_count--;
    if (cell->kind == LIMIT_ROLLING)
        release_slots(shard, &cell->rolling.more);
    cell->kind = CELL_FREE;
    atomic_signal_fence(memory_order_release);
    shard_release_cell(shard, number);
}

static bool is_used(const struct shard *shard, uint32_t number)
{
    return block_of(shard, number)->used[cell_word(number)] & cell_bit(number);
}

static void mark_used(struct shard *shard, uint32_t number)
{
    block_of(shard, number)->used[cell_word(number)] |= cell_bit(number);
    shard->state->used_cells++;
}

static void mend_counter(struct shard *shard, uint32_t number)
{
    struct cell *cell = cell_at(shard, number);

    mark_used(shard, number);
    link_counter(shard, number);
    if (cell->kind != LIMIT_ROLLING)
        return;

    uint32_t *link = &cell->rolling.more;
    while (*link && cell_at(shard, *link)->kind == CELL_MORE_SLOTS && !is_used(shard, *link)) {
        mark_used(shard, *link);
        link = &cell_at(shard, *link)->next;
    }
    *link = 0;
}

/* A process died with the lock. All but the counters' own cells is made again from those. */
static void mend(struct shard *shard)
{
    struct shard_state *state = shard->state;

    for (uint32_t i = 0; i < shard->mapped; i++) {
        memset(shard->blocks[i]->chains, 0, sizeof shard->blocks[i]->chains);
        memset(shard->blocks[i]->used, 0, sizeof shard->blocks[i]->used);
        shard->blocks[i]->used[0] = i == 0 ? cell_bit(0) : 0;
    }
    state->round_size = 1;
    state->split = state->counter_count = state->overflow_count = 0;
    state->used_cells = state->first_free = 0;
    state->news[KEEP_LAZILY].reset = state->news[KEEP_PROMPTLY].reset = true;
    for (uint32_t number = 1; number < state->cell_end; number++)
        if (cell_is_counter(cell_at(shard, number)))
            mend_counter(shard, number);
    for (uint32_t number = 1; number < state->cell_end; number++)
        if (!is_used(shard, number))
            memset(cell_at(shard, number), 0, sizeof(struct cell));
    state->needs_mending = false;
}

bool shard_lock(struct shard *shard)
{
    struct shard_state *state = shard->state;

    if (pthread_mutex_lock(&state->lock) == EOWNERDEAD) {
        state->needs_mending = true;
        pthread_mutex_consistent(&state->lock);
    }
    if (shard->mapped < state->block_count && !shard_map_blocks(shard)) {
        shard_unlock(shard);
        return false;
    }
    if (state->needs_mending)
        mend(shard);
    return true;
}

void shard_unlock(struct shard *shard)
{
    pthread_mutex_unlock(&shard->state->lock);
}

bool shard_walk(struct shard *shard, bool unsaved_only,
                void (*visit)(struct shard *shard, uint32_t number, void *context), void *context)
{
    bool finished = false;

    pthread_mutex_lock(&shard->table->walk_lock);
    for (uint32_t first = 0; !finished && shard_lock(shard); shard_unlock(shard)) {
        size_t visited = 0;

        for (; first < shard->state->cell_end && visited < CELLS_PER_LOCKING; first += 64) {
            const struct block *block = block_of(shard, first);
            uint64_t bits = (unsaved_only ? block->unsaved : block->used)[cell_word(first)];

            for (; bits; bits &= bits - 1, visited++) {
                uint32_t number = first + (uint32_t)__builtin_ctzll(bits);

                if (cell_is_counter(cell_at(shard, number)))
                    visit(shard, number, context);
            }
        }
        finished = first >= shard->state->cell_end;
    }
    pthread_mutex_unlock(&shard->table->walk_lock);
    return finished;
}

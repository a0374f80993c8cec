/* Names, decisions and sweeps.
 *
 * A subject without a counter of its own goes by its overflow counter, if that exists. When it is
 * charged, the result becomes its own counter if there is room, and goes back to the overflow
 * counter if not. So what it spent while the table was full follows it out. Both are in one shard,
 * under one lock. */
#include "store/memory/counter_table.h"

#include "base/clock.h"
#include "store/memory/counter_shard.h"

#define NAME_PART_MAX 255        /* above the longest limit's name or subject's id */
#define OVERFLOWS_PER_SHARD 1024 /* for each limit */

/* Long enough for a counter's last change to be saved before it is dropped. */
#define SWEEP_GRACE_US (2 * US_PER_S)

enum { NAMED_PRIVATE = 1, NAMED_OVERFLOW = 2, NAMED_OVERFLOW_OF_ACCOUNTS = 4 };

/* A counter in the course of a decision. */
struct loaded {
    const struct counter_name *name;
    enum counter_space space;
    struct counter_label label;
    struct shard *shard;
    uint32_t own; /* its cell, or 0 */
    bool from_overflow;
    struct counter counter;
};

/* Saved counters are found by this, so what it hashes never changes. */
static struct hash128 hash_name(const struct counter_table *table, unsigned flags,
                                enum limit_kind kind, const struct counter_name *name)
{
    char text[4 + 2 * NAME_PART_MAX];
    size_t limit_length = MIN(name->limit.length, NAME_PART_MAX);
    size_t id_length = MIN(name->subject.id.length, NAME_PART_MAX);

    text[0] = (char)flags;
    text[1] = (char)kind;
    text[2] = (char)name->subject.kind;
    text[3] = (char)limit_length;
    for (size_t i = 0; i < limit_length; i++)
        text[4 + i] = ascii_lower(name->limit.data[i]);

    /* For one memcpy() of a bounded length, GCC picks a slow string instruction. */
    for (size_t i = 0; i + 8 <= id_length; i += 8)
        memcpy(text + 4 + limit_length + i, name->subject.id.data + i, 8);
    for (size_t i = id_length & ~(size_t)7; i < id_length; i++)
        text[4 + limit_length + i] = name->subject.id.data[i];
    return hash_wide(&table->header->key, text, 4 + limit_length + id_length);
}

static void locate(struct counter_table *table, enum counter_space space, enum limit_kind kind,
                   const struct counter_name *name, struct loaded *loaded)
{
    const struct subject *subject = &name->subject;
    bool is_client = subject->kind == SUBJECT_ADDRESS || subject->kind == SUBJECT_HEADER;
    bool is_stranger = subject->kind == SUBJECT_KEY && !subject->account.length;
    bool is_private = space == COUNTERS_PRIVATE;

    loaded->name = name;
    loaded->space = space;
    loaded->counter.kind = kind;
    loaded->label.id = hash_name(table, is_private ? NAMED_PRIVATE : 0, kind, name);
    loaded->label.keeping = is_client ? KEEP_LAZILY : KEEP_PROMPTLY;
    if (is_private)
        loaded->label.keeping = KEEP_NEVER;
    loaded->label.pool = is_client || is_stranger ? POOL_BOUNDED : POOL_ACCOUNTS;
    loaded->shard = &table->shards[shard_number(loaded->label.id)];
}

static struct counter_label overflow_label(const struct loaded *loaded)
{
    uint64_t slot = loaded->label.id.high % (COUNTER_SHARDS * OVERFLOWS_PER_SHARD);
    const char slot_bytes[] = {(char)(slot >> 8), (char)slot};
    struct counter_name name = {loaded->name->limit, {.kind = loaded->name->subject.kind}};
    unsigned flags =
        loaded->label.pool == POOL_BOUNDED ? NAMED_OVERFLOW : NAMED_OVERFLOW_OF_ACCOUNTS;

    name.subject.id = (struct slice){slot_bytes, sizeof slot_bytes};
    flags |= loaded->space == COUNTERS_PRIVATE ? NAMED_PRIVATE : 0;

    struct hash128 id = hash_name(loaded->shard->table, flags, loaded->counter.kind, &name);
    id.high = id.high - shard_number(id) + shard_number(loaded->label.id);
    return (struct counter_label){id, loaded->label.keeping, POOL_OVERFLOW};
}

/* False if it has neither its own counter nor an overflow counter. */
static bool load(struct loaded *loaded)
{
    uint32_t number = loaded->own = shard_find(loaded->shard, loaded->label.id);

    if (!number && loaded->shard->state->overflow_count)
        number = shard_find(loaded->shard, overflow_label(loaded).id);
    loaded->from_overflow = number != loaded->own;
    if (number)
        shard_load(loaded->shard, number, &loaded->counter);
    return number != 0;
}

static bool store(struct loaded *loaded)
{
    struct shard *shard = loaded->shard;

    if (loaded->own) {
        shard_store(shard, loaded->own, &loaded->counter);
        return true;
    }
    if (shard_add(shard, &loaded->label, &loaded->counter, shard->table->max_counters))
        return true;

    struct counter_label overflow = overflow_label(loaded);
    loaded->from_overflow = true;
    return shard_put(shard, &overflow, &loaded->counter, 0);
}

static void unlock_shards(struct counter_table *table, uint64_t shards)
{
    for (; shards; shards &= shards - 1)
        shard_unlock(&table->shards[__builtin_ctzll(shards)]);
}

/* In the order of their numbers, so that two decisions cannot wait for each other. */
static bool lock_shards(struct counter_table *table, uint64_t shards)
{
    for (uint64_t left = shards; left; left &= left - 1) {
        if (!shard_lock(&table->shards[__builtin_ctzll(left)])) {
            unlock_shards(table, shards & ~left);
            return false;
        }
    }
    return true;
}

static struct counter *counter_for(struct loaded *loaded, size_t index,
                                   const struct limit_question *question)
{
    struct hash128 id = loaded[index].label.id;

    for (size_t i = 0; i < index; i++)
        if (loaded[i].label.id.low == id.low && loaded[i].label.id.high == id.high)
            return &loaded[i].counter;
    if (!load(&loaded[index]))
        counter_start(&loaded[index].counter, &question->checks[index].rule, question->now_us);
    return &loaded[index].counter;
}

void counter_table_decide(struct counter_table *table, enum counter_space space,
                          struct limit_question *question, int64_t now_us)
{
    struct loaded loaded[LIMIT_CHECKS_MAX];
    struct counter *counters[LIMIT_CHECKS_MAX];
    size_t count = question->count;
    uint64_t shards = 0;

    question->now_us = now_us;
    question->outcome = OUTCOME_UNAVAILABLE;
    for (size_t i = 0; i < count; i++) {
        locate(table, space, question->checks[i].rule.kind, &question->names[i], &loaded[i]);
        shards |= UINT64_C(1) << shard_number(loaded[i].label.id);
    }
    if (!count || !lock_shards(table, shards))
        return;
    for (size_t i = 0; i < count; i++)
        counters[i] = counter_for(loaded, i, question);

    bool passes = decision_make(question->mode, question->checks, counters, count, now_us);
    bool stored = true;
    struct shard *overflowed = NULL;

    for (size_t i = 0; question->mode != DECISION_PEEK && i < count; i++) {
        if (counters[i] != &loaded[i].counter)
            continue;
        if (counters[i]->changed && !store(&loaded[i]))
            stored = false;
        if (loaded[i].from_overflow)
            overflowed = loaded[i].shard;
    }
    if (overflowed)
        overflowed->state->overflow_decisions++;
    unlock_shards(table, shards);
    if (!passes)
        question->outcome = OUTCOME_REFUSED;
    else if (stored)
        question->outcome = OUTCOME_PASSED;
}

bool counter_table_get(struct counter_table *table, const struct counter_name *name,
                       enum limit_kind kind, struct counter *counter)
{
    struct loaded loaded;

    locate(table, COUNTERS_ORDINARY, kind, name, &loaded);
    if (!shard_lock(loaded.shard))
        return false;

    uint32_t number = shard_find(loaded.shard, loaded.label.id);
    if (number)
        shard_load(loaded.shard, number, counter);
    shard_unlock(loaded.shard);
    return number != 0;
}

bool counter_table_put(struct counter_table *table, const struct counter_name *name,
                       const struct counter *counter)
{
    struct loaded loaded;

    locate(table, COUNTERS_ORDINARY, counter->kind, name, &loaded);
    if (!shard_lock(loaded.shard))
        return false;

    bool stored = shard_put(loaded.shard, &loaded.label, counter, table->max_counters);
    shard_unlock(loaded.shard);
    return stored;
}

static struct limit_rule last_rule(const struct counter *counter)
{
    if (counter->kind == LIMIT_BUCKET)
        return (struct limit_rule){LIMIT_BUCKET, counter->bucket.rate, counter->bucket.capacity, 0};

    uint32_t period_s =
        counter->kind == LIMIT_FIXED ? counter->fixed.period_s : counter->rolling.period_s;
    return (struct limit_rule){counter->kind, {1, period_s}, 1, 0};
}

/* A subject that would fall back on an overflow counter gets a new one, over the bound or not. */
static void forget(struct loaded *loaded)
{
    uint32_t own = shard_find(loaded->shard, loaded->label.id);

    if (own) {
        shard_remove(loaded->shard, own);
        loaded->shard->state->news[loaded->label.keeping].reset = true;
    }
    if (load(loaded)) {
        struct limit_rule rule = last_rule(&loaded->counter);

        counter_start(&loaded->counter, &rule, loaded->counter.stamp_us);
        shard_add(loaded->shard, &loaded->label, &loaded->counter, UINT32_MAX);
        loaded->shard->state->news[loaded->label.keeping].reset = true;
    }
}

void counter_table_forget(struct counter_table *table, const struct counter_name *name)
{
    for (enum counter_space space = COUNTERS_ORDINARY; space <= COUNTERS_PRIVATE; space++) {
        for (enum limit_kind kind = LIMIT_BUCKET; kind <= LIMIT_ROLLING; kind++) {
            struct loaded loaded;

            locate(table, space, kind, name, &loaded);
            if (shard_lock(loaded.shard)) {
                forget(&loaded);
                shard_unlock(loaded.shard);
            }
        }
    }
}

static void sweep_counter(struct shard *shard, uint32_t number, void *context)
{
    int64_t now_us = *(const int64_t *)context;
    struct shard_state *state = shard->state;
    struct counter_label label = cell_label(cell_at(shard, number));
    struct counter counter;
    uint32_t highest = shard_load(shard, number, &counter);

    if (counter_expiry_us(&counter) <= now_us - SWEEP_GRACE_US) {
        shard_remove(shard, number);
        state->news[label.keeping].dropped++;
    } else if (counter.stamp_us - now_us > COUNTER_CLOCK_SLACK_US) {
        /* The clock has been corrected, and the counter would outstay its time by as much. */
        struct limit_rule rule = last_rule(&counter);

        counter_advance(&counter, &rule, now_us);
        shard_store(shard, number, &counter);
    } else if (highest > 2 * state->used_cells + BLOCK_CELLS) {
        /* It moves to the lowest free cells, so that the blocks above can be given back. */
        shard_remove(shard, number);
        shard_add(shard, &label, &counter, UINT32_MAX);
    }
}

void counter_table_sweep(struct counter_table *table, unsigned shard, int64_t now_us)
{
    if (shard_walk(&table->shards[shard], false, sweep_counter, &now_us) &&
        shard_lock(&table->shards[shard])) {
        shard_trim(&table->shards[shard]);
        shard_unlock(&table->shards[shard]);
    }
}

void counter_table_read_health(struct counter_table *table, struct store_health *health)
{
    health->max_counters = table->max_counters;
    health->counters = 0;
    health->overflow_decisions = 0;
    for (struct shard *shard = table->shards; shard < table->shards + COUNTER_SHARDS; shard++) {
        if (!shard_lock(shard))
            continue;
        health->counters += shard->state->counter_count - shard->state->overflow_count;
        health->overflow_decisions += shard->state->overflow_decisions;
        shard_unlock(shard);
    }
}

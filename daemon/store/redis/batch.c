#include "store/redis/batch.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>

#include "store/redis/counter_state.h"

/* Lua unpacks fewer than 8,000 values, and a long call would hold up other nodes. */
#define PROGRAM_MAX 4000
#define INDEX_SIZE 1024
#define MODE_REFUND 3

/* The script's program names counters and checks with one byte. */
#define BATCH_ITEMS_MAX 255

/* As lua/decide.lua unpacks it, little-endian. */
struct __attribute__((packed)) packed_check {
    uint64_t need; /* a double: the lowest level that has room */
    uint32_t cost, count, period_s, capacity;
    uint8_t kind, shadow, count_refused, room_only;
};

struct batch_counter {
    struct slice key;
    uint64_t hash;
    const struct counter_name *name;
    enum limit_kind kind;
};

struct batch_workspace {
    size_t counter_count, check_count, program_length;
    struct batch_counter counters[BATCH_ITEMS_MAX];
    uint8_t index[INDEX_SIZE]; /* by hash: a counter's number, from 1 */
    struct packed_check checks[BATCH_ITEMS_MAX];
    uint8_t program[BATCH_ITEMS_MAX + PROGRAM_MAX]; /* the kinds end where the requests start */

    enum counter_state states[BATCH_ITEMS_MAX];
    struct counter values[BATCH_ITEMS_MAX];
    struct counter copies[LIMIT_CHECKS_MAX];
};

struct batch_workspace *batch_workspace_create(void)
{
    return calloc(1, sizeof(struct batch_workspace));
}

void batch_workspace_destroy(struct batch_workspace *space)
{
    free(space);
}

static struct batch_counter counter_of(const struct charge *charge, size_t check)
{
    return (struct batch_counter){charge_key(charge, check), charge->key[check].hash,
                                  &charge->names[check], charge->checks[check].rule.kind};
}

static uint8_t number_counter(struct batch_workspace *space, struct batch_counter wanted)
{
    size_t place = wanted.hash % INDEX_SIZE;

    for (; space->index[place]; place = (place + 1) % INDEX_SIZE) {
        const struct batch_counter *held = &space->counters[space->index[place] - 1];

        if (held->hash == wanted.hash && slice_equal(held->key, wanted.key))
            return space->index[place];
    }
    space->counters[space->counter_count++] = wanted;
    return space->index[place] = (uint8_t)space->counter_count;
}

static uint8_t number_check(struct batch_workspace *space, const struct limit_check *check)
{
    const struct limit_rule *rule = &check->rule;
    double room = rule->kind == LIMIT_BUCKET ? (double)rule->reserve : -(double)rule->size;
    union {
        double number;
        uint64_t bits;
    } need = {check->cost ? room + check->cost : -HUGE_VAL};
    struct packed_check packed = {
        htole64(need.bits),
        htole32(check->cost),
        htole32(rule->rate.count),
        htole32(rule->rate.period_s),
        htole32(rule->size + rule->reserve),
        (uint8_t)rule->kind,
        check->shadow,
        check->count_refused,
        check->room_only,
    };
    size_t i = 0;

    while (i < space->check_count && memcmp(&space->checks[i], &packed, sizeof packed) != 0)
        i++;
    if (i == space->check_count)
        space->checks[space->check_count++] = packed;
    return (uint8_t)(i + 1);
}

/* The check whose rule a counter follows, as decision_make() picks it. */
static size_t leader_of(const struct charge *charge, size_t index)
{
    size_t leader = index;
    uint64_t least = UINT64_MAX;

    for (size_t i = 0; i < charge->count; i++) {
        uint64_t capacity = charge->checks[i].rule.size + charge->checks[i].rule.reserve;

        if (charge->key[i].in_batch == charge->key[index].in_batch && capacity < least) {
            least = capacity;
            leader = i;
        }
    }
    return leader;
}

static void add_charge(struct batch_workspace *space, struct charge *charge)
{
    uint8_t *start = space->program + BATCH_ITEMS_MAX + space->program_length, *end = start;
    uint8_t checks[LIMIT_CHECKS_MAX];

    for (size_t i = 0; i < charge->count; i++)
        charge->key[i].in_batch = number_counter(space, counter_of(charge, i));
    if (charge->mode == DECISION_PEEK)
        return;
    for (size_t i = 0; i < charge->count; i++)
        checks[i] = number_check(space, &charge->checks[i]);
    *end++ = charge->refunds_us ? MODE_REFUND : (uint8_t)charge->mode;
    *end++ = (uint8_t)charge->count;
    for (size_t i = 0; i < charge->count; i++) {
        *end++ = charge->key[i].in_batch;
        *end++ = checks[i];
        *end++ = checks[leader_of(charge, i)];
    }
    space->program_length += (size_t)(end - start);
}

/* A refund is not replayed, so it goes alone. */
static bool may_join(const struct batch_workspace *space, const struct charge *first,
                     const struct charge *next)
{
    return next->key[0].slot == first->key[0].slot && !first->refunds_us && !next->refunds_us &&
           MAX(space->counter_count, space->check_count) + next->count <= BATCH_ITEMS_MAX &&
           space->program_length + 2 + 3 * next->count <= PROGRAM_MAX;
}

static void write_command(struct buffer *command, struct batch_workspace *space, int64_t refunds_us,
                          const struct redis_store *redis)
{
    size_t count = space->counter_count;
    uint8_t *kinds = space->program + BATCH_ITEMS_MAX - count;

    command_begin(command, count + (refunds_us ? 7 : 6));
    command_add(command, SLICE("EVALSHA"));
    command_add(command, slice_of(redis->script.sha1));
    command_add_number(command, count);
    for (size_t i = 0; i < count; i++) {
        command_add(command, space->counters[i].key);
        kinds[i] = (uint8_t)space->counters[i].kind;
    }
    command_add(command, (struct slice){(char *)kinds, count + space->program_length});
    command_add(command, (struct slice){(char *)space->checks,
                                        space->check_count * sizeof space->checks[0]});
    if (redis->store->clock_us)
        command_add_number(command, (uint64_t)redis->store->clock_us());
    else
        command_add(command, SLICE(""));
    if (refunds_us)
        command_add_number(command, (uint64_t)refunds_us);
}

void batch_fill(struct batch *batch, struct charge_queue *waiting, struct batch_workspace *space,
                const struct redis_store *redis)
{
    struct charge *first = TAILQ_FIRST(waiting), *next = first;

    space->counter_count = space->check_count = space->program_length = 0;
    memset(space->index, 0, sizeof space->index);
    TAILQ_INIT(&batch->charges);
    do {
        TAILQ_REMOVE(waiting, next, queue);
        TAILQ_INSERT_TAIL(&batch->charges, next, queue);
        add_charge(space, next);
        next = TAILQ_FIRST(waiting);
    } while (next && may_join(space, first, next));

    call_reset(&batch->call);
    batch->call.slot = first->key[0].slot;
    batch->call.script = redis->script.source.data;
    write_command(&batch->call.command, space, first->refunds_us, redis);
}

/* Counters are numbered as they first appear, so each is read when it is first needed. */
static bool read_counters(struct batch_workspace *space, const struct charge *charge,
                          struct slice *reply, struct redis_store *redis)
{
    bool sound = true;

    for (size_t i = 0; i < charge->count; i++) {
        size_t at = charge->key[i].in_batch - 1U;

        if (at == space->counter_count) {
            space->counters[space->counter_count++] = counter_of(charge, i);
            space->states[at] =
                counter_state_read(reply, space->counters[at].kind, &space->values[at]);
        }
        if (space->states[at] == STATE_FOREIGN) {
            health_note_bad_key(&redis->health, charge_key(charge, i), "a counter; delete it");
            sound = false;
        }
    }
    return sound;
}

static void replay(struct batch_workspace *space, struct charge *charge)
{
    struct counter *counters[LIMIT_CHECKS_MAX];
    bool peeks = charge->mode == DECISION_PEEK;

    for (size_t i = 0; i < charge->count; i++) {
        size_t at = charge->key[i].in_batch - 1U, leader = leader_of(charge, i);
        const struct limit_rule *rule = &charge->checks[leader].rule;
        bool absent = space->states[at] == STATE_ABSENT;

        counters[i] = peeks ? &space->copies[leader] : &space->values[at];
        if (absent)
            counter_start(counters[i], rule, charge->now_us);
        else if (peeks)
            *counters[i] = space->values[at];
        if (!peeks)
            space->states[at] = STATE_PRESENT;
        if (charge->found) {
            charge->found[i] = *counters[i];
            counter_advance(&charge->found[i], rule, charge->now_us);
        }
    }
    charge->passed =
        decision_make(charge->mode, charge->checks, counters, charge->count, charge->now_us);
}

/* They are what `on_failure: local` goes on from. */
static void keep_balances(struct batch_workspace *space, struct redis_store *redis, int64_t now_us)
{
    for (size_t i = 0; i < space->counter_count; i++) {
        const struct counter *counter = &space->values[i];

        if (space->states[i] == STATE_PRESENT &&
            (counter->changed || counter_expiry_us(counter) > now_us))
            counter_table_put(redis->store->counters, space->counters[i].name, counter);
    }
}

void batch_settle(struct batch *batch, struct batch_workspace *space, struct redis_store *redis)
{
    struct slice reply = reply_text(batch->call.reply);
    int64_t now_us = counter_state_read_time(&reply);
    enum call_fate fate = batch->call.fate;
    struct charge *charge;

    if (fate != CALL_ANSWERED) {
        health_note_failure(&redis->health, batch->call.failure);
    } else if (now_us < 0) {
        health_note_failure(&redis->health, "Redis gave an answer that is not the script's");
        fate = CALL_LOST;
    }
    space->counter_count = 0;
    TAILQ_FOREACH (charge, &batch->charges, queue) {
        charge->fate = fate;
        charge->now_us = now_us;
        if (fate != CALL_ANSWERED || charge->refunds_us)
            continue;
        if (read_counters(space, charge, &reply, redis))
            replay(space, charge);
        else
            charge->fate = CALL_WRONG_TYPE;
    }
    if (redis->settings.on_failure == STORE_FAIL_LOCAL)
        keep_balances(space, redis, now_us);
}

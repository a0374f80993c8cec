#include "store/memory/access_table.h"

#include <stdlib.h>

#include "base/clock.h"
#include "store/memory/prefix_trie.h"
#include "store/memory/schedule.h"
#include "store/memory/spread_lock.h"
#include "store/memory/string_pool.h"

#define STRIKES_LAST_US (86400 * US_PER_S)

struct held_entry {
    struct prefix_node node;
    int64_t since_us;
    int64_t until_us;
    const char *reason; /* pooled */
    uint32_t strikes;
    uint32_t place;
    uint8_t list;
    bool ended;   /* and the observer has been told */
    bool owed[2]; /* by enum access_debt */
};

struct access_table {
    struct spread_lock lock;
    _Alignas(64) _Atomic size_t in_force[2]; /* by list, until they are noticed to have ended */
    struct prefix_trie *lists[2];
    size_t count;
    size_t automatic_count;
    size_t prepared_count;
    struct schedule events;
    struct string_pool reasons;
    struct buffer debts[2]; /* prefixes, oldest first, some of them settled since */
};

/* The memory that one entry may need. */
struct spare {
    struct held_entry *held;
    struct prefix_node *joint;
};

struct access_change {
    const struct access_entry *entries;
    size_t count;
    size_t reserved;
    struct spare spares[];
};

int64_t access_forget_us(const struct access_entry *entry)
{
    if (!entry->strikes || !entry->until_us)
        return entry->until_us;
    return MAX(entry->until_us, entry->since_us + STRIKES_LAST_US);
}

static struct held_entry *held_of(struct prefix_node *node)
{
    return node ? CONTAINER_OF(node, struct held_entry, node) : NULL;
}

static struct held_entry *find(const struct access_table *table, enum access_list list,
                               const struct prefix *prefix)
{
    return held_of(prefix_trie_find(table->lists[list], prefix));
}

static struct access_entry entry_of(const struct held_entry *held)
{
    return (struct access_entry){.list = held->list,
                                 .prefix = held->node.prefix,
                                 .since_us = held->since_us,
                                 .until_us = held->until_us,
                                 .strikes = held->strikes,
                                 .reason = held->reason};
}

static void copy_out(const struct held_entry *held, struct access_copies *copies)
{
    struct access_entry entry = entry_of(held);

    access_copies_add(copies, &entry);
}

struct access_table *access_table_create(void)
{
    struct access_table *table = spread_lock_allocate(sizeof *table);

    if (!table)
        return NULL;
    spread_lock_init(&table->lock);
    string_pool_init(&table->reasons);
    table->lists[ACCESS_BAN] = calloc(1, sizeof(struct prefix_trie));
    table->lists[ACCESS_ALLOW] = calloc(1, sizeof(struct prefix_trie));
    if (table->lists[ACCESS_BAN] && table->lists[ACCESS_ALLOW])
        return table;
    access_table_destroy(table);
    return NULL;
}

void access_table_destroy(struct access_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < 2; i++) {
        if (table->lists[i])
            prefix_trie_free(table->lists[i]);
        free(table->lists[i]);
        buffer_free(&table->debts[i]);
    }
    schedule_free(&table->events);
    string_pool_free(&table->reasons);
    free(table);
}

/* The latest end of the list's entries that cover an address and have at most `bits`, or 0. */
static int64_t covered_until_us(const struct access_table *table, enum access_list list,
                                const struct address *address, unsigned bits)
{
    struct prefix_node *members[PREFIX_TRIE_COVERING_MAX];
    size_t count = prefix_trie_covering(table->lists[list], address, members);
    int64_t until_us = 0;

    for (size_t i = 0; i < count && members[i]->prefix.bits <= bits; i++)
        if (!held_of(members[i])->ended)
            until_us = MAX(until_us, held_of(members[i])->until_us);
    return until_us;
}

struct access_standing access_table_check(struct access_table *table, const struct address *address,
                                          int64_t now_us)
{
    bool has_bans = atomic_load_explicit(&table->in_force[ACCESS_BAN], memory_order_relaxed);
    bool has_allows = atomic_load_explicit(&table->in_force[ACCESS_ALLOW], memory_order_relaxed);

    if (!has_bans && !has_allows)
        return (struct access_standing){0};

    pthread_mutex_t *reading = spread_lock_read(&table->lock);
    int64_t banned_us = has_bans ? covered_until_us(table, ACCESS_BAN, address, 128) : 0;
    int64_t allowed_us = has_allows ? covered_until_us(table, ACCESS_ALLOW, address, 128) : 0;

    pthread_mutex_unlock(reading);
    return (struct access_standing){.allowed = allowed_us > now_us,
                                    .banned_until_us = banned_us > now_us ? banned_us : 0};
}

void access_table_covering(struct access_table *table, const struct address *address,
                           int64_t now_us, struct access_copies *copies)
{
    struct prefix_node *members[PREFIX_TRIE_COVERING_MAX];

    spread_lock_own(&table->lock);
    for (size_t list = 0; list < 2; list++) {
        size_t count = prefix_trie_covering(table->lists[list], address, members);

        for (size_t i = 0; i < count; i++)
            if (held_of(members[i])->until_us > now_us)
                copy_out(held_of(members[i]), copies);
    }
    spread_lock_disown(&table->lock);
}

bool access_table_find(struct access_table *table, enum access_list list,
                       const struct prefix *prefix, struct access_copies *copies)
{
    spread_lock_own(&table->lock);

    const struct held_entry *held = find(table, list, prefix);
    if (held && copies)
        copy_out(held, copies);
    spread_lock_disown(&table->lock);
    return held != NULL;
}

static bool supersedes(const struct access_entry *entry, const struct held_entry *held)
{
    if (!held || !entry->until_us)
        return held || entry->until_us;
    if (held->owed[ACCESS_UNSAVED] && entry->until_us < held->until_us)
        return false;
    return entry->since_us != held->since_us || entry->until_us != held->until_us ||
           entry->strikes != held->strikes || strcmp(entry->reason, held->reason) != 0;
}

bool access_table_is_news(struct access_table *table, const struct access_entry *entry)
{
    spread_lock_own(&table->lock);

    bool is_news = supersedes(entry, find(table, entry->list, &entry->prefix));
    spread_lock_disown(&table->lock);
    return is_news;
}

bool access_table_page(struct access_table *table, enum access_list list,
                       struct access_position *position, size_t count, int64_t now_us,
                       struct access_copies *copies)
{
    const struct prefix_trie *trie = table->lists[list];

    spread_lock_own(&table->lock);

    struct prefix_node *node = prefix_trie_next(trie, position->started ? &position->last : NULL);
    for (; node && count; node = prefix_trie_next(trie, &node->prefix), count--) {
        *position = (struct access_position){.started = true, .last = node->prefix};
        if (held_of(node)->until_us > now_us)
            copy_out(held_of(node), copies);
    }
    spread_lock_disown(&table->lock);
    return node != NULL;
}

static bool spare_allocate(struct access_table *table, const struct access_entry *entry,
                           struct spare *spare)
{
    spare->held = calloc(1, sizeof *spare->held);
    spare->joint = malloc(sizeof *spare->joint);
    if (spare->held)
        spare->held->reason = string_pool_take(&table->reasons, entry->reason);
    return spare->joint && spare->held && spare->held->reason;
}

static void spare_free(struct access_table *table, struct spare *spare)
{
    if (spare->held)
        string_pool_release(&table->reasons, spare->held->reason);
    free(spare->held);
    free(spare->joint);
}

static void drop(struct access_table *table, struct held_entry *held)
{
    table->count--;
    table->automatic_count -= held->strikes > 0;
    table->in_force[held->list] -= !held->ended;
    schedule_cancel(&table->events, &held->place);
    string_pool_release(&table->reasons, held->reason);
    prefix_trie_remove(table->lists[held->list], &held->node);
}

/* Returns the new entry, or NULL if it only removed one. */
static struct held_entry *replace(struct access_table *table, const struct access_entry *entry,
                                  struct spare *spare, int64_t now_us)
{
    struct held_entry *former = find(table, entry->list, &entry->prefix);
    struct held_entry *held = entry->until_us ? spare->held : NULL;

    /* Counted first, so that a reader never finds the list empty in between. */
    table->in_force[entry->list] += held && entry->until_us > now_us;
    if (former)
        drop(table, former);
    if (!held)
        return NULL;
    spare->held = NULL;
    *held = (struct held_entry){.node.prefix = entry->prefix,
                                .since_us = entry->since_us,
                                .until_us = entry->until_us,
                                .reason = held->reason,
                                .strikes = entry->strikes,
                                .list = (uint8_t)entry->list,
                                .ended = entry->until_us <= now_us};
    prefix_trie_insert(table->lists[entry->list], &held->node, &spare->joint);
    schedule_set(&table->events, &held->place,
                 held->ended ? access_forget_us(entry) : entry->until_us);
    table->count++;
    table->automatic_count += entry->strikes > 0;
    return held;
}

static int reserve(struct access_table *table, struct access_change *change, struct error *error)
{
    spread_lock_own(&table->lock);

    size_t held = table->count;
    bool has_room = schedule_reserve(&table->events, held + table->prepared_count + change->count);
    if (has_room) {
        change->reserved = change->count;
        table->prepared_count += change->count;
    }
    spread_lock_disown(&table->lock);
    if (!has_room)
        return error_no_memory(error);
    if (held + change->count <= STORE_ACCESS_MAX)
        return 0;

    size_t added = 0;
    FOR_EACH (entry, change->entries, change->count)
        added += entry->until_us && !access_table_find(table, entry->list, &entry->prefix, NULL);
    if (added && held + added > STORE_ACCESS_MAX)
        return error_set(error, ENOSPC,
                         "no room for %zu more bans and allows: there are %zu, and the most is %d",
                         added, held, STORE_ACCESS_MAX);
    return 0;
}

int access_table_prepare(struct access_table *table, const struct access_entry *entries,
                         size_t count, struct access_change **change, struct error *error)
{
    struct access_change *made = calloc(1, sizeof *made + count * sizeof made->spares[0]);

    if (!made)
        return error_no_memory(error);
    made->entries = entries;
    made->count = count;

    int result = reserve(table, made, error);
    for (size_t i = 0; result == 0 && i < count; i++)
        if (entries[i].until_us && !spare_allocate(table, &entries[i], &made->spares[i]))
            result = error_no_memory(error);
    if (result < 0)
        access_table_abandon(table, made);
    else
        *change = made;
    return result;
}

void access_table_commit(struct access_table *table, struct access_change *change, int64_t now_us)
{
    spread_lock_write(&table->lock);
    for (size_t i = 0; i < change->count; i++) {
        replace(table, &change->entries[i], &change->spares[i], now_us);
        spread_lock_pause(&table->lock, i);
    }
    spread_lock_unwrite(&table->lock);
    access_table_abandon(table, change);
}

void access_table_abandon(struct access_table *table, struct access_change *change)
{
    spread_lock_own(&table->lock);
    table->prepared_count -= change->reserved;
    spread_lock_disown(&table->lock);
    for (size_t i = 0; i < change->count; i++)
        spare_free(table, &change->spares[i]);
    free(change);
}

static int judge(const struct access_table *table, const struct automatic_ban *ban, int64_t now_us,
                 struct access_entry *entry)
{
    const struct held_entry *former = find(table, ACCESS_BAN, &ban->prefix);
    bool repeats = former && now_us < former->since_us + STRIKES_LAST_US;
    uint32_t earlier = repeats ? MIN(former->strikes, UINT32_MAX - 1) : 0;
    int64_t span_s = MIN((int64_t)ban->first_s << MIN(earlier, 31), (int64_t)ban->longest_s);

    if (covered_until_us(table, ACCESS_BAN, &ban->prefix.address, ban->prefix.bits) > now_us)
        return -EEXIST;
    if (!former &&
        (table->count >= STORE_ACCESS_MAX || table->automatic_count >= ACCESS_AUTOMATIC_MAX))
        return -ENOSPC;
    *entry = (struct access_entry){.list = ACCESS_BAN,
                                   .prefix = ban->prefix,
                                   .since_us = now_us,
                                   .until_us = now_us + span_s * US_PER_S,
                                   .strikes = earlier + 1,
                                   .reason = ban->reason};
    return 0;
}

static int ban_now(struct access_table *table, const struct access_entry *entry,
                   struct spare *spare)
{
    const struct held_entry *former = find(table, ACCESS_BAN, &entry->prefix);

    if (!spare_allocate(table, entry, spare) ||
        !schedule_reserve(&table->events, table->count + table->prepared_count + 1))
        return -ENOMEM;
    for (size_t debt = 0; debt < 2; debt++)
        if (!former || !former->owed[debt])
            buffer_append(&table->debts[debt],
                          (struct slice){(const char *)&entry->prefix, sizeof entry->prefix});

    struct held_entry *held = replace(table, entry, spare, entry->since_us);
    if (held)
        held->owed[ACCESS_UNANNOUNCED] = held->owed[ACCESS_UNSAVED] = true;
    return 0;
}

int access_table_strike(struct access_table *table, const struct automatic_ban *ban, int64_t now_us,
                        struct access_entry *entry)
{
    struct spare spare = {0};

    /* A client that is banned already, or cannot be, must not be able to hold up every reader. */
    spread_lock_own(&table->lock);

    int result = judge(table, ban, now_us, entry);
    spread_lock_disown(&table->lock);
    if (result < 0)
        return result;

    spread_lock_write(&table->lock);
    result = judge(table, ban, now_us, entry);
    if (result == 0)
        result = ban_now(table, entry, &spare);
    spread_lock_unwrite(&table->lock);
    spare_free(table, &spare);
    return result;
}

void access_table_owed(struct access_table *table, enum access_debt debt, size_t count,
                       struct access_copies *copies)
{
    struct buffer *queue = &table->debts[debt];
    size_t settled = 0;

    spread_lock_own(&table->lock);
    for (size_t at = 0; at < queue->length && count; at += sizeof(struct prefix)) {
        const struct held_entry *held = find(table, ACCESS_BAN, (const void *)(queue->data + at));

        if (held && held->owed[debt]) {
            copy_out(held, copies);
            count--;
        } else if (settled == at) {
            settled += sizeof(struct prefix);
        }
    }
    if (settled == queue->length)
        buffer_free(queue);
    else if (settled)
        buffer_consume(queue, settled);
    spread_lock_disown(&table->lock);
}

void access_table_settle(struct access_table *table, enum access_debt debt,
                         const struct access_entry *entries, size_t count)
{
    spread_lock_own(&table->lock);
    for (size_t i = 0; i < count; i++) {
        struct held_entry *held = find(table, ACCESS_BAN, &entries[i].prefix);

        if (held && held->since_us == entries[i].since_us)
            held->owed[debt] = false;
    }
    spread_lock_disown(&table->lock);
}

bool access_table_is_unsaved(struct access_table *table, const struct prefix *prefix)
{
    spread_lock_own(&table->lock);

    const struct held_entry *held = find(table, ACCESS_BAN, prefix);
    bool unsaved = held && held->owed[ACCESS_UNSAVED];

    spread_lock_disown(&table->lock);
    return unsaved;
}

static void end_or_forget(struct access_table *table, struct held_entry *held, int64_t now_us,
                          struct access_copies *ended)
{
    struct access_entry entry = entry_of(held);
    int64_t forget_us = access_forget_us(&entry);

    if (!held->ended) {
        entry.until_us = 0;
        access_copies_add(ended, &entry);
        held->ended = true;
        table->in_force[held->list]--;
    }
    if (forget_us <= now_us)
        drop(table, held);
    else
        schedule_set(&table->events, &held->place, forget_us);
}

size_t access_table_expire(struct access_table *table, int64_t now_us, size_t count,
                           struct access_copies *ended)
{
    size_t done = 0;

    spread_lock_own(&table->lock);

    uint32_t *place = schedule_due(&table->events, now_us);
    spread_lock_disown(&table->lock);
    if (!place)
        return 0;

    spread_lock_write(&table->lock);
    while (done < count && (place = schedule_due(&table->events, now_us))) {
        end_or_forget(table, CONTAINER_OF(place, struct held_entry, place), now_us, ended);
        spread_lock_pause(&table->lock, done++);
    }
    spread_lock_unwrite(&table->lock);
    return done;
}

void access_table_read_health(struct access_table *table, struct store_health *health)
{
    health->bans = table->in_force[ACCESS_BAN];
    health->allows = table->in_force[ACCESS_ALLOW];
}

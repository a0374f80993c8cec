#include "kernel/lists.h"

#include <stdlib.h>

#include "kernel/screen.h"

enum { REUSE_AFTER_ENTRIES = 4096, TIDY_AFTER_REMOVALS = 1024 };

int lists_open(struct lists *lists, struct program *program, struct error *error)
{
    lists->program = program;
    lists->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    lists->freed = calloc(LIST_ENTRIES_MAX, sizeof *lists->freed);
    return lists->freed ? 0 : error_no_memory(error);
}

void lists_close(struct lists *lists)
{
    free(lists->freed);
}

static uint32_t *chain_of(const struct lists *lists, struct filter_address address, unsigned bits)
{
    const struct program *program = lists->program;

    return &program->list_chains->first[list_chain(&program->control->list_key, address, bits)];
}

static bool entry_is_for(const struct list_entry *entry, struct filter_address address,
                         unsigned bits)
{
    return entry->address.high == address.high && entry->address.low == address.low &&
           entry->bits == bits;
}

static _Atomic uint32_t *count_of(struct lists *lists, enum list_kind kind)
{
    return kind == LIST_BAN ? &lists->bans : kind == LIST_ALLOW ? &lists->allows : &lists->exempt;
}

/* Zero if there is none. */
static uint32_t allocate_entry(struct lists *lists)
{
    if (lists->freed_count < REUSE_AFTER_ENTRIES && lists->highest < LIST_ENTRIES_MAX)
        return ++lists->highest;
    if (!lists->freed_count)
        return 0;

    uint32_t index = lists->freed[lists->freed_first];

    lists->freed_first = (lists->freed_first + 1) % LIST_ENTRIES_MAX;
    lists->freed_count--;
    return index;
}

/* The entry keeps its `next`, so a packet that stands on it still reaches the rest. */
/* NOLINTNEXTLINE(readability-non-const-parameter): it does not see through the built-in. */
static void unlink_entry(struct lists *lists, uint32_t *link)
{
    struct list_entry *entry = &lists->program->list_entries[*link];

    lists->freed[(lists->freed_first + lists->freed_count++) % LIST_ENTRIES_MAX] = *link;
    SHARED_STORE(*link, entry->next);
    SHARED_STORE(entry->until_us, 0);
    SHARED_STORE(entry->address.high, 0);
    SHARED_STORE(entry->address.low, 0);
    --*count_of(lists, entry->kind);
    lists->removals++;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it does not see through the built-in. */
static bool link_entry(struct lists *lists, uint32_t *link, const struct list_entry *wanted)
{
    uint32_t index = allocate_entry(lists);

    if (!index)
        return false;
    lists->program->list_entries[index] = *wanted;
    screen_admit(lists->program->screens, wanted);
    SHARED_STORE(*link, index);
    ++*count_of(lists, wanted->kind);
    return true;
}

/* Applies an edit, and turns it into the edit that undoes it. False if there is no room. */
static bool exchange(struct lists *lists, struct list_edit *edit)
{
    struct list_entry wanted = {.address = filter_address_from(&edit->prefix.address),
                                .until_us = edit->until_us,
                                .bits = edit->prefix.bits,
                                .kind = (uint16_t)edit->kind};
    uint32_t *link = chain_of(lists, wanted.address, wanted.bits);
    size_t length = 0;

    for (; *link; length++) {
        struct list_entry *entry = &lists->program->list_entries[*link];

        if (entry_is_for(entry, wanted.address, wanted.bits) && entry->kind == wanted.kind) {
            edit->until_us = entry->until_us;
            if (wanted.until_us)
                SHARED_STORE(entry->until_us, wanted.until_us);
            else
                unlink_entry(lists, link);
            return true;
        }
        link = &entry->next;
    }
    edit->until_us = 0;
    return !wanted.until_us || (length < LIST_CHAIN_MAX && link_entry(lists, link, &wanted));
}

int lists_edit(struct lists *lists, struct list_edit *edits, size_t count, struct error *error)
{
    size_t done = 0;
    int result = 0;

    pthread_mutex_lock(&lists->lock);
    while (done < count && exchange(lists, &edits[done]))
        done++;
    if (done < count) {
        while (done)
            exchange(lists, &edits[--done]);
        result = error_set(error, ENOSPC,
                           "the packet filter holds at most %d bans, allows and trusted proxies; "
                           "remove some, or merge them into wider prefixes",
                           LIST_ENTRIES_MAX);
    }
    pthread_mutex_unlock(&lists->lock);
    return result;
}

void lists_tidy(struct lists *lists)
{
    if (pthread_mutex_trylock(&lists->lock) != 0)
        return;
    /* In proportion to the table, so that a removal costs the same however large that is. */
    if (lists->removals >= MAX(TIDY_AFTER_REMOVALS, lists->highest / 8)) {
        screen_rebuild(lists->program->screens, lists->program->list_entries + 1, lists->highest);
        lists->removals = 0;
    }
    pthread_mutex_unlock(&lists->lock);
}

bool lists_find_covering(const struct lists *lists, const struct address *address, unsigned kinds,
                         struct list_edit *found)
{
    int64_t now_us = program_wall_us(lists->program);
    int64_t latest_us = now_us;
    int shortest = address_is_v4(address) ? ADDRESS_V4_OFFSET_BITS : 0;

    for (int bits = 128; bits >= shortest; bits--) {
        struct prefix prefix = prefix_of(address, (unsigned)bits);
        struct filter_address start = filter_address_from(&prefix.address);
        uint32_t index = SHARED_LOAD(*chain_of(lists, start, prefix.bits));

        for (size_t step = 0; index && step < LIST_CHAIN_MAX; step++) {
            const struct list_entry *entry = &lists->program->list_entries[index];
            int64_t until_us = SHARED_LOAD(entry->until_us);

            if (entry_is_for(entry, start, prefix.bits) && entry->kind & kinds &&
                until_us > latest_us) {
                *found = (struct list_edit){entry->kind, prefix, until_us};
                latest_us = until_us;
            }
            index = SHARED_LOAD(entry->next);
        }
    }
    return latest_us > now_us;
}

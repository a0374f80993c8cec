/* The front's own thread. Only store_catch_up() lets it wait for an operator's command. */
#include <stdlib.h>

#include "base/log.h"
#include "store/front.h"
#include "store/ticker.h"

#define TICK_MS 100
#define SWEEP_STEP_US (200 * US_PER_MS) /* a shard; so all of them in 13 s */
#define RETRY_US US_PER_S
#define PRUNE_INTERVAL_US (5 * US_PER_S)
#define ENTRIES_PER_STEP 4096

struct upkeep {
    struct ticker ticker;
    pthread_mutex_t lock; /* over a tick */
    unsigned next_shard;
    bool must_prune;
    /* On the monotonic clock. */
    int64_t sweep_due_us, save_due_us, prune_due_us;
};

static void announce(struct store *store, struct access_copies *copies)
{
    const struct access_entry *entries = access_copies_items(copies);
    struct error error;

    if (entries && store_announce_access(store, entries, access_copies_count(copies), &error) < 0)
        log_warning_rarely("only the daemon enforces some bans: %s", error.text);
}

/* Returns whether there may be more to do. */
static bool announce_bans_and_endings(struct store *store)
{
    CLEANUP(access_copies_free) struct access_copies bans = {0};
    CLEANUP(access_copies_free) struct access_copies ended = {0};

    pthread_mutex_lock(&store->observer_lock);
    access_table_owed(store->access, ACCESS_UNANNOUNCED, ENTRIES_PER_STEP, &bans);
    announce(store, &bans);

    const struct access_entry *announced = access_copies_items(&bans);
    size_t count = announced ? access_copies_count(&bans) : 0;
    access_table_settle(store->access, ACCESS_UNANNOUNCED, announced, count);

    size_t due =
        access_table_expire(store->access, store_clock_us(store), ENTRIES_PER_STEP, &ended);
    announce(store, &ended);
    pthread_mutex_unlock(&store->observer_lock);
    store->upkeep->must_prune |= due > 0;
    return count == ENTRIES_PER_STEP || due == ENTRIES_PER_STEP;
}

static int save_bans(struct store *store)
{
    for (;;) {
        CLEANUP(access_copies_free) struct access_copies bans = {0};
        struct store_progress progress = {0};
        struct error error;

        access_table_owed(store->access, ACCESS_UNSAVED, ENTRIES_PER_STEP, &bans);

        const struct access_entry *entries = access_copies_items(&bans);
        size_t count = access_copies_count(&bans);
        if (!entries)
            return 0;

        /* The backend's health tells of a failure. */
        int result = store->backend->put_access(store, entries, count, &progress, &error);
        if (result < 0)
            return result;
        access_table_settle(store->access, ACCESS_UNSAVED, entries, count);
        if (count < ENTRIES_PER_STEP)
            return 0;
    }
}

void upkeep_save_bans(struct store *store)
{
    if (!store->handed_over)
        save_bans(store);
}

/* The caller holds the command lock. */
static void write_out(struct store *store, int64_t monotonic_us)
{
    struct upkeep *upkeep = store->upkeep;
    struct error error;

    if (store->handed_over)
        return;
    if (monotonic_us >= upkeep->save_due_us && save_bans(store) < 0)
        upkeep->save_due_us = clock_monotonic_us() + RETRY_US;
    if (upkeep->must_prune && store->backend->prune && monotonic_us >= upkeep->prune_due_us) {
        upkeep->must_prune = store->backend->prune(store, store_clock_us(store), &error) < 0;
        upkeep->prune_due_us = clock_monotonic_us() + PRUNE_INTERVAL_US;
    }
}

/* After a hand-over the successor sweeps: cells that we moved could be missed by its checkpoint. */
static void sweep(struct store *store, int64_t monotonic_us)
{
    struct upkeep *upkeep = store->upkeep;

    for (unsigned i = 0; i < COUNTER_SHARDS && monotonic_us >= upkeep->sweep_due_us; i++) {
        if (!store->handed_over)
            counter_table_sweep(store->counters, upkeep->next_shard++ % COUNTER_SHARDS,
                                store_clock_us(store));
        upkeep->sweep_due_us = MIN(upkeep->sweep_due_us, clock_monotonic_us()) + SWEEP_STEP_US;
    }
}

static void keep(struct store *store, bool catches_up)
{
    int64_t monotonic_us = catches_up ? INT64_MAX : clock_monotonic_us();

    pthread_mutex_lock(&store->upkeep->lock);
    while (announce_bans_and_endings(store)) {
    }
    if (override_table_expire(store->overrides, store_clock_us(store))) {
        store->upkeep->must_prune = true;
        store_announce_overrides(store);
    }
    sweep(store, monotonic_us);
    if ((catches_up ? pthread_mutex_lock : pthread_mutex_trylock)(&store->command_lock) == 0) {
        write_out(store, monotonic_us);
        pthread_mutex_unlock(&store->command_lock);
    }
    pthread_mutex_unlock(&store->upkeep->lock);
}

static void tick(void *context)
{
    keep(context, false);
}

void store_catch_up(struct store *store)
{
    keep(store, true);
}

int upkeep_start(struct store *store, struct error *error)
{
    store->upkeep = calloc(1, sizeof *store->upkeep);
    if (!store->upkeep)
        return error_no_memory(error);
    pthread_mutex_init(&store->upkeep->lock, NULL);
    store->upkeep->sweep_due_us = clock_monotonic_us();
    return ticker_start(&store->upkeep->ticker, "store-upkeep", TICK_MS, tick, store, error);
}

void upkeep_wake(struct store *store)
{
    if (store->upkeep)
        ticker_wake(&store->upkeep->ticker);
}

void upkeep_wait(struct store *store)
{
    if (store->upkeep) {
        pthread_mutex_lock(&store->upkeep->lock);
        pthread_mutex_unlock(&store->upkeep->lock);
    }
}

void upkeep_stop(struct store *store)
{
    if (!store->upkeep)
        return;
    ticker_stop(&store->upkeep->ticker);
    upkeep_save_bans(store);
    free(store->upkeep);
    store->upkeep = NULL;
}

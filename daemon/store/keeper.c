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

struct keeper {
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
    store->keeper->must_prune |= due > 0;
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

void keeper_save_bans(struct store *store)
{
    if (!store->handed_over)
        save_bans(store);
}

/* The caller holds the command lock. */
static void write_out(struct store *store, int64_t monotonic_us)
{
    struct keeper *keeper = store->keeper;
    struct error error;

    if (store->handed_over)
        return;
    if (monotonic_us >= keeper->save_due_us && save_bans(store) < 0)
        keeper->save_due_us = clock_monotonic_us() + RETRY_US;
    if (keeper->must_prune && store->backend->prune && monotonic_us >= keeper->prune_due_us) {
        keeper->must_prune = store->backend->prune(store, store_clock_us(store), &error) < 0;
        keeper->prune_due_us = clock_monotonic_us() + PRUNE_INTERVAL_US;
    }
}

/* After a hand-over the successor sweeps: cells that we moved could be missed by its checkpoint. */
static void sweep(struct store *store, int64_t monotonic_us)
{
    struct keeper *keeper = store->keeper;

    for (unsigned i = 0; i < COUNTER_SHARDS && monotonic_us >= keeper->sweep_due_us; i++) {
        if (!store->handed_over)
            counter_table_sweep(store->counters, keeper->next_shard++ % COUNTER_SHARDS,
                                store_clock_us(store));
        keeper->sweep_due_us = MIN(keeper->sweep_due_us, clock_monotonic_us()) + SWEEP_STEP_US;
    }
}

static void keep(struct store *store, bool catches_up)
{
    int64_t monotonic_us = catches_up ? INT64_MAX : clock_monotonic_us();

    pthread_mutex_lock(&store->keeper->lock);
    while (announce_bans_and_endings(store)) {
    }
    if (override_table_expire(store->overrides, store_clock_us(store))) {
        store->keeper->must_prune = true;
        store_announce_overrides(store);
    }
    sweep(store, monotonic_us);
    if ((catches_up ? pthread_mutex_lock : pthread_mutex_trylock)(&store->command_lock) == 0) {
        write_out(store, monotonic_us);
        pthread_mutex_unlock(&store->command_lock);
    }
    pthread_mutex_unlock(&store->keeper->lock);
}

static void tick(void *context)
{
    keep(context, false);
}

void store_catch_up(struct store *store)
{
    keep(store, true);
}

int keeper_start(struct store *store, struct error *error)
{
    store->keeper = calloc(1, sizeof *store->keeper);
    if (!store->keeper)
        return error_no_memory(error);
    pthread_mutex_init(&store->keeper->lock, NULL);
    store->keeper->sweep_due_us = clock_monotonic_us();
    return ticker_start(&store->keeper->ticker, "store-keeper", TICK_MS, tick, store, error);
}

void keeper_wake(struct store *store)
{
    if (store->keeper)
        ticker_wake(&store->keeper->ticker);
}

void keeper_wait(struct store *store)
{
    if (store->keeper) {
        pthread_mutex_lock(&store->keeper->lock);
        pthread_mutex_unlock(&store->keeper->lock);
    }
}

void keeper_stop(struct store *store)
{
    if (!store->keeper)
        return;
    ticker_stop(&store->keeper->ticker);
    keeper_save_bans(store);
    free(store->keeper);
    store->keeper = NULL;
}

#include "store/store.h"

#include <stdlib.h>
#include <unistd.h>

#include "store/front.h"
#include "store/memory/spread_lock.h"

static const struct store_backend *backend_for(const struct store_options *options)
{
    return options->redis ? &redis_backend : &embedded_backend;
}

int store_check(const struct store_options *options, struct error *error)
{
    const struct store_backend *backend = backend_for(options);

    if (options->max_counters == 0)
        return error_set(error, EINVAL, "max_counters: 0 leaves no room; the default is 4000000");
    return backend->check ? backend->check(options, error) : 0;
}

static int open_parts(struct store *store, const struct store_options *options, struct error *error)
{
    int result = counter_table_open(options->max_counters, options->inherited_counters,
                                    &store->counters, error);

    if (result < 0 || (result = store_check(options, error)) < 0)
        return result;
    store->directory = directory_create();
    store->access = access_table_create();
    store->overrides = override_table_create();
    if (!store->directory || !store->access || !store->overrides)
        return error_no_memory(error);
    store->backend = backend_for(options);
    return store->backend->open(store, options, error);
}

int store_open(const struct store_options *options, struct store **store, struct error *error)
{
    struct store *made = spread_lock_allocate(sizeof *made);

    if (!made) {
        if (options->inherited_counters >= 0)
            close(options->inherited_counters);
        return error_no_memory(error);
    }
    made->clock_us = options->clock_us;
    made->observer = options->observer;
    pthread_mutex_init(&made->command_lock, NULL);
    pthread_mutex_init(&made->observer_lock, NULL);

    int result = open_parts(made, options, error);
    if (result < 0)
        store_close(made);
    else
        *store = made;
    return result;
}

int store_start(struct store *store, struct error *error)
{
    int result = store->backend->start(store, error);

    return result < 0 ? result : upkeep_start(store, error);
}

int store_begin_change(struct store *store, struct error *error)
{
    pthread_mutex_lock(&store->command_lock);
    if (!store->handed_over)
        return 0;
    return store_end_change(
        store, error_set(error, EBUSY, "a new daemon is taking over; try again in a moment"));
}

int store_end_change(struct store *store, int result)
{
    pthread_mutex_unlock(&store->command_lock);
    return result;
}

int store_hand_over(struct store *store, struct error *error)
{
    int result = store_begin_change(store, error);

    if (result < 0)
        return result;
    upkeep_save_bans(store);
    if (store->backend->hand_over)
        result = store->backend->hand_over(store, error);
    store->handed_over = result == 0;
    store_end_change(store, result);
    upkeep_wait(store);
    return result < 0 ? result : counter_table_descriptor(store->counters);
}

void store_take_back(struct store *store)
{
    pthread_mutex_lock(&store->command_lock);
    if (store->handed_over && store->backend->take_back)
        store->backend->take_back(store);
    store->handed_over = false;
    pthread_mutex_unlock(&store->command_lock);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    upkeep_stop(store);
    if (store->backend)
        store->backend->close(store);
    override_table_destroy(store->overrides);
    access_table_destroy(store->access);
    directory_destroy(store->directory);
    counter_table_close(store->counters);
    free(store);
}

void store_read_health(struct store *store, struct store_health *health)
{
    *health = (struct store_health){.healthy = true};
    counter_table_read_health(store->counters, health);
    directory_read_health(store->directory, health);
    access_table_read_health(store->access, health);
    health->overrides = override_table_count(store->overrides);
    store->backend->read_health(store, health);
}

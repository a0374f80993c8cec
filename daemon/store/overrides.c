/* Changes to overrides, by operators and by what a backend hears. */
#include "store/front.h"

void store_announce_overrides(struct store *store)
{
    pthread_mutex_lock(&store->observer_lock);
    if (store->observer.overrides_changed)
        store->observer.overrides_changed(store->observer.context);
    pthread_mutex_unlock(&store->observer_lock);
}

static int put(struct store *store, const struct override *override, struct error *error)
{
    struct override_node *node;
    int result = override_table_prepare(store->overrides, override, &node, error);

    if (result < 0)
        return result;
    result = store->backend->put_override(store, override, error);
    if (result < 0) {
        override_table_abandon(store->overrides, node);
        return result;
    }
    override_table_commit(store->overrides, node);
    store_announce_overrides(store);
    return 0;
}

int store_put_override(struct store *store, const struct override *override, struct error *error)
{
    int result = store_validate_override(override, error);

    if (result < 0 || (result = store_begin_change(store, error)) < 0)
        return result;
    return store_end_change(store, put(store, override, error));
}

int store_remove_override(struct store *store, enum override_scope scope, struct slice target,
                          struct slice limit, struct error *error)
{
    struct override override = {.scope = scope, .target = target, .limit = limit};
    int result = store_validate_identity(&override, error);

    if (result < 0 || (result = store_begin_change(store, error)) < 0)
        return result;
    if (!override_table_find(store->overrides, &override, store_clock_us(store)))
        result = error_set(error, ENOENT, "the limit \"%.*s\" has no override there",
                           SLICE_PRINT(limit));
    else
        result = store->backend->remove_override(store, &override, error);
    if (result == 0) {
        override_table_remove(store->overrides, &override);
        store_announce_overrides(store);
    }
    return store_end_change(store, result);
}

bool store_get_override(struct store *store, struct override *place)
{
    return place->limit.length &&
           override_table_find(store->overrides, place, store_clock_us(store));
}

void store_visit_overrides(struct store *store, override_visitor *visit, void *context)
{
    override_table_visit(store->overrides, store_clock_us(store), visit, context);
}

int store_learn_overrides(struct store *store, const struct override *overrides, size_t count,
                          bool complete, struct error *error)
{
    struct override_table *table = store->overrides;
    int64_t now_us = store_clock_us(store);
    bool changed = false;
    int result = 0;

    if (complete)
        override_table_mark(table);
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct override_node *node;

        if (overrides[i].values.until_us <= now_us)
            changed |= override_table_remove(table, &overrides[i]);
        else if ((result = override_table_prepare(table, &overrides[i], &node, error)) == 0)
            changed |= override_table_commit(table, node);
    }
    if (complete && result == 0)
        changed |= override_table_remove_marked(table);
    if (changed)
        store_announce_overrides(store);
    return result;
}

#include "store/memory/override_table.h"

#include <stdlib.h>

#include "base/hash.h"
#include "store/memory/node_table.h"
#include "store/memory/schedule.h"
#include "store/memory/spread_lock.h"

/* Hashed without its limit, so that all of one account's overrides are found together. */
struct override_node {
    struct table_node node;
    struct override override;
    uint32_t place;
    uint32_t mark;
    char text[];
};

struct override_table {
    struct spread_lock lock;
    _Alignas(64) _Atomic size_t counts[OVERRIDE_KERNEL + 1];
    struct table nodes;
    struct schedule endings;
    size_t prepared;
    uint32_t mark;
};

static size_t write_name(char *text, struct slice name, bool folds)
{
    for (size_t i = 0; i < name.length; i++)
        text[i] = (char)(folds ? ascii_lower(name.data[i]) : name.data[i]);
    return name.length;
}

struct slice override_identity(const struct override *override,
                               char text[static OVERRIDE_IDENTITY_MAX])
{
    size_t length = 0;

    text[length++] = (char)('0' + override->scope);
    length += write_name(text + length, override->target, override->scope != OVERRIDE_ACCOUNT);
    text[length++] = '\n';
    length += write_name(text + length, override->limit, true);
    return (struct slice){text, length};
}

static uint64_t target_hash(const struct override *override)
{
    char folded[OVERRIDE_TARGET_SIZE];
    struct slice target = override->target;

    if (override->scope != OVERRIDE_ACCOUNT && target.length < sizeof folded)
        target = (struct slice){folded, write_name(folded, target, true)};
    return hash_bytes(target.data, target.length);
}

static struct override_node *find(const struct override_table *table, const struct override *wanted)
{
    for (struct table_node *node = table_find(&table->nodes, target_hash(wanted)); node;
         node = table_find_next(node)) {
        struct override_node *held = CONTAINER_OF(node, struct override_node, node);
        const struct override *override = &held->override;

        if (override->scope == wanted->scope &&
            (wanted->scope != OVERRIDE_ACCOUNT ? slice_equal_fold(override->target, wanted->target)
                                               : slice_equal(override->target, wanted->target)) &&
            (!wanted->limit.length || slice_equal_fold(override->limit, wanted->limit)))
            return held;
    }
    return NULL;
}

struct override_table *override_table_create(void)
{
    struct override_table *table = spread_lock_allocate(sizeof *table);

    if (table && table_reserve(&table->nodes)) {
        spread_lock_init(&table->lock);
        return table;
    }
    free(table);
    return NULL;
}

void override_table_destroy(struct override_table *table)
{
    if (!table)
        return;
    table_free(&table->nodes, table_free_node, NULL);
    schedule_free(&table->endings);
    free(table);
}

bool override_table_find(struct override_table *table, struct override *wanted, int64_t now_us)
{
    if (!atomic_load_explicit(&table->counts[wanted->scope], memory_order_relaxed))
        return false;

    pthread_mutex_t *reading = spread_lock_read(&table->lock);
    const struct override_node *held = find(table, wanted);
    bool in_force = held && held->override.values.until_us > now_us;

    if (in_force)
        wanted->values = held->override.values;
    pthread_mutex_unlock(reading);
    return in_force;
}

struct tour {
    int64_t now_us;
    override_visitor *visit;
    void *context;
};

static void show(struct table_node *node, void *context)
{
    const struct tour *tour = context;
    const struct override *override = &CONTAINER_OF(node, struct override_node, node)->override;

    if (override->values.until_us > tour->now_us)
        tour->visit(tour->context, override);
}

void override_table_visit(struct override_table *table, int64_t now_us, override_visitor *visit,
                          void *context)
{
    size_t cursor = 0;

    spread_lock_own(&table->lock);
    table_scan(&table->nodes, &cursor, SIZE_MAX, show, &(struct tour){now_us, visit, context});
    spread_lock_disown(&table->lock);
}

static struct slice copy_name(char *text, struct slice name)
{
    text[write_name(text, name, false)] = '\0';
    return (struct slice){text, name.length};
}

int override_table_prepare(struct override_table *table, const struct override *override,
                           struct override_node **node, struct error *error)
{
    struct override_node *copy =
        calloc(1, sizeof *copy + override->target.length + override->limit.length + 2);
    int result = 0;

    spread_lock_own(&table->lock);
    if (table->nodes.count >= STORE_OVERRIDES_MAX && !find(table, override))
        result = error_set(error, ENOSPC, "there are %d overrides, the most there can be",
                           STORE_OVERRIDES_MAX);
    else if (!copy || !schedule_reserve(&table->endings, table->nodes.count + table->prepared + 1))
        result = error_no_memory(error);
    else
        table->prepared++;
    spread_lock_disown(&table->lock);
    if (result < 0) {
        free(copy);
        return result;
    }
    copy->override = *override;
    copy->override.target = copy_name(copy->text, override->target);
    copy->override.limit = copy_name(copy->text + override->target.length + 1, override->limit);
    *node = copy;
    return 0;
}

static void drop(struct override_table *table, struct override_node *held)
{
    table->counts[held->override.scope]--;
    schedule_cancel(&table->endings, &held->place);
    table_remove(&table->nodes, &held->node);
    free(held);
}

static bool values_equal(const struct override_values *a, const struct override_values *b)
{
    return a->rate.count == b->rate.count && a->rate.period_s == b->rate.period_s &&
           a->burst == b->burst && a->until_us == b->until_us;
}

bool override_table_commit(struct override_table *table, struct override_node *node)
{
    spread_lock_write(&table->lock);

    struct override_node *former = find(table, &node->override);
    bool changed = !former || !values_equal(&former->override.values, &node->override.values);

    /* Counted first, so that a reader never finds the scope empty in between. */
    table->counts[node->override.scope]++;
    if (former)
        drop(table, former);
    table->prepared--;
    node->mark = table->mark;
    table_insert(&table->nodes, &node->node, target_hash(&node->override));
    schedule_set(&table->endings, &node->place, node->override.values.until_us);
    spread_lock_unwrite(&table->lock);
    return changed;
}

void override_table_abandon(struct override_table *table, struct override_node *node)
{
    spread_lock_own(&table->lock);
    table->prepared--;
    spread_lock_disown(&table->lock);
    free(node);
}

bool override_table_remove(struct override_table *table, const struct override *override)
{
    bool removed = false;

    spread_lock_write(&table->lock);
    for (struct override_node *held; (held = find(table, override)); removed = true)
        drop(table, held);
    spread_lock_unwrite(&table->lock);
    return removed;
}

bool override_table_expire(struct override_table *table, int64_t now_us)
{
    size_t steps = 0;

    spread_lock_own(&table->lock);

    uint32_t *place = schedule_due(&table->endings, now_us);
    spread_lock_disown(&table->lock);
    if (!place)
        return false;

    spread_lock_write(&table->lock);
    while ((place = schedule_due(&table->endings, now_us))) {
        drop(table, CONTAINER_OF(place, struct override_node, place));
        spread_lock_pause(&table->lock, steps++);
    }
    spread_lock_unwrite(&table->lock);
    return steps > 0;
}

void override_table_mark(struct override_table *table)
{
    spread_lock_own(&table->lock);
    table->mark++;
    spread_lock_disown(&table->lock);
}

static void drop_if_marked(struct table_node *node, void *context)
{
    struct override_table *table = context;
    struct override_node *held = CONTAINER_OF(node, struct override_node, node);

    if (held->mark != table->mark)
        drop(table, held);
}

bool override_table_remove_marked(struct override_table *table)
{
    size_t cursor = 0;
    size_t count = override_table_count(table);

    spread_lock_write(&table->lock);
    while (table_scan(&table->nodes, &cursor, 1, drop_if_marked, table))
        spread_lock_pause(&table->lock, cursor);
    spread_lock_unwrite(&table->lock);
    return override_table_count(table) != count;
}

size_t override_table_count(struct override_table *table)
{
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(table->counts); i++)
        count += table->counts[i];
    return count;
}

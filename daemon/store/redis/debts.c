#include "store/redis/debts.h"

#include <stdlib.h>

#include "base/log.h"

enum { RETRY_MS = 50, REPAYMENTS_MAX = 256 };

struct debt {
    struct table_node node;
    TAILQ_ENTRY(debt) queue; /* unless it is being repaid */
    bool being_repaid, grew_meanwhile;
    struct limit_rule rule;
    struct counter_name name;
    uint32_t repaid;
    /* A window of its own, so that what has ended is not owed. A bucket's is one that never ends.
     */
    struct buffer tally;
    char text[];
};

struct repayment {
    struct charge charge;
    struct limit_check check;
    struct debt *debt;
    struct debts *debts;
};

struct debts {
    struct batcher *batcher;
    struct table table;
    TAILQ_HEAD(, debt) queue;
    size_t repayments;
    uv_timer_t timer;
};

static void repay_some(struct debts *debts, size_t count);

static struct limit_rule tally_rule(const struct debt *debt)
{
    struct limit_rule rule = {debt->rule.kind, debt->rule.rate, .size = RATE_COUNT_MAX};

    if (rule.kind == LIMIT_BUCKET)
        rule.rate = (struct rate){1, RATE_PERIOD_MAX_S};
    return rule;
}

/* Adds `cost` and returns what is owed. */
static uint32_t update_tally(struct debt *debt, uint32_t cost, int64_t now_us)
{
    struct limit_rule rule = tally_rule(debt);
    struct counter counter;

    counter_start(&counter, &rule, now_us);
    if (debt->tally.length)
        memcpy(&counter, debt->tally.data, debt->tally.length);
    counter_advance(&counter, &rule, now_us);
    counter_charge(&counter, cost);

    const void *end = rule.kind == LIMIT_ROLLING
                          ? (void *)&counter.rolling.slots[counter.rolling.length]
                          : (void *)(&counter.bucket + 1);
    uint32_t used = RATE_COUNT_MAX - counter_remaining(&counter, &rule);

    debt->tally.length = 0;
    buffer_append(&debt->tally,
                  (struct slice){(char *)&counter, (size_t)((const char *)end - (char *)&counter)});
    return used - MIN(used, debt->repaid);
}

static struct debt *find(struct debts *debts, uint64_t hash)
{
    struct table_node *node = table_find(&debts->table, hash);

    return node ? CONTAINER_OF(node, struct debt, node) : NULL;
}

static void free_debt(struct table_node *node, void *context UNUSED)
{
    struct debt *debt = CONTAINER_OF(node, struct debt, node);

    buffer_free(&debt->tally);
    free(debt);
}

static void cancel(struct debts *debts, struct debt *debt)
{
    table_remove(&debts->table, &debt->node);
    free_debt(&debt->node, NULL);
}

static struct debt *open_debt(struct debts *debts, const struct counter_name *name, uint64_t hash)
{
    size_t length = name->limit.length + name->subject.id.length + name->subject.account.length;
    struct debt *debt = debts->table.count < DEBTS_MAX ? calloc(1, sizeof *debt + length) : NULL;

    if (!debt || !table_insert(&debts->table, &debt->node, hash)) {
        free(debt);
        debts->batcher->redis->health.failures++;
        log_warning_rarely("too many counters were charged without Redis to add them all later");
        return NULL;
    }
    struct slice *parts[] = {&debt->name.limit, &debt->name.subject.id,
                             &debt->name.subject.account};
    char *end = debt->text;

    debt->name = *name;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i]->length)
            parts[i]->data = memcpy(end, parts[i]->data, parts[i]->length);
        end += parts[i]->length;
    }
    TAILQ_INSERT_TAIL(&debts->queue, debt, queue);
    return debt;
}

static void on_repaid(struct charge *charge)
{
    struct repayment *repayment = CONTAINER_OF(charge, struct repayment, charge);
    struct debts *debts = repayment->debts;
    struct debt *debt = repayment->debt;
    /* One that may have been applied is not sent again. */
    bool stands = charge->fate == CALL_NOT_RUN || charge->fate == CALL_MISCONFIGURED;
    bool answered = charge->fate == CALL_ANSWERED;

    debt->being_repaid = false;
    debt->repaid += stands ? 0 : repayment->check.cost;
    if (stands || debt->grew_meanwhile)
        TAILQ_INSERT_TAIL(&debts->queue, debt, queue);
    else
        cancel(debts, debt);
    buffer_free(&charge->keys);
    free(repayment);
    debts->repayments--;
    if (answered)
        repay_some(debts, 2);
}

static void repay(struct debts *debts, struct debt *debt)
{
    struct redis_store *redis = debts->batcher->redis;
    uint32_t owed = update_tally(debt, 0, store_clock_us(redis->store));

    if (owed == 0) {
        TAILQ_REMOVE(&debts->queue, debt, queue);
        cancel(debts, debt);
        return;
    }
    struct repayment *repayment = malloc(sizeof *repayment);

    if (!repayment)
        return;
    *repayment = (struct repayment){
        .charge = {DECISION_FORCE, 1, &debt->name, &repayment->check, .done = on_repaid},
        .check = {.rule = debt->rule, .cost = owed},
        .debt = debt,
        .debts = debts,
    };
    if (!charge_name_keys(&repayment->charge, redis)) {
        free(repayment);
        return;
    }
    TAILQ_REMOVE(&debts->queue, debt, queue);
    debt->being_repaid = true;
    debt->grew_meanwhile = false;
    debts->repayments++;
    batcher_add(debts->batcher, &repayment->charge);
}

static void repay_some(struct debts *debts, size_t count)
{
    for (; count && debts->repayments < REPAYMENTS_MAX && !TAILQ_EMPTY(&debts->queue); count--)
        repay(debts, TAILQ_FIRST(&debts->queue));
}

/* While Redis stays away, this also works through the debts and drops those that have ended. */
static void on_timer(uv_timer_t *timer)
{
    struct debts *debts = CONTAINER_OF(timer, struct debts, timer);

    repay_some(debts, REPAYMENTS_MAX);
    if (debts->table.count == 0)
        uv_timer_stop(timer);
}

struct debts *debts_create(struct batcher *batcher)
{
    struct debts *debts = calloc(1, sizeof *debts);

    if (!debts)
        return NULL;
    debts->batcher = batcher;
    TAILQ_INIT(&debts->queue);
    uv_timer_init(&batcher->reactor->loop, &debts->timer);
    return debts;
}

static void on_closed(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct debts, timer));
}

void debts_destroy(struct debts *debts)
{
    if (!debts)
        return;
    table_free(&debts->table, free_debt, NULL);
    uv_close((uv_handle_t *)&debts->timer, on_closed);
}

void debts_add(struct debts *debts, const struct charge *charge)
{
    for (size_t i = 0; i < charge->count; i++) {
        if (!charge_took(charge, i))
            continue;

        struct debt *debt = find(debts, charge->key[i].hash);

        if (!debt && !(debt = open_debt(debts, &charge->names[i], charge->key[i].hash)))
            continue;
        debt->rule = charge->checks[i].rule;
        debt->grew_meanwhile = true;
        update_tally(debt, charge->checks[i].cost, charge->now_us);
    }
    if (debts->table.count && !uv_is_active((uv_handle_t *)&debts->timer))
        uv_timer_start(&debts->timer, on_timer, RETRY_MS, RETRY_MS);
}

void debts_repay_before(struct debts *debts, const struct charge *charge)
{
    for (size_t i = 0; debts->table.count && i < charge->count; i++) {
        struct debt *debt = find(debts, charge->key[i].hash);

        if (debt && !debt->being_repaid)
            repay(debts, debt);
    }
}

#include "kernel/status.h"

#include "kernel/state.h"
#include "kernel/tables.h"

static const struct {
    const char *name, *help;
} OUTCOMES[OUTCOME_COUNT] = {
#define ROW(id, name, help) {name, help},
    PACKET_OUTCOMES(ROW)
#undef ROW
};

const char *kernel_mode_name(enum kernel_mode mode)
{
    static const char *const NAMES[] = {[KERNEL_AUTO] = "auto",
                                        [KERNEL_XDP] = "xdp",
                                        [KERNEL_XDP_GENERIC] = "xdp-generic",
                                        [KERNEL_TC] = "tc"};

    return NAMES[mode];
}

const char *kernel_outcome_name(enum packet_outcome outcome)
{
    return OUTCOMES[outcome].name;
}

const char *kernel_outcome_help(enum packet_outcome outcome)
{
    return OUTCOMES[outcome].help;
}

static void read_packet_counts(const struct program *program, struct kernel_status *status)
{
    struct filter_counters counters;

    program_read_counters(program, &counters);
    for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        status->packets[outcome] = counters.packets[outcome];
        status->would_drop[outcome] = counters.would_drop[outcome];
        status->would_drop_total += counters.would_drop[outcome];
        if (outcome < OUTCOME_FIRST_DROP)
            status->passed_total += counters.packets[outcome];
        else
            status->dropped_total += counters.packets[outcome];
    }
    status->passed_total += status->would_drop_total;
    status->evictions = counters.evictions;
}

void kernel_read_status(struct kernel *kernel, struct kernel_status *status)
{
    const struct program *program = &kernel->program;
    size_t list_bytes = (LIST_ENTRIES_MAX + 1) * sizeof(struct list_entry) +
                        sizeof(struct list_chains) + LIST_FAMILY_COUNT * sizeof(struct list_screen);

    *status = (struct kernel_status){
        .bans = kernel->lists.bans,
        .allows = kernel->lists.allows,
        .listed_max = LIST_ENTRIES_MAX,
        .buckets = tables_count_buckets(program),
        .buckets_max = BUCKET_TABLES * BUCKET_SETS * BUCKET_WAYS,
        .served = tables_count_served(program),
        .served_max = SERVED_SETS * SERVED_WAYS,
        .memory_bytes = program->memory_bytes - list_bytes,
        .list_memory_bytes = list_bytes,
    };
    status->listed = status->bans + status->allows + kernel->lists.exempt;
    read_packet_counts(program, status);

    pthread_mutex_lock(&kernel->lock);
    for (size_t i = 0; i < kernel->interface_count; i++)
        status->interfaces[i] = kernel->interfaces[i].status;
    status->interface_count = kernel->interface_count;
    memcpy(status->ports, kernel->ports, sizeof status->ports);
    status->port_count = kernel->port_count;
    memcpy(status->limits, kernel->limits, sizeof status->limits);
    status->shadow = program_rules(program)->shadow;
    pthread_mutex_unlock(&kernel->lock);
}

/* Inserts into a list that is sorted by drops, and returns its new length. */
static size_t rank_source(struct kernel_source *sources, size_t count,
                          const struct kernel_source *source)
{
    size_t place = count;

    for (; place && sources[place - 1].dropped < source->dropped; place--) {
        if (place < KERNEL_SOURCES_MAX)
            sources[place] = sources[place - 1];
    }
    if (place < KERNEL_SOURCES_MAX)
        sources[place] = *source;
    return MIN(count + 1, KERNEL_SOURCES_MAX);
}

size_t kernel_heaviest_sources(struct kernel *kernel,
                               struct kernel_source sources[static KERNEL_SOURCES_MAX])
{
    const struct program *program = &kernel->program;
    int64_t now_ns = program_now_ns(program);
    size_t count = 0;

    pthread_mutex_lock(&kernel->lock);
    unsigned ipv6_prefix = kernel->ipv6_prefix;

    pthread_mutex_unlock(&kernel->lock);
    for (size_t i = 0; i < SOURCES; i++) {
        struct dropped_source seen = program->sources[i];

        if (!seen.dropped || now_ns - seen.last_ns >= SOURCE_FOR_NS ||
            seen.outcome < OUTCOME_FIRST_DROP ||
            seen.hash != filter_hash(&program->control->key, seen.client, 0))
            continue;

        struct address address = filter_address_to(seen.client);
        struct kernel_source source = {seen.dropped, (enum packet_outcome)seen.outcome,
                                       prefix_of_client(&address, ipv6_prefix)};

        count = rank_source(sources, count, &source);
    }
    return count;
}

static void read_balance(const struct kernel *kernel, enum filter_limit_id id,
                         const struct address *address, struct kernel_balance *balance)
{
    const struct filter_limit *limit = &program_rules(&kernel->program)->limits[id];

    balance->limit = kernel->limits[id];
    if (!balance->limit.on)
        return;

    int64_t credit_ns = MAX(limit->depth_ns - tables_debt_ns(&kernel->program, id, address), 0);

    balance->remaining = (uint32_t)(credit_ns / limit->interval_ns);
    if (!balance->remaining)
        balance->wait_us = (limit->interval_ns - credit_ns + 999) / 1000;
}

static bool refuses(const struct kernel_explanation *explanation, enum kernel_limit limit)
{
    return explanation->balances[limit].applies && !explanation->balances[limit].remaining;
}

/* In the order that the program tries them. */
static enum packet_outcome connection_outcome(const struct kernel_explanation *explanation)
{
    if (refuses(explanation, KERNEL_NEWCOMERS))
        return OUTCOME_NEWCOMERS;
    if (refuses(explanation, KERNEL_CONNECTIONS))
        return OUTCOME_CONNECTIONS;
    if (refuses(explanation, KERNEL_PREFIX_CONNECTIONS))
        return OUTCOME_PREFIX_CONNECTIONS;
    return OUTCOME_WITHIN_LIMITS;
}

void kernel_explain(struct kernel *kernel, const struct address *address,
                    struct kernel_explanation *explanation)
{
    struct list_edit entry = {0};
    bool allowed = lists_find_covering(&kernel->lists, address, LIST_ALLOW | LIST_EXEMPT, &entry);
    bool banned = !allowed && lists_find_covering(&kernel->lists, address, LIST_BAN, &entry);

    *explanation = (struct kernel_explanation){
        .entry = entry.prefix,
        .until_us = entry.until_us,
        .exempt = entry.kind == LIST_EXEMPT,
        .served = tables_is_served(&kernel->program, address),
    };
    pthread_mutex_lock(&kernel->lock);
    explanation->shadow = program_rules(&kernel->program)->shadow;
    for (enum filter_limit_id id = 0; id < FILTER_LIMIT_COUNT; id++) {
        struct kernel_balance *balance = &explanation->balances[id];
        bool for_newcomers = id == FILTER_PREFIX_CONNECTIONS || id == FILTER_NEWCOMERS;

        read_balance(kernel, id, address, balance);
        balance->applies = balance->limit.on && !allowed && !(for_newcomers && explanation->served);
    }
    pthread_mutex_unlock(&kernel->lock);

    if (allowed || banned) {
        explanation->connection = explanation->packet = allowed ? OUTCOME_ALLOWED : OUTCOME_BANNED;
        return;
    }
    explanation->connection = connection_outcome(explanation);
    explanation->packet =
        refuses(explanation, KERNEL_PACKETS) ? OUTCOME_PACKETS : OUTCOME_WITHIN_LIMITS;
}

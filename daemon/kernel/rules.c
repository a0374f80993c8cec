#include "kernel/rules.h"

#include "kernel/tables.h"

/* Some 70 years. It keeps sums of times far from overflowing. */
#define DEPTH_MAX_NS (INT64_C(1) << 61)

_Static_assert((int)KERNEL_CONNECTIONS == FILTER_CONNECTIONS &&
                   (int)KERNEL_PACKETS == FILTER_PACKETS &&
                   (int)KERNEL_PREFIX_CONNECTIONS == FILTER_PREFIX_CONNECTIONS &&
                   (int)KERNEL_NEWCOMERS == FILTER_NEWCOMERS,
               "the daemon and the program number the limits alike");

/* A default is at least `for_each_request` times what the HTTP limits allow one client. */
static const struct {
    const char *name;
    uint32_t per_s, burst, for_each_request;
} LIMITS[KERNEL_LIMIT_COUNT] = {
    [KERNEL_CONNECTIONS] = {"connections", 1000, 4000, 2},
    [KERNEL_PACKETS] = {"packets", 50000, 100000, 50},
    [KERNEL_PREFIX_CONNECTIONS] = {"prefix_connections", 5000, 20000, 10},
    [KERNEL_NEWCOMERS] = {"newcomers", 0, 0, 0},
};

const char *kernel_limit_name(enum kernel_limit limit)
{
    return LIMITS[limit].name;
}

static uint32_t at_least(uint32_t floor, uint64_t wanted)
{
    return (uint32_t)MAX(floor, MIN(wanted, RATE_COUNT_MAX));
}

static int64_t interval_ns(struct rate rate)
{
    return MAX(rate.period_s * FILTER_NS_PER_S / rate.count, 1);
}

static int resolve_limit(const struct kernel_settings *settings, enum kernel_limit id,
                         int64_t tick_ns, struct kernel_limit_status *limit, struct error *error)
{
    const struct kernel_bucket *given = &settings->limits[id];
    uint64_t factor = LIMITS[id].for_each_request;
    bool has_rate = given->state == KERNEL_BUCKET_SET && given->rate.count;
    bool has_burst = given->state == KERNEL_BUCKET_SET && given->burst;
    struct rate rate = {at_least(LIMITS[id].per_s, factor * settings->http_peak_per_s), 1};
    uint32_t burst = at_least(LIMITS[id].burst, factor * settings->http_peak_burst);

    if (has_rate)
        rate = given->rate;
    if (has_rate || has_burst)
        burst = has_burst ? given->burst : rate.count;
    if (rate.period_s == RATE_MONTH)
        return error_set(error, EINVAL, "a bucket cannot refill by the month; write \"%u/30d\"",
                         rate.count);
    if (has_burst && !rate.count)
        return error_set(error, EINVAL, "a burst needs a rate, such as \"10000/s\"");

    *limit = (struct kernel_limit_status){.is_default = given->state == KERNEL_BUCKET_DEFAULT};
    if (given->state == KERNEL_BUCKET_OFF || !rate.count)
        return 0;

    /* Tokens arrive a tick's worth at a time, and a smaller bucket would spill them. */
    int64_t each_ns = interval_ns(rate);

    burst = at_least(burst, (uint64_t)((2 * tick_ns + each_ns - 1) / each_ns));
    limit->on = true;
    limit->rate = rate;
    limit->burst = (uint32_t)MIN(burst, DEPTH_MAX_NS / each_ns);
    return 0;
}

int rules_resolve(const struct kernel_settings *settings, int64_t tick_ns,
                  struct kernel_limit_status limits[static KERNEL_LIMIT_COUNT], struct error *error)
{
    if (settings->port_count > KERNEL_PORTS_MAX)
        return error_set(error, EINVAL, "kernel.ports: at most %d ports can be protected",
                         KERNEL_PORTS_MAX);
    for (enum kernel_limit id = 0; id < KERNEL_LIMIT_COUNT; id++) {
        int result = resolve_limit(settings, id, tick_ns, &limits[id], error);

        if (result < 0)
            return error_locate(error, result, "kernel.limits.%s", LIMITS[id].name);
    }
    return 0;
}

void rules_publish(struct program *program, const struct kernel_settings *settings,
                   const struct kernel_limit_status limits[static KERNEL_LIMIT_COUNT])
{
    struct filter_control *control = program->control;
    const struct filter_rules *old = program_rules(program);
    struct filter_rules rules = {.client_mask = filter_address_mask(settings->ipv6_prefix),
                                 .shadow = settings->shadow};

    for (size_t i = 0; i < settings->port_count; i++)
        rules.ports[settings->ports[i] / 64] |= 1ULL << settings->ports[i] % 64;
    for (size_t id = 0; id < KERNEL_LIMIT_COUNT; id++) {
        int64_t each_ns = limits[id].on ? interval_ns(limits[id].rate) : 0;

        rules.limits[id] = (struct filter_limit){each_ns, each_ns * limits[id].burst};
    }
    control->rules[!control->active] = rules;
    SHARED_STORE(control->active, !control->active);

    for (enum filter_limit_id id = 0; id < FILTER_LIMIT_COUNT; id++) {
        if (old->limits[id].interval_ns &&
            memcmp(&old->limits[id], &rules.limits[id], sizeof *rules.limits) != 0)
            tables_convert_buckets(program, id, &old->limits[id], &rules.limits[id]);
    }
}

#include "main/filter.h"

#include <stdlib.h>

#include "base/log.h"
#include "gate/allowance.h"
#include "kernel/status.h"
#include "store/admin.h"

static void free_prefixes(struct prefix **prefixes)
{
    free(*prefixes);
}

/* The caller frees `*exempt`, which the settings point to. */
static int read_policy(const struct policy *policy, struct kernel_settings *settings,
                       struct prefix **exempt, struct error *error)
{
    const struct prefix_set *sets[] = {&policy->allow, &policy->trusted_proxies};

    *exempt = calloc(sets[0]->count + sets[1]->count + 1, sizeof **exempt);
    if (!*exempt)
        return error_no_memory(error);
    *settings = (struct kernel_settings){.shadow = policy->shadow,
                                         .ipv6_prefix = policy->ipv6_prefix,
                                         .ports = policy->kernel.ports,
                                         .port_count = policy->kernel.port_count,
                                         .exempt = *exempt};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        for (size_t j = 0; j < sets[i]->count; j++)
            (*exempt)[settings->exempt_count++] = sets[i]->items[j];
    for (size_t i = 0; i < KERNEL_LIMIT_COUNT; i++) {
        const struct kernel_limit_policy *limit = &policy->kernel.limits[i];

        settings->limits[i] = (struct kernel_bucket){.rate = limit->rate, .burst = limit->burst};
        if (limit->is_set || limit->is_off)
            settings->limits[i].state = limit->is_off ? KERNEL_BUCKET_OFF : KERNEL_BUCKET_SET;
    }
    return 0;
}

int filter_open(const struct policy *policy, struct kernel **kernel, struct error *error)
{
    CLEANUP(free_prefixes) struct prefix *exempt = NULL;
    struct kernel_settings settings;

    if (policy->kernel.interface_count == 0)
        return 0;

    int result = read_policy(policy, &settings, &exempt, error);
    return result < 0 ? result : kernel_open(&settings, kernel, error);
}

static const enum kernel_mode MODES[] = {[ATTACH_AUTO] = KERNEL_AUTO,
                                         [ATTACH_XDP] = KERNEL_XDP,
                                         [ATTACH_XDP_GENERIC] = KERNEL_XDP_GENERIC,
                                         [ATTACH_TC] = KERNEL_TC};

uint64_t filter_needed_capabilities(const struct policy *policy)
{
    const struct kernel_policy *kernel = &policy->kernel;

    return kernel->interface_count
               ? kernel_needed_capabilities(kernel->interfaces, kernel->interface_count,
                                            MODES[kernel->mode])
               : 0;
}

int filter_attach(struct kernel *kernel, const struct policy *policy, struct descriptors *inherited,
                  struct error *error)
{
    int links[KERNEL_INTERFACES_MAX];
    size_t count = 0;
    struct kernel_status status;

    while (count < COUNT_OF(links) &&
           (links[count] = descriptors_take(inherited, PURPOSE_KERNEL_LINK)) >= 0)
        count++;

    int result = kernel_attach(kernel, policy->kernel.interfaces, policy->kernel.interface_count,
                               MODES[policy->kernel.mode], links, count, error);
    if (result < 0)
        return result;
    kernel_read_status(kernel, &status);
    for (size_t i = 0; i < status.interface_count; i++)
        log_info("filtering packets on %s with %s", status.interfaces[i].name,
                 kernel_mode_name(status.interfaces[i].mode));
    return 0;
}

static void apply_override(void *context, const struct override *override)
{
    struct kernel_settings *settings = context;

    for (enum kernel_limit i = 0; override->scope == OVERRIDE_KERNEL && i < KERNEL_LIMIT_COUNT;
         i++) {
        struct kernel_bucket *bucket = &settings->limits[i];

        if (!slice_equal_fold(override->limit, slice_of(kernel_limit_name(i))))
            continue;
        bucket->state = KERNEL_BUCKET_SET;
        if (override->values.rate.count)
            bucket->rate = override->values.rate;
        if (override->values.burst)
            bucket->burst = override->values.burst;
    }
}

static bool listens_alike(const struct policy *a, const struct policy *b)
{
    bool alike = a->listener_count == b->listener_count;

    for (size_t i = 0; alike && i < a->listener_count; i++)
        alike = endpoint_equal(&a->listeners[i].address, &b->listeners[i].address);
    return alike;
}

int filter_configure(struct kernel *kernel, const struct policy *policy,
                     const struct policy *opened, struct store *store, struct error *error)
{
    CLEANUP(free_prefixes) struct prefix *exempt = NULL;
    struct kernel_settings settings;

    if (!kernel)
        return 0;

    int result = read_policy(policy, &settings, &exempt, error);
    if (result < 0)
        return result;

    /* Until the restart that moves the listeners, the ports that they are on stay guarded. */
    if (!listens_alike(policy, opened) || settings.port_count == 0) {
        settings.ports = opened->kernel.ports;
        settings.port_count = opened->kernel.port_count;
    }
    struct allowance_peak peak = allowance_find_peak(policy, store);

    settings.http_peak_per_s = peak.per_s;
    settings.http_peak_burst = peak.burst;
    store_visit_overrides(store, apply_override, &settings);
    return kernel_configure(kernel, &settings, error);
}

int filter_change_access(struct kernel *kernel, const struct access_entry *entries, size_t count,
                         struct error *error)
{
    if (!kernel || count == 0)
        return 0;

    struct kernel_list_change *changes = calloc(count, sizeof *changes);
    if (!changes)
        return error_no_memory(error);

    for (size_t i = 0; i < count; i++)
        changes[i] =
            (struct kernel_list_change){entries[i].list == ACCESS_BAN ? KERNEL_BANS : KERNEL_ALLOWS,
                                        entries[i].prefix, entries[i].until_us};

    int result = kernel_change_lists(kernel, changes, count, error);
    free(changes);
    return result;
}

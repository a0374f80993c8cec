/* The fields that a reload cannot apply. */
#include "policy/policy.h"

static bool same_string(const char *a, const char *b)
{
    return slice_equal(slice_of(a), slice_of(b));
}

static bool same_strings(const char *const *a, size_t a_count, const char *const *b, size_t b_count)
{
    size_t i = 0;

    while (i < a_count && i < b_count && same_string(a[i], b[i]))
        i++;
    return i == a_count && i == b_count;
}

/* Certificates may change. Whether there are any may not. */
static bool same_listener(const struct listener_policy *a, const struct listener_policy *b)
{
    return endpoint_equal(&a->address, &b->address) && a->decide == b->decide &&
           a->proxy_protocol == b->proxy_protocol && !a->tls_count == !b->tls_count;
}

static bool same_listeners(const struct policy *a, const struct policy *b)
{
    for (size_t i = 0; i < a->listener_count; i++) {
        size_t j = 0;

        while (j < b->listener_count && !same_listener(&a->listeners[i], &b->listeners[j]))
            j++;
        if (j == b->listener_count)
            return false;
    }
    return a->listener_count == b->listener_count;
}

static bool same_redis(const struct redis_policy *a, const struct redis_policy *b)
{
    return a->enabled == b->enabled && same_string(a->url, b->url) &&
           same_strings(a->sentinels, a->sentinel_count, b->sentinels, b->sentinel_count) &&
           same_string(a->master, b->master) && a->cluster == b->cluster &&
           same_string(a->prefix, b->prefix) && slice_equal(a->ca_pem, b->ca_pem) &&
           a->timeout_ms == b->timeout_ms && a->on_failure == b->on_failure;
}

void policy_list_restart_fields(const struct policy *running, const struct policy *loaded,
                                struct buffer *names)
{
    const struct {
        const char *name;
        bool is_same;
    } fields[] = {
        {"listen", same_listeners(running, loaded)},
        {"state_dir", same_string(running->state_dir, loaded->state_dir)},
        {"control", endpoint_equal(&running->control, &loaded->control)},
        {"monitor", endpoint_equal(&running->monitor, &loaded->monitor)},
        {"workers", running->workers == loaded->workers},
        {"user", same_string(running->user, loaded->user)},
        {"redis", same_redis(&running->redis, &loaded->redis)},
        {"max_counters", running->max_counters == loaded->max_counters},
        {"kernel.interfaces",
         same_strings(running->kernel.interfaces, running->kernel.interface_count,
                      loaded->kernel.interfaces, loaded->kernel.interface_count)},
        {"kernel.mode", running->kernel.mode == loaded->kernel.mode},
    };
    const char *separator = "";

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!fields[i].is_same) {
            buffer_printf(names, "%s%s", separator, fields[i].name);
            separator = ", ";
        }
    }
}

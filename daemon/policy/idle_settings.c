/* Warns of settings that are valid alone, but that the rest of the file keeps from working. */
#include "policy/sections.h"

static bool has_decide_listener(const struct policy *policy)
{
    for (size_t i = 0; i < policy->listener_count; i++)
        if (policy->listeners[i].decide)
            return true;
    return false;
}

/* The reader's place is the limit's plan or route. */
static void check_limits(struct reader *reader, struct limit_list limits, bool reads_keys)
{
    size_t place_length = reader->place.length;

    FOR_EACH (limit, limits.items, limits.count) {
        buffer_printf(&reader->place, ".limits.%s", limit->name.data);
        if (limit->count_status_count && has_decide_listener(reader->policy))
            reader_warn(reader, "a decide listener never sees the upstream's status, so this limit "
                                "counts none of its requests; send them through a proxy listener");
        if (!reads_keys && (limit->per == PER_KEY || limit->per == PER_ACCOUNT))
            reader_warn(reader, "the route reads no key, so this limit counts addresses; add "
                                "\"auth\" to the route, or write \"per\": \"address\"");
        reader->place.length = place_length;
    }
}

void idle_settings_warn(struct reader *reader)
{
    const struct policy *policy = reader->policy;
    bool reads_keys = false;

    FOR_EACH (route, policy->routes, policy->route_count) {
        buffer_printf(&reader->place, "routes[%zu]", route->index);
        check_limits(reader, route->limits, route->auth != AUTH_NONE);
        reader->place.length = 0;
        reads_keys |= route->auth != AUTH_NONE;
    }
    for (size_t i = 0; i < policy->plan_count; i++) {
        buffer_printf(&reader->place, "plans.%s", policy->plans[i].name.data);
        check_limits(reader, policy->plans[i].limits, true);
        reader->place.length = 0;
    }
    if (policy->plan_count && !reads_keys)
        reader_warn(reader, "plans: no route has \"auth\", so no key is read and no plan applies");
    if (policy->keys.unknown && has_decide_listener(policy))
        reader_warn(reader, "keys.unknown: a decide listener never sees the upstream's 401s, so "
                            "only a per-address limit on that plan stops made-up keys");
}

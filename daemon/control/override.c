#include "control/override.h"

#include "control/limits.h"
#include "control/override_check.h"

static int read_place(struct call *call, struct override *override)
{
    size_t count = 0;

    override->limit = slice_of(call_argument(call, "limit"));
    for (enum override_scope scope = OVERRIDE_PLAN; scope <= OVERRIDE_KERNEL; scope++) {
        const char *target = call_argument(call, limits_scope_name(scope));

        if (!target)
            continue;
        override->scope = scope;
        override->target = scope == OVERRIDE_KERNEL ? SLICE("") : slice_of(target);
        count++;
    }
    if (count != 1)
        return error_set(&call->error, EINVAL, "give exactly one of plan, account, route, kernel");
    return 0;
}

static int read_values(struct call *call, struct override_values *values)
{
    const char *rate = call_argument(call, "rate");
    int result = call_number(call, "burst", RATE_COUNT_MAX, &values->burst);

    if (result == 0 && rate)
        result = rate_parse(slice_of(rate), &values->rate, &call->error);
    if (result == 0 && !rate && !values->burst)
        return error_set(&call->error, EINVAL, "give a rate, a burst or both");
    return result == 0 ? call_deadline(call, &values->until_us) : result;
}

static void warn_of_loss(struct call *call, const struct override *override)
{
    CLEANUP(buffer_free) struct buffer options = {0};
    struct override earlier = *override;
    const struct override_values *old = &earlier.values;
    const struct override_values *new = &override->values;
    char rate[RATE_TEXT_MAX];

    if (!store_get_override(call->daemon->store, &earlier))
        return;

    bool is_cut_short = old->until_us == STORE_FOREVER && new->until_us != STORE_FOREVER;
    bool loses_a_number = (old->rate.count && !new->rate.count) || (old->burst && !new->burst);
    if (!is_cut_short && !loses_a_number)
        return;
    if (old->rate.count)
        buffer_printf(&options, " --rate %s", rate_format(old->rate, rate));
    if (old->burst)
        buffer_printf(&options, " --burst %u", old->burst);
    call_warn(call, "this replaces an override, which will not come back by itself:%.*s",
              SLICE_PRINT(buffer_slice(&options)));
}

int override_set(struct call *call)
{
    struct store *store = call->daemon->store;
    struct override override = {0};
    int result = read_place(call, &override);

    if (result == 0)
        result = read_values(call, &override.values);
    if (result == 0)
        result = override_check(call, &override);
    if (result != 0)
        return result;
    warn_of_loss(call, &override);
    result = store_put_override(store, &override, &call->error);
    if (result != 0)
        return result;
    limits_put_place(&call->reply, &override);
    limits_put_numbers(&call->reply, override.values.rate, override.values.burst);
    call_put_deadline(call, override.values.until_us);
    return 0;
}

/* The store is asked first, since the file may have lost the override's limit. */
int override_reset(struct call *call)
{
    struct store *store = call->daemon->store;
    struct override place = {0};
    int result = read_place(call, &place);

    if (result != 0)
        return result;
    if (!store_get_override(store, &place) && override_check(call, &place) == -ENOENT)
        return -ENOENT;
    if (!store_get_override(store, &place))
        return error_set(&call->error, ENOENT, "\"%s\" has no override there; see limit list",
                         place.limit.data);
    limits_put_place(&call->reply, &place);
    return store_remove_override(store, place.scope, place.target, place.limit, &call->error);
}

int override_apply(struct call *call)
{
    if (call->daemon->apply_overrides(call->daemon->context, &call->error) != 0)
        return error_locate(&call->error, -EIO, "the change is stored, but the kernel refused it");
    return 0;
}

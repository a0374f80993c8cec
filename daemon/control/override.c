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

static bool is_same_place(const struct override *a, const struct override *b)
{
    return a->scope == b->scope && slice_equal_fold(a->limit, b->limit) &&
           (a->scope == OVERRIDE_ACCOUNT ? slice_equal(a->target, b->target)
                                         : slice_equal_fold(a->target, b->target));
}

struct replacement {
    struct call *call;
    const struct override *override;
};

static void warn_of_loss(void *context, const struct override *earlier)
{
    const struct replacement *replacement = context;
    const struct override_values *values = &earlier->values;
    const struct override_values *later = &replacement->override->values;
    CLEANUP(buffer_free) struct buffer options = {0};
    char rate[RATE_TEXT_MAX];
    bool is_lost = (values->until_us == STORE_FOREVER && later->until_us != STORE_FOREVER) ||
                   (values->rate.count && !later->rate.count) || (values->burst && !later->burst);

    if (!is_lost || !is_same_place(earlier, replacement->override))
        return;
    if (values->rate.count)
        buffer_printf(&options, " --rate %s", rate_format(values->rate, rate));
    if (values->burst)
        buffer_printf(&options, " --burst %u", values->burst);
    call_warn(replacement->call,
              "this replaces an override, which will not come back by itself:%.*s",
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
    store_visit_overrides(store, warn_of_loss, &(struct replacement){call, &override});
    result = store_put_override(store, &override, &call->error);
    if (result != 0)
        return result;
    limits_put_place(&call->reply, &override);
    limits_put_numbers(&call->reply, override.values.rate, override.values.burst);
    call_put_deadline(call, override.values.until_us);
    return 0;
}

/* The override to drop is sought in the store, since the file may have lost its limit. */
struct stored_place {
    struct override wanted;
    char target[OVERRIDE_TARGET_SIZE];
    char limit[LIMIT_NAME_SIZE];
};

static void note_if_wanted(void *context, const struct override *override)
{
    struct stored_place *place = context;

    if (is_same_place(override, &place->wanted)) {
        slice_to_string(override->target, place->target, sizeof place->target);
        slice_to_string(override->limit, place->limit, sizeof place->limit);
    }
}

int override_reset(struct call *call)
{
    struct store *store = call->daemon->store;
    struct stored_place place = {0};
    int result = read_place(call, &place.wanted);

    if (result != 0)
        return result;
    store_visit_overrides(store, note_if_wanted, &place);
    if (!place.limit[0]) {
        if (override_check(call, &place.wanted) == -ENOENT)
            return -ENOENT;
        store_visit_overrides(store, note_if_wanted, &place);
    }
    if (!place.limit[0])
        return error_set(&call->error, ENOENT, "\"%s\" has no override there; see limit list",
                         place.wanted.limit.data);
    place.wanted.target = slice_of(place.target);
    place.wanted.limit = slice_of(place.limit);
    limits_put_place(&call->reply, &place.wanted);
    return store_remove_override(store, place.wanted.scope, place.wanted.target, place.wanted.limit,
                                 &call->error);
}

int override_apply(struct call *call)
{
    if (call->daemon->apply_overrides(call->daemon->context, &call->error) != 0)
        return error_locate(&call->error, -EIO, "the change is stored, but the kernel refused it");
    return 0;
}

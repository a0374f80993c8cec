#include "control/access.h"

#include "gate/allowance.h"

static const char *const list_names[] = {[ACCESS_BAN] = "bans", [ACCESS_ALLOW] = "allows"};

/* Looks for another entry of a list that covers all of a prefix. */
struct cover {
    enum access_list list;
    const struct prefix *inner;
    char text[ADDRESS_TEXT_MAX];
};

static void note_cover(void *context, const struct access_entry *entry)
{
    struct cover *cover = context;

    if (entry->list == cover->list && entry->prefix.bits <= cover->inner->bits)
        prefix_format(&entry->prefix, cover->text);
}

static struct cover find_cover(struct call *call, enum access_list list, const struct prefix *inner)
{
    struct cover cover = {.list = list, .inner = inner};

    store_visit_access_of(call->daemon->store, &inner->address, note_cover, &cover);
    return cover;
}

int access_read_terms(struct call *call, enum access_list list, struct access_entry *entry)
{
    const char *reason = call_argument(call, "reason");

    if (reason && strlen(reason) >= REASON_SIZE)
        return error_set(&call->error, EINVAL, "the reason is longer than %d bytes",
                         REASON_SIZE - 1);
    *entry = (struct access_entry){
        .list = list, .since_us = call->now_us, .reason = reason ? reason : ""};
    return call_deadline(call, &entry->until_us);
}

void access_put_entry(struct call *call, const struct access_entry *entry)
{
    char prefix[ADDRESS_TEXT_MAX];

    json_put_string(&call->reply, "prefix", prefix_format(&entry->prefix, prefix));
    json_put_time(&call->reply, "since", entry->since_us);
    call_put_deadline(call, entry->until_us);
    json_put_string(&call->reply, "reason", entry->reason);
    if (entry->list == ACCESS_BAN) {
        json_put_bool(&call->reply, "automatic", entry->strikes > 0);
        json_put_number(&call->reply, "strikes", entry->strikes);
    }
}

static void warn_of_weak_ban(struct call *call, const struct prefix *prefix)
{
    const struct policy *policy = call->policy;
    struct cover allow = find_cover(call, ACCESS_ALLOW, prefix);
    struct prefix client = prefix_of_client(&prefix->address, policy->ipv6_prefix);
    char text[ADDRESS_TEXT_MAX];

    if (allow.text[0])
        call_warn(call, "the allow of %s beats this ban", allow.text);
    else if (prefix_set_contains(&policy->allow, &prefix->address))
        call_warn(call, "`allow` in the configuration beats this ban for %s",
                  address_format(&prefix->address, text));
    else if (prefix->bits > client.bits)
        call_warn(call, "this client can move to any address in %s; ban that to stop it",
                  prefix_format(&client, text));
    if (policy->shadow)
        call_warn(call, "`shadow` is on, so bans are only reported");
}

struct replacement {
    struct call *call;
    const struct access_entry *entry;
};

static void warn_if_cut_short(void *context, const struct access_entry *earlier)
{
    const struct replacement *replacement = context;
    const struct access_entry *entry = replacement->entry;

    if (earlier->list == entry->list && earlier->prefix.bits == entry->prefix.bits &&
        earlier->until_us > entry->until_us)
        call_warn(replacement->call, "this replaces %s that would have lasted %s",
                  entry->list == ACCESS_BAN ? "a ban" : "an allow",
                  earlier->until_us == STORE_FOREVER ? "for good" : "longer");
}

static int add_entry(struct call *call, enum access_list list)
{
    struct access_entry entry;
    int result = access_read_terms(call, list, &entry);

    if (result == 0)
        result = prefix_parse(slice_of(call_argument(call, "prefix")), &entry.prefix, &call->error);
    if (result != 0)
        return result;
    store_visit_access_of(call->daemon->store, &entry.prefix.address, warn_if_cut_short,
                          &(struct replacement){call, &entry});
    result = store_put_access(call->daemon->store, &entry, 1, NULL, &call->error);
    if (result != 0)
        return result;
    access_put_entry(call, &entry);
    if (list == ACCESS_BAN)
        warn_of_weak_ban(call, &entry.prefix);
    return 0;
}

/* Otherwise the client's next refusal would ban it again. */
static void forget_refusals(struct call *call, const struct prefix *prefix)
{
    struct prefix client = prefix_of_client(&prefix->address, call->policy->ipv6_prefix);
    struct counter_name refusals = allowance_escalation_counter(&client.address);
    struct error error;

    if (store_reset_counters(call->daemon->store, &refusals, 1, &error) != 0)
        call_warn(call, "its count of refusals was kept: %s", error.text);
}

static int remove_entry(struct call *call, enum access_list list)
{
    struct prefix prefix;
    char text[ADDRESS_TEXT_MAX];
    int result = prefix_parse(slice_of(call_argument(call, "prefix")), &prefix, &call->error);

    if (result != 0)
        return result;
    result = store_remove_access(call->daemon->store, list, &prefix, &call->error);
    if (result == 0 && list == ACCESS_BAN)
        forget_refusals(call, &prefix);

    struct cover cover = find_cover(call, list, &prefix);
    prefix_format(&prefix, text);
    if (result == -ENOENT && cover.text[0])
        return error_set(&call->error, ENOENT, "%s is not among the %s itself; %s covers it", text,
                         list_names[list], cover.text);
    if (cover.text[0])
        call_warn(call, "%s still covers it", cover.text);
    json_put_string(&call->reply, "prefix", text);
    return result;
}

static void put_row(void *context, const struct access_entry *entry)
{
    struct call *call = context;

    json_open_object(&call->reply, NULL);
    access_put_entry(call, entry);
    json_close_object(&call->reply);
}

static int list_entries(struct call *call, enum access_list list)
{
    struct store_page page;
    int result = call_page(call, &page);

    if (result != 0)
        return result;
    json_open_array(&call->reply, list_names[list]);
    result = store_list_access(call->daemon->store, list, &page, put_row, call, &call->error);
    json_close_array(&call->reply);
    json_put_string(&call->reply, "next", page.cursor);
    return result;
}

int access_add_ban(struct call *call)
{
    return add_entry(call, ACCESS_BAN);
}

int access_remove_ban(struct call *call)
{
    return remove_entry(call, ACCESS_BAN);
}

int access_list_bans(struct call *call)
{
    return list_entries(call, ACCESS_BAN);
}

int access_add_allow(struct call *call)
{
    return add_entry(call, ACCESS_ALLOW);
}

int access_remove_allow(struct call *call)
{
    return remove_entry(call, ACCESS_ALLOW);
}

int access_list_allows(struct call *call)
{
    return list_entries(call, ACCESS_ALLOW);
}

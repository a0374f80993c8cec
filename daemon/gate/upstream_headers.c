#include "gate/upstream_headers.h"

#include "gate/header_name.h"

enum sender { NO_ONE, TRUSTED_PROXY };

/* The first row that matches says who may send a header. */
static const struct guarded_name {
    struct slice name;
    bool is_prefix;
    enum sender sender;
} guarded_names[] = {
    {SLICE_INIT("Sluice-"), true, NO_ONE},
    {SLICE_INIT("X-Request-Id"), false, NO_ONE},
    {SLICE_INIT("X-Forwarded-For"), false, NO_ONE},
    {SLICE_INIT("X-Forwarded-Host"), false, NO_ONE},
    {SLICE_INIT("X-Forwarded-Proto"), false, NO_ONE},
    /* Some frameworks route by these in place of the target that was limited. */
    {SLICE_INIT("X-Original-URL"), false, NO_ONE},
    {SLICE_INIT("X-Rewrite-URL"), false, NO_ONE},
    {SLICE_INIT("X-Forwarded"), true, TRUSTED_PROXY},
    {SLICE_INIT("X-Original-Forwarded-"), true, TRUSTED_PROXY},
    {SLICE_INIT("Forwarded"), false, TRUSTED_PROXY},
    {SLICE_INIT("Forwarded-For"), false, TRUSTED_PROXY},
    {SLICE_INIT("X-Real-IP"), false, TRUSTED_PROXY},
    {SLICE_INIT("X-Client-IP"), false, TRUSTED_PROXY},
    {SLICE_INIT("X-Cluster-Client-IP"), false, TRUSTED_PROXY},
    {SLICE_INIT("X-Envoy-External-Address"), false, TRUSTED_PROXY},
    {SLICE_INIT("Client-IP"), false, TRUSTED_PROXY},
    {SLICE_INIT("True-Client-IP"), false, TRUSTED_PROXY},
    {SLICE_INIT("CF-Connecting-IP"), true, TRUSTED_PROXY},
    {SLICE_INIT("Fastly-Client-IP"), false, TRUSTED_PROXY},
    {SLICE_INIT("Fly-Client-IP"), false, TRUSTED_PROXY},
};

/* Spares Accept, User-Agent and most other headers the table. */
static bool may_be_guarded(struct slice name)
{
    int first = name.length ? (uint8_t)ascii_lower(name.data[0]) : 0;

    return first == 'x' || first == 's' || first == 'f' || first == 'c' || first == 't';
}

static const struct guarded_name *find_guard(struct slice name)
{
    for (size_t i = 0; may_be_guarded(name) && i < COUNT_OF(guarded_names); i++) {
        const struct guarded_name *guard = &guarded_names[i];

        if ((guard->is_prefix || name.length == guard->name.length) &&
            header_name_starts_with(name, guard->name))
            return guard;
    }
    return NULL;
}

bool gate_admits_request_header(const struct inquiry *inquiry, const struct header *header)
{
    const struct policy *policy = inquiry->verdict.policy;
    const struct guarded_name *guard = find_guard(header->name);

    for (size_t i = 0; i < policy->plan_header_name_count; i++)
        if (header_name_matches(header->name, policy->plan_header_names[i]))
            return false;

    /* A proxy spells its own headers with hyphens, so one with underscores is its client's. */
    return !guard ||
           (guard->sender == TRUSTED_PROXY && passage_of(inquiry)->progress.peer_is_trusted &&
            !memchr(header->name.data, '_', header->name.length));
}

/* A front proxy overwrites the client's copy of a header only if we name it. */
static void add(struct passage *passage, struct slice name, struct slice value)
{
    if (value.length || passage->inquiry.request.decide)
        passage->upstream_headers[passage->inquiry.verdict.upstream_headers.count++] =
            (struct header){.name = name, .value = value.length ? value : SLICE("")};
}

static void add_plan_headers(struct passage *passage)
{
    const struct policy *policy = passage->inquiry.verdict.policy;
    const struct plan *plan = passage->progress.caller.plan;
    struct header_list own = plan ? plan->upstream_headers : (struct header_list){0};

    for (size_t i = 0; i < own.count; i++)
        add(passage, own.items[i].name, own.items[i].value);
    for (size_t i = 0; passage->inquiry.request.decide && i < policy->plan_header_name_count; i++)
        if (!header_find_named(own, policy->plan_header_names[i]))
            add(passage, policy->plan_header_names[i], SLICE(""));
}

static struct slice client_text(struct passage *passage)
{
    const struct address *client = &passage->inquiry.verdict.client;

    if (passage->inquiry.request.peer_is_unix && address_equal(client, &(struct address){0}))
        return SLICE("");
    return slice_of(address_format(client, passage->client_text));
}

void upstream_headers_write(struct passage *passage)
{
    struct verdict *verdict = &passage->inquiry.verdict;

    verdict->upstream_headers = (struct header_list){passage->upstream_headers, 0};
    add(passage, SLICE("Sluice-Account"), verdict->account);
    add(passage, SLICE("Sluice-Plan"), verdict->plan);
    add(passage, SLICE("X-Request-Id"), verdict->request_id);
    add(passage, SLICE("X-Forwarded-For"), client_text(passage));
    add(passage, SLICE("X-Forwarded-Proto"),
        passage->progress.secure ? SLICE("https") : SLICE("http"));
    add(passage, SLICE("X-Forwarded-Host"), passage->host);
    add_plan_headers(passage);
}

#include "gate/arrival.h"

#include "base/metrics.h"
#include "gate/forwarded.h"
#include "policy/route.h"

static void find_client(struct passage *passage)
{
    const struct gate_request *request = &passage->inquiry.request;
    struct verdict *verdict = &passage->inquiry.verdict;
    const struct policy *policy = verdict->policy;
    struct progress *progress = &passage->progress;
    bool forwarded = passage_has_header(passage, HEADER_X_FORWARDED_FOR);

    progress->peer_is_trusted = request->peer_is_unix
                                    ? policy->trusts_unix
                                    : prefix_set_contains(&policy->trusted_proxies, &request->peer);
    verdict->client = request->peer;
    if (forwarded && progress->peer_is_trusted)
        verdict->client =
            forwarded_client(&policy->trusted_proxies, &request->peer, request->headers);
    else if (forwarded && !request->dry_run)
        metric_count(METRIC_UNTRUSTED_FORWARDING);

    progress->secure = request->secure;
    if (progress->peer_is_trusted && passage_has_header(passage, HEADER_X_FORWARDED_PROTO))
        progress->secure = forwarded_securely(request->headers, request->secure);

    passage->client_prefix = verdict->client;
    if (!address_is_v4(&verdict->client))
        passage->client_prefix = prefix_of(&verdict->client, policy->ipv6_prefix).address;
    progress->caller.client = &passage->client_prefix;
}

static void find_standing(struct passage *passage)
{
    struct verdict *verdict = &passage->inquiry.verdict;
    const struct policy *policy = verdict->policy;

    if (passage->inquiry.request.dry_run && address_equal(&verdict->client, &(struct address){0}))
        return;
    verdict->access = store_check_access(passage->gate->session, &verdict->client, passage->now_us);
    if (prefix_set_contains(&policy->allow, &verdict->client))
        verdict->access.allowed = true;
}

/* A second copy is the client's, passed on by a front proxy that adds where it should replace. */
static bool read_once(struct header_list headers, enum header_id id, struct slice *value)
{
    size_t copies = 0;

    *value = SLICE("");
    for (size_t i = 0; i < headers.count; i++) {
        if (headers.items[i].id == id) {
            *value = headers.items[i].value;
            copies++;
        }
    }
    return copies <= 1;
}

static enum problem read_forward_auth_call(struct passage *passage)
{
    struct header_list headers = passage->inquiry.request.headers;
    struct verdict *verdict = &passage->inquiry.verdict;

    if (!passage->progress.peer_is_trusted)
        return PROBLEM_UNTRUSTED_PROXY;
    if (!read_once(headers, HEADER_X_FORWARDED_METHOD, &verdict->method) ||
        !read_once(headers, HEADER_X_FORWARDED_URI, &verdict->target) ||
        !read_once(headers, HEADER_X_FORWARDED_HOST, &passage->host) ||
        verdict->method.length == 0 || verdict->target.length == 0)
        return PROBLEM_INCOMPLETE_CALL;
    return PROBLEM_NONE;
}

static bool is_preflight(const struct passage *passage)
{
    return passage_has_header(passage, HEADER_ACCESS_CONTROL_REQUEST_METHOD) &&
           passage_has_header(passage, HEADER_ORIGIN) && !passage->inquiry.request.has_body &&
           slice_equal(passage->inquiry.verdict.method, SLICE("OPTIONS"));
}

static enum problem find_route(struct passage *passage)
{
    struct verdict *verdict = &passage->inquiry.verdict;
    const struct route_table *table = verdict->policy->route_table;
    const struct route *route = NULL;

    passage->progress.preflight = is_preflight(passage);
    if (passage->progress.preflight) {
        const struct header *asked =
            header_find(passage->inquiry.request.headers, HEADER_ACCESS_CONTROL_REQUEST_METHOD);

        if (route_find(table, asked->value, passage->host, verdict->target, &route) < 0)
            return PROBLEM_AMBIGUOUS_TARGET;
    }
    if (!route && route_find(table, verdict->method, passage->host, verdict->target, &route) < 0)
        return PROBLEM_AMBIGUOUS_TARGET;
    verdict->route = route;
    return PROBLEM_NONE;
}

enum problem arrival_read(struct passage *passage)
{
    const struct gate_request *request = &passage->inquiry.request;
    struct verdict *verdict = &passage->inquiry.verdict;
    uint32_t header_ids = 0;

    for (size_t i = 0; i < request->headers.count; i++)
        header_ids |= UINT32_C(1) << request->headers.items[i].id;
    passage->header_ids = header_ids;
    passage->progress.introduced = true;
    passage->now_us = store_now_us(passage->gate->session);
    request_id_next(&passage->gate->ids, passage->request_id);
    verdict->request_id = (struct slice){passage->request_id, REQUEST_ID_LENGTH};
    verdict->method = request->method;
    verdict->target = request->target;
    passage->host = request->host;
    find_client(passage);
    find_standing(passage);

    enum problem problem = request->decide ? read_forward_auth_call(passage) : PROBLEM_NONE;
    if (problem != PROBLEM_NONE)
        return problem;
    return verdict->target.length ? find_route(passage) : PROBLEM_MALFORMED;
}

#include "proxy/relay.h"

#include <stdlib.h>

#include "base/metrics.h"

struct relay {
    struct relay_shared *shared;
    struct exchange *exchange;
    struct inquiry *inquiry;
    struct upstream_link *link;
    struct upstream_waiter waiter;
    size_t failed_connects;
    bool body_ended;
    bool responded;
};

static const enum problem problem_of_fault[HTTP_FAULT_COUNT] = {
    [HTTP_MALFORMED] = PROBLEM_MALFORMED,
    [HTTP_TOO_SLOW] = PROBLEM_SLOW_REQUEST,
    [HTTP_TARGET_TOO_LONG] = PROBLEM_TARGET_TOO_LONG,
    [HTTP_HEADERS_TOO_LARGE] = PROBLEM_HEADERS_TOO_LARGE,
    [HTTP_BODY_TOO_LARGE] = PROBLEM_BODY_TOO_LARGE,
    [HTTP_BAD_EXPECTATION] = PROBLEM_EXPECTATION,
    [HTTP_ADDRESS_AT_CAP] = PROBLEM_ADDRESS_CONNECTIONS,
    [HTTP_SERVER_AT_CAP] = PROBLEM_TOO_MANY_CONNECTIONS,
};

static const struct http_policy *timeouts_of(const struct relay *relay)
{
    return &relay->inquiry->verdict.policy->http;
}

static const struct upstream_group *group_of(const struct relay *relay)
{
    const struct verdict *verdict = &relay->inquiry->verdict;

    return &verdict->policy->upstreams[verdict->route ? verdict->route->upstream : 0];
}

/* Every relay ends here. Its exchange has just been finished, aborted or lost. */
static void end(void *owner)
{
    struct relay *relay = owner;

    upstreams_leave_line(relay->shared->upstreams, &relay->waiter);
    upstream_give_back(relay->link);
    gate_end(relay->inquiry);
    free(relay);
}

/* Lists the headers that the gate admits, and then `ours`. Good until the next list is made. */
static struct header_list merge(struct relay *relay, struct header_list theirs,
                                bool (*admits)(const struct inquiry *, const struct header *),
                                struct header_list ours)
{
    struct header *headers = relay->shared->headers;
    size_t count = 0;

    for (size_t i = 0; i < theirs.count; i++)
        if (admits(relay->inquiry, &theirs.items[i]))
            headers[count++] = theirs.items[i];
    for (size_t i = 0; i < ours.count && count < COUNT_OF(relay->shared->headers); i++)
        headers[count++] = ours.items[i];
    return (struct header_list){headers, count};
}

static bool admits_for_upstream(const struct inquiry *inquiry, const struct header *header)
{
    return header->id != HEADER_HOST && gate_admits_request_header(inquiry, header);
}

static bool admits_all(const struct inquiry *inquiry UNUSED, const struct header *header UNUSED)
{
    return true;
}

static void answer(struct relay *relay, const struct http_response *response, struct slice body)
{
    exchange_respond(relay->exchange, response);
    exchange_send(relay->exchange, body);
    exchange_finish(relay->exchange, (struct header_list){0});
    end(relay);
}

/* nginx's auth_request can keep the headers of our answer but not its body, so it asks for that in
 * a header. The JSON is one line. */
static struct header_list add_body_if_asked(struct relay *relay, struct header_list headers)
{
    const struct header body = HEADER("Sluice-Refusal", slice_trim(relay->inquiry->verdict.body));

    if (!relay->inquiry->request.decide ||
        !header_find_named(relay->exchange->request.headers, body.name))
        return headers;
    return merge(relay, headers, admits_all, (struct header_list){&body, 1});
}

static void refuse(struct relay *relay)
{
    const struct verdict *verdict = &relay->inquiry->verdict;

    answer(relay,
           &(struct http_response){.status = verdict->status,
                                   .headers = add_body_if_asked(relay, verdict->response_headers),
                                   .body_length = (int64_t)verdict->body.length,
                                   .closes = verdict->closes},
           verdict->body);
}

static void fail(struct relay *relay, enum problem problem)
{
    if (relay->responded) {
        exchange_abort(relay->exchange);
        end(relay);
        return;
    }
    gate_fail(relay->inquiry, problem);
    refuse(relay);
}

/* The upstream's clock runs only while it is the one that we wait for. */
static void await_upstream(struct relay *relay, bool waiting)
{
    if (!relay->responded)
        http_client_set_deadline(relay->link->client,
                                 waiting ? timeouts_of(relay)->upstream_timeout_ms : 0);
}

static void await_stream(struct relay *relay)
{
    http_client_set_deadline(relay->link->client, timeouts_of(relay)->stream_timeout_ms);
}

/* The body is read only now, so that a request can still go to another server until then. */
static void start_body(struct relay *relay)
{
    bool has_body = http_has_body(relay->exchange->request.body_length);

    await_upstream(relay, !has_body);
    if (has_body)
        exchange_read_body(relay->exchange, true);
}

static bool can_repeat(const struct http_request *request)
{
    static const struct slice idempotent[] = {SLICE_INIT("GET"), SLICE_INIT("HEAD"),
                                              SLICE_INIT("OPTIONS"), SLICE_INIT("PUT"),
                                              SLICE_INIT("DELETE")};

    for (size_t i = 0; i < COUNT_OF(idempotent); i++)
        if (slice_equal(request->method, idempotent[i]))
            return !http_has_body(request->body_length);
    return false;
}

static void forward(struct relay *relay, enum upstream_freshness freshness);

static void on_upstream_failed(void *owner, int cause, const char *reason)
{
    struct relay *relay = owner;
    struct upstream_link *link = relay->link;
    bool timed_out = cause == -ETIMEDOUT;
    bool was_stale = link->reused && !timed_out && !http_client_was_answered(link->client) &&
                     can_repeat(&relay->exchange->request);

    if (!was_stale)
        upstream_note_failure(link, reason);
    if (was_stale || (!link->connected && ++relay->failed_connects < group_of(relay)->count)) {
        metric_count(METRIC_UPSTREAM_RETRIES);
        upstream_give_back(link);
        forward(relay, UPSTREAM_NEW);
        return;
    }
    metric_count(timed_out ? METRIC_UPSTREAM_TIMEOUTS : METRIC_UPSTREAM_UNAVAILABLE);
    fail(relay, timed_out ? PROBLEM_UPSTREAM_TIMEOUT : PROBLEM_UPSTREAM_UNAVAILABLE);
}

static void on_upstream_connected(void *owner)
{
    struct relay *relay = owner;

    upstream_note_connected(relay->link);
    start_body(relay);
}

static void on_upstream_head(void *owner, const struct http_response *received)
{
    struct relay *relay = owner;
    struct http_response response = *received;

    gate_hear_response(relay->inquiry, response.status, response.headers);
    response.headers = merge(relay, response.headers, gate_admits_response_header,
                             relay->inquiry->verdict.response_headers);
    relay->responded = true;
    exchange_respond(relay->exchange, &response);
    if (response.status == 101)
        exchange_read_body(relay->exchange, true);
    await_stream(relay);
}

static void on_upstream_body(void *owner, struct slice bytes)
{
    struct relay *relay = owner;

    if (exchange_send(relay->exchange, bytes)) {
        await_stream(relay);
        return;
    }
    http_client_pause(relay->link->client);
    http_client_set_deadline(relay->link->client, 0);
}

static void on_upstream_ended(void *owner, struct header_list trailers)
{
    struct relay *relay = owner;

    exchange_finish(relay->exchange,
                    merge(relay, trailers, gate_admits_response_header, (struct header_list){0}));
    end(relay);
}

static void on_upstream_drained(void *owner)
{
    struct relay *relay = owner;

    /* On a pooled connection, what has drained may be the last request's body. */
    if (relay->body_ended ||
        (!relay->responded && !http_has_body(relay->exchange->request.body_length)))
        return;
    await_upstream(relay, false);
    exchange_read_body(relay->exchange, true);
}

static void forward(struct relay *relay, enum upstream_freshness freshness)
{
    static const struct http_client_events events = {on_upstream_connected, on_upstream_head,
                                                     on_upstream_body,      on_upstream_ended,
                                                     on_upstream_drained,   on_upstream_failed};
    struct http_request request = relay->exchange->request;
    char host[ENDPOINT_TEXT_MAX];

    relay->link =
        upstream_take(relay->shared->upstreams, group_of(relay), freshness, &events, relay);
    if (!relay->link) {
        fail(relay, PROBLEM_TOO_MANY_CONNECTIONS);
        return;
    }
    if (request.host.length == 0) {
        const struct endpoint *server = upstream_endpoint(relay->link);

        request.host = slice_of(server->is_unix ? "localhost" : endpoint_format(server, host));
    }
    request.headers = merge(relay, request.headers, admits_for_upstream,
                            relay->inquiry->verdict.upstream_headers);
    http_client_send(relay->link->client, &request);
    if (relay->link->connected)
        start_body(relay);
    else
        http_client_set_deadline(relay->link->client, timeouts_of(relay)->connect_timeout_ms);
}

static void start_forwarding(struct upstream_waiter *waiter, bool has_room)
{
    struct relay *relay = CONTAINER_OF(waiter, struct relay, waiter);

    if (has_room) {
        forward(relay, can_repeat(&relay->exchange->request) ? UPSTREAM_ANY : UPSTREAM_RECENT);
        return;
    }
    metric_count(METRIC_BOUND_CONNECTIONS);
    fail(relay, PROBLEM_TOO_MANY_CONNECTIONS);
}

static void on_decided(struct inquiry *inquiry)
{
    struct relay *relay = inquiry->owner;
    const struct verdict *verdict = &inquiry->verdict;

    if (verdict->problem)
        refuse(relay);
    else if (inquiry->request.decide)
        answer(relay,
               &(struct http_response){.status = 200,
                                       .headers = merge(relay, verdict->response_headers,
                                                        admits_all, verdict->upstream_headers)},
               (struct slice){0});
    else if (group_of(relay)->count == 0)
        fail(relay, PROBLEM_UPSTREAM_UNAVAILABLE);
    else if (upstreams_have_room(relay->shared->upstreams))
        start_forwarding(&relay->waiter, true);
    else
        upstreams_join_line(relay->shared->upstreams, &relay->waiter);
}

static void on_request(void *context, struct exchange *exchange)
{
    struct relay_shared *shared = context;
    const struct http_request *request = &exchange->request;
    const struct relay_entrance *entrance = exchange->peer->entrance;
    struct relay *relay = malloc(sizeof *relay);
    struct inquiry *inquiry = relay ? gate_begin(shared->gate) : NULL;

    if (!inquiry) {
        free(relay);
        exchange_abort(exchange);
        return;
    }
    *relay = (struct relay){.shared = shared,
                            .exchange = exchange,
                            .inquiry = inquiry,
                            .waiter.resume = start_forwarding};
    exchange->owner = inquiry->owner = relay;
    inquiry->decided = on_decided;
    inquiry->request = (struct gate_request){.method = request->method,
                                             .target = request->target,
                                             .host = request->host,
                                             .headers = request->headers,
                                             .peer = exchange->peer->address,
                                             .peer_is_unix = exchange->peer->is_unix,
                                             .secure = exchange->peer->secure,
                                             .has_body = http_has_body(request->body_length),
                                             .decide = entrance->decides};
    if (exchange->fault)
        fail(relay, problem_of_fault[exchange->fault]);
    else if (gate_ask(inquiry))
        on_decided(inquiry);
}

static void on_client_body(void *owner, struct slice bytes)
{
    struct relay *relay = owner;

    if (relay->exchange->request.websocket)
        await_stream(relay);
    if (http_client_send_body(relay->link->client, bytes))
        return;
    exchange_read_body(relay->exchange, false);
    await_upstream(relay, true);
}

static void on_client_body_ended(void *owner, struct header_list trailers)
{
    struct relay *relay = owner;

    relay->body_ended = true;
    http_client_end_body(relay->link->client,
                         merge(relay, trailers, admits_for_upstream, (struct header_list){0}));
    await_upstream(relay, true);
}

static void on_client_body_failed(void *owner, enum http_fault fault)
{
    fail(owner, problem_of_fault[fault]);
}

static void on_client_drained(void *owner)
{
    struct relay *relay = owner;

    if (!relay->responded)
        return;
    http_client_resume(relay->link->client);
    await_stream(relay);
}

const struct exchange_handler relay_handler = {on_request,           on_client_body,
                                               on_client_body_ended, on_client_body_failed,
                                               on_client_drained,    end};

#include "http/service.h"

#include <stdlib.h>
#include <unistd.h>

#include "http/server.h"

enum { STOP_PATIENCE_MS = 5000 };

struct service {
    struct service_options options;
    struct http_server *server;
    struct census *census;
    bool stopping;
};

struct call {
    struct service_call public;
    struct service *service;
    struct exchange *exchange; /* NULL once the client has gone */
    bool handled;
    struct buffer head; /* a copy, since the call can outlive its exchange */
    struct header headers[];
};

static void free_call(struct call *call)
{
    buffer_free(&call->public.body);
    buffer_free(&call->head);
    free(call);
}

static void respond(struct exchange *exchange, unsigned status, struct header_list headers,
                    struct slice body)
{
    exchange_respond(exchange,
                     &(struct http_response){.status = status,
                                             .headers = headers,
                                             .body_length = status == 204 ? HTTP_NO_BODY
                                                                          : (int64_t)body.length});
    exchange_send(exchange, body);
    exchange_finish(exchange, (struct header_list){0});
}

void service_answer(struct service_call *answered, unsigned status, struct header_list headers,
                    struct slice body)
{
    struct call *call = CONTAINER_OF(answered, struct call, public);

    if (call->exchange)
        respond(call->exchange, status, headers, body);
    free_call(call);
}

static void refuse(struct exchange *exchange, enum http_fault fault)
{
#define REFUSAL(status, code, message)                                                             \
    {                                                                                              \
        status, SLICE_INIT("{\"error\":{\"code\":\"" code "\",\"message\":\"" message "\"}}\n")    \
    }
    static const struct {
        unsigned status;
        struct slice body;
    } refusals[HTTP_FAULT_COUNT] = {
        [HTTP_MALFORMED] = REFUSAL(400, "bad_request", "the request is not valid HTTP"),
        [HTTP_TOO_SLOW] = REFUSAL(408, "timeout", "the request came too slowly"),
        [HTTP_TARGET_TOO_LONG] = REFUSAL(414, "too_large", "the request's target is too long"),
        [HTTP_HEADERS_TOO_LARGE] = REFUSAL(431, "too_large", "the request's headers are too large"),
        [HTTP_BODY_TOO_LARGE] = REFUSAL(413, "too_large", "the request's body is too large"),
        [HTTP_BAD_EXPECTATION] = REFUSAL(417, "bad_request", "only 100-continue can be expected"),
        [HTTP_SERVER_AT_CAP] = REFUSAL(503, "busy", "too busy, or stopping; try again"),
    };
#undef REFUSAL
    const struct header type = HEADER("Content-Type", SLICE("application/json"));

    respond(exchange, refusals[fault].status, (struct header_list){&type, 1}, refusals[fault].body);
}

/* The room has been reserved, so earlier copies stay where they are. */
static struct slice copy(struct buffer *head, struct slice text)
{
    buffer_append(head, text);
    return (struct slice){head->data + head->length - text.length, text.length};
}

static struct call *create_call(const struct http_request *request)
{
    struct header_list headers = request->headers;
    size_t size = request->method.length + request->target.length;
    struct call *call = calloc(1, sizeof *call + headers.count * sizeof(struct header));

    for (size_t i = 0; i < headers.count; i++)
        size += headers.items[i].name.length + headers.items[i].value.length;
    if (!call || !buffer_reserve(&call->head, size)) {
        free(call);
        return NULL;
    }
    for (size_t i = 0; i < headers.count; i++)
        call->headers[i] =
            (struct header){copy(&call->head, headers.items[i].name),
                            copy(&call->head, headers.items[i].value), headers.items[i].id};
    call->public.method = copy(&call->head, request->method);
    call->public.target = copy(&call->head, request->target);
    call->public.headers = (struct header_list){call->headers, headers.count};
    return call;
}

static void on_body_ended(void *owner, struct header_list trailers UNUSED)
{
    struct call *call = owner;

    if (call->service->stopping) {
        refuse(call->exchange, HTTP_SERVER_AT_CAP);
        free_call(call);
        return;
    }
    call->handled = true;
    call->service->options.handle(call->service->options.context, &call->public);
}

static void on_request(void *context, struct exchange *exchange)
{
    struct call *call = exchange->fault ? NULL : create_call(&exchange->request);

    if (!call) {
        refuse(exchange, exchange->fault ? exchange->fault : HTTP_SERVER_AT_CAP);
        return;
    }
    call->service = context;
    call->exchange = exchange;
    exchange->owner = call;
    if (http_has_body(exchange->request.body_length))
        exchange_read_body(exchange, true);
    else
        on_body_ended(call, (struct header_list){0});
}

static void on_body_failed(void *owner, enum http_fault fault)
{
    struct call *call = owner;

    refuse(call->exchange, fault);
    free_call(call);
}

static void on_body(void *owner, struct slice bytes)
{
    struct call *call = owner;

    buffer_append(&call->public.body, bytes);
    if (call->public.body.failed)
        on_body_failed(call, HTTP_BODY_TOO_LARGE);
}

static void on_drained(void *owner UNUSED)
{
}

static void on_lost(void *owner)
{
    struct call *call = owner;

    call->exchange = NULL;
    if (!call->handled)
        free_call(call);
}

static void destroy(void *context)
{
    struct service *service = context;

    census_destroy(service->census);
    free(service);
}

struct service *service_start(struct reactor *reactor, int descriptor,
                              const struct service_options *options)
{
    static const struct exchange_handler handler = {on_request,     on_body,    on_body_ended,
                                                    on_body_failed, on_drained, on_lost};
    struct service *service = malloc(sizeof *service);
    const struct http_server_options server = {
        .bounds = {.header_timeout_ms = 10000,
                   .body_timeout_ms = 30000,
                   .send_timeout_ms = 30000,
                   .idle_timeout_ms = 75000,
                   .max_header_bytes = 32 * 1024,
                   .max_body_bytes = options->max_body_bytes,
                   .max_connections = options->max_connections,
                   .max_streams = 8,
                   .max_stream_resets = 100},
        .unmetered = true,
        .census = census_create(),
        .handler = &handler,
        .context = service};

    if (service && server.census)
        *service =
            (struct service){*options, http_server_create(reactor, &server), server.census, false};
    if (!service || !server.census || !service->server) {
        census_destroy(server.census);
        free(service);
        close(descriptor);
        return NULL;
    }
    if (!http_server_listen(service->server, descriptor, &(struct http_entrance_options){0})) {
        service_stop(service);
        return NULL;
    }
    return service;
}

void service_stop(struct service *service)
{
    if (!service)
        return;
    service->stopping = true;
    http_server_stop(service->server, 0, STOP_PATIENCE_MS, destroy);
}

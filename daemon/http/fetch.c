#include "http/fetch.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "http/client.h"

struct fetch {
    struct http_client *client;
    struct fetch_result result;
    struct buffer body;
    size_t max_response_bytes;
    void (*done)(void *context, const struct fetch_result *result);
    void *context;
};

void fetch_cancel(struct fetch *fetch)
{
    http_client_close(fetch->client);
    buffer_free(&fetch->body);
    free(fetch);
}

static void finish(void *owner, int failure, const char *reason)
{
    struct fetch *fetch = owner;

    fetch->result.failure = failure;
    fetch->result.reason = reason;
    fetch->result.body = buffer_slice(&fetch->body);
    fetch->done(fetch->context, &fetch->result);
    fetch_cancel(fetch);
}

static void on_head(void *owner, const struct http_response *response)
{
    ((struct fetch *)owner)->result.status = response->status;
}

static void on_body(void *owner, struct slice bytes)
{
    struct fetch *fetch = owner;

    buffer_append(&fetch->body, bytes);
    if (fetch->body.failed || fetch->body.length > fetch->max_response_bytes)
        finish(fetch, -EFBIG, "its response is too large");
}

static void on_ended(void *owner, struct header_list trailers UNUSED)
{
    finish(owner, 0, "");
}

struct fetch *fetch_start(struct reactor *reactor, const struct fetch_request *request)
{
    static const struct http_client_events events = {
        .head = on_head, .body = on_body, .ended = on_ended, .failed = finish};
    char host[ENDPOINT_TEXT_MAX] = "localhost";
    struct fetch *fetch = malloc(sizeof *fetch);
    if (!fetch)
        return NULL;

    *fetch = (struct fetch){
        .client = http_client_connect(reactor, request->server, request->tls, &events, fetch),
        .max_response_bytes = request->max_response_bytes,
        .done = request->done,
        .context = request->context};
    if (!fetch->client) {
        free(fetch);
        return NULL;
    }
    if (!request->server->is_unix)
        endpoint_format(request->server, host);

    bool bodiless = request->body.length == 0 && slice_equal(request->method, SLICE("GET"));
    struct http_request head = {.method = request->method,
                                .target = request->target,
                                .host = slice_of(host),
                                .headers = request->headers,
                                .body_length =
                                    bodiless ? HTTP_NO_BODY : (int64_t)request->body.length};

    http_client_send(fetch->client, &head);
    http_client_send_body(fetch->client, request->body);
    http_client_end_body(fetch->client, (struct header_list){0});
    http_client_set_deadline(fetch->client, request->timeout_ms);
    return fetch;
}

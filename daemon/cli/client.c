#include "cli/client.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "http/fetch.h"

enum { TIMEOUT_MS = 120000, PROGRESS_INTERVAL_MS = 200, REPLY_MAX_BYTES = 512 << 20 };

struct exchange {
    const struct client *client;
    struct fetch *fetch; /* NULL once it has ended */
    int result;
    cJSON *reply;
    struct error error;
};

struct progress_watch {
    uv_timer_t timer;
    struct exchange exchange;
    void (*show)(const cJSON *progress);
};

int client_open(struct client *client, const char *socket_path, struct error *error)
{
    struct stat status;

    if (stat(socket_path, &status) == 0 && !S_ISSOCK(status.st_mode))
        return error_set(error, ENOTSOCK,
                         "%s is not a socket; name control.sock in the daemon's state_dir, or its "
                         "\"control\" setting",
                         socket_path);

    int result = endpoint_from_path(slice_of(socket_path), NULL, &client->socket, error);

    return result == 0 ? reactor_create(&client->reactor, error) : result;
}

void client_close(struct client *client)
{
    reactor_destroy(client->reactor);
}

static const char *advice_for(int failure)
{
    switch (-failure) {
    case ENOENT:
        return "; start sluiced, or name its socket with --socket or SLUICE_SOCKET";
    case ECONNREFUSED:
        return "; sluiced is not running";
    case EACCES:
        return "; only the socket's owner and group may use it";
    default:
        return "";
    }
}

static int read_reply(struct exchange *exchange, const struct fetch_result *result)
{
    const char *path = exchange->client->socket.host;

    if (result->failure)
        return error_set(&exchange->error, EIO, "no answer from %s: %s%s", path, result->reason,
                         advice_for(result->failure));
    exchange->reply = cJSON_ParseWithLength(result->body.data, result->body.length);
    if (result->status == 200 && cJSON_IsObject(exchange->reply))
        return 0;

    const char *message = cJSON_GetStringValue(
        cJSON_GetObjectItem(cJSON_GetObjectItem(exchange->reply, "error"), "message"));
    if (message)
        return error_set(&exchange->error, EIO, "%s", message);
    return error_set(&exchange->error, EIO, "%s answered %u, but not as a control socket does",
                     path, result->status);
}

static void end_exchange(void *context, const struct fetch_result *result)
{
    struct exchange *exchange = context;

    exchange->fetch = NULL;
    exchange->result = read_reply(exchange, result);
}

static void begin_exchange(struct exchange *exchange, const struct client_request *request)
{
    const struct fetch_request fetch = {
        .server = &exchange->client->socket,
        .method = slice_of(request->method),
        .target = slice_of(request->target),
        .body = request->body,
        .timeout_ms = request->show_progress ? 0 : TIMEOUT_MS,
        .max_response_bytes = REPLY_MAX_BYTES,
        .done = end_exchange,
        .context = exchange,
    };

    uv_update_time(&exchange->client->reactor->loop);
    exchange->fetch = fetch_start(exchange->client->reactor, &fetch);
    exchange->result = exchange->fetch ? 0 : error_no_memory(&exchange->error);
}

static void poll_progress(uv_timer_t *timer)
{
    struct progress_watch *watch = CONTAINER_OF(timer, struct progress_watch, timer);
    struct exchange *exchange = &watch->exchange;

    if (exchange->fetch)
        return;
    if (exchange->reply && exchange->result == 0)
        watch->show(exchange->reply);
    cJSON_Delete(exchange->reply);
    exchange->reply = NULL;
    begin_exchange(exchange, &(struct client_request){.method = "GET", .target = "/v1/import"});
}

int client_call(struct client *client, const struct client_request *request, cJSON **reply,
                struct error *error)
{
    uv_loop_t *loop = &client->reactor->loop;
    struct exchange exchange = {.client = client};
    struct progress_watch watch = {.exchange.client = client, .show = request->show_progress};

    /* A daemon that hangs up is reported. A reader of our output that does so just ends us. */
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);

    begin_exchange(&exchange, request);
    uv_timer_init(loop, &watch.timer);
    if (watch.show)
        uv_timer_start(&watch.timer, poll_progress, PROGRESS_INTERVAL_MS, PROGRESS_INTERVAL_MS);
    while (exchange.fetch)
        uv_run(loop, UV_RUN_ONCE);
    if (watch.exchange.fetch)
        fetch_cancel(watch.exchange.fetch);
    cJSON_Delete(watch.exchange.reply);
    uv_close((uv_handle_t *)&watch.timer, NULL);
    uv_run(loop, UV_RUN_NOWAIT);
    signal(SIGPIPE, on_broken_pipe);

    if (exchange.result == 0) {
        *reply = exchange.reply;
        return 0;
    }
    cJSON_Delete(exchange.reply);
    *error = exchange.error;
    return exchange.result;
}

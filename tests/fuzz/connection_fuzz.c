/* A whole client connection, HTTP/1 or HTTP/2, against the real server. The handler must hear of
 * each exchange in order and of its end exactly once, and see nothing that could split a line. */
#include <stdlib.h>
#include <unistd.h>

#include "fuzz/target.h"
#include "http/opening.h"

static struct reactor *reactor;
static struct http_server *server;
static size_t open_exchanges;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void require_one_line(struct slice text)
{
    for (size_t i = 0; i < text.length; i++)
        require(text.data[i] != '\r' && text.data[i] != '\n' && text.data[i] != '\0');
}

static void require_plain(struct header_list headers)
{
    for (size_t i = 0; i < headers.count; i++) {
        require(headers.items[i].name.length && !http_is_hop_by_hop(&headers.items[i], NULL));
        require_one_line(headers.items[i].name);
        require_one_line(headers.items[i].value);
    }
}

struct echo {
    struct exchange *exchange;
    int64_t received;
};

static void end(void *owner)
{
    open_exchanges--;
    free(owner);
}

static void on_body_ended(void *owner, struct header_list trailers)
{
    struct echo *echo = owner;
    int64_t declared = echo->exchange->request.body_length;

    require(declared <= 0 || declared == echo->received);
    require_plain(trailers);
    exchange_finish(echo->exchange, trailers);
    end(echo);
}

/* The target's length chooses between refusing the request unread and echoing it. */
static void on_request(void *context UNUSED, struct exchange *exchange)
{
    const struct http_request *request = &exchange->request;
    bool refuses = exchange->fault || request->target.length % 2 == 0;
    bool upgrades = request->websocket && !refuses;

    if (!exchange->fault) {
        require_plain(request->headers);
        require_one_line(request->target);
        require(!memchr(request->target.data, ' ', request->target.length));
    }
    exchange_respond(exchange,
                     &(struct http_response){.status = upgrades ? 101 : 200,
                                             .body_length = refuses ? 0 : HTTP_UNKNOWN_LENGTH});
    if (refuses || !(upgrades || http_has_body(request->body_length))) {
        exchange_finish(exchange, (struct header_list){0});
        return;
    }
    struct echo *echo = malloc(sizeof *echo);

    *echo = (struct echo){.exchange = exchange};
    exchange->owner = echo;
    open_exchanges++;
    exchange_read_body(exchange, true);
}

static void on_body(void *owner, struct slice bytes)
{
    struct echo *echo = owner;

    echo->received += (int64_t)bytes.length;
    exchange_read_body(echo->exchange, exchange_send(echo->exchange, bytes));
}

static void on_body_failed(void *owner, enum http_fault fault UNUSED)
{
    exchange_abort(((struct echo *)owner)->exchange);
    end(owner);
}

static void on_drained(void *owner)
{
    exchange_read_body(((struct echo *)owner)->exchange, true);
}

int LLVMFuzzerInitialize(int *count UNUSED,
                         char ***arguments UNUSED) /* NOLINT(readability-non-const-parameter) */
{
    static const struct exchange_handler handler = {on_request,     on_body,    on_body_ended,
                                                    on_body_failed, on_drained, end};
    struct error error;

    require(reactor_create(&reactor, &error) == 0);
    server = http_server_create(reactor,
                                &(struct http_server_options){.bounds = {.header_timeout_ms = 60000,
                                                                         .body_timeout_ms = 60000,
                                                                         .idle_timeout_ms = 60000,
                                                                         .send_timeout_ms = 60000,
                                                                         .max_header_bytes = 512,
                                                                         .max_body_bytes = 1024,
                                                                         .max_connections = 1,
                                                                         .max_streams = 4,
                                                                         .max_stream_resets = 8},
                                                              .census = census_create(),
                                                              .handler = &handler});
    return 0;
}

static void turn(int client)
{
    char ignored[4096];

    uv_run(&reactor->loop, UV_RUN_NOWAIT);
    while (read(client, ignored, sizeof ignored) > 0)
        continue;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct http_entrance_options entrance;
    size_t piece_bytes = size / (size % 4 + 1) + 1;
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    opening_start(connection_open(server, ends[0], &(struct http_peer){.is_unix = true}),
                  &entrance);
    for (size_t sent = 0; sent < size; sent += piece_bytes) {
        send(ends[1], data + sent, MIN(piece_bytes, size - sent), MSG_NOSIGNAL);
        turn(ends[1]);
    }
    turn(ends[1]);
    shutdown(ends[1], SHUT_WR);

    /* With nothing more to come, the connection must end by itself, and without a time-out. */
    for (int turns = 0; uv_loop_alive(&reactor->loop); turns++) {
        require(turns < 1000);
        turn(ends[1]);
    }
    require(open_exchanges == 0);
    close(ends[1]);
    return 0;
}

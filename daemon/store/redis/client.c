#include "store/redis/client.h"

#include <stdlib.h>

enum {
    TICK_MS = 5,
    /* With a tick between tries, a slot has about a second to finish moving. */
    RETRIES_MAX = 200,
    PROMPT_RETRIES_MAX = 4,
};

struct redis_client {
    struct reactor *reactor;
    const struct redis_settings *settings;
    struct topology *topology;
    enum link_purpose purpose;
    uv_timer_t ticker; /* runs while a link is down or a call is postponed */
    struct call_queue postponed;
    bool closing;

    uint64_t generation;
    size_t primary_count, link_count; /* the links of the map's primaries come first */
    struct link *links[PRIMARIES_MAX];
    uint8_t owners[CLUSTER_SLOTS];
};

static void on_settled(void *owner, struct link *link, struct redis_call *call);

static void fail(struct redis_call *call, enum call_fate fate, const char *failure)
{
    call->fate = fate;
    call->failure = failure;
    call->done(call);
}

/* The index of the link to a server, made if need be, or -1. */
static int find_link(struct redis_client *client, const struct endpoint *endpoint)
{
    static const struct link_events events = {.settled = on_settled};

    for (size_t i = 0; i < client->link_count; i++)
        if (endpoint_equal(&client->links[i]->endpoint, endpoint))
            return (int)i;
    if (client->link_count == PRIMARIES_MAX)
        return -1;
    client->links[client->link_count] =
        link_create(client->reactor, client->settings, endpoint, &client->settings->server.login,
                    client->purpose, &events, client);
    return client->links[client->link_count] ? (int)client->link_count++ : -1;
}

static bool put_primaries_first(struct redis_client *client, const struct slot_map *map)
{
    for (size_t i = 0; i < map->count; i++) {
        int index = find_link(client, &map->primaries[i]);

        if (index < 0)
            return false;

        struct link *link = client->links[index];

        client->links[index] = client->links[i];
        client->links[i] = link;
    }
    return true;
}

static void follow_topology(struct redis_client *client)
{
    struct topology *topology = client->topology;

    if (client->generation == topology->generation)
        return;
    pthread_mutex_lock(&topology->lock);
    bool complete = put_primaries_first(client, &topology->map);

    client->generation = complete ? topology->generation : 0;
    client->primary_count = complete ? topology->map.count : 0;
    memcpy(client->owners, topology->map.owners, sizeof client->owners);
    pthread_mutex_unlock(&topology->lock);

    for (size_t i = client->link_count; i-- > client->primary_count;) {
        if (link_is_busy(client->links[i]))
            continue;
        link_destroy(client->links[i]);
        client->links[i] = client->links[--client->link_count];
    }
}

static void on_tick(uv_timer_t *ticker)
{
    struct redis_client *client = CONTAINER_OF(ticker, struct redis_client, ticker);
    struct call_queue due = TAILQ_HEAD_INITIALIZER(due);
    bool any_down = false;

    /* A server that is down and not on the map is dropped, by taking the map anew. */
    for (size_t i = client->primary_count; i < client->link_count; i++)
        if (link_is_down(client->links[i]))
            client->generation = 0;
    follow_topology(client);
    for (size_t i = 0; i < client->link_count; i++) {
        link_revive(client->links[i]);
        any_down |= link_is_down(client->links[i]);
    }
    if (!any_down)
        uv_timer_stop(ticker);
    TAILQ_CONCAT(&due, &client->postponed, queue);
    for (struct redis_call *call; (call = TAILQ_FIRST(&due));) {
        TAILQ_REMOVE(&due, call, queue);
        client_send(client, call);
    }
}

static void keep_ticking(struct redis_client *client)
{
    if (!client->closing && !uv_is_active((uv_handle_t *)&client->ticker))
        uv_timer_start(&client->ticker, on_tick, TICK_MS, TICK_MS);
}

/* Reads "MOVED 3999 192.0.2.1:6381", or the same with ASK. */
static int find_redirect(struct redis_client *client, const struct link *teller, struct slice text)
{
    struct endpoint target;
    uint64_t port;

    slice_cut(&text, ' ');
    slice_cut(&text, ' ');

    const char *colon = text.length ? memrchr(text.data, ':', text.length) : NULL;
    struct slice host = {text.data, colon ? (size_t)(colon - text.data) : 0};

    if (!colon || !slice_to_number(slice_after(text, host.length + 1), UINT16_MAX, &port) ||
        !endpoint_from_redis(host, port, &teller->endpoint, &target))
        return -1;
    return find_link(client, &target);
}

/* Sends the call again if the error says how, and says whether it did. */
static bool retry(struct redis_client *client, struct link *link, struct redis_call *call,
                  const redisReply *error)
{
    bool moved = reply_is_error(error, "MOVED "), asked = reply_is_error(error, "ASK ");

    if (client->closing || ++call->retries > RETRIES_MAX)
        return false;
    if (reply_is_error(error, "NOSCRIPT") && call->script && !call->loads_script) {
        call->loads_script = true;
        link_send(link, call);
        return true;
    }
    /* Nodes that disagree about a slot would bounce a call between them. */
    if (reply_is_error(error, "TRYAGAIN") || (moved && call->retries % PROMPT_RETRIES_MAX == 0)) {
        TAILQ_INSERT_TAIL(&client->postponed, call, queue);
        keep_ticking(client);
        return true;
    }
    int index = moved || asked ? find_redirect(client, link, reply_text(error)) : -1;

    if (index < 0)
        return false;
    if (moved)
        client->owners[call->slot] = (uint8_t)index;
    call->asking = asked;
    call->loads_script = false;
    link_send(client->links[index], call);
    return true;
}

static enum call_fate fate_of_error(const redisReply *error)
{
    static const struct {
        const char *code;
        enum call_fate fate;
    } fates[] = {
        {"WRONGTYPE", CALL_WRONG_TYPE},
        {"NOAUTH", CALL_MISCONFIGURED},
        {"NOPERM", CALL_MISCONFIGURED},
        {"NOSCRIPT", CALL_MISCONFIGURED},
        {"ERR unknown", CALL_MISCONFIGURED},
        {"ERR The user executing", CALL_MISCONFIGURED},
        {"ERR", CALL_LOST}, /* a script that fails half way undoes nothing */
    };

    for (size_t i = 0; i < COUNT_OF(fates); i++)
        if (reply_is_error(error, fates[i].code))
            return fates[i].fate;
    return CALL_NOT_RUN;
}

static void on_settled(void *owner, struct link *link, struct redis_call *call)
{
    struct redis_client *client = owner;
    redisReply *reply = call->reply;

    if (!reply_is_error(reply, "")) {
        if (call->fate != CALL_ANSWERED)
            keep_ticking(client);
        if (call->fate == CALL_NOT_RUN && reactor_now_ms(client->reactor) < call->waits_until_ms)
            TAILQ_INSERT_TAIL(&client->postponed, call, queue);
        else
            call->done(call);
        return;
    }
    call->reply = NULL;
    if (!retry(client, link, call, reply)) {
        char place[ENDPOINT_TEXT_MAX];
        struct error failure;

        /* The name that we connected to may have moved on to the new primary. */
        if (reply_is_error(reply, "READONLY") && client->settings->mode == REDIS_SINGLE)
            link_hang_up(link);
        error_describe(&failure, "Redis at %s: %s", endpoint_format(&link->endpoint, place),
                       reply->str);
        fail(call, fate_of_error(reply), failure.text);
    }
    freeReplyObject(reply);
}

struct redis_client *client_create(struct reactor *reactor, const struct redis_settings *settings,
                                   struct topology *topology, enum link_purpose purpose)
{
    struct redis_client *client = calloc(1, sizeof *client);

    if (!client)
        return NULL;
    client->reactor = reactor;
    client->settings = settings;
    client->topology = topology;
    client->purpose = purpose;
    TAILQ_INIT(&client->postponed);
    uv_timer_init(&reactor->loop, &client->ticker);
    return client;
}

static void on_closed(uv_handle_t *ticker)
{
    free(CONTAINER_OF(ticker, struct redis_client, ticker));
}

void client_destroy(struct redis_client *client)
{
    if (!client)
        return;
    client->closing = true;
    while (client->link_count)
        link_destroy(client->links[--client->link_count]);
    for (struct redis_call *call; (call = TAILQ_FIRST(&client->postponed));) {
        TAILQ_REMOVE(&client->postponed, call, queue);
        client_send(client, call);
    }
    uv_close((uv_handle_t *)&client->ticker, on_closed);
}

void client_send(struct redis_client *client, struct redis_call *call)
{
    if (client->closing) {
        fail(call, CALL_NOT_RUN, "the connection to Redis is closing");
        return;
    }
    follow_topology(client);
    call->asking = call->loads_script = false;
    if (call->command.failed)
        fail(call, CALL_NOT_RUN, "out of memory");
    else if (client->primary_count == 0)
        fail(call, CALL_NOT_RUN, "the Redis primary has not been found yet");
    else
        link_send(client->links[client->owners[call->slot]], call);
}

#include "proxy/upstream.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/metrics.h"
#include "base/table.h"

enum {
    /* Common servers close an idle connection after 5 s (Node, Apache) or 2 s (Gunicorn). */
    IDLE_MAX_MS = 4000,
    RECENT_MS = 900,
    /* A server that is down is left alone this long. Then one request finds out if it is back. */
    DOWN_MS = 2000,
};

struct upstream_server {
    struct table_node node;
    struct upstreams *upstreams;
    TAILQ_HEAD(, upstream_link) idle; /* the latest first */
    uint64_t down_until_ms;           /* 0 while it is up */
    size_t turn;                      /* of the groups that it heads */
    struct endpoint endpoint;
};

struct upstreams {
    struct reactor *reactor;
    struct table servers;
    struct census *census;
    uint32_t max_links;
};

struct upstreams *upstreams_create(struct reactor *reactor, struct census *census,
                                   uint32_t max_links)
{
    struct upstreams *upstreams = malloc(sizeof *upstreams);

    if (upstreams)
        *upstreams =
            (struct upstreams){.reactor = reactor, .census = census, .max_links = max_links};
    return upstreams;
}

static void close_link(struct upstream_link *link)
{
    census_remove(link->server->upstreams->census);
    http_client_close(link->client);
    free(link);
}

static void close_idle(struct upstream_link *link)
{
    TAILQ_REMOVE(&link->server->idle, link, idle);
    close_link(link);
}

static void close_all_idle(struct table_node *node, void *context UNUSED)
{
    struct upstream_server *server = CONTAINER_OF(node, struct upstream_server, node);

    while (!TAILQ_EMPTY(&server->idle))
        close_idle(TAILQ_FIRST(&server->idle));
}

static void free_server(struct table_node *node, void *context)
{
    close_all_idle(node, context);
    free(CONTAINER_OF(node, struct upstream_server, node));
}

void upstreams_destroy(struct upstreams *upstreams)
{
    if (upstreams)
        table_free(&upstreams->servers, free_server, NULL);
    free(upstreams);
}

static bool reserve_link(struct upstreams *upstreams)
{
    if (census_add(upstreams->census) <= upstreams->max_links)
        return true;
    census_remove(upstreams->census);
    return false;
}

/* Servers are known by their endpoints, so pools and health outlast a reload. */
static struct upstream_server *find_server(struct upstreams *upstreams,
                                           const struct endpoint *endpoint)
{
    uint64_t hash = endpoint->port;

    for (const char *at = endpoint->host; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    for (struct table_node *node = table_find(&upstreams->servers, hash); node;
         node = table_find_next(node))
        if (endpoint_equal(&CONTAINER_OF(node, struct upstream_server, node)->endpoint, endpoint))
            return CONTAINER_OF(node, struct upstream_server, node);

    struct upstream_server *server = calloc(1, sizeof *server);
    if (!server || !table_insert(&upstreams->servers, &server->node, hash)) {
        free(server);
        return NULL;
    }
    server->upstreams = upstreams;
    server->endpoint = *endpoint;
    TAILQ_INIT(&server->idle);
    return server;
}

/* If all are down, the one that was tried longest ago gets the request. */
static struct upstream_server *choose_server(struct upstreams *upstreams,
                                             const struct upstream_group *group)
{
    uint64_t now_ms = reactor_now_ms(upstreams->reactor);
    struct upstream_server *head = find_server(upstreams, &group->servers[0]);
    struct upstream_server *best = head;

    for (size_t i = 0; head && group->count > 1 && i < group->count; i++) {
        struct upstream_server *server =
            find_server(upstreams, &group->servers[head->turn++ % group->count]);

        if (server && server->down_until_ms <= MAX(now_ms, best->down_until_ms))
            best = server;
        if (server && server->down_until_ms <= now_ms)
            break;
    }
    if (best && best->down_until_ms)
        best->down_until_ms = now_ms + DOWN_MS;
    return best;
}

static struct upstream_link *open_link(struct upstream_server *server,
                                       const struct http_client_events *events, void *owner)
{
    struct upstreams *upstreams = server->upstreams;

    if (!reserve_link(upstreams)) {
        table_scan(&upstreams->servers, &(size_t){0}, SIZE_MAX, close_all_idle, NULL);
        if (!reserve_link(upstreams))
            return NULL;
    }
    struct upstream_link *link = calloc(1, sizeof *link);

    if (link)
        link->client =
            http_client_connect(upstreams->reactor, &server->endpoint, NULL, events, owner);
    if (!link || !link->client) {
        census_remove(upstreams->census);
        free(link);
        return NULL;
    }
    link->server = server;
    metric_count(METRIC_UPSTREAM_CONNECTIONS);
    return link;
}

struct upstream_link *upstream_take(struct upstreams *upstreams, const struct upstream_group *group,
                                    enum upstream_freshness freshness,
                                    const struct http_client_events *events, void *owner)
{
    struct upstream_server *server = choose_server(upstreams, group);
    if (!server)
        return NULL;

    struct upstream_link *link = TAILQ_FIRST(&server->idle);
    if (!link || freshness == UPSTREAM_NEW ||
        (freshness == UPSTREAM_RECENT &&
         reactor_now_ms(upstreams->reactor) - link->idle_since_ms > RECENT_MS))
        return open_link(server, events, owner);

    TAILQ_REMOVE(&server->idle, link, idle);
    link->reused = true;
    http_client_set_owner(link->client, events, owner);
    return link;
}

const struct endpoint *upstream_endpoint(const struct upstream_link *link)
{
    return &link->server->endpoint;
}

void upstream_note_connected(struct upstream_link *link)
{
    link->connected = true;
    link->server->down_until_ms = 0;
}

void upstream_note_failure(struct upstream_link *link, const char *reason)
{
    struct upstream_server *server = link->server;
    char text[ENDPOINT_TEXT_MAX];

    if (link->connected) {
        log_warning_rarely("upstream %s failed a request: %s",
                           endpoint_format(&server->endpoint, text), reason);
        return;
    }
    server->down_until_ms = reactor_now_ms(server->upstreams->reactor) + DOWN_MS;
    log_warning_rarely("cannot connect to upstream %s: %s",
                       endpoint_format(&server->endpoint, text), reason);
}

static void on_idle_failed(void *owner, int cause UNUSED, const char *reason UNUSED)
{
    close_idle(owner);
}

void upstream_give_back(struct upstream_link *link)
{
    static const struct http_client_events idle_events = {.failed = on_idle_failed};

    if (!link)
        return;
    if (!http_client_is_reusable(link->client)) {
        close_link(link);
        return;
    }
    link->idle_since_ms = reactor_now_ms(link->server->upstreams->reactor);
    TAILQ_INSERT_HEAD(&link->server->idle, link, idle);
    http_client_set_owner(link->client, &idle_events, link);
    http_client_set_deadline(link->client, IDLE_MAX_MS);
    http_client_resume(link->client);
}

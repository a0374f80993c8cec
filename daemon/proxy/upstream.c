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
    LINE_PATIENCE_MS = 5000,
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
    uint32_t links;
    uint32_t taken_links;
    uint32_t max_links;
    TAILQ_HEAD(, upstream_waiter) line;
    uv_timer_t line_timer;
};

bool upstreams_have_room(const struct upstreams *upstreams)
{
    return upstreams->taken_links < upstreams->max_links && TAILQ_EMPTY(&upstreams->line);
}

void upstreams_leave_line(struct upstreams *upstreams, struct upstream_waiter *waiter)
{
    if (waiter->until_ms)
        TAILQ_REMOVE(&upstreams->line, waiter, link);
    waiter->until_ms = 0;
}

static void serve_line(uv_timer_t *timer)
{
    struct upstreams *upstreams = CONTAINER_OF(timer, struct upstreams, line_timer);
    uint64_t now_ms = reactor_now_ms(upstreams->reactor);

    for (struct upstream_waiter *first; (first = TAILQ_FIRST(&upstreams->line));) {
        bool has_room = upstreams->taken_links < upstreams->max_links;

        if (!has_room && first->until_ms > now_ms) {
            uv_timer_start(timer, serve_line, first->until_ms - now_ms, 0);
            return;
        }
        upstreams_leave_line(upstreams, first);
        first->resume(first, has_room);
    }
}

void upstreams_join_line(struct upstreams *upstreams, struct upstream_waiter *waiter)
{
    if (TAILQ_EMPTY(&upstreams->line))
        uv_timer_start(&upstreams->line_timer, serve_line, LINE_PATIENCE_MS, 0);
    waiter->until_ms = reactor_now_ms(upstreams->reactor) + LINE_PATIENCE_MS;
    TAILQ_INSERT_TAIL(&upstreams->line, waiter, link);
    metric_count(METRIC_UPSTREAM_WAITS);
}

struct upstreams *upstreams_create(struct reactor *reactor, uint32_t max_links)
{
    struct upstreams *upstreams = malloc(sizeof *upstreams);
    if (!upstreams)
        return NULL;

    *upstreams = (struct upstreams){.reactor = reactor, .max_links = max_links};
    TAILQ_INIT(&upstreams->line);
    uv_timer_init(&reactor->loop, &upstreams->line_timer);
    return upstreams;
}

static void close_link(struct upstream_link *link)
{
    link->server->upstreams->links--;
    http_client_close(link->client);
    free(link);
}

static void close_idle(struct upstream_link *link)
{
    TAILQ_REMOVE(&link->server->idle, link, idle);
    close_link(link);
}

static void close_one_idle(struct table_node *node, void *context UNUSED)
{
    struct upstream_server *server = CONTAINER_OF(node, struct upstream_server, node);

    if (!TAILQ_EMPTY(&server->idle))
        close_idle(TAILQ_FIRST(&server->idle));
}

static void free_server(struct table_node *node, void *context)
{
    struct upstream_server *server = CONTAINER_OF(node, struct upstream_server, node);

    while (!TAILQ_EMPTY(&server->idle))
        close_one_idle(node, context);
    free(server);
}

static void free_upstreams(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct upstreams, line_timer));
}

void upstreams_destroy(struct upstreams *upstreams)
{
    if (!upstreams)
        return;
    table_free(&upstreams->servers, free_server, NULL);
    uv_close((uv_handle_t *)&upstreams->line_timer, free_upstreams);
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

    if (upstreams->links >= upstreams->max_links)
        table_scan(&upstreams->servers, &(size_t){0}, SIZE_MAX, close_one_idle, NULL);

    struct upstream_link *link = calloc(1, sizeof *link);

    if (link)
        link->client =
            http_client_connect(upstreams->reactor, &server->endpoint, NULL, events, owner);
    if (!link || !link->client) {
        free(link);
        return NULL;
    }
    link->server = server;
    upstreams->links++;
    upstreams->taken_links++;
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
    upstreams->taken_links++;
    link->reused = true;
    /* If this is the request that finds out whether it is back, no connect will say so. */
    server->down_until_ms = 0;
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

    struct upstreams *upstreams = link->server->upstreams;

    upstreams->taken_links--;
    if (!TAILQ_EMPTY(&upstreams->line))
        uv_timer_start(&upstreams->line_timer, serve_line, 0, 0);
    if (!http_client_is_reusable(link->client)) {
        close_link(link);
        return;
    }
    link->idle_since_ms = reactor_now_ms(upstreams->reactor);
    TAILQ_INSERT_HEAD(&link->server->idle, link, idle);
    http_client_set_owner(link->client, &idle_events, link);
    http_client_set_deadline(link->client, IDLE_MAX_MS);
    http_client_resume(link->client);
}

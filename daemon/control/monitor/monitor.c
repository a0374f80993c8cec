#include "control/monitor/monitor.h"

#include <stdlib.h>
#include <unistd.h>

#include "control/monitor/history.h"
#include "control/monitor/page.h"
#include "control/monitor/prometheus.h"
#include "control/monitor/report.h"
#include "http/service.h"
#include "store/store.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum { CONNECTIONS_MAX = 64, SAMPLE_MS = 1000 };

struct monitor {
    const struct daemon_view *daemon;
    struct service *service;
    uv_timer_t sampler;
    struct history history;
    struct page page;
};

static unsigned write_page(struct monitor *monitor, struct buffer *body)
{
    buffer_append(body, buffer_slice(&monitor->page.html));
    return 200;
}

static unsigned write_status(struct monitor *monitor, struct buffer *body)
{
    struct json_writer json = {0};

    json_open_object(&json, NULL);
    report_overview(monitor->daemon, &json);
    history_report(&monitor->history, &json);
    json_close_object(&json);
    *body = json.text;
    return 200;
}

static unsigned write_metrics(struct monitor *monitor, struct buffer *body)
{
    prometheus_write(monitor->daemon, body);
    return 200;
}

/* A balancer takes a failing node away. When Redis is down that would be every node, so a node
 * fails only if it is really turning requests away. */
static unsigned write_health(struct monitor *monitor, struct buffer *body)
{
    const struct redis_policy *redis = &monitor->daemon->policy->redis;
    struct store_health health;

    store_read_health(monitor->daemon->store, &health);
    if (health.healthy) {
        buffer_append(body, SLICE("ok\n"));
        return 200;
    }
    if (redis->enabled && redis->on_failure == ON_FAILURE_REFUSE) {
        buffer_append(body, SLICE("failing: the store is down, so limited requests get 503\n"));
        return 503;
    }
    buffer_append(body, SLICE("degraded: the store has a problem; see sluicectl status\n"));
    return 200;
}

static const struct resource {
    const char *path;
    const char *content_type;
    unsigned (*write)(struct monitor *monitor, struct buffer *body); /* returns the status */
} RESOURCES[] = {
    {"/", "text/html; charset=utf-8", write_page},
    {"/status.json", "application/json", write_status},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics},
    {"/healthz", PLAIN_TEXT, write_health},
};

static const struct resource *find_resource(struct slice target)
{
    struct slice path = slice_cut(&target, '?');

    for (size_t i = 0; i < COUNT_OF(RESOURCES); i++)
        if (slice_equal(path, slice_of(RESOURCES[i].path)))
            return &RESOURCES[i];
    return NULL;
}

static void answer(struct monitor *monitor, struct service_call *call, unsigned status,
                   const char *content_type, struct slice body)
{
    const struct header headers[] = {
        HEADER("Content-Type", slice_of(content_type)),
        HEADER("Allow", SLICE("GET, HEAD")),
        HEADER("Cache-Control", SLICE("no-store")),
        HEADER("X-Content-Type-Options", SLICE("nosniff")),
        HEADER("Content-Security-Policy", buffer_slice(&monitor->page.security_policy)),
    };

    service_answer(call, status, (struct header_list){headers, COUNT_OF(headers)}, body);
}

static void handle(void *context, struct service_call *call)
{
    struct monitor *monitor = context;
    const struct resource *resource = find_resource(call->target);
    CLEANUP(buffer_free) struct buffer body = {0};

    if (!slice_equal(call->method, SLICE("GET")) && !slice_equal(call->method, SLICE("HEAD"))) {
        answer(monitor, call, 405, PLAIN_TEXT, SLICE("the monitor is read-only\n"));
        return;
    }
    if (!resource) {
        answer(monitor, call, 404, PLAIN_TEXT, SLICE("not found; try /, /metrics or /healthz\n"));
        return;
    }

    unsigned status = resource->write(monitor, &body);
    if (body.failed)
        answer(monitor, call, 500, PLAIN_TEXT, SLICE("out of memory\n"));
    else
        answer(monitor, call, status, resource->content_type, buffer_slice(&body));
}

static void take_sample(uv_timer_t *sampler)
{
    struct monitor *monitor = CONTAINER_OF(sampler, struct monitor, sampler);

    history_sample(&monitor->history, monitor->daemon);
}

static void free_monitor(uv_handle_t *sampler)
{
    struct monitor *monitor = CONTAINER_OF(sampler, struct monitor, sampler);

    page_free(&monitor->page);
    free(monitor);
}

struct monitor *monitor_start(const struct daemon_view *daemon, int descriptor)
{
    struct monitor *monitor = calloc(1, sizeof *monitor);
    struct service_options options = {
        .max_body_bytes = 4096,
        .max_connections = CONNECTIONS_MAX,
        .handle = handle,
        .context = monitor,
    };

    if (!monitor) {
        close(descriptor);
        return NULL;
    }
    monitor->daemon = daemon;
    uv_timer_init(&daemon->reactor->loop, &monitor->sampler);
    uv_timer_start(&monitor->sampler, take_sample, 0, SAMPLE_MS);
    monitor->service = service_start(daemon->reactor, descriptor, &options);
    if (monitor->service && page_build(&monitor->page))
        return monitor;
    monitor_stop(monitor);
    return NULL;
}

void monitor_stop(struct monitor *monitor)
{
    if (!monitor)
        return;
    service_stop(monitor->service);
    uv_close((uv_handle_t *)&monitor->sampler, free_monitor);
}

#include "proxy/proxy.h"

#include <stdlib.h>

#include "http/server.h"
#include "proxy/lookup.h"
#include "proxy/relay.h"

struct proxy {
    struct relay_shared relays;
    const struct proxy_commons *commons;
    const struct policy *policy;
    struct store_session *session;
    struct lookups *lookups;
    struct http_server *server;
    void (*observe)(void *context, const struct verdict *verdict);
    void *context;
    struct door {
        struct relay_entrance entrance;
        struct tls_server *tls;
    } doors[];
};

static struct proxy *proxy_of(void *relays)
{
    return CONTAINER_OF(relays, struct proxy, relays);
}

static bool trusts(void *context, const struct http_peer *peer)
{
    const struct policy *policy = proxy_of(context)->policy;

    return peer->is_unix ? policy->trusts_unix
                         : prefix_set_contains(&policy->trusted_proxies, &peer->address);
}

/* 127.0.0.1 and ::1 stand for every program on this host, and so for no one client. */
static bool is_this_host(const struct address *address)
{
    return address_is_loopback(address) && memcmp(address->bytes + 13, "\0\0\1", 3) == 0;
}

static bool name_client(void *context, const struct http_peer *peer, struct address *client)
{
    struct proxy *proxy = proxy_of(context);
    const struct address *address = &peer->address;

    *client = prefix_of_client(address, proxy->policy->ipv6_prefix).address;
    return !peer->is_unix && !is_this_host(address) && !trusts(context, peer) &&
           !prefix_set_contains(&proxy->policy->allow, address) &&
           !store_check_access(proxy->session, address, store_now_us(proxy->session)).allowed;
}

static bool look_up(void *context, const struct policy *policy, struct key_question *question)
{
    return lookups_ask(((struct proxy *)context)->lookups, &policy->keys, question);
}

static void observe_verdict(void *context, const struct verdict *verdict)
{
    struct proxy *proxy = context;

    proxy->observe(proxy->context, verdict);
}

static void destroy(void *context)
{
    struct proxy *proxy = proxy_of(context);

    upstreams_destroy(proxy->relays.upstreams);
    lookups_destroy(proxy->lookups);
    if (proxy->session)
        store_session_close(proxy->session);
    if (proxy->relays.gate)
        gate_destroy(proxy->relays.gate);
    free(proxy);
}

int proxy_create(struct reactor *reactor, const struct proxy_commons *commons,
                 const struct edition *edition,
                 void (*observe)(void *context, const struct verdict *verdict), void *context,
                 struct proxy **proxy, struct error *error)
{
    struct proxy *created =
        calloc(1, sizeof *created + edition->listener_count * sizeof(struct door));
    if (!created)
        return error_no_memory(error);

    const struct gate_hooks hooks = {created, look_up, observe_verdict};
    const struct http_server_options options = {.census = commons->census,
                                                .out_of_time = &commons->out_of_time,
                                                .handler = &relay_handler,
                                                .context = &created->relays,
                                                .trusts = trusts,
                                                .name_client = name_client};
    int result = store_session_open(commons->store, reactor, &created->session, error);

    created->commons = commons;
    created->observe = observe;
    created->context = context;
    if (result == 0 &&
        (!(created->relays.gate =
               gate_create(edition->policy, commons->gate_memory, created->session, &hooks)) ||
         !(created->relays.upstreams = upstreams_create(reactor, commons->upstream_budget)) ||
         !(created->lookups = lookups_create(reactor, commons->lookup_cache)) ||
         !(created->server = http_server_create(reactor, &options))))
        result = error_no_memory(error);
    if (result < 0) {
        destroy(&created->relays);
        return result;
    }
    proxy_set_edition(created, edition);
    *proxy = created;
    return 0;
}

bool proxy_listen(struct proxy *proxy, size_t listener, int descriptor)
{
    const struct listener_policy *opened = &proxy->commons->opened->listeners[listener];
    struct door *door = &proxy->doors[listener];

    door->entrance.decides = opened->decide;
    return http_server_listen(
        proxy->server, descriptor,
        &(struct http_entrance_options){.proxy_protocol = opened->proxy_protocol,
                                        .tls = door->tls ? &door->tls : NULL,
                                        .context = &door->entrance});
}

void proxy_set_edition(struct proxy *proxy, const struct edition *edition)
{
    const struct http_policy *http = &edition->policy->http;
    const struct http_bounds bounds = {
        .header_timeout_ms = http->header_timeout_ms,
        .body_timeout_ms = http->body_timeout_ms,
        .send_timeout_ms = http->send_timeout_ms,
        .idle_timeout_ms = http->idle_timeout_ms,
        .max_header_bytes = http->max_header_bytes,
        .max_body_bytes = http->max_body_bytes,
        .max_connections = MIN(http->max_connections, proxy->commons->client_budget),
        .max_connections_per_address = http->max_connections_per_address,
        .max_streams = http->max_streams,
        .max_stream_resets = http->max_stream_resets,
    };

    proxy->policy = edition->policy;
    gate_set_policy(proxy->relays.gate, edition->policy);
    http_server_set_bounds(proxy->server, &bounds);
    for (size_t i = 0; i < edition->listener_count; i++)
        proxy->doors[i].tls = edition->tls[i];
}

void proxy_stop(struct proxy *proxy, uint32_t idle_ms, uint32_t patience_ms)
{
    http_server_stop(proxy->server, idle_ms, patience_ms, destroy);
}

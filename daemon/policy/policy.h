/* A configuration file, checked and turned into plain data.
 *
 * A policy is immutable, so any thread may read it. It owns all that it points to, and lives until
 * its last reference is released. Every slice in it is also ended by a NUL. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "base/endpoint.h"
#include "base/header.h"
#include "limit/rule.h"

#define POLICY_LIMITS_MAX 8        /* on one plan, and on one route */
#define POLICY_PLAN_HEADERS_MAX 32 /* different names, over all plans */
#define POLICY_NAME_MAX 64         /* bytes in the name of a limit or plan */
#define POLICY_LABEL_MAX 512       /* bytes in the label of a route */
#define POLICY_COUNTER_MAX (POLICY_NAME_MAX + 9)
#define POLICY_KERNEL_LIMITS 4
#define POLICY_PLANS_MAX 1000
#define POLICY_ROUTES_MAX 10000
#define POLICY_UPSTREAMS_MAX 1000       /* different lists of servers on routes */
#define POLICY_PREFIXES_MAX 100000      /* in `allow`, and in `trusted_proxies` */
#define POLICY_FILE_BYTES_MAX (8 << 20) /* the configuration, and each file that it names */
#define POLICY_WARNINGS_MAX 16

enum limit_per { PER_ADDRESS, PER_KEY, PER_ACCOUNT, PER_HEADER, PER_ALL };

struct limit {
    struct slice name;
    struct slice counter; /* what its counters are stored under: mostly the name, in lower case */
    enum limit_per per;
    struct slice header; /* for PER_HEADER */
    struct limit_rule rule;
    bool burst_is_default; /* so it follows an overridden rate */
    struct slice code;     /* empty for the default, like `message` */
    struct slice message;
    bool shadow;
    bool count_refused;
    const uint16_t *count_status;
    size_t count_status_count;
    struct slice quota_limit_header;     /* "RateLimit-Limit-Minute" */
    struct slice quota_remaining_header; /* "RateLimit-Remaining-Minute" */
};

struct limit_list {
    const struct limit *items;
    size_t count;
};

struct plan {
    struct slice name;
    struct limit_list limits;
    struct header_list upstream_headers;
};

struct upstream_group {
    const struct endpoint *servers;
    size_t count;
};

enum route_auth { AUTH_NONE, AUTH_OPTIONAL, AUTH_REQUIRED };
enum reply_style { REPLY_PLAIN, REPLY_BUCKET, REPLY_QUOTA, REPLY_IETF };

struct route {
    size_t index; /* in `policy.routes` */
    /* Names the route to operators and in overrides: its first `match` as written, with its host
     * and query if it has them. No two routes share one, and reordering does not change it. */
    struct slice label;
    size_t upstream; /* in `policy.upstreams` */
    enum route_auth auth;
    const struct plan *const *plans; /* those admitted */
    size_t plan_count;
    struct limit_list limits;
    bool charges_all; /* of the plan's limits; if not, those named in `charge` */
    const struct slice *charge;
    size_t charge_count;
    uint32_t cost;
    enum reply_style reply;
    bool redirect_https; /* answers a request that came without TLS with a 308 */
};

/* Whether the route charges this limit of a plan. */
static inline bool route_charges(const struct route *route, const struct limit *limit)
{
    for (size_t i = 0; i < route->charge_count; i++)
        if (slice_equal_fold(route->charge[i], limit->name))
            return true;
    return route->charges_all;
}

/* The files have been read already, so that a process without privileges can use them. */
struct certificate_pair {
    const char *cert_path;
    const char *key_path;
    struct slice cert_pem;
    struct slice key_pem;
};

struct listener_policy {
    struct endpoint address;
    const struct certificate_pair *tls;
    size_t tls_count;
    bool proxy_protocol;
    bool decide;
};

struct http_policy {
    uint32_t header_timeout_ms;   /* for a whole request head, or a TLS handshake */
    uint32_t body_timeout_ms;     /* for a client that sends its body too slowly */
    uint32_t send_timeout_ms;     /* for a client that takes its response too slowly */
    uint32_t idle_timeout_ms;     /* between requests */
    uint32_t connect_timeout_ms;  /* to one upstream server */
    uint32_t upstream_timeout_ms; /* for the head of a response */
    uint32_t stream_timeout_ms;   /* for silence in a response's body or a WebSocket */
    uint32_t shutdown_timeout_ms;
    uint32_t max_header_bytes;
    uint64_t max_body_bytes;
    uint32_t max_connections;
    uint32_t max_connections_per_address;
    uint32_t max_streams;       /* open at once on one HTTP/2 connection */
    uint32_t max_stream_resets; /* in ten seconds on one HTTP/2 connection */
};

enum key_place { KEY_BEARER, KEY_HEADER, KEY_QUERY, KEY_COOKIE };

struct key_source {
    enum key_place place;
    struct slice name;
};

struct key_policy {
    const struct key_source *from;
    size_t from_count;
    bool has_lookup;
    bool lookup_tls;
    struct endpoint lookup_server;
    struct slice lookup_target;
    const struct plan *unknown; /* or NULL */
};

struct escalation_policy {
    bool enabled;
    struct limit_rule rule;
    uint32_t ban_s;
    uint32_t max_ban_s;
};

struct redis_policy {
    bool enabled;
    const char *url; /* as written, password included; NULL with sentinels alone */
    const char *const *sentinels;
    size_t sentinel_count;
    const char *master;
    bool cluster;
    const char *prefix;
    struct slice ca_pem; /* empty for the system's authorities */
    uint32_t timeout_ms;
    enum { ON_FAILURE_LOCAL, ON_FAILURE_REFUSE, ON_FAILURE_ALLOW } on_failure;
};

struct kernel_policy {
    const char *const *interfaces;
    size_t interface_count;
    enum { ATTACH_AUTO, ATTACH_XDP, ATTACH_XDP_GENERIC, ATTACH_TC } mode;
    const uint16_t *ports; /* with the default worked out */
    size_t port_count;
    /* connections, packets, prefix_connections, newcomers */
    struct kernel_limit_policy {
        bool is_set;
        bool is_off;
        struct rate rate; /* a count of 0 if only the burst is given */
        uint32_t burst;   /* 0 if it is not given */
    } limits[POLICY_KERNEL_LIMITS];
};

/* Sorted and without overlaps, for prefix_set_contains(). */
struct prefix_set {
    const struct prefix *items;
    size_t count;
};

struct policy {
    const char *path;
    const struct listener_policy *listeners;
    size_t listener_count;
    const struct upstream_group *upstreams; /* the first is the default, and may be empty */
    size_t upstream_count;
    const char *state_dir;
    struct endpoint control;
    bool has_monitor;
    struct endpoint monitor;
    unsigned workers;
    const char *user; /* NULL for the default */
    struct redis_policy redis;
    struct prefix_set trusted_proxies;
    bool trusts_unix;
    struct prefix_set allow;
    unsigned ipv6_prefix;
    const struct slice *cors_origins; /* in lower case; "*" is any */
    size_t cors_origin_count;
    bool shadow;
    uint32_t max_counters;
    struct http_policy http;
    const char *refusal_log; /* a path, "-" for stderr, or NULL */

    const struct plan *plans;
    size_t plan_count;
    const struct plan *const *plans_by_name;
    const struct plan *guest;              /* or NULL */
    const struct slice *plan_header_names; /* over all plans, each once */
    size_t plan_header_name_count;
    const struct route *routes;
    size_t route_count;
    const struct route_table *route_table;
    struct key_policy keys;
    bool counts_rejections;
    struct limit rejections;
    struct escalation_policy escalate;
    struct kernel_policy kernel;

    /* Lines for the log, about what is allowed but can hardly be meant. */
    const char *warnings[POLICY_WARNINGS_MAX];
    size_t warning_count;
};

struct policy_source {
    const char *path;
    /* From the command line: if there are any, they replace the file's lists. */
    const char *const *listen;
    size_t listen_count;
    const char *const *upstream;
    size_t upstream_count;
    /* Appends a whole file to `contents`; returns zero or a negative errno. The configuration and
     * every file that it names are read through this. NULL means policy_read_file(). */
    int (*read)(void *context, const char *path, struct buffer *contents);
    void *context;
};

int policy_read_file(void *context, const char *path, struct buffer *contents);

/* The caller holds the one reference. An error names the file, the place and the cause. */
int policy_load(const struct policy_source *source, const struct policy **policy,
                struct error *error);

/* Atomic. Releasing accepts NULL. */
const struct policy *policy_retain(const struct policy *policy);
void policy_release(const struct policy *policy);

/* Appends the names, separated by ", ", of the fields that differ and take a restart to apply. */
void policy_list_restart_fields(const struct policy *running, const struct policy *loaded,
                                struct buffer *names);

/* NULL if the file has no such plan, in any case. */
const struct plan *policy_find_plan(const struct policy *policy, struct slice name);

/* Orders names as policy_find_plan() needs: by length, then without regard to case. */
int policy_compare_names(struct slice a, struct slice b);

/* Sorts `prefixes` and drops those that others contain. The set points into them. */
struct prefix_set prefix_set_make(struct prefix *prefixes, size_t count);

bool prefix_set_contains(const struct prefix_set *set, const struct address *address);

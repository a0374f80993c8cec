/* Puts the daemon together. All that needs privileges comes first, before any thread. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "http/server.h"
#include "main/daemon_state.h"
#include "main/filter.h"
#include "main/notify.h"
#include "main/sockets.h"
#include "main/state_folder.h"

static int on_access_changed(void *context, const struct access_entry *entries, size_t count,
                             struct error *error)
{
    return filter_change_access(((struct daemon *)context)->view.kernel, entries, count, error);
}

static void on_overrides_changed(void *context)
{
    atomic_store(&((struct daemon *)context)->overrides_changed, true);
}

/* The result points to `redis`. */
static struct store_options store_options_of(struct daemon *daemon, const struct policy *policy,
                                             struct store_redis_options *redis)
{
    static const enum store_failure_mode modes[] = {[ON_FAILURE_LOCAL] = STORE_FAIL_LOCAL,
                                                    [ON_FAILURE_REFUSE] = STORE_FAIL_REFUSE,
                                                    [ON_FAILURE_ALLOW] = STORE_FAIL_ALLOW};

    *redis = (struct store_redis_options){.url = policy->redis.url,
                                          .sentinels = policy->redis.sentinels,
                                          .sentinel_count = policy->redis.sentinel_count,
                                          .master = policy->redis.master,
                                          .cluster = policy->redis.cluster,
                                          .prefix = policy->redis.prefix,
                                          .ca_pem = policy->redis.ca_pem,
                                          .timeout_ms = policy->redis.timeout_ms,
                                          .on_failure = modes[policy->redis.on_failure]};
    return (struct store_options){.state_dir = policy->state_dir,
                                  .max_counters = policy->max_counters,
                                  .redis = policy->redis.enabled ? redis : NULL,
                                  .observer = {daemon, on_access_changed, on_overrides_changed},
                                  .inherited_counters = -1};
}

void daemon_log_warnings(const struct policy *policy)
{
    for (size_t i = 0; i < policy->warning_count; i++)
        log_warning("%s", policy->warnings[i]);
}

int startup_check_store(struct daemon *daemon, const struct policy *policy, struct error *error)
{
    struct store_redis_options redis;
    struct store_options options = store_options_of(daemon, policy, &redis);
    int result = store_check(&options, error);

    return result < 0 ? error_locate(error, result, "%s", policy->path) : 0;
}

int startup_load(struct daemon *daemon, const struct policy_source *source, struct error *error)
{
    int result = policy_load(source, &daemon->commons.opened, error);
    if (result < 0)
        return result;

    const struct policy *policy = daemon->view.policy = daemon->commons.opened;

    if ((result = startup_check_store(daemon, policy, error)) < 0)
        return result;
    if ((result = privileges_find_identity(policy->user, &daemon->identity, error)) < 0)
        return error_locate(error, result, "%s", source->path);
    daemon_log_warnings(policy);
    return edition_create(policy, policy, &daemon->edition, error);
}

static int hold(struct daemon *daemon, enum purpose purpose, int descriptor, struct error *error)
{
    if (descriptor < 0)
        return descriptor;
    return descriptors_add(&daemon->folder_handles, (struct held){purpose, descriptor, 0})
               ? 0
               : error_no_memory(error);
}

static int claim(struct daemon *daemon, int folder, struct error *error)
{
    int channel =
        daemon->options->takes_over ? takeover_request(folder, &daemon->inherited, error) : -ENOENT;

    if (channel < 0 && channel != -ENOENT)
        return channel;
    daemon->predecessor = MAX(channel, -1);

    int lock = descriptors_take(&daemon->inherited, PURPOSE_LOCK);
    int result = hold(
        daemon, PURPOSE_LOCK,
        lock >= 0 ? lock : state_folder_lock(folder, daemon->view.policy->state_dir, error), error);
    if (result < 0)
        return result;

    int socket = descriptors_take(&daemon->inherited, PURPOSE_TAKEOVER);
    return hold(daemon, PURPOSE_TAKEOVER,
                socket >= 0 ? socket : takeover_open_socket(folder, error), error);
}

static int claim_state_folder(struct daemon *daemon, struct error *error)
{
    int folder = state_folder_open(daemon->view.policy->state_dir, error);
    if (folder < 0)
        return folder;

    int result = claim(daemon, folder, error);
    close(folder);
    return result;
}

static int open_sockets(struct daemon *daemon, struct error *error)
{
    const struct policy *policy = daemon->view.policy;
    int result = sockets_open(&(struct socket_request){&policy->control, 0660, 1, 0},
                              &daemon->inherited, &daemon->control_sockets, error);

    if (result == 0 && policy->has_monitor)
        result = sockets_open(&(struct socket_request){&policy->monitor, 0666, 1, 0},
                              &daemon->inherited, &daemon->monitor_sockets, error);
    for (size_t i = 0; result == 0 && i < policy->listener_count; i++)
        result = sockets_open(
            &(struct socket_request){&policy->listeners[i].address, 0666, policy->workers, i},
            &daemon->inherited, &daemon->listeners, error);
    return result;
}

static int open_store(struct daemon *daemon, struct error *error)
{
    struct store_redis_options redis;
    struct store_options options = store_options_of(daemon, daemon->commons.opened, &redis);

    options.inherited_counters = descriptors_take(&daemon->inherited, PURPOSE_COUNTERS);

    int result = store_open(&options, &daemon->view.store, error);
    daemon->commons.store = daemon->view.store;
    return result;
}

static int open_kernel(struct daemon *daemon, struct error *error)
{
    return filter_open(daemon->view.policy, &daemon->view.kernel, error);
}

static int create_commons(struct daemon *daemon, struct error *error)
{
    struct daemon_view *view = &daemon->view;
    struct proxy_commons *commons = &daemon->commons;
    int result = reactor_create(&view->reactor, error);

    if (result < 0)
        return result;
    view->workers = view->policy->workers;
    view->started_us = clock_wall_us();
    commons->gate_memory = gate_memory_create();
    commons->lookup_cache = lookup_cache_create();
    commons->census = census_create();
    if (!commons->gate_memory || !commons->lookup_cache || !commons->census)
        return error_no_memory(error);
    return activity_create(view->reactor, view->policy, view->workers, &view->activity, error);
}

static int drop_privileges(struct daemon *daemon, struct error *error)
{
    return privileges_drop(&daemon->identity, filter_needed_capabilities(daemon->view.policy),
                           error);
}

static bool look_up(void *lookups, const struct policy *policy, struct key_question *question)
{
    return lookups_ask(lookups, &policy->keys, question);
}

static int start_store(struct daemon *daemon, struct error *error)
{
    struct daemon_view *view = &daemon->view;
    int result = store_start(view->store, error);

    if (result == 0)
        result = store_session_open(view->store, view->reactor, &view->session, error);
    if (result < 0)
        return result;
    daemon->lookups = lookups_create(view->reactor, daemon->commons.lookup_cache);
    view->gate = gate_create(view->policy, daemon->commons.gate_memory, view->session,
                             &(struct gate_hooks){.context = daemon->lookups, .look_up = look_up});
    return daemon->lookups && view->gate ? 0 : error_no_memory(error);
}

/* The bans are in the maps by now, so the filter is whole from its first packet. */
static int attach_kernel(struct daemon *daemon, struct error *error)
{
    const struct daemon_view *view = &daemon->view;

    if (!view->kernel) {
        log_info("kernel.interfaces names no interface, so the daemon works alone: no packet is "
                 "dropped");
        return 0;
    }
    int result = filter_configure(view->kernel, view->policy, view->policy, view->store, error);
    return result < 0 ? result
                      : filter_attach(view->kernel, view->policy, &daemon->inherited, error);
}

static int raise_descriptor_limit(struct daemon *daemon UNUSED, struct error *error)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return error_from_errno(error, "cannot read the limit on descriptors");
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return 0;
}

/* Clients must never use up the descriptors that the control socket, the store and the upstreams
 * need. The rest is split evenly with the upstreams, unless that leaves too few for
 * `max_connections`. Clients then get two thirds, since most of so many are idle. */
static void budget_descriptors(struct daemon *daemon)
{
    uint32_t workers = daemon->view.workers;
    uint32_t limit = (uint32_t)MIN(sysconf(_SC_OPEN_MAX), 1 << 24);
    uint32_t own = 32 + 5 * workers + 2 * (uint32_t)descriptors_count(&daemon->listeners);
    uint32_t free = limit - MIN(limit, own + MIN(limit / 16, 256 + 80 * workers));
    uint32_t clients =
        daemon->view.policy->http.max_connections < free / 2 ? free / 2 : free - free / 3;

    daemon->commons.client_budget = MAX(clients - MIN(clients, http_spare_connections(clients)), 2);
    daemon->commons.upstream_budget = MAX((free - clients) / workers, 1);
    if (daemon->commons.client_budget < daemon->view.policy->http.max_connections)
        log_info("the limit of %u descriptors allows %u client connections", limit,
                 daemon->commons.client_budget);
}

static int start_listening(struct daemon *daemon, struct error *error)
{
    return sockets_listen(&daemon->listeners, error);
}

static int start_workers(struct daemon *daemon, struct error *error)
{
    budget_descriptors(daemon);
    return workers_start(&(struct workers_options){.count = daemon->view.workers,
                                                   .commons = &daemon->commons,
                                                   .edition = daemon->edition,
                                                   .listeners = &daemon->listeners,
                                                   .kernel = daemon->view.kernel,
                                                   .activity = daemon->view.activity},
                         &daemon->workers, error);
}

static int copy_of(const struct descriptors *list, size_t index)
{
    return fcntl(descriptors_at(list, index)->descriptor, F_DUPFD_CLOEXEC, 0);
}

static int start_services(struct daemon *daemon, struct error *error)
{
    daemon->control = control_start(&daemon->view, copy_of(&daemon->control_sockets, 0));
    if (!daemon->control)
        return error_from_errno(error, "cannot start the control socket");
    for (size_t i = 0; i < MIN(descriptors_count(&daemon->monitor_sockets), DAEMON_MONITORS_MAX);
         i++) {
        daemon->monitors[i] = monitor_start(&daemon->view, copy_of(&daemon->monitor_sockets, i));
        if (!daemon->monitors[i])
            return error_from_errno(error, "cannot start the monitor");
    }
    return 0;
}

static int announce(struct daemon *daemon, struct error *error UNUSED)
{
    const struct policy *policy = daemon->view.policy;
    CLEANUP(buffer_free) struct buffer addresses = {0};
    char text[ENDPOINT_TEXT_MAX];

    daemon->serving = true;
    notify_ready();
    descriptors_close(&daemon->inherited);
    if (daemon->predecessor >= 0)
        takeover_confirm(daemon->predecessor);
    daemon->predecessor = -1;
    for (size_t i = 0; i < policy->listener_count; i++)
        buffer_printf(&addresses, "%s%s", i ? ", " : "",
                      endpoint_format(&policy->listeners[i].address, text));
    log_info("ready: sluiced " SLUICE_VERSION " is listening on %.*s%s",
             SLICE_PRINT(buffer_slice(&addresses)), policy->shadow ? ", in shadow mode" : "");
    return 0;
}

int startup_run(struct daemon *daemon, struct error *error)
{
    static int (*const steps[])(struct daemon *, struct error *) = {
        raise_descriptor_limit, open_kernel,     claim_state_folder, open_sockets, open_store,
        create_commons,         drop_privileges, start_store,        events_start, start_services,
        attach_kernel,          start_listening, start_workers,      announce,
    };
    int result = 0;

    for (size_t i = 0; result == 0 && i < COUNT_OF(steps); i++)
        result = steps[i](daemon, error);
    return result;
}

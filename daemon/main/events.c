/* What happens to a running daemon: signals, reloads, successors and the passing of time. */
#include <fcntl.h>

#include "base/log.h"
#include "main/daemon_state.h"
#include "main/filter.h"
#include "main/notify.h"

enum {
    TICK_MS = 80,
    /* After an upgrade a busy connection is told to close in its next response, which loses no
     * request. Only one that stays silent for this long is closed unasked. */
    UPGRADE_IDLE_MS = 2000,
};

static int apply_overrides(void *context, struct error *error)
{
    struct daemon *daemon = context;

    return filter_configure(daemon->view.kernel, daemon->view.policy, daemon->commons.opened,
                            daemon->view.store, error);
}

static int adopt_policy(struct daemon *daemon, const struct policy *policy, struct error *error)
{
    struct daemon_view *view = &daemon->view;
    struct edition *edition = NULL;
    int result = edition_create(policy, daemon->commons.opened, &edition, error);

    if (result == 0)
        result = filter_configure(view->kernel, policy, daemon->commons.opened, view->store, error);
    if (result < 0) {
        edition_destroy(edition);
        return result;
    }
    activity_set_policy(view->activity, policy);
    gate_set_policy(view->gate, policy);
    workers_set_edition(daemon->workers, edition);
    lookup_cache_clear(daemon->commons.lookup_cache);
    edition_destroy(daemon->edition);
    daemon->edition = edition;
    view->policy = policy;
    return 0;
}

static int reload(void *context, struct buffer *restart_fields, struct error *error)
{
    struct daemon *daemon = context;
    const struct policy *policy = NULL;

    if (daemon->stopping)
        return error_set(error, EBUSY, "the daemon is stopping");
    notify_reloading();

    int result = keeper_load_policy(&daemon->keeper, &daemon->options->source, &policy, error);
    if (result == 0)
        result = startup_check_store(daemon, policy, error);
    if (result == 0)
        result = adopt_policy(daemon, policy, error);
    if (result == 0) {
        daemon_log_warnings(policy);
        policy_list_restart_fields(daemon->commons.opened, policy, restart_fields);
        log_info("reloaded %s%s%.*s", policy->path,
                 restart_fields->length ? "; a restart is needed to change " : "",
                 SLICE_PRINT(buffer_slice(restart_fields)));
    } else {
        log_error("reload failed, and nothing changed: %s", error->text);
    }
    policy_release(policy);
    notify_ready();
    return result;
}

/* It may be stopping already, with the longer patience of a daemon that has been replaced. */
static void terminate(struct daemon *daemon)
{
    uint32_t patience_ms = daemon->view.policy->http.shutdown_timeout_ms;

    if (daemon->leave_by_ms)
        return;
    daemon->leave_by_ms = reactor_now_ms(daemon->view.reactor) + patience_ms;
    log_info("stopping once the requests in flight have finished");
    if (daemon->stopping)
        return;
    notify_stopping();
    /* A successor that is half way may still succeed, and needs the filter and the sockets. */
    daemon->replaced = takeover_is_under_way(daemon->takeover);
    events_stop(daemon, 0, patience_ms);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    CLEANUP(buffer_free) struct buffer restart_fields = {0};
    struct error error;

    if (number == SIGTERM || number == SIGINT)
        terminate(daemon);
    else if (number == SIGHUP)
        reload(daemon, &restart_fields, &error);
    else if (!daemon->stopping && keeper_start_successor(&daemon->keeper, &error) < 0)
        log_error("%s", error.text);
}

static int offer_all(int channel, const struct descriptors *list, struct error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < descriptors_count(list); i++)
        result = takeover_offer(channel, descriptors_at(list, i)->purpose,
                                descriptors_at(list, i)->descriptor, error);
    return result;
}

static int hand_over(void *context, int channel, struct error *error)
{
    struct daemon *daemon = context;
    const struct descriptors *lists[] = {&daemon->folder_handles, &daemon->control_sockets,
                                         &daemon->monitor_sockets, &daemon->listeners};
    int links[KERNEL_INTERFACES_MAX];
    size_t link_count = daemon->view.kernel ? kernel_export_links(daemon->view.kernel, links) : 0;
    int counters = store_hand_over(daemon->view.store, error);
    int result =
        counters < 0 ? counters : takeover_offer(channel, PURPOSE_COUNTERS, counters, error);

    for (size_t i = 0; result == 0 && i < COUNT_OF(lists); i++)
        result = offer_all(channel, lists[i], error);
    for (size_t i = 0; result == 0 && i < link_count; i++)
        result = takeover_offer(channel, PURPOSE_KERNEL_LINK, links[i], error);
    return result;
}

static void on_replaced(void *context)
{
    struct daemon *daemon = context;
    const struct http_policy *http = &daemon->view.policy->http;

    log_info("a new process has taken over; leaving once the requests in flight have finished");
    daemon->replaced = true;
    events_stop(daemon, UPGRADE_IDLE_MS, MAX(http->stream_timeout_ms, http->shutdown_timeout_ms));
}

static void take_back(void *context)
{
    struct daemon *daemon = context;

    store_take_back(daemon->view.store);
    if (daemon->view.kernel)
        kernel_take_back(daemon->view.kernel);
}

/* A command that is under way is a request on the loop, and needs the store until it ends. */
static bool has_work_left(const struct daemon *daemon)
{
    return (daemon->workers && !workers_have_stopped(daemon->workers)) ||
           daemon->view.reactor->loop.active_reqs.count > 0;
}

static void on_tick(uv_timer_t *timer)
{
    struct daemon *daemon = timer->data;
    struct error error;

    if (daemon->leave_by_ms && reactor_now_ms(daemon->view.reactor) >= daemon->leave_by_ms)
        daemon->commons.out_of_time = true;
    if (daemon->stopping && !has_work_left(daemon)) {
        uv_close((uv_handle_t *)timer, NULL);
        uv_stop(&daemon->view.reactor->loop);
        return;
    }
    if (!daemon->view.kernel || !daemon->serving || daemon->replaced ||
        takeover_is_under_way(daemon->takeover))
        return;
    if (atomic_exchange(&daemon->overrides_changed, false) && apply_overrides(daemon, &error) < 0)
        log_error("cannot change the kernel's limits: %s", error.text);
    kernel_tend(daemon->view.kernel);
}

int events_start(struct daemon *daemon, struct error *error)
{
    static const int numbers[DAEMON_SIGNALS] = {SIGHUP, SIGINT, SIGTERM, SIGUSR2};
    const struct takeover_hooks hooks = {daemon, hand_over, on_replaced, take_back};
    uv_loop_t *loop = &daemon->view.reactor->loop;

    daemon->view.context = daemon;
    daemon->view.reload = reload;
    daemon->view.apply_overrides = apply_overrides;
    for (size_t i = 0; i < DAEMON_SIGNALS; i++) {
        uv_signal_init(loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, numbers[i]);
    }
    uv_timer_init(loop, &daemon->ticker);
    daemon->ticker.data = daemon;
    uv_timer_start(&daemon->ticker, on_tick, TICK_MS, TICK_MS);

    int listener = descriptors_find(&daemon->folder_handles, PURPOSE_TAKEOVER)->descriptor;
    daemon->takeover =
        takeover_start(daemon->view.reactor, fcntl(listener, F_DUPFD_CLOEXEC, 0), &hooks);
    return daemon->takeover ? 0 : error_from_errno(error, "cannot await a successor");
}

void events_stop(struct daemon *daemon, uint32_t idle_ms, uint32_t patience_ms)
{
    daemon->stopping = true;
    if (daemon->replaced && daemon->view.kernel)
        kernel_abandon(daemon->view.kernel);
    /* We write there no more, and a long stream must not keep the successor from restarting. */
    if (daemon->replaced)
        descriptors_close(&daemon->folder_handles);
    takeover_stop(daemon->takeover);
    daemon->takeover = NULL;
    control_stop(daemon->control);
    for (size_t i = 0; i < DAEMON_MONITORS_MAX; i++)
        monitor_stop(daemon->monitors[i]);
    if (daemon->workers)
        workers_stop(daemon->workers, idle_ms, patience_ms);
    descriptors_close(&daemon->listeners);
    descriptors_close(&daemon->control_sockets);
    descriptors_close(&daemon->monitor_sockets);
}

#include <signal.h>
#include <unistd.h>

#include "main/daemon_state.h"

static void remove_socket_files(const struct policy *policy)
{
    unlink(policy->control.host);
    for (size_t i = 0; i < policy->listener_count; i++)
        if (policy->listeners[i].address.is_unix)
            unlink(policy->listeners[i].address.host);
}

static void close_main_reactor(struct daemon *daemon)
{
    struct daemon_view *view = &daemon->view;

    /* Closing a signal's handle restores its default, which would end us before the last save. */
    for (size_t i = 0; i < DAEMON_SIGNALS; i++) {
        int number = daemon->signals[i].signum;

        if (daemon->signals[i].data) {
            uv_close((uv_handle_t *)&daemon->signals[i], NULL);
            signal(number, SIG_IGN);
        }
    }
    lookups_destroy(daemon->lookups);
    if (view->session)
        store_session_close(view->session);
    if (view->activity)
        activity_destroy(view->activity);
    reactor_destroy(view->reactor);
    if (view->gate)
        gate_destroy(view->gate);
}

static void take_apart(struct daemon *daemon)
{
    if (daemon->workers)
        workers_join(daemon->workers);
    close_main_reactor(daemon);
    store_close(daemon->view.store);
    kernel_close(daemon->view.kernel);
    if (daemon->serving && !daemon->replaced)
        remove_socket_files(daemon->commons.opened);
    if (daemon->commons.gate_memory)
        gate_memory_destroy(daemon->commons.gate_memory);
    lookup_cache_destroy(daemon->commons.lookup_cache);
    census_destroy(daemon->commons.census);
    descriptors_close(&daemon->inherited);
    descriptors_close(&daemon->folder_handles);
    if (daemon->predecessor >= 0)
        close(daemon->predecessor);
    keeper_dismiss(&daemon->keeper);
}

static void unload(struct daemon *daemon)
{
    edition_destroy(daemon->edition);
    policy_release(daemon->commons.opened);
}

int daemon_check(const struct policy_source *source, struct error *error)
{
    CLEANUP(unload) struct daemon daemon = {0};

    return startup_load(&daemon, source, error);
}

int daemon_run(const struct daemon_options *options, struct error *error)
{
    CLEANUP(unload) struct daemon daemon = {.options = options, .predecessor = -1};

    /* A write that fails says so by its result. Reloads and upgrades wait until we are ready. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);

    int result = keeper_spawn(&options->source, options->arguments, &daemon.keeper, error);
    if (result == 0)
        result = startup_load(&daemon, &options->source, error);
    if (result == 0)
        result = startup_run(&daemon, error);
    if (result < 0) {
        /* What a predecessor handed over is still in its use. */
        daemon.replaced = daemon.predecessor >= 0;
        events_stop(&daemon, 0, 0);
    }
    if (daemon.ticker.data)
        uv_run(&daemon.view.reactor->loop, UV_RUN_DEFAULT);
    take_apart(&daemon);
    return result;
}

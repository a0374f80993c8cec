#include "main/workers.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct worker {
    struct workers *all;
    struct reactor *reactor;
    struct proxy *proxy;
    struct activity_recorder *recorder;
    uv_async_t summons;
    pthread_t thread;
    bool has_thread;
};

/* The main thread gives one order at a time, and waits until each worker has obeyed it. */
struct order {
    const struct edition *edition; /* NULL means stop */
    uint32_t idle_ms;
    uint32_t patience_ms;
};

struct workers {
    struct kernel *kernel;
    _Atomic(const struct order *) order;
    uv_sem_t obeyed;
    atomic_uint running;
    unsigned count;
    struct worker items[];
};

static void observe(void *context, const struct verdict *verdict)
{
    struct worker *worker = context;

    activity_record(worker->recorder, verdict);
    if (worker->all->kernel && verdict->problem == PROBLEM_NONE)
        kernel_note_served(worker->all->kernel, &verdict->client);
}

static void obey(uv_async_t *summons)
{
    struct worker *worker = CONTAINER_OF(summons, struct worker, summons);
    const struct order *order = atomic_load(&worker->all->order);

    if (order->edition) {
        proxy_set_edition(worker->proxy, order->edition);
    } else {
        proxy_stop(worker->proxy, order->idle_ms, order->patience_ms);
        uv_close((uv_handle_t *)summons, NULL);
    }
    uv_sem_post(&worker->all->obeyed);
}

static void give_order(struct workers *workers, const struct order *order)
{
    atomic_store(&workers->order, order);
    for (unsigned i = 0; i < workers->count; i++) {
        if (workers->items[i].has_thread)
            uv_async_send(&workers->items[i].summons);
        else
            obey(&workers->items[i].summons);
    }
    for (unsigned i = 0; i < workers->count; i++)
        uv_sem_wait(&workers->obeyed);
    atomic_store(&workers->order, NULL);
}

static void *work(void *context)
{
    struct worker *worker = context;

    pthread_setname_np(pthread_self(), "sluiced-worker");
    uv_run(&worker->reactor->loop, UV_RUN_DEFAULT);
    atomic_fetch_sub(&worker->all->running, 1);
    return NULL;
}

static int prepare(struct workers *workers, const struct workers_options *options,
                   struct error *error)
{
    struct worker *worker = &workers->items[workers->count];
    int result = reactor_create(&worker->reactor, error);

    worker->all = workers;
    worker->recorder = activity_recorder(options->activity, workers->count);
    if (result == 0)
        result = proxy_create(worker->reactor, options->commons, options->edition, observe, worker,
                              &worker->proxy, error);
    if (result < 0) {
        reactor_destroy(worker->reactor);
        return result;
    }
    uv_async_init(&worker->reactor->loop, &worker->summons, obey);
    workers->count++;
    return 0;
}

static int deal_listeners(struct workers *workers, const struct descriptors *listeners,
                          struct error *error)
{
    for (size_t i = 0; i < descriptors_count(listeners); i++) {
        const struct held *held = descriptors_at(listeners, i);
        int copy = fcntl(held->descriptor, F_DUPFD_CLOEXEC, 0);

        if (copy < 0 ||
            !proxy_listen(workers->items[i % workers->count].proxy, held->listener, copy))
            return error_from_errno(error, "cannot give a listener to a worker");
    }
    return 0;
}

static int start_thread(struct worker *worker, struct error *error)
{
    errno = pthread_create(&worker->thread, NULL, work, worker);
    if (errno)
        return error_from_errno(error, "cannot start a worker");
    worker->has_thread = true;
    atomic_fetch_add(&worker->all->running, 1);
    return 0;
}

int workers_start(const struct workers_options *options, struct workers **workers,
                  struct error *error)
{
    struct workers *all = calloc(1, sizeof *all + options->count * sizeof(struct worker));
    int result = 0;

    if (!all)
        return error_no_memory(error);
    *workers = all;
    all->kernel = options->kernel;
    uv_sem_init(&all->obeyed, 0);
    while (result == 0 && all->count < options->count)
        result = prepare(all, options, error);
    if (result == 0 && all->count)
        result = deal_listeners(all, options->listeners, error);
    for (unsigned i = 0; result == 0 && i < all->count; i++)
        result = start_thread(&all->items[i], error);
    return result;
}

void workers_set_edition(struct workers *workers, const struct edition *edition)
{
    give_order(workers, &(struct order){.edition = edition});
}

void workers_stop(struct workers *workers, uint32_t idle_ms, uint32_t patience_ms)
{
    give_order(workers, &(struct order){.idle_ms = idle_ms, .patience_ms = patience_ms});
}

bool workers_have_stopped(struct workers *workers)
{
    return atomic_load(&workers->running) == 0;
}

void workers_join(struct workers *workers)
{
    for (unsigned i = 0; i < workers->count; i++) {
        if (workers->items[i].has_thread)
            pthread_join(workers->items[i].thread, NULL);
        reactor_destroy(workers->items[i].reactor);
    }
    uv_sem_destroy(&workers->obeyed);
    free(workers);
}

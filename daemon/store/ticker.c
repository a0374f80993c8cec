#include "store/ticker.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"

static void *run(void *context)
{
    struct ticker *ticker = context;
    int64_t started_us = clock_monotonic_us();

    for (;;) {
        int64_t due_us = started_us + ticker->interval_ms * US_PER_MS;
        struct timespec due = {due_us / US_PER_S, due_us % US_PER_S * 1000};

        pthread_mutex_lock(&ticker->lock);
        while (!ticker->stopping && !ticker->wanted &&
               pthread_cond_timedwait(&ticker->woken, &ticker->lock, &due) == 0) {
        }
        bool stopping = ticker->stopping;
        ticker->wanted = false;
        pthread_mutex_unlock(&ticker->lock);
        if (stopping)
            return NULL;
        started_us = clock_monotonic_us();
        ticker->tick(ticker->context);
    }
}

int ticker_start(struct ticker *ticker, const char *name, unsigned interval_ms,
                 void (*tick)(void *context), void *context, struct error *error)
{
    pthread_condattr_t attributes;
    sigset_t all;
    sigset_t former;

    *ticker = (struct ticker){.interval_ms = interval_ms, .tick = tick, .context = context};
    pthread_mutex_init(&ticker->lock, NULL);
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&ticker->woken, &attributes);
    pthread_condattr_destroy(&attributes);

    /* Signals are the main thread's. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);

    int status = pthread_create(&ticker->thread, NULL, run, ticker);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (status)
        return error_set(error, status, "cannot start a thread: %s", strerror(status));
    pthread_setname_np(ticker->thread, name);
    ticker->started = true;
    return 0;
}

static void raise_flag(struct ticker *ticker, bool *flag)
{
    pthread_mutex_lock(&ticker->lock);
    *flag = true;
    pthread_cond_signal(&ticker->woken);
    pthread_mutex_unlock(&ticker->lock);
}

void ticker_wake(struct ticker *ticker)
{
    if (ticker->started)
        raise_flag(ticker, &ticker->wanted);
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker->started)
        return;
    raise_flag(ticker, &ticker->stopping);
    pthread_join(ticker->thread, NULL);
    ticker->started = false;
}

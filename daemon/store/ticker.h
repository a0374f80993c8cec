/* A thread that runs one function again and again. All zeros is a stopped ticker. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

struct ticker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool started, stopping, wanted;
    unsigned interval_ms;
    void (*tick)(void *context);
    void *context;
};

/* The interval runs from the start of one tick to the start of the next. */
int ticker_start(struct ticker *ticker, const char *name, unsigned interval_ms,
                 void (*tick)(void *context), void *context, struct error *error);

/* Asks for a tick at once. Any thread, once it has started. */
void ticker_wake(struct ticker *ticker);

/* Waits for a tick that is under way. */
void ticker_stop(struct ticker *ticker);

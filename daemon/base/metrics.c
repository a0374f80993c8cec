#include "base/metrics.h"

#include <stdalign.h>

/* Threads past this many share copies, which is slower and still right. */
enum { COPIES = 64 };

static struct copy {
    alignas(64) _Atomic uint64_t values[METRIC_COUNT];
} copies[COPIES];

void metric_count(enum metric metric)
{
    static atomic_uint threads;
    static _Thread_local struct copy *own;

    if (!own)
        own = &copies[atomic_fetch_add(&threads, 1) % COPIES];
    atomic_fetch_add_explicit(&own->values[metric], 1, memory_order_relaxed);
}

uint64_t metric_total(enum metric metric)
{
    uint64_t total = 0;

    for (unsigned i = 0; i < COPIES; i++)
        total += atomic_load_explicit(&copies[i].values[metric], memory_order_relaxed);
    return total;
}

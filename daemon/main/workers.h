/* The threads that serve clients, each with a reactor and a proxy. The main thread directs them. */
#pragma once

#include "control/monitor/activity.h"
#include "kernel/kernel.h"
#include "main/descriptors.h"
#include "proxy/proxy.h"

struct workers_options {
    unsigned count;
    const struct proxy_commons *commons;
    const struct edition *edition;
    const struct descriptors *listeners; /* dealt out in turn; the workers get copies */
    struct kernel *kernel;               /* or NULL */
    struct activity *activity;
};

struct workers;

/* After a failure, `*workers` may still be set, and must be stopped and joined. */
int workers_start(const struct workers_options *options, struct workers **workers,
                  struct error *error);

/* Returns once no worker uses the previous edition. Not after workers_stop(). */
void workers_set_edition(struct workers *workers, const struct edition *edition);

/* Has each stop as http_server_stop() does, and returns once none accepts connections. */
void workers_stop(struct workers *workers, uint32_t idle_ms, uint32_t patience_ms);

bool workers_have_stopped(struct workers *workers);

/* Waits for them to stop, and frees. */
void workers_join(struct workers *workers);

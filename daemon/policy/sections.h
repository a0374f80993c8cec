/* The readers of a configuration's sections. The tables that use them show their targets. */
#pragma once

#include "policy/reader.h"

/* read_root.c: fills in the whole of `reader.policy`, but for its path. */
int read_root(struct reader *reader, const cJSON *root);

/* read_network.c */
read_function read_listeners;
read_function read_authorities; /* a PEM file's path, into a slice of its contents */
read_function read_default_upstream;
read_function read_upstream; /* into the index of a group in `policy.upstreams` */
read_function read_control;
read_function read_monitor;
read_function read_trusted_proxies;
read_function read_allow;

/* Applies the command line, fills in what is left to defaults, and checks the whole. */
int network_finish(struct reader *reader);

/* read_services.c */
read_function read_redis;
read_function read_kernel;

/* Works out the default ports, once the listeners are known. */
int kernel_policy_finish(struct reader *reader);

/* read_callers.c */
read_function read_keys;
read_function read_cors;
read_function read_rejections;
read_function read_escalate;

/* read_limits.c */
read_function read_limits; /* into a `struct limit_list` */

/* Whether the text may name a header, as HTTP defines a token. */
bool is_token(struct slice text);

/* read_plans.c */
read_function read_plans;
read_function read_plan_reference; /* a plan's name, into a pointer to it */

/* read_routes.c */
read_function read_routes;

/* counters.c: checks the limits that share a name, and names their counters. */
int counters_assign(struct reader *reader);

/* idle_settings.c: once the whole file has been read. */
void idle_settings_warn(struct reader *reader);

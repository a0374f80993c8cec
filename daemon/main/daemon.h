/* The daemon's life, from its configuration to its exit. */
#pragma once

#include "policy/policy.h"

struct daemon_options {
    struct policy_source source;
    bool takes_over;
    char *const *arguments; /* of the command line, for a successor */
};

/* Checks all that can be checked without opening a port or the state folder. */
int daemon_check(const struct policy_source *source, struct error *error);

/* Returns zero after a signal or a successor has stopped it. A failure leaves nothing running. */
int daemon_run(const struct daemon_options *options, struct error *error);

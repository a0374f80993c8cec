/* Gives up what start-up needed and serving does not. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct identity {
    bool stays_root;
    uid_t user;
    gid_t group;
    char name[64];
};

/* Whom to run as. Root becomes `user`, or without one `sluice` if there is such a user and
 * `nobody` if not. Anyone else stays who they are. */
int privileges_find_identity(const char *user, struct identity *identity, struct error *error);

/* Keeps only the capabilities in the mask, for good. Call it before any thread is started. */
int privileges_drop(const struct identity *identity, uint64_t capabilities, struct error *error);

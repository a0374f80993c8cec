/* A small child process that keeps the privileges that the daemon gives up.
 *
 * It lets a reload read keys that only root may, and an upgrade start as root. The daemon can ask
 * for those two things and nothing else: it names no file and passes no argument. */
#pragma once

#include "policy/policy.h"

struct keeper {
    int channel;
    pid_t process;
};

/* Call it before opening anything that the keeper should not hold. It ends when the daemon does. */
int keeper_spawn(const struct policy_source *source, char *const *arguments, struct keeper *keeper,
                 struct error *error);

/* As policy_load(), with the files read by the keeper. */
int keeper_load_policy(const struct keeper *keeper, const struct policy_source *source,
                       const struct policy **policy, struct error *error);

/* Starts the binary that is now at our path, with our arguments and --takeover. */
int keeper_start_successor(const struct keeper *keeper, struct error *error);

void keeper_dismiss(struct keeper *keeper);

/* Turns settings into the rules that the program follows, and puts those in force. */
#pragma once

#include "kernel/program.h"
#include "kernel/status.h"

/* Fills in the defaults and checks the result. */
int rules_resolve(const struct kernel_settings *settings, int64_t tick_ns,
                  struct kernel_limit_status limits[static KERNEL_LIMIT_COUNT],
                  struct error *error);

/* Switches every rule at once. Buckets keep their balances. One thread at a time. */
void rules_publish(struct program *program, const struct kernel_settings *settings,
                   const struct kernel_limit_status limits[static KERNEL_LIMIT_COUNT]);

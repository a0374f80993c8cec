/* --help and the manual page, from the table of commands. */
#pragma once

#include <stdio.h>

#include "cli/invocation.h"

/* Describes the invocation's command, or else its group, or else everything. */
void help_print(const struct invocation *invocation);

/* After a mistake: how the command, or each of its group, is written. */
void help_print_usage(const struct invocation *invocation, FILE *stream);

int help_print_manual(const struct invocation *invocation, struct client *client,
                      struct error *error);

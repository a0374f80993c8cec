/* Shell completion scripts, from the table of commands. */
#pragma once

#include "cli/invocation.h"

int completion_print(const struct invocation *invocation, struct client *client,
                     struct error *error);

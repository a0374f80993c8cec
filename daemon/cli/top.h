/* `sluicectl top`: a live view of what passes, is refused and is dropped, and of who causes it. */
#pragma once

#include "cli/client.h"

/* Draws once a second until the user leaves. With --json, or when standard output is not a
 * terminal, it prints one frame. */
int top_run(struct client *client, struct error *error);

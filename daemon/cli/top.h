/* `sluicectl top`: a live view of what passes, is refused and is dropped, and of who causes it. */
#pragma once

#include "base/endpoint.h"

/* Asks the control socket for `target` once a second, and draws until the user leaves. With `json`,
 * or when standard output is not a terminal, it prints one frame. */
int top_run(const struct endpoint *socket, const char *target, bool json, struct error *error);

/* What a request says before any counter is consulted: who sent it, and for which route. */
#pragma once

#include "gate/passage.h"

/* Gives the passage its time, id, client, standing and route, as far as the request allows.
 * Returns why it cannot go on, or PROBLEM_NONE. */
enum problem arrival_read(struct passage *passage);

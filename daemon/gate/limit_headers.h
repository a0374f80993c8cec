/* The headers that tell a caller how its limits stand, in the route's style. */
#pragma once

#include "gate/passage.h"

/* Shadow limits are left out, or careful clients would obey them. */
void limit_headers_write(struct passage *passage);

/* For a caller on the wrong plan: the headers of the plans that the route admits, all 0. */
void limit_headers_write_zeros(struct passage *passage);

/* Writes what the client is told. Each call replaces what an earlier one wrote. */
#pragma once

#include "gate/passage.h"

/* The headers to add to the upstream's response. */
void reply_pass(struct passage *passage);

/* A whole refusal, in the route's style. */
void reply_refuse(struct passage *passage, enum problem problem);

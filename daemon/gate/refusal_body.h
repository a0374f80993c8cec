/* The JSON of a refusal, in the route's style. */
#pragma once

#include "gate/passage.h"

/* For a verdict whose problem, status and wait are set. The passage owns the text. */
struct slice refusal_body_write(struct passage *passage);

/* The steps from a request to its verdict. */
#pragma once

#include "gate/passage.h"

passage_step admission_start;

/* As gate_fail(). */
void admission_fail(struct passage *passage, enum problem problem);

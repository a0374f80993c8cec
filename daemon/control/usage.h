/* The endpoints that read and reset what a caller has used. The steps of a survey come between
 * the first and either of the others. */
#pragma once

#include "control/call.h"

call_handler usage_begin; /* blocks */
call_handler usage_write;
call_handler usage_reset; /* blocks */

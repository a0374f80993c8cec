/* The endpoint that says what both layers would do with a caller, why, and how to undo it. Its
 * steps run on the reactor, with a survey's identification after the first. */
#pragma once

#include "control/call.h"

call_handler explain_begin, explain_ask, explain_write;

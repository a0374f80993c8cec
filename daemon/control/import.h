/* The endpoints that take a whole file, and store all of it or none. */
#pragma once

#include "control/call.h"

/* On the thread pool, one at a time. */
call_handler import_accounts, import_bans;

/* On the reactor. */
call_handler import_show_progress;

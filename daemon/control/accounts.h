/* The endpoints of accounts. They block, so they run on the thread pool. */
#pragma once

#include "control/call.h"

call_handler accounts_set, accounts_show, accounts_list, accounts_export, accounts_remove;

/* Sets `call->account` from the store. */
int accounts_find(struct call *call, const char *name);

/* Says that the file has no such plan, and what may have been meant. Returns -ENOENT. */
int accounts_describe_missing_plan(struct call *call, const char *name);

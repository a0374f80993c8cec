/* The endpoints of accounts and their keys. They block, so they run on the thread pool. */
#pragma once

#include "control/call.h"

call_handler accounts_set, accounts_show, accounts_list, accounts_export, accounts_remove;
call_handler accounts_add_key, accounts_list_keys, accounts_revoke_key;

/* Sets `call->account` from the store. */
int accounts_find(struct call *call, const char *name);

/* Sets `call->account` to the key's, or leaves it empty if the store lacks the key. */
int accounts_find_by_key(struct call *call, const struct key_hash *hash);

/* The file's plan of this name, or else of this name in another letter case, or NULL. */
const struct plan *accounts_match_plan(const struct policy *policy, const char *name);

/* Says that the file has no such plan, and what may have been meant. Returns -ENOENT. */
int accounts_describe_missing_plan(struct call *call, const char *name);

/* The endpoints of bans and allows. They block, so they run on the thread pool. */
#pragma once

#include "control/call.h"

call_handler access_add_ban, access_remove_ban, access_list_bans;
call_handler access_add_allow, access_remove_allow, access_list_allows;

/* Fills in all but the prefix, from the arguments `for` and `reason`. */
int access_read_terms(struct call *call, enum access_list list, struct access_entry *entry);

/* Writes the entry's members into the open object. */
void access_put_entry(struct call *call, const struct access_entry *entry);

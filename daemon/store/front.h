/* What the files of the store's front share. */
#pragma once

#include "store/backend.h"

/* Takes the command lock, unless changes are refused for now. */
int store_begin_change(struct store *store, struct error *error);

/* Lets go of it, and returns `result`. */
int store_end_change(struct store *store, int result);

/* Tells the observer, whose lock the caller holds. Entries that are over are shown as ended. */
int store_announce_access(struct store *store, const struct access_entry *entries, size_t count,
                          struct error *error);

/* Of a name that is only looked for. */
int store_validate_identity(const struct override *override, struct error *error);

/* Keeps a page within what one call should hold, and returns its size. */
size_t store_bound_page(struct store_page *page);

/* The thread that passes automatic bans on, ends what has expired and sweeps the counters. */
int upkeep_start(struct store *store, struct error *error);
void upkeep_wake(struct store *store);

/* Saves the automatic bans that are not saved yet. The caller holds the command lock. */
void upkeep_save_bans(struct store *store);

/* Returns once the tick that is under way, if any, is over. */
void upkeep_wait(struct store *store);
void upkeep_stop(struct store *store);

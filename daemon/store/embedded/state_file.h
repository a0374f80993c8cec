/* state.db: what operators have set, and automatic bans. One thread at a time may use it.
 *
 * A change is one transaction, and is on the disk when it returns. */
#pragma once

#include "store/backend.h"
#include "store/embedded/database.h"

int state_file_open(struct database *database, const char *folder, struct error *error);

/* Writes a little, to see whether that works again. */
int state_file_probe(struct database *database, struct error *error);

/* Accounts, keys and revocations: state_accounts.c. */

int state_file_load_directory(struct database *database, struct directory *directory,
                              struct error *error);
int state_file_put_accounts(struct database *database, const struct account_batch *batch,
                            struct store_progress *progress, struct error *error);
int state_file_remove_account(struct database *database, const struct account_record *account,
                              struct error *error);
int state_file_revoke_key(struct database *database, const struct key_hash *hash,
                          struct error *error);

/* Appends the names that sort after `after`, each with its NUL. Returns how many. */
int state_file_list_accounts(struct database *database, struct slice after, size_t count,
                             struct buffer *names, struct error *error);

/* Sets `hash` to a key in the range that is not revoked, and returns 0, 1, or 2 for several. */
int state_file_find_keys(struct database *database, const struct key_range *range,
                         struct key_hash *hash, struct error *error);

/* Bans, allows and overrides. */

int state_file_load_access(struct database *database, struct store *store, struct error *error);
int state_file_put_access(struct database *database, const struct access_entry *entries,
                          size_t count, struct store_progress *progress, struct error *error);
int state_file_remove_access(struct database *database, enum access_list list,
                             const struct prefix *prefix, struct error *error);

int state_file_load_overrides(struct database *database, struct store *store, struct error *error);
int state_file_put_override(struct database *database, const struct override *override,
                            struct error *error);
int state_file_remove_override(struct database *database, const struct override *override,
                               struct error *error);

int state_file_prune(struct database *database, int64_t now_us, struct error *error);

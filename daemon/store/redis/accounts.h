/* Accounts and keys, as operators read and change them. The meanings are those of store/backend.h.
 */
#pragma once

#include "store/redis/pipeline.h"

/* Shows each account, of names ended by NULs, that exists. Returns how many, or a negative errno.
 */
int accounts_visit(struct pipeline *pipeline, struct slice names, account_visitor *visit,
                   void *context, struct error *error);

int redis_get_account(struct store *store, const char *name, account_visitor *visit, void *context,
                      struct error *error);
int redis_list_accounts(struct store *store, struct store_page *page, account_visitor *visit,
                        void *context, struct error *error);
int redis_find_key(struct store *store, const struct key_range *range, struct key_hash *hash,
                   struct account *account, struct error *error);

/* In accounts_change.c. The first two each apply a chunk of the journal. */
int accounts_apply_plans(struct pipeline *pipeline, struct slice words, struct error *error);
int accounts_apply_keys(struct pipeline *pipeline, struct slice words, struct error *error);
int redis_put_accounts(struct store *store, const struct account_batch *batch,
                       struct store_progress *progress, struct error *error);
int redis_remove_account(struct store *store, const char *name, struct error *error);
int redis_revoke_key(struct store *store, const struct key_hash *hash, struct error *error);

/* Keys and accounts in memory: all of them for the embedded store, and a cache for Redis.
 *
 * Any thread may call anything. Readers share no lock, and a change holds them up only briefly. */
#pragma once

#include "store/admin.h"

/* Keys that are noted as unknown. Past this, the oldest note goes. */
#define DIRECTORY_UNKNOWN_MAX 65536

struct directory;
struct directory_change;

struct directory *directory_create(void); /* NULL without memory */
void directory_destroy(struct directory *directory);

/* KEY_UNCHECKED if nothing is held about the key. Sets `account` for a known one. */
enum key_status directory_identify(struct directory *directory, const struct key_hash *hash,
                                   struct account *account);

/* Shows a copy of the account and its keys. Zero, -ENOENT or -ENOMEM. */
int directory_visit_account(struct directory *directory, const char *name, account_visitor *visit,
                            void *context);

/* Creates accounts or sets their plans, and gives them their keys, whoever had those. A record
 * with a NULL plan is passed over unless its account is held. Preparing takes all the memory, or
 * returns NULL, so that committing cannot fail. Committing or abandoning frees the change. */
struct directory_change *directory_prepare(struct directory *directory,
                                           const struct account_record *records, size_t count);
void directory_commit(struct directory *directory, struct directory_change *change);
void directory_abandon(struct directory *directory, struct directory_change *change);

/* Prepares and commits one record. False without memory. */
bool directory_put(struct directory *directory, const struct account_record *record);

/* Notes that a key is KEY_REVOKED or KEY_UNKNOWN. False without memory, for a key not yet held. */
bool directory_mark_key(struct directory *directory, const struct key_hash *hash,
                        enum key_status status);

void directory_forget_key(struct directory *directory, const struct key_hash *hash);

/* Its keys become KEY_REVOKED, or are forgotten if `keys_become` is KEY_UNCHECKED. */
void directory_remove_account(struct directory *directory, const char *name,
                              enum key_status keys_become);

void directory_clear(struct directory *directory);

/* Sets `accounts` and `keys`. */
void directory_read_health(struct directory *directory, struct store_health *health);

/* The store as operators use it.
 *
 * Any thread may call these, and they block it, so keep them off the reactors. A change is all or
 * nothing. Once it returns it is durable, and this node's next request sees it. -ENOENT means that
 * the thing is not there, -EEXIST a conflict, -EINVAL a bad value and -ENOSPC a full table.
 *
 * Lists come in pages. `cursor` is "" at first; the store sets it for the next page, or to "" after
 * the last. A page holds about `page_size` records. What a visitor is shown is only lent to it. */
#pragma once

#include "store/session.h"

struct store_page {
    char cursor[640]; /* printable ASCII */
    size_t page_size;
};

struct account_record {
    const char *name;
    const char *plan;
    const struct key_hash *keys;
    size_t key_count;
};

typedef void account_visitor(void *context, const struct account_record *account);
typedef void access_visitor(void *context, const struct access_entry *entry);
typedef void override_visitor(void *context, const struct override *override);

/* Another thread may watch `done` rise to the number of records. */
struct store_progress {
    _Atomic size_t done;
    size_t failed_record; /* its index, or SIZE_MAX if the failure is not one record's */
    size_t revived_keys;  /* that were revoked until store_put_accounts() added them */
    size_t first_reviver; /* the lowest index of a record that has one */
};

/* Creates accounts or changes their plans, and adds their keys, revoked or not, to those they have.
 * A NULL plan leaves the plan alone, and needs the account to exist. A key of another account is a
 * conflict. `progress` may be NULL. */
int store_put_accounts(struct store *store, const struct account_record *accounts, size_t count,
                       struct store_progress *progress, struct error *error);

int store_get_account(struct store *store, const char *name, account_visitor *visit, void *context,
                      struct error *error);
int store_list_accounts(struct store *store, struct store_page *page, account_visitor *visit,
                        void *context, struct error *error);

/* Revokes its keys and drops its overrides too. */
int store_remove_account(struct store *store, const char *name, struct error *error);

/* Finds the one key whose hash starts with these 8 to 64 hex digits; -EEXIST if several do. */
int store_find_key(struct store *store, struct slice hex, struct key_hash *hash,
                   struct account *account, struct error *error);

/* The revocation is remembered even if the store never had the key. */
int store_revoke_key(struct store *store, const struct key_hash *hash, struct error *error);

/* Each replaces the entry of its list and prefix. `progress` may be NULL. */
int store_put_access(struct store *store, const struct access_entry *entries, size_t count,
                     struct store_progress *progress, struct error *error);

/* A ban's strikes go with it. */
int store_remove_access(struct store *store, enum access_list list, const struct prefix *prefix,
                        struct error *error);

/* These two show the entries that are in force; the second, of both lists, those that cover an
 * address. */
int store_list_access(struct store *store, enum access_list list, struct store_page *page,
                      access_visitor *visit, void *context, struct error *error);
void store_visit_access_of(struct store *store, const struct address *address,
                           access_visitor *visit, void *context);

int store_put_override(struct store *store, const struct override *override, struct error *error);
int store_remove_override(struct store *store, enum override_scope scope, struct slice target,
                          struct slice limit, struct error *error);

/* Sets `place->values` if an override is in force there. From memory. */
bool store_get_override(struct store *store, struct override *place);

/* Those in force, from memory, so a reactor may call it. */
void store_visit_overrides(struct store *store, override_visitor *visit, void *context);

/* Forgets these counters, of every kind, private ones too. */
int store_reset_counters(struct store *store, const struct counter_name *names, size_t count,
                         struct error *error);

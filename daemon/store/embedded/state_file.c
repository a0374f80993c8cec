#include "store/embedded/state_file.h"

#include <stdio.h>

#define FOREVER_SQL "9223372036854775807"

static const struct database_format format = {
    .file_name = "state.db",
    .application_id = 0x536c6353,
    .version = 1,
    .schema =
        "CREATE TABLE accounts (name TEXT PRIMARY KEY, plan TEXT NOT NULL) WITHOUT ROWID;"
        /* A revoked key has no account. */
        "CREATE TABLE keys (hash BLOB PRIMARY KEY, account TEXT) WITHOUT ROWID;"
        "CREATE TABLE access (list INTEGER, prefix BLOB, since_us INTEGER, until_us INTEGER,"
        "  strikes INTEGER, reason TEXT, forget_us INTEGER, PRIMARY KEY (list, prefix))"
        "  WITHOUT ROWID;"
        "CREATE INDEX access_by_end ON access (forget_us) WHERE forget_us < " FOREVER_SQL ";"
        "CREATE TABLE overrides (identity TEXT PRIMARY KEY, scope INTEGER, target TEXT, name TEXT,"
        "  count INTEGER, period_s INTEGER, burst INTEGER, until_us INTEGER) WITHOUT ROWID;"
        "CREATE INDEX overrides_by_end ON overrides (until_us) WHERE until_us < " FOREVER_SQL,
    .settings = "PRAGMA synchronous = FULL; PRAGMA cache_size = -16384;"
                "PRAGMA journal_size_limit = 8388608",
    .remedy = "restore it from a backup, or move it away to start with no accounts or bans",
};

int state_file_open(struct database *database, const char *folder, struct error *error)
{
    return database_open(database, folder, &format, error);
}

int state_file_probe(struct database *database, struct error *error)
{
    char same_version[48];
    int result = database_begin(database, error);

    snprintf(same_version, sizeof same_version, "PRAGMA user_version = %d", format.version);
    if (result == 0)
        result = database_execute(database, same_version, error);
    return database_finish(database, result, error);
}

static int read_access(struct database *database, sqlite3_stmt *row, struct access_copies *copies,
                       struct error *error)
{
    struct access_entry entry = {.list = (enum access_list)sqlite3_column_int(row, 0),
                                 .since_us = sqlite3_column_int64(row, 2),
                                 .until_us = sqlite3_column_int64(row, 3),
                                 .strikes = (uint32_t)sqlite3_column_int64(row, 4),
                                 .reason = statement_text(row, 5)};

    if (!statement_copy(row, 1, &entry.prefix, sizeof entry.prefix) ||
        store_validate_access(&entry, error) < 0)
        return database_damaged(database, "a ban or allow cannot be read", error);
    access_copies_add(copies, &entry);
    return 0;
}

int state_file_load_access(struct database *database, struct store *store, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *rows = NULL;
    CLEANUP(access_copies_free) struct access_copies copies = {0};
    int result = database_prepare(
        database, "SELECT list, prefix, since_us, until_us, strikes, reason FROM access", &rows,
        error);

    while (result == 0 && (result = database_step(database, rows, error)) == 1)
        result = read_access(database, rows, &copies, error);
    if (result < 0)
        return result;
    if (access_copies_failed(&copies))
        return error_no_memory(error);
    return store_learn_access(store, access_copies_items(&copies), access_copies_count(&copies),
                              true, error);
}

static void bind_access(sqlite3_stmt *statement, enum access_list list, const struct prefix *prefix)
{
    sqlite3_bind_int(statement, 1, (int)list);
    statement_bind_bytes(statement, 2, prefix, sizeof *prefix);
}

int state_file_put_access(struct database *database, const struct access_entry *entries,
                          size_t count, struct store_progress *progress, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *put = NULL;
    int result = database_begin(database, error);

    if (result == 0)
        result = database_prepare(database, "REPLACE INTO access VALUES (?, ?, ?, ?, ?, ?, ?)",
                                  &put, error);
    for (size_t i = 0; result == 0 && i < count; i++) {
        bind_access(put, entries[i].list, &entries[i].prefix);
        sqlite3_bind_int64(put, 3, entries[i].since_us);
        sqlite3_bind_int64(put, 4, entries[i].until_us);
        sqlite3_bind_int64(put, 5, entries[i].strikes);
        statement_bind_text(put, 6, slice_of(entries[i].reason));
        sqlite3_bind_int64(put, 7, access_forget_us(&entries[i]));
        result = database_step(database, put, error);
        progress->done = i;
    }
    return database_finish(database, result, error);
}

int state_file_remove_access(struct database *database, enum access_list list,
                             const struct prefix *prefix, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *removal = NULL;
    int result = database_prepare(database, "DELETE FROM access WHERE list = ? AND prefix = ?",
                                  &removal, error);

    if (result < 0)
        return result;
    bind_access(removal, list, prefix);
    return database_step(database, removal, error);
}

static int read_override(struct database *database, sqlite3_stmt *row, struct store *store,
                         struct error *error)
{
    struct override override = {.scope = (enum override_scope)sqlite3_column_int(row, 0),
                                .target = statement_bytes(row, 1),
                                .limit = statement_bytes(row, 2),
                                .values = {.rate = {(uint32_t)sqlite3_column_int64(row, 3),
                                                    (uint32_t)sqlite3_column_int64(row, 4)},
                                           .burst = (uint32_t)sqlite3_column_int64(row, 5),
                                           .until_us = sqlite3_column_int64(row, 6)}};
    struct override_node *node;

    if (store_validate_override(&override, error) < 0)
        return database_damaged(database, "an override cannot be read", error);

    int result = override_table_prepare(store->overrides, &override, &node, error);
    if (result == 0)
        override_table_commit(store->overrides, node);
    return result;
}

int state_file_load_overrides(struct database *database, struct store *store, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *rows = NULL;
    int result = database_prepare(
        database, "SELECT scope, target, name, count, period_s, burst, until_us FROM overrides",
        &rows, error);

    while (result == 0 && (result = database_step(database, rows, error)) == 1)
        result = read_override(database, rows, store, error);
    return result;
}

int state_file_put_override(struct database *database, const struct override *override,
                            struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *put = NULL;
    char identity[OVERRIDE_IDENTITY_MAX];
    int result = database_prepare(
        database, "REPLACE INTO overrides VALUES (?, ?, ?, ?, ?, ?, ?, ?)", &put, error);

    if (result < 0)
        return result;
    statement_bind_text(put, 1, override_identity(override, identity));
    sqlite3_bind_int(put, 2, (int) override->scope);
    statement_bind_text(put, 3, override->target);
    statement_bind_text(put, 4, override->limit);
    sqlite3_bind_int64(put, 5, override->values.rate.count);
    sqlite3_bind_int64(put, 6, override->values.rate.period_s);
    sqlite3_bind_int64(put, 7, override->values.burst);
    sqlite3_bind_int64(put, 8, override->values.until_us);
    return database_step(database, put, error);
}

int state_file_remove_override(struct database *database, const struct override *override,
                               struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *removal = NULL;
    char identity[OVERRIDE_IDENTITY_MAX];

    /* Without a limit, the identity is the start of all its target's, and no UTF-8 has 0xff. */
    int result =
        database_prepare(database,
                         override->limit.length ? "DELETE FROM overrides WHERE identity = ?"
                                                : "DELETE FROM overrides WHERE identity > ?1 AND "
                                                  "identity < ?1 || CAST(x'ff' AS TEXT)",
                         &removal, error);

    if (result < 0)
        return result;
    statement_bind_text(removal, 1, override_identity(override, identity));
    return database_step(database, removal, error);
}

int state_file_prune(struct database *database, int64_t now_us, struct error *error)
{
    static const char *const removals[] = {
        "DELETE FROM access WHERE forget_us <= ? AND forget_us < " FOREVER_SQL,
        "DELETE FROM overrides WHERE until_us <= ? AND until_us < " FOREVER_SQL,
    };
    int result = database_begin(database, error);

    for (size_t i = 0; result == 0 && i < COUNT_OF(removals); i++) {
        CLEANUP(statement_free) sqlite3_stmt *removal = NULL;

        result = database_prepare(database, removals[i], &removal, error);
        if (result == 0) {
            sqlite3_bind_int64(removal, 1, now_us);
            result = database_step(database, removal, error);
        }
    }
    return database_finish(database, result, error);
}

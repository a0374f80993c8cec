/* The accounts and keys in state.db. Keys have no index by account, which would double the time
 * of an import: the directory knows which keys an account has. */
#include "store/embedded/state_file.h"

enum { LOAD_BATCH = 512 };

/* Rows on their way into the directory, which takes its readers' locks once for many. */
struct loader {
    struct database *database;
    struct directory *directory;
    size_t count;
    struct account_record records[LOAD_BATCH];
    struct account accounts[LOAD_BATCH];
    struct key_hash keys[LOAD_BATCH];
    size_t key_total;
};

static int commit_rows(struct loader *loader, struct error *error)
{
    struct directory_change *change =
        directory_prepare(loader->directory, loader->records, loader->count);

    if (!change)
        return error_no_memory(error);
    directory_commit(loader->directory, change);
    loader->count = 0;
    return 0;
}

/* A row is a name and a plan, or a name and a key, or a revoked key alone. */
static int read_row(struct loader *loader, sqlite3_stmt *row, struct error *error)
{
    struct account *account = &loader->accounts[loader->count];
    struct key_hash *key = &loader->keys[loader->count];
    struct account_record record = {.name = account->name, .keys = key};
    bool is_sound = slice_to_string(statement_bytes(row, 0), account->name, sizeof account->name);

    if (sqlite3_column_type(row, 1) == SQLITE_TEXT) {
        record.plan = account->plan;
        is_sound = is_sound &&
                   slice_to_string(statement_bytes(row, 1), account->plan, sizeof account->plan) &&
                   store_validate_account(&record, error) == 0;
    } else {
        record.key_count = 1;
        is_sound = is_sound && statement_copy(row, 1, key, sizeof *key);
    }
    if (!is_sound)
        return database_damaged(loader->database, "an account or key cannot be read", error);
    if (!account->name[0])
        return directory_mark_key(loader->directory, key, KEY_REVOKED) ? 0 : error_no_memory(error);
    loader->key_total += record.key_count;
    loader->records[loader->count++] = record;
    return loader->count == LOAD_BATCH ? commit_rows(loader, error) : 0;
}

int state_file_load_directory(struct database *database, struct directory *directory,
                              struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *rows = NULL;
    struct loader loader = {.database = database, .directory = directory};
    struct store_health loaded;
    int result = database_prepare(
        database, "SELECT name, plan FROM accounts UNION ALL SELECT account, hash FROM keys", &rows,
        error);

    while (result == 0 && (result = database_step(database, rows, error)) == 1)
        result = read_row(&loader, rows, error);
    if (result < 0 || (result = commit_rows(&loader, error)) < 0)
        return result;
    directory_read_health(directory, &loaded);
    if (loaded.keys != loader.key_total)
        return database_damaged(database, "a key's account is missing", error);
    return 0;
}

/* An account may be new, and then come again without a plan, so the file is asked, in order. */
static int put_names(struct database *database, const struct account_batch *batch,
                     struct store_progress *progress, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *put = NULL;
    CLEANUP(statement_free) sqlite3_stmt *find = NULL;
    int result = database_prepare(database, "REPLACE INTO accounts VALUES (?, ?)", &put, error);

    if (result == 0)
        result = database_prepare(database, "SELECT 1 FROM accounts WHERE name = ?", &find, error);
    for (size_t i = 0; result >= 0 && i < batch->count; i++) {
        const struct account_record *record = &batch->records[i];
        sqlite3_stmt *statement = record->plan ? put : find;

        statement_bind_text(statement, 1, slice_of(record->name));
        if (record->plan)
            statement_bind_text(put, 2, slice_of(record->plan));
        result = database_step(database, statement, error);
        sqlite3_reset(statement);
        if (result == 0 && !record->plan) {
            progress->failed_record = i;
            return store_no_such_account(record->name, error);
        }
        progress->done = i / 2;
    }
    return MIN(result, 0);
}

/* Without a name it revokes the key. */
static int put_key(struct database *database, sqlite3_stmt **put, const struct key_hash *hash,
                   const char *name, struct error *error)
{
    int result =
        *put ? 0 : database_prepare(database, "REPLACE INTO keys VALUES (?, ?)", put, error);

    if (result < 0)
        return result;
    statement_bind_bytes(*put, 1, hash, sizeof *hash);
    sqlite3_bind_text(*put, 2, name, -1, SQLITE_STATIC);
    return database_step(database, *put, error);
}

int state_file_put_accounts(struct database *database, const struct account_batch *batch,
                            struct store_progress *progress, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *put = NULL;
    int result = database_begin(database, error);

    if (result == 0)
        result = put_names(database, batch, progress, error);
    for (size_t i = 0; result == 0 && i < batch->key_count; i++) {
        const struct batch_key *key = &batch->keys[i];

        result = put_key(database, &put, &key->hash, batch->records[key->record].name, error);
        progress->done = batch->count / 2 + batch->count / 2 * i / batch->key_count;
    }
    return database_finish(database, result, error);
}

int state_file_remove_account(struct database *database, const struct account_record *account,
                              struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *put = NULL;
    CLEANUP(statement_free) sqlite3_stmt *removal = NULL;
    struct override overrides = {.scope = OVERRIDE_ACCOUNT, .target = slice_of(account->name)};
    int result = database_begin(database, error);

    for (size_t i = 0; result == 0 && i < account->key_count; i++)
        result = put_key(database, &put, &account->keys[i], NULL, error);
    if (result == 0)
        result = state_file_remove_override(database, &overrides, error);
    if (result == 0)
        result = database_prepare(database, "DELETE FROM accounts WHERE name = ?", &removal, error);
    if (result == 0) {
        statement_bind_text(removal, 1, overrides.target);
        result = database_step(database, removal, error);
    }
    return database_finish(database, result, error);
}

int state_file_revoke_key(struct database *database, const struct key_hash *hash,
                          struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *put = NULL;

    return put_key(database, &put, hash, NULL, error);
}

int state_file_list_accounts(struct database *database, struct slice after, size_t count,
                             struct buffer *names, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *rows = NULL;
    int found = 0;
    int result = database_prepare(
        database, "SELECT name FROM accounts WHERE name > ? ORDER BY name LIMIT ?", &rows, error);

    if (result < 0)
        return result;
    statement_bind_text(rows, 1, after);
    sqlite3_bind_int64(rows, 2, (int64_t)count);
    for (; (result = database_step(database, rows, error)) == 1; found++) {
        const char *name = statement_text(rows, 0);

        buffer_append(names, (struct slice){name, strlen(name) + 1});
    }
    if (names->failed)
        return error_no_memory(error);
    return result < 0 ? result : found;
}

int state_file_find_keys(struct database *database, const struct key_range *range,
                         struct key_hash *hash, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *rows = NULL;
    int found = 0;
    int result = database_prepare(
        database, "SELECT hash FROM keys WHERE hash BETWEEN ? AND ? AND account NOT NULL LIMIT 2",
        &rows, error);

    if (result < 0)
        return result;
    statement_bind_bytes(rows, 1, &range->first, sizeof range->first);
    statement_bind_bytes(rows, 2, &range->last, sizeof range->last);
    while ((result = database_step(database, rows, error)) == 1)
        found += statement_copy(rows, 0, hash, sizeof *hash);
    return result < 0 ? result : found;
}

#include "store/embedded/database.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Only a backup, or the other daemon of an upgrade, ever holds a lock on the file. */
#define BUSY_WAIT_MS 2000

int database_damaged(const struct database *database, const char *symptom, struct error *error)
{
    return error_set(error, EBADMSG, "%s is damaged (%s) and was left as it is; %s", database->path,
                     symptom, database->format->remedy);
}

/* Describes the connection's last failure, and returns its negative errno. */
static int database_failure(const struct database *database, struct error *error)
{
    int status = sqlite3_errcode(database->connection);
    int cause = sqlite3_system_errno(database->connection);
    const char *text = sqlite3_errmsg(database->connection);

    switch (status) {
    case SQLITE_NOMEM:
        return error_no_memory(error);
    case SQLITE_FULL:
        return error_set(error, EIO, "cannot write %s: the disk is full", database->path);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* our statements are sound, so it is the schema that is not */
        return database_damaged(database, text, error);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        text = cause ? strerror(cause) : text;
        break;
    default:
        break;
    }
    return error_set(error, EIO, "cannot use %s: %s", database->path, text);
}

int database_execute(struct database *database, const char *sql, struct error *error)
{
    if (sqlite3_exec(database->connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        return database_failure(database, error);
    return 0;
}

int database_prepare(struct database *database, const char *sql, sqlite3_stmt **statement,
                     struct error *error)
{
    if (sqlite3_prepare_v2(database->connection, sql, -1, statement, NULL) != SQLITE_OK)
        return database_failure(database, error);
    return 0;
}

int database_step(struct database *database, sqlite3_stmt *statement, struct error *error)
{
    int status = sqlite3_step(statement);

    if (status == SQLITE_ROW)
        return 1;

    int result = status == SQLITE_DONE ? 0 : database_failure(database, error);
    sqlite3_reset(statement);
    return result;
}

int database_begin(struct database *database, struct error *error)
{
    return database_execute(database, "BEGIN IMMEDIATE", error);
}

int database_finish(struct database *database, int result, struct error *error)
{
    struct error ignored;

    if (result >= 0)
        result = database_execute(database, "COMMIT", error);
    if (result < 0) {
        database_execute(database, "ROLLBACK", &ignored);
        /* What it had written so far may be what fills the disk. */
        database_flush(database, &ignored);
    }
    return result;
}

int database_flush(struct database *database, struct error *error)
{
    /* Waiting for a backup to finish would hold up our own writes. */
    sqlite3_busy_timeout(database->connection, 0);

    int status = sqlite3_wal_checkpoint_v2(database->connection, NULL, SQLITE_CHECKPOINT_TRUNCATE,
                                           NULL, NULL);
    int result = status == SQLITE_OK ? 0 : database_failure(database, error);

    sqlite3_busy_timeout(database->connection, BUSY_WAIT_MS);
    return status == SQLITE_BUSY ? -EBUSY : result;
}

/* Sets `*is_new` for a file with nothing in it. Reads only. */
static int examine(struct database *database, bool *is_new, struct error *error)
{
    const struct database_format *format = database->format;
    CLEANUP(statement_free) sqlite3_stmt *facts = NULL;
    int result = database_prepare(
        database,
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
        "FROM pragma_application_id, pragma_user_version",
        &facts, error);

    if (result < 0 || (result = database_step(database, facts, error)) < 0)
        return result;

    int application_id = sqlite3_column_int(facts, 0);
    int version = sqlite3_column_int(facts, 1);

    *is_new = application_id == 0 && version == 0 && sqlite3_column_int(facts, 2) == 0;
    if (!*is_new && application_id != format->application_id)
        return error_set(error, EBADMSG,
                         "%s is not Sluice's file and was left as it is; move it away, or set "
                         "another state_dir",
                         database->path);
    if (version > format->version)
        return error_set(error, EPROTO,
                         "%s is from a newer Sluice (format %d; this one reads up to %d) and was "
                         "left as it is; run that version, or set another state_dir",
                         database->path, version, format->version);
    return 0;
}

static int verify(struct database *database, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *check = NULL;
    int result = database_prepare(database, "PRAGMA quick_check(1)", &check, error);

    if (result < 0 || (result = database_step(database, check, error)) < 0)
        return result;
    if (strcmp(statement_text(check, 0), "ok") != 0)
        return database_damaged(database, "its pages do not fit together", error);
    return 0;
}

static int create_schema(struct database *database, struct error *error)
{
    char marks[96];
    int result = database_begin(database, error);

    snprintf(marks, sizeof marks, "PRAGMA application_id = %d; PRAGMA user_version = %d",
             database->format->application_id, database->format->version);
    if (result == 0)
        result = database_execute(database, marks, error);
    if (result == 0)
        result = database_execute(database, database->format->schema, error);
    result = database_finish(database, result, error);
    return result < 0 ? result : database_flush(database, error);
}

static int connect_to_file(struct database *database, struct error *error)
{
    /* SQLite would let everyone read a new file. Its log and index take this one's mode. */
    int created = open(database->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (created >= 0)
        close(created);
    else if (errno != EEXIST)
        return error_from_errno(error, "cannot create %s", database->path);
    if (sqlite3_open_v2(database->path, &database->connection,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return database_failure(database, error);
    if (sqlite3_db_readonly(database->connection, "main"))
        return error_set(error, EACCES, "cannot write %s: %s", database->path, strerror(EACCES));

    /* Closing then neither writes to a file that we refused nor removes another daemon's log. */
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(database->connection, BUSY_WAIT_MS);
    return 0;
}

int database_open(struct database *database, const char *folder,
                  const struct database_format *format, struct error *error)
{
    bool is_new = false;

    *database = (struct database){.format = format};
    /* A name that starts with "file:" would be taken for a URI. */
    if (asprintf(&database->path, "%s%s/%s", strncmp(folder, "file:", 5) == 0 ? "./" : "", folder,
                 format->file_name) < 0) {
        database->path = NULL;
        return error_no_memory(error);
    }
    int result = connect_to_file(database, error);
    if (result == 0)
        result = examine(database, &is_new, error);
    if (result == 0)
        result = verify(database, error);
    if (result == 0)
        result = database_execute(database, format->settings, error);
    if (result == 0)
        result = database_execute(database,
                                  "PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY;"
                                  "PRAGMA secure_delete = ON; SELECT count(*) FROM sqlite_schema",
                                  error);
    return result == 0 && is_new ? create_schema(database, error) : result;
}

void database_close(struct database *database)
{
    sqlite3_close(database->connection);
    free(database->path);
    *database = (struct database){0};
}

void statement_bind_text(sqlite3_stmt *statement, int index, struct slice text)
{
    sqlite3_bind_text64(statement, index, text.length ? text.data : "", text.length, SQLITE_STATIC,
                        SQLITE_UTF8);
}

void statement_bind_bytes(sqlite3_stmt *statement, int index, const void *bytes, size_t length)
{
    sqlite3_bind_blob64(statement, index, length ? bytes : "", length, SQLITE_STATIC);
}

const char *statement_text(sqlite3_stmt *statement, int column)
{
    const unsigned char *text = sqlite3_column_text(statement, column);

    return text ? (const char *)text : "";
}

struct slice statement_bytes(sqlite3_stmt *statement, int column)
{
    const char *bytes = sqlite3_column_blob(statement, column);

    return (struct slice){bytes, (size_t)sqlite3_column_bytes(statement, column)};
}

bool statement_copy(sqlite3_stmt *statement, int column, void *bytes, size_t size)
{
    struct slice stored = statement_bytes(statement, column);

    if (stored.length != size)
        return false;
    memcpy(bytes, stored.data, size);
    return true;
}

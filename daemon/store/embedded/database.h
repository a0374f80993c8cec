/* One SQLite file of the state folder. One thread at a time may use it.
 *
 * Once it is open it needs no path, so the process may give up its privileges. A failure names the
 * file. */
#pragma once

#include <sqlite3.h>

#include "base/error.h"
#include "base/slice.h"

struct database_format {
    const char *file_name;
    int application_id;
    int version;
    const char *schema;
    const char *settings; /* pragmas */
    const char *remedy;   /* what to do about a damaged file */
};

struct database {
    sqlite3 *connection;
    const struct database_format *format;
    char *path;
};

/* Creates the file if there is none. One that is damaged, foreign or newer is left as it is.
 * Close it even if this fails. */
int database_open(struct database *database, const char *folder,
                  const struct database_format *format, struct error *error);
void database_close(struct database *database);

int database_damaged(const struct database *database, const char *symptom, struct error *error);

int database_execute(struct database *database, const char *sql, struct error *error);
int database_prepare(struct database *database, const char *sql, sqlite3_stmt **statement,
                     struct error *error);

/* 1 for a row, or else 0 or a negative errno, and then the statement is reset. */
int database_step(struct database *database, sqlite3_stmt *statement, struct error *error);

int database_begin(struct database *database, struct error *error);

/* Commits if `result` is not negative, and otherwise rolls back. Returns what came of it. */
int database_finish(struct database *database, int result, struct error *error);

/* Moves the write-ahead log into the file and empties it, so that what was deleted is gone. */
int database_flush(struct database *database, struct error *error);

/* For CLEANUP(). */
static inline void statement_free(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

/* The bytes must outlive the step. */
void statement_bind_text(sqlite3_stmt *statement, int index, struct slice text);
void statement_bind_bytes(sqlite3_stmt *statement, int index, const void *bytes, size_t length);

/* These are lent until the next step. NULL reads as empty. */
const char *statement_text(sqlite3_stmt *statement, int column);
struct slice statement_bytes(sqlite3_stmt *statement, int column);

/* False unless the column has just `size` bytes. */
bool statement_copy(sqlite3_stmt *statement, int column, void *bytes, size_t size);

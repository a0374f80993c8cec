#include "store/embedded/counter_file.h"

#include <stdlib.h>
#include <zlib.h>

#include "store/embedded/counter_record.h"
#include "store/embedded/database.h"

enum {
    SEGMENTS = 2 * COUNTER_SHARDS,
    /* In routine checkpoints. An address is gone from the disk after a sweep, a turn and a flush.
     */
    CHECKPOINTS_PER_TURN = 32,
    CHECKPOINTS_PER_FLUSH = 10,
    /* For weighing what is out of date. */
    RECORD_BYTES = 48,
    ROW_BYTES_MIN = 512,
    STALE_BYTES_MIN = 32 * 1024,
};

static const struct database_format format = {
    .file_name = "counters.db",
    .application_id = 0x536c6343,
    .version = 1,
    .schema = "CREATE TABLE secret (key BLOB NOT NULL);"
              "CREATE TABLE counters (sequence INTEGER PRIMARY KEY, segment INTEGER NOT NULL,"
              "  checksum INTEGER NOT NULL, records BLOB NOT NULL);"
              "CREATE INDEX counters_by_segment ON counters (segment)",
    /* What has been written survives the process; a flush makes it survive the power too. */
    .settings = "PRAGMA page_size = 16384; PRAGMA synchronous = NORMAL;"
                "PRAGMA wal_autocheckpoint = 0",
    .remedy = "remove it, with its -wal and -shm files, to start with every count at zero",
};

struct segment {
    size_t fresh_bytes; /* when it was last written afresh */
    size_t stale_bytes; /* appended or dropped since */
    bool must_rewrite;
    bool is_pending; /* in a transaction that has not been committed */
};

struct counter_file {
    struct database database;
    struct counter_table *table;
    sqlite3_stmt *append;
    sqlite3_stmt *erase;
    struct segment segments[SEGMENTS];
    unsigned checkpoints;
    bool must_save_key;
    bool is_unflushed;
    bool flush_failed;
};

static struct shard *shard_of(struct counter_file *file, unsigned segment)
{
    return &file->table->shards[segment / 2];
}

static enum counter_keeping keeping_of(unsigned segment)
{
    return segment % 2 ? KEEP_PROMPTLY : KEEP_LAZILY;
}

/* It covers the key too, without which the counters would be no one's. */
static int64_t checksum(const struct counter_file *file, struct slice records)
{
    const struct hash_key *key = &file->table->header->key;

    return (int64_t)crc32_z(crc32_z(0, key->bytes, sizeof *key), (const Bytef *)records.data,
                            records.length);
}

static struct counter_news take_news(struct counter_file *file, unsigned segment)
{
    struct shard *shard = shard_of(file, segment);
    struct counter_news news = {0};

    if (shard_lock(shard)) {
        news = shard->state->news[keeping_of(segment)];
        shard->state->news[keeping_of(segment)] = (struct counter_news){0};
        shard_unlock(shard);
    }
    return news;
}

static int load_key(struct counter_file *file, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *row = NULL;
    struct hash_key *key = &file->table->header->key;
    int result = database_prepare(&file->database, "SELECT key FROM secret", &row, error);

    if (result < 0 || (result = database_step(&file->database, row, error)) < 0)
        return result;
    file->must_save_key = result == 0;
    if (result == 1 && !statement_copy(row, 0, key, sizeof *key))
        return database_damaged(&file->database, "its key is cut short", error);
    return 0;
}

static int load_row(struct counter_file *file, sqlite3_stmt *row, struct error *error)
{
    unsigned index = (unsigned)sqlite3_column_int(row, 0);
    struct slice records = statement_bytes(row, 2);

    if (index >= SEGMENTS || sqlite3_column_int64(row, 1) != checksum(file, records))
        return database_damaged(&file->database, "a checksum is wrong", error);

    int result = counter_records_import(shard_of(file, index), keeping_of(index), records);
    if (result == -ENOMEM)
        return error_set(error, ENOMEM, "no memory for the counters in %s", file->database.path);
    if (result < 0)
        return database_damaged(&file->database, "a counter cannot be read", error);

    struct segment *segment = &file->segments[index];
    if (segment->fresh_bytes)
        segment->stale_bytes += MAX(records.length, ROW_BYTES_MIN);
    else
        segment->fresh_bytes = records.length;
    return 0;
}

static void note_saved(struct shard *shard, uint32_t number, void *context UNUSED)
{
    block_of(shard, number)->unsaved[cell_word(number)] &= ~cell_bit(number);
}

static int load(struct counter_file *file, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *rows = NULL;
    int result = load_key(file, error);

    if (result == 0)
        result = database_prepare(
            &file->database, "SELECT segment, checksum, records FROM counters ORDER BY sequence",
            &rows, error);
    while (result == 0 && (result = database_step(&file->database, rows, error)) == 1 &&
           (result = load_row(file, rows, error)) == 0) {
    }
    for (unsigned segment = 0; segment < SEGMENTS; segment++) {
        take_news(file, segment);
        shard_walk(shard_of(file, segment), true, note_saved, NULL);
    }
    return result;
}

int counter_file_open(const char *folder, struct counter_table *table, bool is_inherited,
                      struct counter_file **file, struct error *error)
{
    struct counter_file *made = calloc(1, sizeof *made);

    if (!made)
        return error_no_memory(error);
    made->table = table;

    struct database *database = &made->database;
    int result = database_open(database, folder, &format, error);
    if (result == 0)
        result = database_prepare(
            database, "INSERT INTO counters (segment, checksum, records) VALUES (?, ?, ?)",
            &made->append, error);
    if (result == 0)
        result = database_prepare(database, "DELETE FROM counters WHERE segment = ?", &made->erase,
                                  error);
    if (result == 0 && !is_inherited)
        result = load(made, error);
    if (result < 0) {
        counter_file_close(made);
        return result;
    }
    if (is_inherited)
        counter_file_distrust(made);
    made->is_unflushed = true;
    *file = made;
    return 0;
}

void counter_file_close(struct counter_file *file)
{
    if (!file)
        return;
    sqlite3_finalize(file->append);
    sqlite3_finalize(file->erase);
    database_close(&file->database);
    free(file);
}

void counter_file_distrust(struct counter_file *file)
{
    file->must_save_key = true;
    for (size_t i = 0; i < SEGMENTS; i++)
        file->segments[i].must_rewrite = true;
}

/* An idle daemon begins no transaction, and so writes nothing. */
static int begin_once(struct counter_file *file, struct error *error)
{
    file->is_unflushed = true;
    return sqlite3_get_autocommit(file->database.connection)
               ? database_begin(&file->database, error)
               : 0;
}

static int save_key(struct counter_file *file, struct error *error)
{
    CLEANUP(statement_free) sqlite3_stmt *insert = NULL;
    const struct hash_key *key = &file->table->header->key;
    int result = begin_once(file, error);

    if (result == 0)
        result = database_execute(&file->database, "DELETE FROM secret", error);
    if (result == 0)
        result = database_prepare(&file->database, "INSERT INTO secret VALUES (?)", &insert, error);
    if (result < 0)
        return result;
    statement_bind_bytes(insert, 1, key, sizeof *key);
    return database_step(&file->database, insert, error);
}

static int write_segment(struct counter_file *file, unsigned index, bool afresh,
                         struct buffer *records, struct error *error)
{
    struct segment *segment = &file->segments[index];

    segment->is_pending = true;
    records->length = 0;
    if (!counter_records_export(shard_of(file, index), keeping_of(index), afresh, records))
        return error_no_memory(error);

    int result = begin_once(file, error);
    if (result == 0 && afresh) {
        *segment = (struct segment){.fresh_bytes = records->length, .is_pending = true};
        sqlite3_bind_int64(file->erase, 1, index);
        result = database_step(&file->database, file->erase, error);
    }
    if (result < 0 || !records->length)
        return result;
    if (!afresh)
        segment->stale_bytes += MAX(records->length, ROW_BYTES_MIN);
    sqlite3_bind_int64(file->append, 1, index);
    sqlite3_bind_int64(file->append, 2, checksum(file, buffer_slice(records)));
    statement_bind_bytes(file->append, 3, records->data, records->length);
    return database_step(&file->database, file->append, error);
}

/* Rewrites wait for their segment's turn, so that no one checkpoint has many. */
static int save_segment(struct counter_file *file, unsigned index, enum checkpoint_depth depth,
                        struct buffer *records, struct error *error)
{
    struct segment *segment = &file->segments[index];
    struct counter_news news = take_news(file, index);
    bool is_prompt = keeping_of(index) == KEEP_PROMPTLY;
    bool has_turn = depth == CHECKPOINT_FULL ||
                    (depth == CHECKPOINT_ROUTINE &&
                     index / 2 % CHECKPOINTS_PER_TURN == file->checkpoints % CHECKPOINTS_PER_TURN);

    segment->must_rewrite |= news.reset;
    segment->stale_bytes += (size_t)news.dropped * RECORD_BYTES + (news.changed && !is_prompt);

    size_t tolerated_bytes = is_prompt ? MAX(segment->fresh_bytes * 3 / 4, STALE_BYTES_MIN) : 0;
    bool afresh = segment->must_rewrite || (has_turn && segment->stale_bytes > tolerated_bytes);

    if (afresh || (is_prompt && news.changed))
        return write_segment(file, index, afresh, records, error);
    return 0;
}

static int flush_if_due(struct counter_file *file, enum checkpoint_depth depth, struct error *error)
{
    bool is_due = depth != CHECKPOINT_ROUTINE || file->checkpoints % CHECKPOINTS_PER_FLUSH == 0;

    if (!file->is_unflushed || !(is_due || file->flush_failed))
        return 0;

    int result = database_flush(&file->database, error);
    file->is_unflushed = result < 0;
    file->flush_failed = result < 0 && result != -EBUSY;
    return file->flush_failed ? result : 0;
}

int counter_file_checkpoint(struct counter_file *file, enum checkpoint_depth depth,
                            struct error *error)
{
    CLEANUP(buffer_free) struct buffer records = {0};
    int result = file->must_save_key ? save_key(file, error) : 0;

    file->checkpoints += depth == CHECKPOINT_ROUTINE;
    for (unsigned index = 0; result == 0 && index < SEGMENTS; index++)
        result = save_segment(file, index, depth, &records, error);
    if (result < 0 || !sqlite3_get_autocommit(file->database.connection))
        result = database_finish(&file->database, result, error);

    /* The table has forgotten which of a failed segment's counters were unsaved. */
    for (struct segment *segment = file->segments; segment < file->segments + SEGMENTS; segment++) {
        segment->must_rewrite |= result < 0 && segment->is_pending;
        segment->is_pending = false;
    }
    if (result < 0)
        return result;
    file->must_save_key = false;
    return flush_if_due(file, depth, error);
}

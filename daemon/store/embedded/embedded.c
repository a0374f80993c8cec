/* The backend that needs no server. Requests are answered from memory, and the files follow. */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "store/cursor.h"
#include "store/embedded/counter_file.h"
#include "store/embedded/state_file.h"
#include "store/ticker.h"

enum file_id { STATE_FILE, COUNTER_FILE, FILE_COUNT };

enum { TICKS_PER_STATE_FLUSH = 10 };

struct embedded {
    /* Two files, each with its lock, so that a long import holds up no checkpoint. */
    pthread_mutex_t locks[FILE_COUNT];
    struct database state;
    bool state_is_unflushed;
    struct counter_file *counters;
    atomic_bool owns_files; /* from the start until it hands over; changed under both locks */

    struct ticker saver;
    unsigned ticks;

    pthread_mutex_t health_lock;
    struct error problems[FILE_COUNT]; /* empty while writing works */
    uint64_t failures;
};

static bool has_problem(struct embedded *embedded, enum file_id file)
{
    pthread_mutex_lock(&embedded->health_lock);

    bool has = embedded->problems[file].text[0];
    pthread_mutex_unlock(&embedded->health_lock);
    return has;
}

/* Notes how a write went, unlocks its file and returns `result`. */
static int end_write(struct embedded *embedded, enum file_id file, int result,
                     const struct error *error)
{
    bool failed = result == -EIO || result == -EBADMSG;
    struct error *problem = &embedded->problems[file];

    pthread_mutex_lock(&embedded->health_lock);

    bool had_problem = problem->text[0];
    embedded->failures += failed;
    if (failed)
        *problem = *error;
    else if (result == 0)
        problem->text[0] = '\0';
    pthread_mutex_unlock(&embedded->health_lock);

    if (failed && !had_problem)
        log_warning_rarely("%s; limits still hold, and saving is tried again", error->text);
    if (file == STATE_FILE)
        embedded->state_is_unflushed = true;
    pthread_mutex_unlock(&embedded->locks[file]);
    return result;
}

static struct database *lock_state(struct store *store)
{
    struct embedded *embedded = store->state;

    pthread_mutex_lock(&embedded->locks[STATE_FILE]);
    return &embedded->state;
}

static void unlock_state(struct store *store)
{
    struct embedded *embedded = store->state;

    pthread_mutex_unlock(&embedded->locks[STATE_FILE]);
}

static int checkpoint(struct embedded *embedded, enum checkpoint_depth depth, struct error *error)
{
    pthread_mutex_lock(&embedded->locks[COUNTER_FILE]);

    int result =
        embedded->owns_files ? counter_file_checkpoint(embedded->counters, depth, error) : 0;
    return end_write(embedded, COUNTER_FILE, result, error);
}

/* The log is emptied soon after a change, so that a lifted ban leaves no trace in it. */
static void flush_state(struct embedded *embedded)
{
    struct error ignored;

    if (embedded->owns_files && embedded->state_is_unflushed)
        embedded->state_is_unflushed = database_flush(&embedded->state, &ignored) < 0;
}

static void save(void *context)
{
    struct embedded *embedded = context;
    struct error error;

    checkpoint(embedded, CHECKPOINT_ROUTINE, &error);
    if (pthread_mutex_trylock(&embedded->locks[STATE_FILE]) != 0)
        return;
    if (embedded->owns_files && has_problem(embedded, STATE_FILE)) {
        end_write(embedded, STATE_FILE, state_file_probe(&embedded->state, &error), &error);
        return;
    }
    if (++embedded->ticks % TICKS_PER_STATE_FLUSH == 0)
        flush_state(embedded);
    pthread_mutex_unlock(&embedded->locks[STATE_FILE]);
}

static int open_files(struct store *store, const struct store_options *options, struct error *error)
{
    struct embedded *embedded = calloc(1, sizeof *embedded);

    if (!embedded)
        return error_no_memory(error);
    store->state = embedded;
    for (size_t i = 0; i < FILE_COUNT; i++)
        pthread_mutex_init(&embedded->locks[i], NULL);
    pthread_mutex_init(&embedded->health_lock, NULL);
    embedded->state_is_unflushed = true;

    struct database *state = &embedded->state;
    int result = state_file_open(state, options->state_dir, error);
    if (result == 0)
        result = state_file_load_directory(state, store->directory, error);
    if (result == 0)
        result = state_file_load_overrides(state, store, error);
    if (result == 0)
        result = counter_file_open(options->state_dir, store->counters,
                                   options->inherited_counters >= 0, &embedded->counters, error);
    return result;
}

static int start(struct store *store, struct error *error)
{
    struct embedded *embedded = store->state;
    int result = state_file_load_access(&embedded->state, store, error);

    if (result < 0)
        return result;
    if (override_table_count(store->overrides))
        store_announce_overrides(store);
    embedded->owns_files = true;
    return ticker_start(&embedded->saver, "store-saver", CHECKPOINT_INTERVAL_MS, save, embedded,
                        error);
}

static void set_ownership(struct store *store, bool owns_files)
{
    struct embedded *embedded = store->state;

    lock_state(store);
    pthread_mutex_lock(&embedded->locks[COUNTER_FILE]);
    embedded->owns_files = owns_files;
    counter_file_distrust(embedded->counters);
    pthread_mutex_unlock(&embedded->locks[COUNTER_FILE]);
    unlock_state(store);
}

/* The successor gets the counters from memory, so a full disk need not stop an upgrade. */
static int hand_over(struct store *store, struct error *error)
{
    checkpoint(store->state, CHECKPOINT_DURABLE, error);
    set_ownership(store, false);
    return 0;
}

static void take_back(struct store *store)
{
    set_ownership(store, true);
}

static void close_files(struct store *store)
{
    struct embedded *embedded = store->state;
    struct error error;

    if (!embedded)
        return;
    ticker_stop(&embedded->saver);
    if (checkpoint(embedded, CHECKPOINT_FULL, &error) < 0)
        log_error("the latest counts were not saved: %s", error.text);
    flush_state(embedded);
    counter_file_close(embedded->counters);
    database_close(&embedded->state);
    free(embedded);
}

static void read_health(struct store *store, struct store_health *health)
{
    struct embedded *embedded = store->state;

    health->kind = "embedded";
    pthread_mutex_lock(&embedded->health_lock);
    health->failures = embedded->failures;
    for (size_t i = 0; i < FILE_COUNT && health->healthy; i++) {
        health->healthy = !embedded->problems[i].text[0];
        snprintf(health->problem, sizeof health->problem, "%s", embedded->problems[i].text);
    }
    pthread_mutex_unlock(&embedded->health_lock);
}

static int session_open(struct store *store UNUSED, struct reactor *reactor UNUSED,
                        struct store_session **session, struct error *error)
{
    *session = malloc(sizeof **session);
    return *session ? 0 : error_no_memory(error);
}

static void session_close(struct store_session *session)
{
    free(session);
}

static bool identify(struct store_session *session, struct key_question *question)
{
    question->status =
        directory_identify(session->store->directory, &question->hash, &question->account);
    if (question->status == KEY_UNCHECKED)
        question->status = KEY_UNKNOWN;
    return true;
}

static bool decide(struct store_session *session, struct limit_question *question)
{
    struct store *store = session->store;

    counter_table_decide(store->counters, COUNTERS_ORDINARY, question, store_clock_us(store));
    return true;
}

static int get_account(struct store *store, const char *name, account_visitor *visit, void *context,
                       struct error *error)
{
    int result = directory_visit_account(store->directory, name, visit, context);

    if (result == -ENOENT)
        return store_no_such_account(name, error);
    return result < 0 ? error_no_memory(error) : 0;
}

static int list_accounts(struct store *store, struct store_page *page, account_visitor *visit,
                         void *context, struct error *error)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    char after[ACCOUNT_NAME_SIZE];
    size_t length;

    if (!cursor_read(page, after, sizeof after, &length))
        return store_bad_cursor(error);

    int found = state_file_list_accounts(lock_state(store), (struct slice){after, length},
                                         page->page_size + 1, &names, error);
    unlock_state(store);
    if (found < 0)
        return found;

    struct slice rest = buffer_slice(&names);
    struct slice name = {0};
    for (size_t i = 0; i < MIN((size_t)found, page->page_size); i++) {
        name = slice_cut(&rest, '\0');
        /* One that has been removed meanwhile is passed over. */
        if (directory_visit_account(store->directory, name.data, visit, context) == -ENOMEM)
            return error_no_memory(error);
    }
    cursor_write(page, name.data, rest.length ? name.length : 0);
    return 0;
}

static int find_key(struct store *store, const struct key_range *range, struct key_hash *hash,
                    struct account *account, struct error *error)
{
    int found = state_file_find_keys(lock_state(store), range, hash, error);

    unlock_state(store);
    if (found == 1 && directory_identify(store->directory, hash, account) != KEY_KNOWN)
        found = 0;
    return found < 0 ? found : store_key_matches(range, (size_t)found, error);
}

static int check_owners(struct store *store, const struct account_batch *batch,
                        struct store_progress *progress, struct error *error)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct account_record *record = &batch->records[i];

        for (size_t k = 0; k < record->key_count; k++) {
            struct account owner;
            enum key_status status = directory_identify(store->directory, &record->keys[k], &owner);

            if (status == KEY_REVOKED)
                store_note_revival(progress, i);
            if (status == KEY_KNOWN && strcmp(owner.name, record->name) != 0) {
                progress->failed_record = i;
                return store_key_is_taken(&record->keys[k], owner.name, error);
            }
        }
    }
    return 0;
}

static int put_accounts(struct store *store, const struct account_batch *batch,
                        struct store_progress *progress, struct error *error)
{
    int result = check_owners(store, batch, progress, error);

    if (result < 0)
        return result;

    struct directory_change *change =
        directory_prepare(store->directory, batch->records, batch->count);
    if (!change)
        return error_no_memory(error);
    result = state_file_put_accounts(lock_state(store), batch, progress, error);
    if (end_write(store->state, STATE_FILE, result, error) == 0)
        directory_commit(store->directory, change);
    else
        directory_abandon(store->directory, change);
    return result;
}

struct removal {
    struct store *store;
    struct error *error;
    int result;
};

static void remove_from_file(void *context, const struct account_record *account)
{
    struct removal *removal = context;
    int result = state_file_remove_account(lock_state(removal->store), account, removal->error);

    removal->result = end_write(removal->store->state, STATE_FILE, result, removal->error);
}

static int remove_account(struct store *store, const char *name, struct error *error)
{
    struct removal removal = {.store = store, .error = error};
    int result = get_account(store, name, remove_from_file, &removal, error);

    if (result == 0 && (result = removal.result) == 0)
        directory_remove_account(store->directory, name, KEY_REVOKED);
    return result;
}

static int revoke_key(struct store *store, const struct key_hash *hash, struct error *error)
{
    struct account account;

    /* Holding the key first takes the memory, so that nothing can fail once it is saved. */
    if (directory_identify(store->directory, hash, &account) == KEY_UNCHECKED &&
        !directory_mark_key(store->directory, hash, KEY_UNKNOWN))
        return error_no_memory(error);

    int result = state_file_revoke_key(lock_state(store), hash, error);
    if (end_write(store->state, STATE_FILE, result, error) == 0)
        directory_mark_key(store->directory, hash, KEY_REVOKED);
    return result;
}

static int put_access(struct store *store, const struct access_entry *entries, size_t count,
                      struct store_progress *progress, struct error *error)
{
    return end_write(store->state, STATE_FILE,
                     state_file_put_access(lock_state(store), entries, count, progress, error),
                     error);
}

static int remove_access(struct store *store, enum access_list list, const struct prefix *prefix,
                         struct error *error)
{
    return end_write(store->state, STATE_FILE,
                     state_file_remove_access(lock_state(store), list, prefix, error), error);
}

static int put_override(struct store *store, const struct override *override, struct error *error)
{
    return end_write(store->state, STATE_FILE,
                     state_file_put_override(lock_state(store), override, error), error);
}

static int remove_override(struct store *store, const struct override *override,
                           struct error *error)
{
    return end_write(store->state, STATE_FILE,
                     state_file_remove_override(lock_state(store), override, error), error);
}

static int prune(struct store *store, int64_t now_us, struct error *error)
{
    return end_write(store->state, STATE_FILE, state_file_prune(lock_state(store), now_us, error),
                     error);
}

static int reset_counters(struct store *store, const struct counter_name *names UNUSED,
                          size_t count UNUSED, struct error *error)
{
    int result = checkpoint(store->state, CHECKPOINT_DURABLE, error);

    return result < 0 ? error_locate(error, result, "the usage is reset, but not yet saved") : 0;
}

const struct store_backend embedded_backend = {
    .open = open_files,
    .start = start,
    .hand_over = hand_over,
    .take_back = take_back,
    .close = close_files,
    .read_health = read_health,
    .session_open = session_open,
    .session_close = session_close,
    .identify = identify,
    .identify_from_memory = identify,
    .decide = decide,
    .get_account = get_account,
    .list_accounts = list_accounts,
    .find_key = find_key,
    .put_accounts = put_accounts,
    .remove_account = remove_account,
    .revoke_key = revoke_key,
    .put_access = put_access,
    .remove_access = remove_access,
    .put_override = put_override,
    .remove_override = remove_override,
    .prune = prune,
    .reset_counters = reset_counters,
};

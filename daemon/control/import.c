#include "control/import.h"

#include <stdlib.h>

#include "base/prefix_list.h"
#include "control/access.h"
#include "control/account_file.h"
#include "control/accounts.h"

static int run_import(struct call *call, call_handler *load)
{
    struct import_progress *progress = call->progress;

    if (call->upload.length >= 2 && memcmp(call->upload.data, "\x1f\x8b", 2) == 0)
        return error_set(&call->error, EINVAL, "the body is gzipped; unpack it, or use sluicectl");
    progress->read_bytes = 0;
    progress->total_records = 0;
    progress->stored.done = 0;
    progress->stored.failed_record = SIZE_MAX;
    progress->total_bytes = call->upload.length;

    int result = load(call);
    progress->total_bytes = 0;
    return result;
}

/* Gives each plan the file's spelling, and warns once of those that it lacks. */
static void match_plans(struct call *call, struct account_file *file)
{
    size_t missing = 0;
    size_t first = 0;

    for (size_t i = 0; i < file->record_count; i++) {
        const struct plan *plan = policy_find_plan(call->policy, slice_of(file->records[i].plan));

        if (plan)
            file->records[i].plan = plan->name.data;
        else if (missing++ == 0)
            first = i;
    }
    if (missing == 0)
        return;
    accounts_describe_missing_plan(call, file->records[first].plan);
    call_warn(call, "the accounts of %zu %s will get 403, the first on line %zu: %s", missing,
              missing == 1 ? "line" : "lines", file->line_numbers[first], call->error.text);
}

static int load_accounts(struct call *call)
{
    CLEANUP(account_file_free) struct account_file file = {0};
    struct store_progress *stored = &call->progress->stored;
    int result = account_file_parse(call->upload, &file, &call->progress->read_bytes, &call->error);

    if (result != 0)
        return result;
    if (file.record_count == 0)
        call_warn(call, "the file holds no accounts");
    match_plans(call, &file);
    if (file.bare_hash_count)
        call_warn(call,
                  "%zu of the keys are 64 hex digits and were taken as keys; if they are hashes, "
                  "put \"sha256:\" before each and import again",
                  file.bare_hash_count);
    json_put_number(&call->reply, "accounts", file.account_count);
    json_put_number(&call->reply, "keys", file.key_count);

    call->progress->total_records = file.record_count;
    result = store_put_accounts(call->daemon->store, file.records, file.record_count, stored,
                                &call->error);
    if (result != 0 && stored->failed_record < file.record_count)
        return error_locate(&call->error, result, "line %zu",
                            file.line_numbers[stored->failed_record]);
    if (result == 0 && stored->revived_keys)
        call_warn(call,
                  "%zu of the keys had been revoked and now work again, the first on line %zu",
                  stored->revived_keys, file.line_numbers[stored->first_reviver]);
    return result;
}

struct rival_search {
    const struct access_entry *ban;
    bool is_outlasted;
};

static void note_rival(void *context, const struct access_entry *entry)
{
    struct rival_search *search = context;

    search->is_outlasted |= entry->list == ACCESS_BAN &&
                            entry->prefix.bits == search->ban->prefix.bits &&
                            entry->until_us >= search->ban->until_us;
}

/* A daily list must not cut short a ban that an operator has made for good. */
static bool is_outlasted(struct store *store, const struct access_entry *ban)
{
    struct rival_search search = {.ban = ban};

    store_visit_access_of(store, &ban->prefix.address, note_rival, &search);
    return search.is_outlasted;
}

static int store_bans(struct call *call, const struct access_entry *terms,
                      const struct prefix *prefixes, size_t count)
{
    if (count > STORE_ACCESS_MAX)
        return error_set(&call->error, ENOSPC, "the list has %zu prefixes, and a store holds %d",
                         count, STORE_ACCESS_MAX);

    struct access_entry *entries = calloc(count + 1, sizeof *entries);
    if (!entries)
        return error_no_memory(&call->error);

    size_t changed = 0;
    for (size_t i = 0; i < count; i++) {
        entries[changed] = *terms;
        entries[changed].prefix = prefixes[i];
        changed += !is_outlasted(call->daemon->store, &entries[changed]);
    }
    if (count == 0)
        call_warn(call, "the file holds no addresses");
    json_put_number(&call->reply, "bans", count);
    json_put_number(&call->reply, "unchanged", count - changed);
    call->progress->total_records = changed;

    int result = store_put_access(call->daemon->store, entries, changed, &call->progress->stored,
                                  &call->error);
    free(entries);
    return result;
}

static int load_bans(struct call *call)
{
    struct access_entry terms;
    struct prefix *prefixes = NULL;
    size_t count = 0;
    int result = access_read_terms(call, ACCESS_BAN, &terms);

    if (result == 0)
        result = prefix_list_parse(call->upload, &prefixes, &count, &call->error);
    if (result == 0)
        result = store_bans(call, &terms, prefixes, count);
    free(prefixes);
    return result;
}

int import_accounts(struct call *call)
{
    return run_import(call, load_accounts);
}

int import_bans(struct call *call)
{
    return run_import(call, load_bans);
}

int import_show_progress(struct call *call)
{
    const struct import_progress *progress = call->progress;
    size_t bytes = progress->total_bytes;
    size_t records = progress->total_records;

    json_put_string(&call->reply, "step", !bytes ? NULL : records ? "storing" : "reading");
    if (bytes) {
        json_put_number(&call->reply, "done",
                        records ? progress->stored.done : progress->read_bytes);
        json_put_number(&call->reply, "total", records ? records : bytes);
    }
    return 0;
}

/* Operators' commands about accounts, keys and usage. */
#include <stdlib.h>

#include "store/front.h"

static int compare_keys(const void *first, const void *second)
{
    const struct batch_key *a = first;
    const struct batch_key *b = second;
    int order = memcmp(&a->hash, &b->hash, sizeof a->hash);

    return order ? order : (a->record > b->record) - (a->record < b->record);
}

/* Fills in the batch's keys, which live in `memory`. */
static int gather_keys(struct account_batch *batch, struct buffer *memory,
                       struct store_progress *progress, struct error *error)
{
    const struct account_record *records = batch->records;
    size_t total = 0;

    for (size_t i = 0; i < batch->count; i++)
        total += records[i].key_count;

    struct batch_key *keys = (void *)buffer_reserve(memory, (total + 1) * sizeof *keys);
    if (!keys)
        return error_no_memory(error);
    total = 0;
    for (size_t i = 0; i < batch->count; i++)
        for (size_t k = 0; k < records[i].key_count; k++)
            keys[total++] = (struct batch_key){records[i].keys[k], i};
    qsort(keys, total, sizeof *keys, compare_keys);

    batch->keys = keys;
    for (size_t i = 0; i < total; i++) {
        const struct batch_key *last = batch->key_count ? &keys[batch->key_count - 1] : NULL;

        if (!last || memcmp(&last->hash, &keys[i].hash, sizeof last->hash) != 0) {
            keys[batch->key_count++] = keys[i];
        } else if (strcmp(records[last->record].name, records[keys[i].record].name) != 0) {
            progress->failed_record = keys[i].record;
            return store_key_is_taken(&last->hash, records[last->record].name, error);
        }
    }
    return 0;
}

int store_put_accounts(struct store *store, const struct account_record *accounts, size_t count,
                       struct store_progress *progress, struct error *error)
{
    CLEANUP(buffer_free) struct buffer keys = {0};
    struct account_batch batch = {.records = accounts, .count = count};
    struct store_progress unwatched = {0};

    progress = progress ? progress : &unwatched;
    progress->failed_record = progress->first_reviver = SIZE_MAX;
    progress->revived_keys = 0;
    for (size_t i = 0; i < count; i++) {
        if (store_validate_account(&accounts[i], error) < 0) {
            progress->failed_record = i;
            return -EINVAL;
        }
    }
    int result = gather_keys(&batch, &keys, progress, error);
    if (result < 0 || (result = store_begin_change(store, error)) < 0)
        return result;
    if (count)
        result = store->backend->put_accounts(store, &batch, progress, error);
    if (result == 0)
        progress->done = count;
    return store_end_change(store, result);
}

void store_note_revival(struct store_progress *progress, size_t record)
{
    progress->revived_keys++;
    progress->first_reviver = MIN(progress->first_reviver, record);
}

int store_get_account(struct store *store, const char *name, account_visitor *visit, void *context,
                      struct error *error)
{
    int result = store_validate_account(&(struct account_record){.name = name}, error);

    return result < 0 ? result : store->backend->get_account(store, name, visit, context, error);
}

int store_list_accounts(struct store *store, struct store_page *page, account_visitor *visit,
                        void *context, struct error *error)
{
    store_bound_page(page);
    return store->backend->list_accounts(store, page, visit, context, error);
}

int store_remove_account(struct store *store, const char *name, struct error *error)
{
    struct override all = {.scope = OVERRIDE_ACCOUNT, .target = slice_of(name)};
    int result = store_validate_account(&(struct account_record){.name = name}, error);

    if (result < 0 || (result = store_begin_change(store, error)) < 0)
        return result;
    result = store->backend->remove_account(store, name, error);
    if (result == 0 && override_table_remove(store->overrides, &all))
        store_announce_overrides(store);
    return store_end_change(store, result);
}

static bool pad_hex(struct slice hex, char padding, struct key_hash *hash)
{
    char digits[KEY_HASH_HEX_MAX - 1];

    memset(digits, padding, sizeof digits);
    memcpy(digits, hex.data, hex.length);
    return key_hash_from_hex((struct slice){digits, sizeof digits}, hash);
}

int store_find_key(struct store *store, struct slice hex, struct key_hash *hash,
                   struct account *account, struct error *error)
{
    char lower[KEY_HASH_HEX_MAX];
    struct key_range range;

    /* The text is not quoted, since it may be a key. */
    if (hex.length < 8 || hex.length >= KEY_HASH_HEX_MAX || !pad_hex(hex, '0', &range.first) ||
        !pad_hex(hex, 'f', &range.last))
        return error_set(error, EINVAL, "a key's id is 8 to 64 hexadecimal digits");
    range.hex = (struct slice){key_hash_format(&range.first, lower), hex.length};
    return store->backend->find_key(store, &range, hash, account, error);
}

int store_revoke_key(struct store *store, const struct key_hash *hash, struct error *error)
{
    int result = store_begin_change(store, error);

    if (result < 0)
        return result;
    return store_end_change(store, store->backend->revoke_key(store, hash, error));
}

int store_reset_counters(struct store *store, const struct counter_name *names, size_t count,
                         struct error *error)
{
    int result = store_begin_change(store, error);

    if (result < 0)
        return result;
    for (size_t i = 0; i < count; i++)
        counter_table_forget(store->counters, &names[i]);
    if (count)
        result = store->backend->reset_counters(store, names, count, error);
    return store_end_change(store, result);
}

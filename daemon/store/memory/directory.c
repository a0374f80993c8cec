#include "store/memory/directory.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "store/memory/node_table.h"
#include "store/memory/spread_lock.h"
#include "store/memory/string_pool.h"

struct held_key {
    struct table_node node;
    struct key_hash hash;
    struct held_account *account; /* if it is known */
    TAILQ_ENTRY(held_key) link;   /* among its account's keys, or the unknown ones */
    enum key_status status;
};
TAILQ_HEAD(key_list, held_key);

struct held_account {
    struct table_node node;
    struct key_list keys;
    const char *plan; /* pooled */
    char name[];
};

struct directory {
    struct spread_lock lock;
    _Alignas(64) struct table keys;
    uint64_t multiplier;
    struct table accounts;
    struct key_list unknown; /* oldest first */
    size_t unknown_count;
    struct string_pool plans;
    _Atomic size_t account_count, known_count;
};

struct directory_change {
    size_t count;
    struct held_account *accounts[]; /* each with its new keys; NULL once it is committed */
};

struct directory *directory_create(void)
{
    struct directory *directory = spread_lock_allocate(sizeof *directory);

    if (!directory)
        return NULL;
    spread_lock_init(&directory->lock);
    string_pool_init(&directory->plans);
    TAILQ_INIT(&directory->unknown);
    random_fill(&directory->multiplier, sizeof directory->multiplier);
    directory->multiplier |= 1;
    if (table_reserve(&directory->keys) && table_reserve(&directory->accounts))
        return directory;
    directory_destroy(directory);
    return NULL;
}

void directory_destroy(struct directory *directory)
{
    if (!directory)
        return;
    table_free(&directory->keys, table_free_node, NULL);
    table_free(&directory->accounts, table_free_node, NULL);
    string_pool_free(&directory->plans);
    free(directory);
}

/* A SHA-256 is spread well already. The secret keeps clients from picking keys for one chain. */
static uint64_t chain_hash(const struct directory *directory, const struct key_hash *hash)
{
    uint64_t words[4];

    memcpy(words, hash->bytes, sizeof words);
    return __builtin_bswap64((words[0] ^ words[1] ^ words[2] ^ words[3]) * directory->multiplier);
}

static struct held_key *find_key(const struct directory *directory, const struct key_hash *hash)
{
    struct table_node *node = table_find(&directory->keys, chain_hash(directory, hash));

    for (; node; node = table_find_next(node))
        if (memcmp(&CONTAINER_OF(node, struct held_key, node)->hash, hash, sizeof *hash) == 0)
            return CONTAINER_OF(node, struct held_key, node);
    return NULL;
}

static uint64_t name_hash(const char *name)
{
    return hash_bytes(name, strlen(name));
}

static struct held_account *find_account(const struct directory *directory, const char *name,
                                         uint64_t hash)
{
    for (struct table_node *node = table_find(&directory->accounts, hash); node;
         node = table_find_next(node))
        if (strcmp(CONTAINER_OF(node, struct held_account, node)->name, name) == 0)
            return CONTAINER_OF(node, struct held_account, node);
    return NULL;
}

static void describe(const struct held_account *held, struct account *account)
{
    slice_to_string(slice_of(held->name), account->name, sizeof account->name);
    slice_to_string(slice_of(held->plan), account->plan, sizeof account->plan);
}

enum key_status directory_identify(struct directory *directory, const struct key_hash *hash,
                                   struct account *account)
{
    pthread_mutex_t *reading = spread_lock_read(&directory->lock);
    const struct held_key *key = find_key(directory, hash);
    enum key_status status = key ? key->status : KEY_UNCHECKED;

    if (status == KEY_KNOWN)
        describe(key->account, account);
    pthread_mutex_unlock(reading);
    return status;
}

int directory_visit_account(struct directory *directory, const char *name, account_visitor *visit,
                            void *context)
{
    CLEANUP(buffer_free) struct buffer keys = {0};
    struct account account;
    const struct held_key *key;

    spread_lock_own(&directory->lock);

    const struct held_account *held = find_account(directory, name, name_hash(name));
    if (held) {
        describe(held, &account);
        TAILQ_FOREACH (key, &held->keys, link)
            buffer_append(&keys, (struct slice){(const char *)&key->hash, sizeof key->hash});
    }
    spread_lock_disown(&directory->lock);
    if (!held || keys.failed)
        return held ? -ENOMEM : -ENOENT;
    visit(context,
          &(struct account_record){account.name, account.plan, (const struct key_hash *)keys.data,
                                   keys.length / sizeof(struct key_hash)});
    return 0;
}

/* Takes a key off the list that its status puts it on. */
static void detach(struct directory *directory, struct held_key *key)
{
    if (key->status == KEY_KNOWN) {
        TAILQ_REMOVE(&key->account->keys, key, link);
        directory->known_count--;
    } else if (key->status == KEY_UNKNOWN) {
        TAILQ_REMOVE(&directory->unknown, key, link);
        directory->unknown_count--;
    }
    key->account = NULL;
    key->status = KEY_REVOKED;
}

static void drop_key(struct directory *directory, struct held_key *key)
{
    detach(directory, key);
    table_remove(&directory->keys, &key->node);
    free(key);
}

/* Frees an account that is in no table, with the keys that it still has. */
static void free_account(struct directory *directory, struct held_account *account)
{
    for (struct held_key *key = TAILQ_FIRST(&account->keys), *next; key; key = next) {
        next = TAILQ_NEXT(key, link);
        free(key);
    }
    string_pool_release(&directory->plans, account->plan);
    free(account);
}

static struct held_account *copy_record(struct directory *directory,
                                        const struct account_record *record)
{
    size_t name_size = strlen(record->name) + 1;
    struct held_account *account = malloc(sizeof *account + name_size);

    if (!account)
        return NULL;
    memcpy(account->name, record->name, name_size);
    account->node.hash = name_hash(record->name);
    account->plan = record->plan ? string_pool_take(&directory->plans, record->plan) : NULL;
    TAILQ_INIT(&account->keys);

    bool complete = account->plan || !record->plan;
    for (size_t i = 0; complete && i < record->key_count; i++) {
        struct held_key *key = malloc(sizeof *key);

        complete = key != NULL;
        if (key) {
            key->hash = record->keys[i];
            TAILQ_INSERT_TAIL(&account->keys, key, link);
        }
    }
    if (complete)
        return account;
    free_account(directory, account);
    return NULL;
}

struct directory_change *directory_prepare(struct directory *directory,
                                           const struct account_record *records, size_t count)
{
    struct directory_change *change =
        malloc(sizeof *change + count * sizeof(struct held_account *));

    if (!change)
        return NULL;
    for (change->count = 0; change->count < count; change->count++) {
        change->accounts[change->count] = copy_record(directory, &records[change->count]);
        if (!change->accounts[change->count]) {
            directory_abandon(directory, change);
            return NULL;
        }
    }
    return change;
}

/* Adds the account or hands its plan to the one that is held, and says whether it was added. */
static bool commit_account(struct directory *directory, struct held_account *account)
{
    struct held_account *held = find_account(directory, account->name, account->node.hash);

    if (!account->plan)
        return false;
    if (held) {
        const char *former_plan = held->plan;

        held->plan = account->plan;
        account->plan = former_plan;
        return false;
    }
    table_insert(&directory->accounts, &account->node, account->node.hash);
    directory->account_count++;
    return true;
}

static void commit_key(struct directory *directory, struct held_key *key,
                       struct held_account *owner)
{
    struct held_key *former = find_key(directory, &key->hash);

    if (!owner || (former && former->account == owner)) {
        free(key);
        return;
    }
    if (former)
        drop_key(directory, former);
    key->account = owner;
    key->status = KEY_KNOWN;
    TAILQ_INSERT_TAIL(&owner->keys, key, link);
    table_insert(&directory->keys, &key->node, chain_hash(directory, &key->hash));
    directory->known_count++;
}

void directory_commit(struct directory *directory, struct directory_change *change)
{
    size_t steps = 0;

    spread_lock_write(&directory->lock);
    for (size_t i = 0; i < change->count; i++) {
        struct held_account *account = change->accounts[i];
        struct held_key *key = TAILQ_FIRST(&account->keys);
        uint64_t hash = account->node.hash;
        char name[ACCOUNT_NAME_SIZE] = "";

        slice_to_string(slice_of(account->name), name, sizeof name);
        TAILQ_INIT(&account->keys);
        if (commit_account(directory, account))
            change->accounts[i] = NULL;
        spread_lock_pause(&directory->lock, steps++);

        /* The owner is found afresh for each key, since it may be removed during a pause. */
        for (struct held_key *next; key; key = next) {
            next = TAILQ_NEXT(key, link);
            commit_key(directory, key, find_account(directory, name, hash));
            spread_lock_pause(&directory->lock, steps++);
        }
    }
    spread_lock_unwrite(&directory->lock);
    directory_abandon(directory, change);
}

void directory_abandon(struct directory *directory, struct directory_change *change)
{
    for (size_t i = 0; i < change->count; i++)
        if (change->accounts[i])
            free_account(directory, change->accounts[i]);
    free(change);
}

bool directory_put(struct directory *directory, const struct account_record *record)
{
    struct directory_change *change = directory_prepare(directory, record, 1);

    if (!change)
        return false;
    directory_commit(directory, change);
    return true;
}

bool directory_mark_key(struct directory *directory, const struct key_hash *hash,
                        enum key_status status)
{
    spread_lock_write(&directory->lock);

    struct held_key *key = find_key(directory, hash);
    if (key) {
        detach(directory, key);
    } else if ((key = malloc(sizeof *key))) {
        *key = (struct held_key){.hash = *hash, .status = KEY_REVOKED};
        table_insert(&directory->keys, &key->node, chain_hash(directory, hash));
    }
    if (key && status == KEY_UNKNOWN) {
        key->status = KEY_UNKNOWN;
        TAILQ_INSERT_TAIL(&directory->unknown, key, link);
        if (++directory->unknown_count > DIRECTORY_UNKNOWN_MAX)
            drop_key(directory, TAILQ_FIRST(&directory->unknown));
    }
    spread_lock_unwrite(&directory->lock);
    return key != NULL;
}

void directory_forget_key(struct directory *directory, const struct key_hash *hash)
{
    spread_lock_write(&directory->lock);

    struct held_key *key = find_key(directory, hash);
    if (key)
        drop_key(directory, key);
    spread_lock_unwrite(&directory->lock);
}

void directory_remove_account(struct directory *directory, const char *name,
                              enum key_status keys_become)
{
    uint64_t hash = name_hash(name);
    struct held_account *account;

    spread_lock_write(&directory->lock);
    for (size_t steps = 0; (account = find_account(directory, name, hash)); steps++) {
        struct held_key *key = TAILQ_FIRST(&account->keys);

        if (!key) {
            table_remove(&directory->accounts, &account->node);
            directory->account_count--;
            free_account(directory, account);
        } else if (keys_become == KEY_REVOKED) {
            detach(directory, key);
        } else {
            drop_key(directory, key);
        }
        spread_lock_pause(&directory->lock, steps);
    }
    spread_lock_unwrite(&directory->lock);
}

static void release_account(struct table_node *node, void *context)
{
    struct directory *directory = context;

    string_pool_release(&directory->plans, CONTAINER_OF(node, struct held_account, node)->plan);
    free(node);
}

static void exchange(struct table *a, struct table *b)
{
    struct table former = *a;

    *a = *b;
    *b = former;
}

void directory_clear(struct directory *directory)
{
    struct table keys = {0};
    struct table accounts = {0};

    /* Should these fail, the first insertion allocates instead. */
    table_reserve(&keys);
    table_reserve(&accounts);

    spread_lock_write(&directory->lock);
    exchange(&directory->keys, &keys);
    exchange(&directory->accounts, &accounts);
    TAILQ_INIT(&directory->unknown);
    directory->unknown_count = 0;
    directory->account_count = 0;
    directory->known_count = 0;
    spread_lock_unwrite(&directory->lock);

    table_free(&keys, table_free_node, NULL);
    table_free(&accounts, release_account, directory);
}

void directory_read_health(struct directory *directory, struct store_health *health)
{
    health->accounts = directory->account_count;
    health->keys = directory->known_count;
}

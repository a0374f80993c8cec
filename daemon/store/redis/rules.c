#include "store/redis/rules.h"

#include "store/redis/journal.h"
#include "store/redis/rule_text.h"

struct slice rules_hash_name(const struct redis_settings *settings, struct key_name *name)
{
    return layout_name(settings, "{rules}:entries", name);
}

struct buffer *rules_begin_script(struct pipeline *pipeline, const char *script,
                                  size_t argument_count)
{
    static const char *const others[] = {"{rules}:ends", "{rules}:version", "{rules}:log"};
    const struct redis_settings *settings = &pipeline->redis->settings;
    struct key_name name;
    struct slice hash = rules_hash_name(settings, &name);
    struct buffer *command = pipeline_begin(pipeline, redis_slot(pipeline->redis, hash));

    command_begin(command, 4 + COUNT_OF(others) + argument_count);
    command_add(command, SLICE("EVAL"));
    command_add(command, slice_of(script));
    command_add_number(command, 1 + COUNT_OF(others));
    command_add(command, hash);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        command_add(command, layout_name(settings, others[i], &name));
    return command;
}

/* A change is three words, each ended by a NUL: a rule's name, its value, and when to forget it. */
static void end_word(struct buffer *words)
{
    buffer_append(words, (struct slice){"", 1});
}

static void end_change(struct buffer *words, int64_t forget_us)
{
    end_word(words);
    if (forget_us < STORE_FOREVER - US_PER_S)
        buffer_append_number(words, (uint64_t)clock_ceil_s(MAX(forget_us, 0)));
    end_word(words);
}

static void end_removal(struct buffer *words)
{
    end_word(words);
    end_change(words, STORE_FOREVER);
}

int rules_apply(struct pipeline *pipeline, struct slice words, struct error *error)
{
    struct redis_store *redis = pipeline->redis;
    struct key_name channel;
    size_t count = 0;

    for (struct slice rest = words; rest.length; count++)
        slice_cut(&rest, '\0');
    if (count == 0)
        return 0;

    struct buffer *command = rules_begin_script(pipeline, redis_save_rules_lua, 1 + count);

    command_add(command, layout_name(&redis->settings, LAYOUT_RULES_CHANNEL, &channel));
    while (words.length)
        command_add(command, slice_cut(&words, '\0'));

    pthread_mutex_lock(&redis->rules_lock);
    int result = pipeline_run(pipeline, error);
    pthread_mutex_unlock(&redis->rules_lock);
    return result;
}

static int save(struct pipeline *pipeline, const struct buffer *words, struct error *error)
{
    return words->failed ? error_no_memory(error)
                         : rules_apply(pipeline, buffer_slice(words), error);
}

static int save_alone(struct store *store, const struct buffer *words, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    int result = pipeline_open(&pipeline, store->state, error);

    return result < 0 ? result : save(&pipeline, words, error);
}

static void append_access(struct buffer *words, const struct access_entry *entry)
{
    rule_append_access_name(words, entry->list, &entry->prefix);
    end_word(words);
    rule_append_access_value(words, entry);
    end_change(words, access_forget_us(entry));
}

static int import_access(struct pipeline *pipeline, const struct access_entry *entries,
                         size_t count, struct store_progress *progress, struct error *error)
{
    CLEANUP(journal_unlock) struct journal journal = {0};
    CLEANUP(buffer_free) struct buffer words = {0};
    int result = journal_lock(&journal, pipeline, error);

    for (size_t i = 0; result == 0 && i < count; i++) {
        words.length = 0;
        append_access(&words, &entries[i]);
        if (words.failed)
            return error_no_memory(error);
        /* The journal adds the last NUL. */
        result = journal_stage(&journal, CHUNK_RULES, &(struct slice){words.data, words.length - 1},
                               1, error);
    }
    return result < 0 ? result : journal_commit(&journal, progress, count, error);
}

/* Automatic bans are offered until they are saved, and must not wait for another node's import. */
int redis_put_access(struct store *store, const struct access_entry *entries, size_t count,
                     struct store_progress *progress, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    CLEANUP(buffer_free) struct buffer words = {0};
    int result = pipeline_open(&pipeline, store->state, error);

    if (result == 0 && count > PIPELINE_CHUNK && entries[0].strikes == 0)
        return import_access(&pipeline, entries, count, progress, error);
    for (size_t first = 0; result == 0 && first < count; first += PIPELINE_CHUNK) {
        words.length = 0;
        for (size_t i = first; i < MIN(first + PIPELINE_CHUNK, count); i++)
            append_access(&words, &entries[i]);
        result = save(&pipeline, &words, error);
    }
    if (result == 0)
        progress->done = count;
    return result;
}

/* Under the lock, so that what is left of an import cannot bring the entry back. */
int redis_remove_access(struct store *store, enum access_list list, const struct prefix *prefix,
                        struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    CLEANUP(journal_unlock) struct journal journal = {0};
    CLEANUP(buffer_free) struct buffer words = {0};
    int result = pipeline_open(&pipeline, store->state, error);

    rule_append_access_name(&words, list, prefix);
    end_removal(&words);
    if (result == 0)
        result = journal_lock(&journal, &pipeline, error);
    return result < 0 ? result : save(&pipeline, &words, error);
}

int redis_put_override(struct store *store, const struct override *override, struct error *error)
{
    CLEANUP(buffer_free) struct buffer words = {0};

    rule_append_override_name(&words, override);
    end_word(&words);
    rule_append_override_value(&words, override);
    end_change(&words, override->values.until_us);
    return save_alone(store, &words, error);
}

int redis_remove_override(struct store *store, const struct override *override, struct error *error)
{
    CLEANUP(buffer_free) struct buffer words = {0};

    rule_append_override_name(&words, override);
    end_removal(&words);
    return save_alone(store, &words, error);
}

struct account_removal {
    struct buffer words;
    struct slice account;
};

static void remove_if_its_own(void *context, const struct override *override)
{
    struct account_removal *removal = context;

    if (override->scope != OVERRIDE_ACCOUNT || !slice_equal(override->target, removal->account))
        return;
    rule_append_override_name(&removal->words, override);
    end_removal(&removal->words);
}

int rules_remove_overrides_of(struct pipeline *pipeline, const char *account, struct error *error)
{
    struct account_removal removal = {.account = slice_of(account)};

    store_visit_overrides(pipeline->redis->store, remove_if_its_own, &removal);

    int result = save(pipeline, &removal.words, error);

    buffer_free(&removal.words);
    return result;
}

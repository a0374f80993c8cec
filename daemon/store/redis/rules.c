#include "store/redis/rules.h"

#include "store/redis/rule_text.h"

/* Changes that are yet to be sent. */
struct changes {
    struct pipeline *pipeline;
    struct buffer arguments, text;
    size_t count;
};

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

static void free_changes(struct changes *changes)
{
    buffer_free(&changes->arguments);
    buffer_free(&changes->text);
}

/* Makes what has been written to `text` the next argument. */
static void end_argument(struct changes *changes)
{
    command_add(&changes->arguments, buffer_slice(&changes->text));
    changes->text.length = 0;
}

static void end_change(struct changes *changes, int64_t forget_us)
{
    end_argument(changes);
    if (forget_us < STORE_FOREVER - US_PER_S)
        buffer_append_number(&changes->text, (uint64_t)clock_ceil_s(MAX(forget_us, 0)));
    end_argument(changes);
    changes->count++;
}

static void end_removal(struct changes *changes)
{
    end_argument(changes);
    end_change(changes, STORE_FOREVER);
}

static int save(struct changes *changes, struct error *error)
{
    struct redis_store *redis = changes->pipeline->redis;
    struct key_name channel;

    if (changes->arguments.failed || changes->text.failed)
        return error_no_memory(error);
    if (changes->count == 0)
        return 0;

    struct buffer *command =
        rules_begin_script(changes->pipeline, redis_save_rules_lua, 1 + 3 * changes->count);

    command_add(command, layout_name(&redis->settings, LAYOUT_RULES_CHANNEL, &channel));
    buffer_append(command, buffer_slice(&changes->arguments));
    changes->arguments.length = changes->count = 0;

    pthread_mutex_lock(&redis->rules_lock);
    int result = pipeline_run(changes->pipeline, error);
    pthread_mutex_unlock(&redis->rules_lock);
    return result;
}

static int save_alone(struct store *store, struct changes *changes, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    int result = pipeline_open(&pipeline, store->state, error);

    changes->pipeline = &pipeline;
    result = result < 0 ? result : save(changes, error);
    changes->pipeline = NULL;
    free_changes(changes);
    return result;
}

int redis_put_access(struct store *store, const struct access_entry *entries, size_t count,
                     struct store_progress *progress, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    CLEANUP(free_changes) struct changes changes = {.pipeline = &pipeline};
    int result = pipeline_open(&pipeline, store->state, error);
    size_t saved = 0;

    for (size_t i = 0; result == 0 && i < count; i++) {
        rule_append_access_name(&changes.text, entries[i].list, &entries[i].prefix);
        end_argument(&changes);
        rule_append_access_value(&changes.text, &entries[i]);
        end_change(&changes, access_forget_us(&entries[i]));
        if (changes.count < PIPELINE_CHUNK && i + 1 < count)
            continue;
        result = save(&changes, error);
        progress->done = saved = result == 0 ? i + 1 : saved;
    }
    if (result < 0 && saved)
        return error_locate(error, result, "only %zu of %zu were saved; import the list again",
                            saved, count);
    return result;
}

int redis_remove_access(struct store *store, enum access_list list, const struct prefix *prefix,
                        struct error *error)
{
    struct changes changes = {0};

    rule_append_access_name(&changes.text, list, prefix);
    end_removal(&changes);
    return save_alone(store, &changes, error);
}

int redis_put_override(struct store *store, const struct override *override, struct error *error)
{
    struct changes changes = {0};

    rule_append_override_name(&changes.text, override);
    end_argument(&changes);
    rule_append_override_value(&changes.text, override);
    end_change(&changes, override->values.until_us);
    return save_alone(store, &changes, error);
}

int redis_remove_override(struct store *store, const struct override *override, struct error *error)
{
    struct changes changes = {0};

    rule_append_override_name(&changes.text, override);
    end_removal(&changes);
    return save_alone(store, &changes, error);
}

struct account_removal {
    struct changes changes;
    struct slice account;
};

static void remove_if_its_own(void *context, const struct override *override)
{
    struct account_removal *removal = context;

    if (override->scope != OVERRIDE_ACCOUNT || !slice_equal(override->target, removal->account))
        return;
    rule_append_override_name(&removal->changes.text, override);
    end_removal(&removal->changes);
}

int rules_remove_overrides_of(struct pipeline *pipeline, const char *account, struct error *error)
{
    struct account_removal removal = {{.pipeline = pipeline}, slice_of(account)};

    store_visit_overrides(pipeline->redis->store, remove_if_its_own, &removal);

    int result = save(&removal.changes, error);

    free_changes(&removal.changes);
    return result;
}

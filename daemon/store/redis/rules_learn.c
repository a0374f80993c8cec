#include "base/log.h"
#include "store/redis/rule_text.h"
#include "store/redis/rules.h"

/* What has been read and not yet told to the front. */
struct lesson {
    struct access_copies access;
    struct buffer override_texts; /* a name and a value for each, all ended by NULs */
};

static void free_lesson(struct lesson *lesson)
{
    access_copies_free(&lesson->access);
    buffer_free(&lesson->override_texts);
}

static void add_rule(struct lesson *lesson, struct slice name, struct slice value)
{
    struct access_entry entry;
    struct override override;

    if (rule_read_access(name, value, &entry)) {
        access_copies_add(&lesson->access, &entry);
    } else if (rule_read_override(name, value, &override)) {
        buffer_append(&lesson->override_texts, (struct slice){name.data, strlen(name.data) + 1});
        buffer_append(&lesson->override_texts, (struct slice){value.data, strlen(value.data) + 1});
    } else {
        log_warning_rarely("Redis holds a rule that is not valid, which is ignored: %.100s",
                           name.data);
    }
}

static int teach(struct store *store, struct lesson *lesson, bool complete, struct error *error)
{
    CLEANUP(buffer_free) struct buffer overrides = {0};
    size_t access_count = access_copies_count(&lesson->access);
    const struct access_entry *entries = access_copies_items(&lesson->access);
    struct override override;

    for (struct slice rest = buffer_slice(&lesson->override_texts); rest.length;) {
        struct slice name = slice_cut(&rest, '\0');

        if (rule_read_override(name, slice_cut(&rest, '\0'), &override))
            buffer_append(&overrides, (struct slice){(char *)&override, sizeof override});
    }
    if (overrides.failed || lesson->override_texts.failed || lesson->access.entries.failed ||
        lesson->access.reasons.failed)
        return error_no_memory(error);

    int result = store_learn_overrides(store, (const void *)overrides.data,
                                       overrides.length / sizeof override, complete, error);

    return result < 0 ? result : store_learn_access(store, entries, access_count, complete, error);
}

/* What changes during the walk is in the log, which is read afterwards. */
static int learn_everything(struct pipeline *pipeline, struct error *error)
{
    CLEANUP(free_lesson) struct lesson lesson = {0};
    struct key_name name;
    struct slice hash = rules_hash_name(&pipeline->redis->settings, &name);
    char digits[NUMBER_TEXT_MAX];
    uint64_t cursor = 0;

    do {
        pipeline_add(pipeline, WORDS(SLICE("HSCAN"), hash, number_format(cursor, digits),
                                     SLICE("COUNT"), SLICE("1000")));

        int result = pipeline_run(pipeline, error);
        const redisReply *reply = pipeline_reply(pipeline, 0), *fields = reply_at(reply, 1);

        if (result < 0)
            return result;
        if (!slice_to_number(reply_text(reply_at(reply, 0)), UINT64_MAX, &cursor))
            return error_set(error, EIO, "Redis's answer to HSCAN has no cursor");
        for (size_t i = 0; i + 1 < reply_count(fields); i += 2)
            add_rule(&lesson, reply_text(reply_at(fields, i)), reply_text(reply_at(fields, i + 1)));
    } while (cursor);
    return teach(pipeline->redis->store, &lesson, true, error);
}

/* Returns 1 if there may be more to learn. */
static int learn_some(struct pipeline *pipeline, int64_t *version, struct error *error)
{
    CLEANUP(free_lesson) struct lesson lesson = {0};

    command_add_number(rules_begin_script(pipeline, redis_read_rules_lua, 1),
                       *version == RULES_UNKNOWN ? INT64_MAX : (uint64_t)*version);

    int result = pipeline_run(pipeline, error);
    const redisReply *reply = pipeline_reply(pipeline, 0);
    const redisReply *names = reply_at(reply, 1), *values = reply_at(reply, 2);
    int64_t newest = reply_integer(reply_at(reply, 0));
    size_t count = reply_count(names);

    if (result < 0 || newest == *version)
        return result;
    for (size_t i = 0; i < count; i++)
        add_rule(&lesson, reply_text(reply_at(names, i)), reply_text(reply_at(values, i)));
    result = count ? teach(pipeline->redis->store, &lesson, false, error)
                   : learn_everything(pipeline, error);
    if (result < 0)
        return result;
    *version = count ? *version + (int64_t)count : newest;
    return !count || *version < newest;
}

int rules_learn(struct pipeline *pipeline, int64_t *version, struct error *error)
{
    int result;

    do {
        pthread_mutex_lock(&pipeline->redis->rules_lock);
        result = learn_some(pipeline, version, error);
        pthread_mutex_unlock(&pipeline->redis->rules_lock);
    } while (result > 0);
    return result;
}

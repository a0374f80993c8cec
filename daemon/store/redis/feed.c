#include "store/redis/feed.h"

#include <stdlib.h>

#include "store/redis/key_index.h"

#define INVALIDATIONS "__redis__:invalidate"

enum stage { STAGE_OFF, STAGE_GREETING, STAGE_TRACKING, STAGE_KEYS, STAGE_RULES, STAGE_LIVE };

struct subscription {
    LIST_ENTRY(subscription) sibling;
    struct feed *feed;
    struct link *link;
    struct redis_call call;
    enum stage stage;
    bool wanted;
    enum call_fate fate; /* of the last try */
    struct error problem;
};

static void note_gap(struct feed *feed)
{
    feed->had_gap = feed->keys_are_doubtful = true;
}

static void hear_write(struct feed *feed, struct slice name)
{
    struct redis_store *redis = feed->redis;
    char account[ACCOUNT_NAME_SIZE];
    struct key_hash hash;

    if (layout_read_account(&redis->settings, name, account)) {
        key_cache_forget_account(&redis->keys, account);
    } else if (layout_read_key(&redis->settings, name, &hash)) {
        key_cache_forget_key(&redis->keys, &hash);
        if (key_index_is_imported(redis, &hash))
            return;
        if (feed->written_keys.length < FEED_WRITTEN_MAX * sizeof hash)
            buffer_append(&feed->written_keys, (struct slice){(char *)&hash, sizeof hash});
        else
            feed->written_overflowed = true;
    }
}

static void on_pushed(void *owner, const redisReply *channel, const redisReply *message)
{
    struct feed *feed = ((struct subscription *)owner)->feed;

    if (!slice_equal(reply_text(channel), SLICE(INVALIDATIONS)))
        feed->rules_changed = true;
    else if (!message || message->type != REDIS_REPLY_ARRAY)
        note_gap(feed); /* a flush */
    for (size_t i = 0; i < reply_count(message); i++)
        hear_write(feed, reply_text(reply_at(message, i)));
    uv_stop(&feed->reactor->loop);
}

static void send_stage(struct subscription *subscription, enum stage stage)
{
    const struct redis_settings *settings = &subscription->feed->redis->settings;
    struct buffer *command = &subscription->call.command;
    struct key_name first, second;
    char id[NUMBER_TEXT_MAX];

    subscription->stage = stage;
    call_reset(&subscription->call);
    if (stage == STAGE_TRACKING)
        command_write(command,
                      WORDS(SLICE("CLIENT"), SLICE("TRACKING"), SLICE("ON"), SLICE("REDIRECT"),
                            number_format((uint64_t)subscription->link->client_id, id),
                            SLICE("BCAST"), SLICE("PREFIX"),
                            layout_name(settings, LAYOUT_KEYS, &first), SLICE("PREFIX"),
                            layout_name(settings, LAYOUT_ACCOUNTS, &second)));
    else if (stage == STAGE_KEYS)
        command_write(command, WORDS(SLICE("SUBSCRIBE"), SLICE(INVALIDATIONS)));
    else if (stage == STAGE_RULES)
        command_write(command, WORDS(SLICE("SUBSCRIBE"),
                                     layout_name(settings, LAYOUT_RULES_CHANNEL, &first)));
    else
        command_write(command, WORDS(SLICE("PING")));
    link_send(subscription->link, &subscription->call);
}

static void on_settled(void *owner, struct link *link, struct redis_call *call)
{
    struct subscription *subscription = owner;
    char place[ENDPOINT_TEXT_MAX];

    if (call->fate != CALL_ANSWERED) {
        subscription->stage = STAGE_OFF;
        subscription->fate = call->fate;
        error_describe(&subscription->problem, "%s", call->failure);
    } else if (reply_is_error(call->reply, "")) {
        subscription->stage = STAGE_OFF;
        subscription->fate = reply_is_error(call->reply, "NO") ? CALL_MISCONFIGURED : CALL_NOT_RUN;
        error_describe(&subscription->problem, "Redis at %s will not report changes: %s",
                       endpoint_format(&link->endpoint, place), call->reply->str);
        link_hang_up(link);
    } else if (subscription->stage < STAGE_RULES) {
        send_stage(subscription, subscription->stage + 1);
        return;
    } else if (subscription->stage == STAGE_RULES) {
        subscription->stage = STAGE_LIVE;
        subscription->fate = CALL_ANSWERED;
        note_gap(subscription->feed);
    }
    uv_stop(&subscription->feed->reactor->loop);
}

static void want(struct feed *feed, const struct endpoint *primary)
{
    static const struct link_events events = {.settled = on_settled, .pushed = on_pushed};
    const struct redis_settings *settings = &feed->redis->settings;
    struct subscription *subscription;

    LIST_FOREACH (subscription, &feed->subscriptions, sibling)
        if (endpoint_equal(&subscription->link->endpoint, primary))
            break;
    if (!subscription && (subscription = calloc(1, sizeof *subscription))) {
        subscription->feed = feed;
        subscription->link = link_create(feed->reactor, settings, primary, &settings->server.login,
                                         LINK_RECORDS, &events, subscription);
        if (!subscription->link) {
            free(subscription);
            return;
        }
        LIST_INSERT_HEAD(&feed->subscriptions, subscription, sibling);
    }
    if (subscription)
        subscription->wanted = true;
}

static void drop_unwanted(struct feed *feed)
{
    for (struct subscription *each = LIST_FIRST(&feed->subscriptions), *next; each; each = next) {
        next = LIST_NEXT(each, sibling);
        if (each->wanted) {
            each->wanted = false;
            continue;
        }
        LIST_REMOVE(each, sibling);
        link_destroy(each->link);
        call_free(&each->call);
        free(each);
    }
}

void feed_tend(struct feed *feed, bool ping)
{
    /* Only this thread changes the map. */
    const struct slot_map *map = &feed->redis->topology.map;
    struct subscription *subscription;

    for (size_t i = 0; i < map->count; i++)
        want(feed, &map->primaries[i]);
    drop_unwanted(feed);
    LIST_FOREACH (subscription, &feed->subscriptions, sibling) {
        struct link *link = subscription->link;

        link_revive(link);
        if (link_is_busy(link))
            continue;
        if (subscription->stage == STAGE_OFF || link->state != LINK_READY)
            send_stage(subscription, STAGE_GREETING);
        else if (ping)
            send_stage(subscription, STAGE_LIVE);
    }
}

int feed_check(const struct feed *feed, enum call_fate *fate, struct error *error)
{
    const struct subscription *subscription;
    int result = 0;

    LIST_FOREACH (subscription, &feed->subscriptions, sibling) {
        if (subscription->fate != CALL_ANSWERED) {
            *fate = subscription->fate;
            *error = subscription->problem;
            return -EIO;
        }
        if (subscription->stage != STAGE_LIVE)
            result = -EINPROGRESS;
    }
    return result;
}

void feed_close(struct feed *feed)
{
    drop_unwanted(feed);
    buffer_free(&feed->written_keys);
}

#include "store/redis/pipeline.h"

#include <stdlib.h>

struct step {
    struct redis_call call;
    struct pipeline *pipeline;
    struct link *link; /* or NULL for the client to pick */
    struct key_name key;
};

static void on_done(struct redis_call *call)
{
    struct step *step = CONTAINER_OF(call, struct step, call);
    struct pipeline *pipeline = step->pipeline;

    /* A wrong setting says most. A wrong type says least, since some callers pass over it. */
    if (call->fate != CALL_ANSWERED &&
        (pipeline->fate == CALL_ANSWERED || call->fate == CALL_MISCONFIGURED ||
         (pipeline->fate == CALL_WRONG_TYPE && call->fate != CALL_WRONG_TYPE))) {
        pipeline->fate = call->fate;
        error_describe(&pipeline->failure, "%s", call->failure);
        if (call->fate == CALL_WRONG_TYPE && step->key.text[0])
            error_describe(&pipeline->failure, "the Redis key %s has the wrong type",
                           step->key.text);
    }
    if (--pipeline->unsettled == 0)
        uv_stop(&pipeline->reactor->loop);
}

int pipeline_open(struct pipeline *pipeline, struct redis_store *redis, struct error *error)
{
    *pipeline = (struct pipeline){.redis = redis};
    if (redis->layout_is_foreign)
        return error_set(error, EPROTO, "Redis holds a layout that this release cannot use");

    int result = reactor_create(&pipeline->reactor, error);

    if (result < 0)
        return result;
    pipeline->client =
        client_create(pipeline->reactor, &redis->settings, &redis->topology, LINK_RECORDS);
    return pipeline->client ? 0 : error_no_memory(error);
}

void pipeline_close(struct pipeline *pipeline)
{
    client_destroy(pipeline->client);
    reactor_destroy(pipeline->reactor);
    for (size_t i = 0; i < pipeline->capacity; i++) {
        call_free(&pipeline->steps[i]->call);
        free(pipeline->steps[i]);
    }
    free(pipeline->steps);
    call_free(&pipeline->overflow);
    *pipeline = (struct pipeline){0};
}

static struct step *add_step(struct pipeline *pipeline)
{
    if (pipeline->has_run)
        pipeline->count = 0;
    pipeline->has_run = false;
    if (pipeline->count == pipeline->capacity) {
        struct step **steps =
            reallocarray(pipeline->steps, pipeline->capacity + 1, sizeof(struct step *));
        struct step *step = steps ? calloc(1, sizeof *step) : NULL;

        pipeline->steps = steps ? steps : pipeline->steps;
        pipeline->out_of_memory |= !step;
        if (!step)
            return NULL;
        step->call.done = on_done;
        step->pipeline = pipeline;
        steps[pipeline->capacity++] = step;
    }
    struct step *step = pipeline->steps[pipeline->count++];

    call_reset(&step->call);
    step->link = NULL;
    step->key.text[0] = '\0';
    return step;
}

struct buffer *pipeline_begin(struct pipeline *pipeline, uint16_t slot)
{
    struct step *step = add_step(pipeline);
    struct redis_call *call = step ? &step->call : &pipeline->overflow;

    call->slot = slot;
    return &call->command;
}

void pipeline_add(struct pipeline *pipeline, const struct slice *words, size_t count)
{
    struct step *step = add_step(pipeline);

    if (!step)
        return;
    step->call.slot = redis_slot(pipeline->redis, words[1]);
    slice_to_string(words[1], step->key.text, sizeof step->key.text);
    command_write(&step->call.command, words, count);
}

static void on_settled(void *owner UNUSED, struct link *link UNUSED, struct redis_call *call)
{
    call->done(call);
}

struct link *pipeline_link(struct pipeline *pipeline, const struct endpoint *endpoint,
                           const struct redis_login *login, enum link_purpose purpose)
{
    static const struct link_events events = {.settled = on_settled};

    return link_create(pipeline->reactor, &pipeline->redis->settings, endpoint, login, purpose,
                       &events, NULL);
}

void pipeline_add_for(struct pipeline *pipeline, struct link *link, const struct slice *words,
                      size_t count)
{
    struct step *step = add_step(pipeline);

    if (!step)
        return;
    step->link = link;
    command_write(&step->call.command, words, count);
    pipeline->out_of_memory |= step->call.command.failed;
}

int pipeline_run(struct pipeline *pipeline, struct error *error)
{
    size_t count = pipeline->has_run || pipeline->out_of_memory ? 0 : pipeline->count;

    uv_update_time(&pipeline->reactor->loop);
    pipeline->has_run = true;
    pipeline->count = pipeline->unsettled = count;
    pipeline->fate = CALL_ANSWERED;
    for (size_t i = 0; i < count; i++) {
        struct step *step = pipeline->steps[i];

        if (step->link)
            link_send(step->link, &step->call);
        else
            client_send(pipeline->client, &step->call);
    }
    while (pipeline->unsettled)
        uv_run(&pipeline->reactor->loop, UV_RUN_ONCE);
    if (pipeline->out_of_memory) {
        pipeline->out_of_memory = false;
        return error_no_memory(error);
    }
    if (pipeline->fate == CALL_ANSWERED)
        return 0;
    *error = pipeline->failure;
    return pipeline->fate == CALL_WRONG_TYPE ? -EBADMSG : -EIO;
}

int pipeline_run_leniently(struct pipeline *pipeline, struct error *error)
{
    int result = pipeline_run(pipeline, error);

    return result == -EBADMSG ? 0 : result;
}

const redisReply *pipeline_reply(const struct pipeline *pipeline, size_t index)
{
    return index < pipeline->count ? pipeline->steps[index]->call.reply : NULL;
}

int pipeline_slot_of_primary(struct pipeline *pipeline, size_t index)
{
    struct topology *topology = &pipeline->redis->topology;
    const uint8_t *owners = topology->map.owners;

    pthread_mutex_lock(&topology->lock);
    const uint8_t *owned = index < PRIMARIES_MAX ? memchr(owners, (int)index, CLUSTER_SLOTS) : NULL;
    pthread_mutex_unlock(&topology->lock);
    return owned ? (int)(owned - owners) : -1;
}

int pipeline_scan(struct pipeline *pipeline, const char *starting, size_t effort,
                  struct scan_position *position, const redisReply **names, struct error *error)
{
    CLEANUP(buffer_free) struct buffer pattern = {0};
    char cursor[NUMBER_TEXT_MAX], count[NUMBER_TEXT_MAX];
    int slot = pipeline_slot_of_primary(pipeline, position->primary);

    *names = NULL;
    if (slot < 0)
        return 0;
    layout_append_pattern(&pipeline->redis->settings, starting, &pattern);
    if (pattern.failed)
        return error_no_memory(error);
    command_write(pipeline_begin(pipeline, (uint16_t)slot),
                  WORDS(SLICE("SCAN"), number_format(position->cursor, cursor), SLICE("MATCH"),
                        buffer_slice(&pattern), SLICE("COUNT"), number_format(effort, count)));

    int result = pipeline_run(pipeline, error);
    const redisReply *reply = pipeline_reply(pipeline, 0);

    if (result < 0)
        return result;
    if (!slice_to_number(reply_text(reply_at(reply, 0)), UINT64_MAX, &position->cursor))
        return error_set(error, EIO, "Redis's answer to SCAN has no cursor");
    *names = reply_at(reply, 1);
    position->primary += position->cursor == 0;
    return pipeline_slot_of_primary(pipeline, position->primary) >= 0;
}

#include "store/redis/link.h"

#include <stdlib.h>

#include "net/stream.h"

enum {
    REST_MS = 100,
    /* Timers run before sockets are read, so a stalled thread must look once more. */
    LAST_LOOK_MS = 2,
    /* Resolving, connecting, TLS and logging in take several round trips. */
    OPENING_TIMEOUTS = 2,
    OLDEST_VERSION = 7,
};

enum greeting_step { STEP_AUTH, STEP_HELLO, STEP_SELECT, STEP_PROBE, STEP_COUNT };

static void disconnect(struct link *link, enum link_state state)
{
    stream_close(link->stream);
    link->stream = NULL;
    if (link->reader)
        redisReaderFree(link->reader);
    link->reader = NULL;
    link->state = state;
}

static void settle(struct link *link, struct redis_call *call, enum call_fate fate)
{
    bool was_dispatching = link->dispatching;

    call->fate = fate;
    call->failure = link->problem.text;
    link->dispatching = true;
    link->events->settled(link->owner, link, call);
    link->dispatching = was_dispatching;
}

static void go_down(struct link *link, enum call_fate fate, const char *reason)
{
    char place[ENDPOINT_TEXT_MAX];
    bool were_sent = link->state == LINK_READY;

    error_describe(&link->problem, "%s at %s: %s",
                   link->purpose == LINK_SENTINEL ? "Sentinel" : "Redis",
                   endpoint_format(&link->endpoint, place), reason);
    disconnect(link, LINK_DOWN);
    link->down_fate = fate;
    link->revive_at_ms = reactor_now_ms(link->reactor) + REST_MS;
    for (struct redis_call *call; (call = TAILQ_FIRST(&link->calls));) {
        TAILQ_REMOVE(&link->calls, call, queue);
        settle(link, call, were_sent ? CALL_LOST : fate);
    }
}

static void set_deadline(struct link *link, uint64_t after_ms)
{
    link->overdue = false;
    stream_set_deadline(link->stream, after_ms);
}

static void write_call(struct link *link, struct redis_call *call)
{
    struct buffer *output = stream_output(link->stream);

    if (call->loads_script)
        command_write(output, WORDS(SLICE("SCRIPT"), SLICE("LOAD"), slice_of(call->script)));
    if (call->asking)
        command_write(output, WORDS(SLICE("ASKING")));
    call->replies_to_skip = (unsigned)call->loads_script + (unsigned)call->asking;
    buffer_append(output, buffer_slice(&call->command));
}

static bool takes_step(const struct link *link, enum greeting_step step)
{
    return (step != STEP_AUTH || link->login->password[0] || link->login->user[0]) &&
           (step != STEP_SELECT || link->login->database) &&
           (step != STEP_PROBE || link->purpose == LINK_DECISIONS);
}

static void skip_to_step(struct link *link, unsigned step)
{
    while (step < STEP_COUNT && !takes_step(link, step))
        step++;
    link->greeting_step = step;
}

static void write_greeting(struct link *link)
{
    const struct redis_login *login = link->login;
    struct buffer *output = stream_output(link->stream);
    char digits[NUMBER_TEXT_MAX];

    if (takes_step(link, STEP_AUTH))
        command_write(output,
                      WORDS(SLICE("AUTH"), slice_of(login->user[0] ? login->user : "default"),
                            slice_of(login->password)));
    command_write(output, WORDS(SLICE("HELLO"), SLICE("2")));
    if (takes_step(link, STEP_SELECT))
        command_write(output, WORDS(SLICE("SELECT"), number_format(login->database, digits)));
    if (takes_step(link, STEP_PROBE))
        command_write(output, WORDS(SLICE("EVAL"), SLICE("#!lua\nreturn 1"), SLICE("0")));
    skip_to_step(link, STEP_AUTH);
}

/* What is wrong with the server that said this to HELLO, or NULL. */
static const char *judge_server(const struct link *link, const redisReply *hello)
{
    struct slice mode = reply_text(reply_field(hello, SLICE("mode")));
    struct slice version = reply_text(reply_field(hello, SLICE("version")));
    bool is_cluster = slice_equal(mode, SLICE("cluster"));
    uint64_t major;

    if (reply_is_error(hello, "NOAUTH"))
        return "it needs a password, and none is given";
    if (!slice_to_number(slice_cut(&version, '.'), UINT32_MAX, &major))
        return "it is not Redis 7.0 or later";
    if (link->purpose == LINK_SENTINEL)
        return slice_equal(mode, SLICE("sentinel")) ? NULL : "it is not a Sentinel";
    if (slice_equal(mode, SLICE("sentinel")))
        return "it is a Sentinel; list it in redis.sentinels and set redis.master";
    if (is_cluster != (link->settings->mode == REDIS_CLUSTER))
        return is_cluster ? "it is a Cluster node; set redis.cluster to true"
                          : "it is not a Cluster node; leave redis.cluster out";
    return major < OLDEST_VERSION ? "it is not Redis 7.0 or later" : NULL;
}

/* The reply to AUTH is never quoted: a server that lacks the command repeats its arguments. */
static const char *judge_greeting(const struct link *link, const redisReply *reply)
{
    switch (link->greeting_step) {
    case STEP_AUTH:
        return reply_is_error(reply, "") ? "wrong password or user name" : NULL;
    case STEP_HELLO:
        return judge_server(link, reply);
    case STEP_SELECT:
        return reply_is_error(reply, "") ? "it has no database of that number" : NULL;
    default:
        return NULL;
    }
}

static void hear_greeting(struct link *link, const redisReply *reply)
{
    const char *fault = judge_greeting(link, reply);
    struct redis_call *call;

    if (reply_is_error(reply, "ERR max number") || reply_is_error(reply, "BUSY") ||
        reply_is_error(reply, "DENIED")) {
        go_down(link, CALL_NOT_RUN, reply->str);
        return;
    }
    if (fault) {
        go_down(link, CALL_MISCONFIGURED, fault);
        return;
    }
    if (link->greeting_step == STEP_HELLO)
        link->client_id = reply_integer(reply_field(reply, SLICE("id")));
    skip_to_step(link, link->greeting_step + 1);
    if (link->greeting_step < STEP_COUNT)
        return;
    link->state = LINK_READY;
    TAILQ_FOREACH (call, &link->calls, queue)
        write_call(link, call);
}

/* Takes the reply over. */
static void hear(struct link *link, redisReply *reply)
{
    struct redis_call *call = TAILQ_FIRST(&link->calls);

    if (link->state != LINK_READY) {
        hear_greeting(link, reply);
    } else if (link->events->pushed &&
               slice_equal(reply_text(reply_at(reply, 0)), SLICE("message"))) {
        link->events->pushed(link->owner, reply_at(reply, 1), reply_at(reply, 2));
    } else if (!call) {
        go_down(link, CALL_NOT_RUN, "it sent a reply that nothing asked for");
    } else if (call->replies_to_skip) {
        call->replies_to_skip--;
    } else {
        TAILQ_REMOVE(&link->calls, call, queue);
        call->reply = reply;
        settle(link, call, CALL_ANSWERED);
        return;
    }
    freeReplyObject(reply);
}

static void on_received(void *owner, struct slice bytes)
{
    struct link *link = owner;
    int status = redisReaderFeed(link->reader, bytes.data, bytes.length);
    void *reply = NULL;

    while (status == REDIS_OK && link->reader &&
           (status = redisReaderGetReply(link->reader, &reply)) == REDIS_OK && reply)
        hear(link, reply);
    if (status != REDIS_OK)
        go_down(link, CALL_NOT_RUN, "what it sent is not Redis's protocol");
    else if (link->state == LINK_READY)
        set_deadline(link, TAILQ_EMPTY(&link->calls) ? 0 : link->settings->timeout_ms);
}

static void on_failed(void *owner, int cause)
{
    struct link *link = owner;

    if (cause == -ETIMEDOUT && !link->overdue) {
        set_deadline(link, LAST_LOOK_MS);
        link->overdue = true;
    } else if (link->state == LINK_READY && TAILQ_EMPTY(&link->calls)) {
        disconnect(link, LINK_IDLE); /* servers may close idle connections */
    } else {
        go_down(link, CALL_NOT_RUN,
                cause == -ETIMEDOUT ? "no answer in time" : stream_failure(link->stream));
    }
}

static void open_connection(struct link *link, enum link_state state)
{
    static const struct stream_events events = {.received = on_received, .failed = on_failed};
    struct tls_client *tls = link->login->secure ? link->settings->tls : NULL;

    link->state = state;
    link->reader = redisReaderCreate();
    link->stream = stream_connect(link->reactor, &link->endpoint, tls, &events, link);
    if (!link->reader || !link->stream) {
        go_down(link, CALL_NOT_RUN, "this node is out of memory or descriptors");
        return;
    }
    write_greeting(link);
    set_deadline(link, OPENING_TIMEOUTS * (uint64_t)link->settings->timeout_ms);
}

struct link *link_create(struct reactor *reactor, const struct redis_settings *settings,
                         const struct endpoint *endpoint, const struct redis_login *login,
                         enum link_purpose purpose, const struct link_events *events, void *owner)
{
    struct link *link = malloc(sizeof *link);

    if (!link)
        return NULL;
    *link = (struct link){.endpoint = *endpoint,
                          .reactor = reactor,
                          .settings = settings,
                          .login = login,
                          .purpose = purpose,
                          .events = events,
                          .owner = owner};
    TAILQ_INIT(&link->calls);
    return link;
}

void link_destroy(struct link *link)
{
    if (link)
        go_down(link, CALL_NOT_RUN, "the connection is no longer wanted");
    free(link);
}

void link_send(struct link *link, struct redis_call *call)
{
    bool was_quiet = TAILQ_EMPTY(&link->calls);

    if (link_is_down(link)) {
        settle(link, call, link->down_fate);
        return;
    }
    TAILQ_INSERT_TAIL(&link->calls, call, queue);
    if (link->state == LINK_IDLE) {
        open_connection(link, LINK_OPENING);
    } else if (link->state == LINK_READY) {
        write_call(link, call);
        if (was_quiet)
            set_deadline(link, link->settings->timeout_ms);
    }
}

uint64_t link_recovery_ms(const struct redis_settings *settings)
{
    return REST_MS + (OPENING_TIMEOUTS + 1) * (uint64_t)settings->timeout_ms;
}

void link_revive(struct link *link)
{
    if (link->state == LINK_DOWN && reactor_now_ms(link->reactor) >= link->revive_at_ms)
        open_connection(link, LINK_REOPENING);
}

void link_hang_up(struct link *link)
{
    if (link->state == LINK_READY && TAILQ_EMPTY(&link->calls))
        disconnect(link, LINK_IDLE);
}

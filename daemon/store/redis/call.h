/* One command to Redis, and what came of it. */
#pragma once

#include <hiredis/hiredis.h>
#include <sys/queue.h>

#include "base/buffer.h"

enum call_fate {
    CALL_ANSWERED,
    CALL_NOT_RUN,       /* Redis is down or busy, and certainly changed nothing */
    CALL_LOST,          /* it may or may not have run, so it must not be repeated */
    CALL_MISCONFIGURED, /* not run, and waiting will not help: a wrong password, say */
    CALL_WRONG_TYPE,    /* the key holds something else */
};

struct redis_call {
    struct buffer command;
    uint16_t slot;           /* of its keys, in a Cluster */
    const char *script;      /* the source that an EVALSHA needs, or NULL */
    uint64_t waits_until_ms; /* on the reactor's clock, for a link that is down to come back */
    void (*done)(struct redis_call *call);

    enum call_fate fate;
    redisReply *reply;   /* if it was answered; the call owns it */
    const char *failure; /* otherwise why not, during `done` */

    /* For the link and the client. */
    TAILQ_ENTRY(redis_call) queue;
    bool asking, loads_script;
    unsigned replies_to_skip, retries;
};

TAILQ_HEAD(call_queue, redis_call);

/* Arguments are counted bytes, so no text can become a command. hiredis's formatter would do, but
 * it allocates for each command and prints each length with sprintf. */
void command_begin(struct buffer *command, size_t argument_count);
void command_add(struct buffer *command, struct slice argument);
void command_add_number(struct buffer *command, uint64_t number);
void command_write(struct buffer *command, const struct slice *arguments, size_t count);

/* For `arguments, count` parameters: WORDS(SLICE("GET"), key). */
#define WORDS(...) (const struct slice[]){__VA_ARGS__}, COUNT_OF(((struct slice[]){__VA_ARGS__}))

/* Readies a call, new or used, for another command. It keeps its memory and `done`. */
void call_reset(struct redis_call *call);
void call_free(struct redis_call *call);

/* These accept NULL and replies of any type: what is not there is empty, zero or NULL. */
struct slice reply_text(const redisReply *reply);
int64_t reply_integer(const redisReply *reply);
size_t reply_count(const redisReply *reply);
const redisReply *reply_at(const redisReply *reply, size_t index);

/* In an array of names and values by turns. */
const redisReply *reply_field(const redisReply *reply, struct slice name);

/* Whether it is an error that starts with `code`, or any error if that is "". */
bool reply_is_error(const redisReply *reply, const char *code);

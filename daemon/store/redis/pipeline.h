/* Redis for a thread that may wait: add commands, run them together, read the replies.
 *
 * A pipeline has its own loop and connections, so one operator's command delays no other. */
#pragma once

#include "store/redis/client.h"
#include "store/redis/redis.h"

/* Records to a round trip. Few enough that Redis gets back to requests within a millisecond or so.
 */
#define PIPELINE_CHUNK 500

struct pipeline {
    struct redis_store *redis;
    struct reactor *reactor;
    struct redis_client *client;
    struct step **steps;
    size_t count, capacity, unsettled;
    bool has_run;
    struct redis_call overflow; /* is written to when memory has run out */
    bool out_of_memory;

    /* Of the first call of the last run that failed, or CALL_ANSWERED. */
    enum call_fate fate;
    struct error failure;
};

/* Fails if Redis holds another version's layout. Closing suits CLEANUP(), and accepts all zeros. */
int pipeline_open(struct pipeline *pipeline, struct redis_store *redis, struct error *error);
void pipeline_close(struct pipeline *pipeline);

/* Adds a command for the caller to write. The first after a run discards that run's replies. */
struct buffer *pipeline_begin(struct pipeline *pipeline, uint16_t slot);

/* Adds a command whose second word is its key. */
void pipeline_add(struct pipeline *pipeline, const struct slice *words, size_t count);

/* For servers that are not primaries. An error reply is an answer here. */
struct link *pipeline_link(struct pipeline *pipeline, const struct endpoint *endpoint,
                           const struct redis_login *login, enum link_purpose purpose);
void pipeline_add_for(struct pipeline *pipeline, struct link *link, const struct slice *words,
                      size_t count);

/* -EIO or -ENOMEM if any command failed; -EBADMSG if that was for a key's type. */
int pipeline_run(struct pipeline *pipeline, struct error *error);

/* Passes over keys of the wrong type, which are named when a request meets them. */
int pipeline_run_leniently(struct pipeline *pipeline, struct error *error);

/* NULL for a command that failed. */
const redisReply *pipeline_reply(const struct pipeline *pipeline, size_t index);

/* A slot of the nth primary, or -1 past the last. */
int pipeline_slot_of_primary(struct pipeline *pipeline, size_t index);

/* Where a walk over all primaries' keys stands. It starts as all zeros. */
struct scan_position {
    uint64_t primary, cursor;
};

/* Looks at about `effort` keys, and sets `names` to those that match, until the next command.
 * Returns 1 if there are more to look at, 0 if not, or a negative errno. */
int pipeline_scan(struct pipeline *pipeline, const char *starting, size_t effort,
                  struct scan_position *position, const redisReply **names, struct error *error);
